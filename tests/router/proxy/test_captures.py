"""llama.cpp's real replies, over sockets: the client gets the same with and without the router."""

import json

import httpx
import pytest

from router.protocols.request import request_from
from tests.support.outside import shared_data
from tests.support.servers.router import case, pick
from tests.support.servers.upstream import Script

# Outcome, finish reason, and input and output tokens as the server reported them.
EXPECTED = {
    "chat": ("ok", "stop", 37, 8),
    "chat_cached": ("ok", "length", 37, 32),
    "completions_stream": ("ok", "length", 5, 4),
    "context_overflow": ("error", None, None, None),
    "context_overflow_stream": ("error", None, None, None),
    "json_schema": ("ok", "stop", 42, 18),
    "json_schema_truncated": ("ok", "length", 42, 6),
    "length_max_completion_tokens": ("ok", "length", 35, 5),
    "missing_messages": ("error", None, None, None),
    "n2": ("ok", "length", 37, 8),
    "n2_stream": ("ok", "length", 37, 8),
    "responses": ("ok", "stop", 37, 8),
    "responses_previous_id": ("error", None, None, None),
    "responses_stream": ("ok", "stop", 37, 8),
    "stream_no_usage": ("ok", "length", None, None),
    "stream_unicode": ("ok", "stop", 41, 15),
    "stream_usage": ("ok", "length", 37, 32),
    "tool_call": ("ok", "tool_calls", 146, 31),
    "tool_call_stream": ("ok", "tool_calls", 146, 31),
    "tools_ignored": ("ok", "length", 37, 96),
    "unknown_model": ("ok", "stop", 37, 8),
}
FRAMING = ("keep-alive", "connection", "transfer-encoding")


def captured(name, suffix):
    return shared_data("captures").joinpath(name + suffix).read_bytes()


def played_back(name):
    status_line, *lines = captured(name, ".head").decode().strip().splitlines()
    headers = {key.lower(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    body = captured(name, ".body")
    pieces = [body[at : at + 97] for at in range(0, len(body), 97)]
    return Script(pieces, int(status_line.split()[1]), {k: v for k, v in headers.items() if k not in FRAMING})


def seen(response):
    headers = {k: v for k, v in response.headers.items() if k not in FRAMING and "breakeven" not in k}
    return response.status_code, headers, response.content


def test_every_capture_is_covered():
    names = {path.stem for path in shared_data("captures").glob("*.head")}
    assert names == {*EXPECTED, "bad_json", "models", "health", "metrics"}


@pytest.fixture(scope="module")
def direct():
    with httpx.Client(trust_env=False, timeout=120) as client:
        yield client


@pytest.mark.parametrize("name", EXPECTED)
def test_the_client_gets_the_same_bytes(router, api, trial, direct, name):
    raw = captured(name, ".request")
    request = request_from(json.loads(raw))
    path = "/chat/completions" if name == "missing_messages" else request.dialect.path
    api.respond = trial.respond = lambda _: played_back(name)
    without = direct.post(api.base_url + path, content=raw)
    unsampled, sampled = (
        router.http.post(f"/v1{path}", content=raw, headers=case(each)) for each in ("llama", "llama_pair")
    )
    assert seen(unsampled) == seen(sampled) == seen(without)
    assert without.content == captured(name, ".body")
    if name not in ("stream_no_usage", "context_overflow_stream", "unknown_model"):
        assert api.received[1].body == raw
    ids = [each.headers["x-breakeven-task"] for each in (unsampled, sampled)]
    attempts = router.query("FROM attempts WHERE task_id IN (?, ?)", *ids)
    assert len(attempts) == 2 + (name != "responses_previous_id")
    for attempt in attempts:
        reported = pick(attempt, "input_tokens output_tokens")
        counts = reported if attempt["usage_source"] == "reported" else (None, None)
        assert (*pick(attempt, "outcome finish_reason"), *counts) == EXPECTED[name]


@pytest.mark.parametrize("name", ["models", "health", "metrics"])
def test_other_routes_pass_through(router, api, direct, name):
    api.respond = lambda _: played_back(name)
    assert seen(router.http.get(f"/v1/{name}")) == seen(direct.get(f"{api.base_url}/{name}"))


def test_a_loading_server_is_passed_on(router, api):
    api.queue(Script.json(captured("health_loading_503", ".body"), status=503))
    response = router.chat()
    assert (response.status_code, response.content) == (503, captured("health_loading_503", ".body"))


def test_bad_json_is_refused_here_because_the_servers_500_would_be_retried(router, api):
    response = router.http.post("/v1/chat/completions", content=captured("bad_json", ".request"))
    assert (played_back("bad_json").status, response.status_code, api.received) == (500, 400, [])
    assert "not valid JSON" in response.json()["error"]["message"]


def test_the_usage_event_that_the_router_asked_for_is_taken_out(router, api):
    api.queue(played_back("stream_usage"))
    response = router.http.post(
        "/v1/chat/completions", content=captured("stream_no_usage", ".request"), headers=case("llama")
    )
    events = captured("stream_usage", ".body").split(b"\n\n")
    assert response.content.split(b"\n\n") == [each for each in events if b'"usage"' not in each] != events
    assert router.attempts(response)[0]["usage_source"] == "reported"


def test_a_line_separator_inside_text_is_one_event(router, api):
    api.queue(played_back("stream_unicode"))
    response = router.chat(headers=case("llama_pair"), stream=True)
    sql = "SELECT answer FROM texts NATURAL JOIN attempts WHERE task_id = ? AND role = 'served'"
    assert router.query(sql, response.headers["x-breakeven-task"]) == [{"answer": "日本語 😀 a\u2028b"}]
