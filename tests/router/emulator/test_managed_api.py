import http.client
import json
import time

import openai
import pytest

from models.errors import InputError
from router.emulator.answers.demo_tasks import demo_tasks
from router.emulator.faults import set_faults
from tests.support.cli import wait_until
from tests.support.servers.emulator import INSTANT, emulating

TABLES = {
    "api": {**INSTANT, "context_tokens": 5000, "accuracy": 1},
    "terse": {**INSTANT, "output_tokens": 10},
    "paced": {"ttft_ms": 100, "tpot_ms": 20, "jitter": 0, "restart_s": 0},
    "hurried": {"ttft_ms": 3_600_000, "speed": 1e6},
    "chunked": {"ttft_ms": 0, "tpot_ms": 2, "chunk_ms": 60_000},
    "slow_restart": {**INSTANT, "restart_s": 3600},
    "flaky": {**INSTANT, "error_rate": 0.3},
    "limited": {**INSTANT, "requests_per_minute": 1},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    endpoints = {name: {"model": "m", "emulate": table} for name, table in TABLES.items()}
    with emulating(tmp_path_factory.mktemp("emulator"), {"endpoints": endpoints}) as served:
        yield served


def test_a_stream_carries_the_same_answer_and_usage_only_on_request(served):
    messages = demo_tasks(1)[0].messages
    whole = served["api"].chat(messages)
    chunks = list(served["api"].chat(messages, stream=True, stream_options={"include_usage": True}))
    assert "".join(c.choices[0].delta.content for c in chunks[:-1]) == whole.choices[0].message.content
    assert chunks[-2].choices[0].finish_reason == whole.choices[0].finish_reason == "stop"
    assert (chunks[-1].choices, chunks[-1].usage) == ([], whole.usage)
    assert all(chunk.usage is None for chunk in served["api"].chat(messages, stream=True))


@pytest.mark.filterwarnings("ignore:deprecated")
def test_completions_count_token_ids_exactly(served):
    create = served["api"].client.completions.create
    whole = create(model="m", prompt=[5, 6, 7], max_tokens=4)
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (3, 4)
    chunks = create(model="m", prompt="Once", max_tokens=4, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text


def test_models_and_replies_are_marked(served):
    assert [(m.id, m.max_model_len) for m in served["api"].client.models.list()] == [("m", 5000)]
    _, headers, _ = served["api"].post("/completions", b'{"prompt": "Once"}')
    assert (headers["x-breakeven-emulated"], headers["x-breakeven-usage"]) == ("1", "estimated")


@pytest.mark.parametrize(
    ("name", "fields", "tokens", "finish"),
    [
        ("api", {}, 64, "stop"),
        ("api", {"max_tokens": 300}, 300, "length"),
        ("api", {"ignore_eos": True}, 4994, "length"),
        ("terse", {"max_tokens": 300}, 10, "stop"),
        ("terse", {"max_tokens": 9, "max_completion_tokens": 3}, 3, "length"),
        ("terse", {"max_tokens": 300, "ignore_eos": True}, 300, "length"),
        ("terse", {"max_tokens": 300, "min_tokens": 40}, 40, "stop"),
    ],
)
def test_length(served, name, fields, tokens, finish):
    reply = served[name].chat(extra_body=fields)
    choice = reply.choices[0]
    assert (reply.usage.completion_tokens, choice.finish_reason) == (tokens, finish)
    assert len(choice.message.content.split()) == tokens


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/chat/completions", b"{", 400, "not valid JSON"),
        ("/chat/completions", {"messages": []}, 400, "`messages` is missing"),
        ("/chat/completions", {"messages": ["hi"]}, 400, "messages[0]"),
        ("/completions", {"prompt": "a", "max_tokens": 0}, 400, "max_tokens"),
        ("/completions", {"prompt": "a", "n": 2}, 400, "one choice"),
        ("/completions", {"prompt": "a", "min_tokens": 3, "max_tokens": 2}, 400, "min_tokens"),
        ("/completions", {"prompt": "a", "max_tokens": 5000, "stream": True}, 400, "context length is 5000"),
        ("/completions", {"prompt": "a" * 20_000}, 400, "context length is 5000"),
        ("/completions", {"prompt": "a", "model": "other"}, 404, "Ask for 'm'"),
        ("/embeddings", {}, 404, "/v1/embeddings"),
        ("/emulator/faults", {"stoped": True}, 400, "The faults are stopped"),
    ],
)
def test_refusals(served, path, body, status, words):
    got, headers, reply = served["api"].post(
        path, body if isinstance(body, bytes) else json.dumps(body).encode()
    )
    assert (got, headers["x-breakeven-emulated"]) == (status, "1")
    assert words in reply["error"]["message"]


def test_a_reply_is_never_early(served):
    started = time.monotonic()
    arrivals = [time.monotonic() - started for _ in served["paced"].chat(max_tokens=11, stream=True)]
    assert arrivals[0] >= 0.099
    assert arrivals[-1] >= 0.299


def test_speed_shortens_an_hour(served):
    assert served["hurried"].chat(timeout=60).usage.completion_tokens == 64


def test_tokens_share_chunks(served):
    assert len(list(served["chunked"].chat(max_tokens=50, stream=True))) <= 2


def test_errors_come_at_their_rate(served):
    statuses = [served["flaky"].post("/completions", b'{"prompt": "a"}')[0] for _ in range(200)]
    assert set(statuses) == {200, 500}
    assert 40 <= statuses.count(500) <= 80


def test_rate_limit_says_when_to_retry(served):
    served["limited"].chat()
    with pytest.raises(openai.RateLimitError) as refused:
        served["limited"].chat()
    headers = refused.value.response.headers
    assert 0 < int(headers["retry-after-ms"]) <= 1000 * int(headers["retry-after"]) <= 60_000


@pytest.mark.parametrize("stream", [True, False])
def test_hanging_up_frees_the_slot(served, stream):
    connection = http.client.HTTPConnection(served["paced"].url.split("/")[2])
    connection.request(
        "POST", "/v1/completions", json.dumps({"prompt": "a", "max_tokens": 99_999, "stream": stream})
    )
    wait_until(lambda: served["paced"].metric("num_requests_running") == 1)
    connection.close()
    wait_until(lambda: served["paced"].metric("num_requests_running") == 0)


def test_a_stopped_worker_breaks_streams_and_refuses_until_restarted(served):
    paced = served["paced"]
    stream = paced.chat(max_tokens=99_999, stream=True)
    next(stream)
    set_faults(paced.url, stopped=True)
    with pytest.raises(Exception, match=r"(?i)connection|closed"):
        list(stream)
    with pytest.raises(openai.InternalServerError, match="is stopped"):
        paced.chat()
    set_faults(paced.url, stopped=False)
    assert paced.chat(max_tokens=1).usage.completion_tokens == 1


def test_restarting_takes_time(served):
    set_faults(served["slow_restart"].url, stopped=True)
    set_faults(served["slow_restart"].url, stopped=False)
    with pytest.raises(openai.InternalServerError, match="is restarting"):
        served["slow_restart"].chat()


def test_accuracy_can_be_lowered_and_restored(served):
    api, task = served["api"], demo_tasks(1)[0]
    set_faults(api.url, accuracy=0)
    assert api.text(task.messages) == task.answer(correct=False)
    set_faults(api.url, accuracy=None)
    assert api.text(task.messages) == task.answer(correct=True)


def test_a_refused_fault_changes_nothing(served):
    api = served["api"]
    with pytest.raises(InputError, match="no links"):
        set_faults(api.url, link_slowdown=4, stopped=True)
    assert api.post("/emulator/faults", b'{"stopped": true}', "text/plain")[0] == 415
    assert api.post("/emulator/faults", b"{}")[2] == {"stopped": False, "link_slowdown": 1, "accuracy": None}
