"""The usual names of a workload's columns, in order of preference."""

from itertools import chain
from typing import NamedTuple

Names = tuple[str, ...]


def _names(text: str) -> Names:
    return tuple(text.split())


class ColumnNames(NamedTuple):
    prompt: Names = _names(
        "prompt question instruction query problem user_prompt user_message user_input input inputs text "
        "prompt_text question_text questions prompts"
    )
    system: Names = _names("system system_prompt system_message")
    expected: Names = _names(
        "expected expected_answer expected_output ground_truth correct_answer gold_answer gold "
        "reference_answer reference ideal target answer_key final_answer answer answers solution label"
    )
    answer: Names = _names("response completion output reply model_answer model_output response_text")
    tag: Names = _names("tags tag category subject")
    conversation: Names = _names("conversation_id session_id thread_id chat_id")
    time: Names = _names(
        "timestamp timestamp_ms started_at start_time created_at created arrived_at arrival_time datetime "
        "bucket_start period_start timestamp_utc time_utc hour_utc usage_date_utc usage_date date time hour "
        "day ts"
    )
    input_tokens: Names = _names(
        "input_tokens prompt_tokens context_tokens request_tokens input_length prompt_length input_len "
        "prompt_len num_prefill_tokens n_context_tokens_total tokens_prompt tokens_in total_input_tokens"
    )
    cached_tokens: Names = _names("cached_input_tokens input_cached_tokens cached_tokens cache_read_tokens")
    output_tokens: Names = _names(
        "output_tokens completion_tokens generated_tokens response_tokens output_length completion_length "
        "output_len num_decode_tokens n_generated_tokens_total tokens_completion tokens_out "
        "total_output_tokens"
    )
    requests: Names = _names(
        "requests num_model_requests n_requests num_requests request_count total_requests "
        "number_of_requests api_requests calls invocations count"
    )

    def every(self) -> Names:
        return (
            *chain.from_iterable(self),
            "messages",
            "conversations",
            "turns",
            "call_type",
            "body",
        )
