import pytest

from router.protocols.usage import estimate_tokens, normalise_usage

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
    "null details": (BASE | {"prompt_tokens_details": None}, (100, None, None, 50, None, False)),
}


@pytest.mark.parametrize(("reported", "expected"), DIALECTS.values(), ids=DIALECTS)
def test_each_dialect(reported, expected):
    usage = normalise_usage(reported)
    inputs = (usage.input_tokens, usage.cached_input_tokens, usage.cache_write_tokens)
    assert (*inputs, usage.output_tokens, usage.reasoning_tokens, usage.adjusted) == expected
    assert usage.raw == reported


@pytest.mark.parametrize("prompt", [None, "12", -1, True, 1e30, []])
def test_a_count_that_is_no_count_is_unknown(prompt):
    assert normalise_usage({"prompt_tokens": prompt, "completion_tokens": 5}) is None


def test_estimates():
    assert [estimate_tokens(text) for text in ("", "Paris", "x" * 400, "日本語")] == [0, 2, 100, 3]
