"""The usual names of a workload's columns, in order of preference."""

from itertools import chain
from typing import NamedTuple

Names = tuple[str, ...]


def split_names(text: str) -> Names:
    return tuple(text.split())


REPLY_ID = split_names("response_id completion_id generation_id")


class ColumnNames(NamedTuple):
    prompt: Names = split_names(
        "prompt question instruction query problem user_prompt user_message user_input input inputs text "
        "prompt_text question_text questions prompts"
    )
    system: Names = split_names("system system_prompt system_message instructions")
    expected: Names = split_names(
        "expected expected_answer expected_output ground_truth correct_answer gold_answer gold "
        "reference_answer reference ideal target answer_key final_answer answer answers solution label"
    )
    answer: Names = split_names("response completion output reply model_answer model_output response_text")
    tag: Names = split_names("tags tag category subject")
    conversation: Names = split_names("conversation_id session_id thread_id chat_id")
    time: Names = split_names(
        "timestamp timestamp_ms started_at start_time created_at created arrived_at arrival_time datetime "
        "bucket_start period_start timestamp_utc time_utc hour_utc usage_date_utc usage_date date time hour "
        "day ts start_date request_time event_time"
    )
    input_tokens: Names = split_names(
        "input_tokens prompt_tokens context_tokens request_tokens input_length prompt_length input_len "
        "prompt_len num_prefill_tokens n_context_tokens_total tokens_prompt tokens_in total_input_tokens "
        "prompt_token_count input_token_count prompt_eval_count usage_prompt_tokens usage_input_tokens "
        "gen_ai_usage_input_tokens gen_ai_usage_prompt_tokens llm_token_count_prompt num_input_tokens "
        "num_prompt_tokens native_tokens_prompt isl"
    )
    cached_tokens: Names = split_names(
        "cached_input_tokens input_cached_tokens cached_tokens cache_read_tokens "
        "tokens_cached cached_content_token_count prompt_cache_hit_tokens cached_prompt_tokens "
        "prompt_tokens_details_cached_tokens usage_prompt_tokens_details_cached_tokens "
        "usage_input_tokens_details_cached_tokens gen_ai_usage_cache_read_input_tokens"
    )
    output_tokens: Names = split_names(
        "output_tokens completion_tokens generated_tokens response_tokens output_length completion_length "
        "output_len num_decode_tokens n_generated_tokens_total tokens_completion tokens_out "
        "total_output_tokens candidates_token_count output_token_count eval_count usage_completion_tokens "
        "usage_output_tokens gen_ai_usage_output_tokens gen_ai_usage_completion_tokens "
        "llm_token_count_completion num_output_tokens native_tokens_completion osl"
    )
    requests: Names = split_names(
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
