import pytest

from router.protocols.usage import estimate_tokens, normalise_usage, read_usage

BASE = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
DIALECTS = {
    "openai": (
        BASE
        | {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10}}
        | {"completion_tokens_details": {"reasoning_tokens": 20}},
        (100, 60, 10, 50, 20, False),
    ),
    "responses": (
        {"input_tokens": 100, "output_tokens": 50, "input_tokens_details": {"cached_tokens": 60}}
        | {"output_tokens_details": {"reasoning_tokens": 20}},
        (100, 60, None, 50, 20, False),
    ),
    "vllm": (
        BASE | {"prompt_tokens_details": {"created_cache_tokens": 30}},
        (100, None, 30, 50, None, False),
    ),
    "sglang counts reasoning twice": (
        BASE | {"reasoning_tokens": 20, "completion_tokens_details": {"reasoning_tokens": 20}},
        (100, None, None, 50, 20, False),
    ),
    "deepseek": (
        BASE | {"prompt_cache_hit_tokens": 64, "prompt_cache_miss_tokens": 36},
        (100, 64, None, 50, None, False),
    ),
    "anthropic leaves the cache out": (
        {
            "input_tokens": 5,
            "output_tokens": 50,
            "cache_read_input_tokens": 90,
            "cache_creation_input_tokens": 5,
        },
        (100, 90, 5, 50, None, False),
    ),
    "gemini reasons in the total only": (
        {"prompt_tokens": 20, "completion_tokens": 424, "total_tokens": 1016},
        (20, None, None, 996, None, True),
    ),
    "more cached than sent": (
        BASE | {"prompt_tokens_details": {"cached_tokens": 120}},
        (120, 120, None, 50, None, True),
    ),
    "bedrock": (
        {
            "inputTokens": 5,
            "outputTokens": 50,
            "totalTokens": 150,
            "cacheReadInputTokens": 90,
            "cacheWriteInputTokens": 5,
        },
        (100, 90, 5, 50, None, False),
    ),
    "gemini's own names": (
        {"promptTokenCount": 100, "candidatesTokenCount": 30, "thoughtsTokenCount": 20}
        | {"cachedContentTokenCount": 60, "totalTokenCount": 150},
        (100, 60, None, 50, 20, False),
    ),
    "moonshot": (BASE | {"cached_tokens": 60}, (100, 60, None, 50, None, False)),
    "a gateway with the cache inside the prompt": (
        BASE | {"cache_read_input_tokens": 60},
        (100, 60, None, 50, None, False),
    ),
    "a gateway with the cache only in the total": (
        BASE | {"total_tokens": 210, "prompt_tokens_details": {"cached_tokens": 60}},
        (160, 60, None, 50, None, True),
    ),
    "xai counts reasoning beside the completion": (
        BASE | {"total_tokens": 380, "completion_tokens_details": {"reasoning_tokens": 230}},
        (100, None, None, 280, 230, True),
    ),
    "anthropic leaves compaction out": (
        {"input_tokens": 10, "output_tokens": 5}
        | {
            "iterations": [
                {"type": kind, "input_tokens": 90, "output_tokens": 45} for kind in ("compaction", "message")
            ]
        },
        (100, None, None, 50, None, False),
    ),
    "null details": (BASE | {"prompt_tokens_details": None}, (100, None, None, 50, None, False)),
}


@pytest.mark.parametrize(("reported", "expected"), DIALECTS.values(), ids=DIALECTS)
def test_each_dialect(reported, expected):
    usage = normalise_usage(reported)
    inputs = (usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens)
    assert (*inputs, usage.output_tokens, usage.reasoning_tokens, usage.adjusted) == expected
    assert usage.raw == reported


@pytest.mark.parametrize("prompt", [None, "twelve", "-1", -1, True, 1e30, []])
def test_a_count_that_is_no_count_is_unknown(prompt):
    assert normalise_usage({"prompt_tokens": prompt, "completion_tokens": 5}) is None


@pytest.mark.parametrize(
    "reply",
    [
        {"usage": None, "x_groq": {"usage": BASE}},
        {"choices": [{"usage": BASE}]},
        {"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 50}},
        {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 100, "outputTokenCount": 50}},
    ],
)
def test_usage_is_found_wherever_it_stands(reply):
    usage = read_usage(reply)
    assert (usage.input_tokens, usage.output_tokens) == (100, 50)


def test_what_else_is_billed_is_read_too():
    terms = {"service_tier": "standard", "speed": "fast", "inference_geo": "us"}
    usage = normalise_usage(BASE | terms | {"server_tool_use": {"web_search_requests": 3}})
    assert (usage.billing_tier, usage.region, usage.web_searches) == ("fast", "us", 3)
    calls = [
        {"type": f"{kind}_call"} for kind in ("web_search", "web_search", "code_interpreter", "function")
    ]
    usage = read_usage({"usage": BASE, "output": calls})
    assert (usage.web_searches, usage.file_searches, usage.hosted_tool_calls) == (2, None, 1)
    audio = {
        "promptTokensDetails": [
            {"modality": "TEXT", "tokenCount": 30},
            {"modality": "AUDIO", "tokenCount": 70},
        ]
    }
    cached = {"cachedContentTokenCount": 20, "cacheTokensDetails": [{"modality": "AUDIO", "tokenCount": 20}]}
    usage = normalise_usage({"promptTokenCount": 100, "candidatesTokenCount": 5} | audio | cached)
    assert (usage.audio_input_tokens, usage.cached_audio_tokens) == (50, 20)


def test_estimates():
    assert [estimate_tokens(text) for text in ("", "Paris", "x" * 400, "日本語")] == [0, 2, 100, 3]


def test_counts_written_as_strings_are_read():
    usage = normalise_usage({"promptTokenCount": "12", "candidatesTokenCount": "5"})
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (12, 5, False)
