"""The words of the APIs and of JSON Schema. They are nobody's data, and a request fails without them.

The scrubber spares these exact words wherever they stand. It spares no field for its name alone, because a
tool's input can use any name.
"""

NUMERIC_SETTINGS = frozenset(
    """
    max_tokens max_completion_tokens max_output_tokens budget_tokens temperature top_p top_k n seed
    top_logprobs logprobs frequency_penalty presence_penalty repetition_penalty min_p best_of index
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems
    """.split()  # noqa: SIM905
)

IDENTIFIERS = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "name"})
"""Fields in which the APIs accept only letters, digits, `_` and `-`, and which must still match up."""

ENCODED_FIELDS = frozenset({"data", "file_data", "signature", "encrypted_content"})
"""Fields that hold base64, beside a field that says what kind it is."""

WORDS = (
    NUMERIC_SETTINGS
    | IDENTIFIERS
    | ENCODED_FIELDS
    | frozenset(
        """
    model messages input instructions prompt system suffix stop stop_sequences stream stream_options
    include_usage include store metadata user user_id tools tool_choice parallel_tool_calls functions
    function_call response_format reasoning reasoning_effort reasoning_content effort summary summary_text
    thinking redacted_thinking service_tier modalities audio voice verbosity truncation prediction logit_bias
    prompt_cache_key safety_identifier output_config output_format disable_parallel_tool_use
    role content type text refusal assistant developer tool function custom arguments output status message
    tool_calls tool_use tool_result is_error function_call_output custom_tool_call custom_tool_call_output
    input_text output_text input_image input_audio input_file image image_url url detail file filename
    document apply_patch apply_patch_call apply_patch_call_output operation shell shell_call shell_call_output
    local_shell local_shell_call local_shell_call_output action allowed_tools mode tool_reference
    search_result context_management input_examples original client_metadata session_id
    source media_type base64 format cache_control ephemeral ttl 5m 1h annotations citations namespace
    auto none any required low medium high minimal default flex priority enabled disabled adaptive
    completed incomplete in_progress wav mp3 image/png image/jpeg image/gif image/webp application/pdf
    json_schema json_object schema input_schema strict parameters description title properties items enum
    const anyOf oneOf allOf additionalProperties pattern $ref $defs $schema definitions
    object array string number integer boolean null length content_filter
    """.split()  # noqa: SIM905
    )
)
