import pytest

from router.protocols.documents import MalformedError
from router.workloads.litellm_record import read_litellm_record
from tests.support.workloads import asking, litellm_record


def test_a_success():
    call = read_litellm_record(litellm_record())
    assert call.request.body == asking("Capital of France?", temperature=0, model="support")
    assert (call.reply.answer, call.reply.usage.cached_input_tokens) == ("Paris", 1024)
    assert (call.ttft_ms, call.latency_ms, call.cost_usd, call.tags) == (250, 2000, 0.002, ("billing",))
    assert (call.skipped, call.conversation) == (None, None)


def test_what_litellm_writes_for_unknown_stays_unknown():
    zeros = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens", "response_cost"), 0)
    call = read_litellm_record(litellm_record(stream=None, metadata={}, response="Paris", **zeros))
    assert (call.reply.usage, call.cost_usd, call.ttft_ms) == (None, None, None)


def test_redacted_text_leaves_only_lengths():
    hidden = {"role": "user", "content": "redacted-by-litellm"}
    call = read_litellm_record(litellm_record(messages=[hidden], response={"choices": [{"message": hidden}]}))
    assert (call.request, call.answer_known, call.reply.usage.input_tokens) == (None, False, 1200)


def test_a_failure():
    details = {"error_code": "429", "error_class": "RateLimitError"}
    call = read_litellm_record(litellm_record(status="failure", response={}, error_information=details))
    assert (call.reply.error, call.http_status) == ("RateLimitError", 429)


@pytest.mark.parametrize("fields", [{"cache_hit": True}, {"cache_hit": "True"}, {"call_type": "aembedding"}])
def test_calls_that_no_language_model_answered(fields):
    assert read_litellm_record(litellm_record(**fields)).skipped


def test_something_else():
    with pytest.raises(MalformedError):
        read_litellm_record(asking("Hi"))
