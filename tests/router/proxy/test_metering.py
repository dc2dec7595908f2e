"""Faults that users of other gateways reported, each over real sockets."""

import asyncio
import json
import socket
import threading
import time
import zlib

import httpx
import pytest

from tests.support.cli import wait_until
from tests.support.servers.router import case, chat_body, pick
from tests.support.servers.upstream import BREAK, DONE, HANG, Script, completion, delta, event

STOP = delta(finish_reason="stop")
ERROR = event({"error": {"message": "out of memory"}})


def usage(prompt, output, **details):
    return {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output, **details}


def served(router, api, script, experiment="api", **fields):
    api.queue(script)
    response = router.chat(headers=case(experiment), **fields)
    return response, router.attempts(response)[0]


def test_cached_tokens_are_charged_once(router, api):
    counts = usage(262_960, 1_744, prompt_tokens_details={"cached_tokens": 257_955})
    _, attempt = served(router, api, Script.json(completion(usage=counts)), "cached")
    assert attempt["cost_usd"] == pytest.approx(0.184918125, rel=1e-12)


def test_reasoning_is_part_of_the_output(router, api):
    counts = usage(0, 1970, completion_tokens_details={"reasoning_tokens": 956})
    _, attempt = served(router, api, Script.json(completion(usage=counts, service_tier="flex")))
    assert pick(attempt, "output_tokens reasoning_tokens service_tier") == (1970, 956, "flex")
    # The price has no rates for that tier, so the cost is known only to be at most the standard one.
    assert pick(attempt, "cost_usd cost_high_usd") == (None, pytest.approx(1970 * 15e-6))


def test_the_last_usage_of_a_stream_wins(router, api):
    chunks = [event({"choices": [{"delta": {"content": "a"}}], "usage": usage(50, n)}) for n in (1, 2, 3)]
    response, attempt = served(router, api, Script.stream(*chunks, STOP, DONE), stream=True)
    assert pick(attempt, "input_tokens output_tokens") == (50, 3)
    assert response.content == b"".join([*chunks, STOP, DONE])


def test_a_client_that_hangs_up_is_still_charged_and_stops_the_endpoint(router, api, trial):
    api.queue(Script.stream(*[delta("word")] * 5, HANG))
    body = chat_body(stream=True)
    with router.http.stream("POST", "/v1/chat/completions", json=body, headers=case("pair")) as response:
        received, pieces = b"", response.iter_raw()
        while received.count(b"word") < 5:
            received += next(pieces)
    wait_until(api.received[0].closed_by_caller.is_set)
    attempt, shadow = router.attempts(response)
    assert pick(attempt, "outcome usage_source output_tokens excuse accepted") == (
        "cancelled",
        "estimated",
        5,
        "hung_up",
        None,
    )
    assert attempt["cost_usd"] > 0
    assert (*pick(shadow, "outcome excuse"), trial.received) == ("shed", "hung_up", [])


def test_hanging_up_before_an_unstreamed_reply_stops_the_endpoint(router, api):
    async def hang_up():
        async with httpx.AsyncClient(trust_env=False, timeout=120) as client:
            url, headers = f"{router.base_url}/chat/completions", case("api", tags="left")
            asking = asyncio.create_task(client.post(url, json=chat_body(), headers=headers))
            await asyncio.to_thread(wait_until, lambda: api.received)
            asking.cancel()

    api.queue(Script(before=HANG))
    asyncio.run(hang_up())
    wait_until(api.received[0].closed_by_caller.is_set)
    rows = router.query("SELECT outcome FROM tasks JOIN attempts USING (task_id) WHERE tags = ['left']")
    assert rows == [{"outcome": "cancelled"}]


def test_hanging_up_with_a_request_pipelined_is_not_the_endpoints_failure(router, api):
    api.queue(Script.stream(*[delta("word"), 0.005] * 20_000))
    body = json.dumps(chat_body(stream=True))
    headers = f"x-case: api\r\nx-breakeven-tags: pipelined\r\ncontent-length: {len(body)}"
    request = f"POST /v1/chat/completions HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode()
    with socket.create_connection(("127.0.0.1", httpx.URL(router.url).port)) as client:
        client.sendall(request * 2)
        assert len(client.recv(1000, socket.MSG_WAITALL)) == 1000
    rows = router.query("FROM tasks JOIN attempts USING (task_id) WHERE tags = ['pipelined']")
    assert [pick(each, "outcome excuse") for each in rows] == [("cancelled", "hung_up")]


def test_hanging_up_after_the_last_event_is_no_failure(router, api):
    api.queue(Script.stream(delta("Paris"), STOP, DONE, HANG))
    body, headers = chat_body(stream=True), case("pair", expected="Paris")
    with router.http.stream("POST", "/v1/chat/completions", json=body, headers=headers) as response:
        next(line for line in response.iter_lines() if "[DONE]" in line)
    assert [pick(each, "outcome accepted") for each in router.attempts(response)] == [("ok", True)] * 2


def test_no_price_is_unknown_and_not_zero(router, api):
    assert served(router, api, Script.json(completion()), "unpriced")[1]["cost_usd"] is None


@pytest.mark.parametrize(("endpoint", "cost_usd"), [("api", 0.018), ("dear", 0.030), ("listed", 0.00075)])
def test_the_price_belongs_to_the_endpoint_whatever_model_the_reply_names(router, api, endpoint, cost_usd):
    reply = completion(usage=usage(1000, 1000), model="big-2026-01-01")
    assert served(router, api, Script.json(reply), endpoint)[1]["cost_usd"] == pytest.approx(cost_usd)


def test_an_error_inside_a_stream_is_a_failure(router, api):
    steps = delta("Paris"), ERROR, DONE
    timed = router.metric("breakeven_latency_seconds_count", endpoint="api")
    response, attempt = served(router, api, Script.stream(*steps), "form", stream=True)
    assert response.content == b"".join(steps)
    assert pick(attempt, "outcome error accepted") == ("error", "out of memory", False)
    assert router.metric("breakeven_latency_seconds_count", endpoint="api") == timed


@pytest.mark.parametrize("body", [b'{"error": {"message": "no credit"}}', b"<html>", b"[]"])
def test_an_error_behind_status_200_is_a_failure(router, api, body):
    response, attempt = served(router, api, Script.json(body))
    assert (response.status_code, response.content, attempt["outcome"]) == (200, body, "error")


def test_a_failed_response_event_is_a_failure(router, api):
    api.queue(Script.stream(event({"type": "response.failed", "response": {"error": {"message": "boom"}}})))
    response = router.http.post("/v1/responses", json={"model": "big", "input": "Hi", "stream": True})
    assert pick(router.attempts(response)[0], "outcome error") == ("error", "boom")


@pytest.mark.parametrize(
    "ending", [[], [BREAK], [b'data: {"choi', BREAK]], ids=["clean", "broken", "mid-event"]
)
def test_a_stream_that_stops_short_ends_in_an_error_event(router, api, ending):
    tokens = [delta(f"word{number}") for number in range(20)]
    response, attempt = served(router, api, Script.stream(*tokens, *ending), stream=True)
    assert response.content.removeprefix(b"".join(tokens)).startswith(b'data: {"error":')
    assert pick(attempt, "outcome usage_source") == ("truncated", "estimated")


def test_the_server_sees_every_one_of_128_streams(router, api):
    async def streams():
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        async with httpx.AsyncClient(trust_env=False, timeout=120, limits=limits) as client:
            url, body = f"{router.base_url}/chat/completions", chat_body(stream=True)
            replies = asyncio.gather(*(client.post(url, json=body) for _ in range(128)))
            await asyncio.to_thread(wait_until, lambda: len(api.received) == 128)
            all_open.set()
            return await replies

    all_open = threading.Event()
    api.respond = lambda _: Script.stream(delta("a"), all_open, STOP, DONE)
    assert {reply.content for reply in asyncio.run(streams())} == {delta("a") + STOP + DONE}


def test_a_client_that_falls_behind_gets_every_byte_in_order(router, api):
    events = [delta(f"{number} " + "x" * 3000) for number in range(2500)]
    paced = [step for each in events for step in (each, 1e-5)]
    api.queue(Script.stream(*paced, STOP, DONE))
    body = chat_body(stream=True)
    with router.http.stream("POST", "/v1/chat/completions", json=body, headers=case("api")) as response:
        time.sleep(0.5)  # Long enough to fill the buffers on the way. The bytes must be right either way.
        assert response.read() == b"".join([*events, STOP, DONE])


def test_several_prompts_end_only_when_each_has_finished(router, api):
    first, second = ({"index": index, "text": "Par", "finish_reason": "stop"} for index in (0, 1))
    outcomes = []
    for prompt, choices in ((["a", "b"], [first]), (["a", "b"], [first, second]), ([1, 2], [first])):
        api.queue(Script.stream(*(event({"choices": [choice]}) for choice in choices)))
        body = {"model": "big", "prompt": prompt, "stream": True}
        response = router.http.post("/v1/completions", json=body, headers=case("api"))
        outcomes.append(router.attempts(response)[0]["outcome"])
    assert outcomes == ["truncated", "ok", "ok"]


def test_a_compressed_stream_arrives_event_by_event(router, api):
    packer, first_read = zlib.compressobj(wbits=31), threading.Event()
    first = packer.compress(delta("a")) + packer.flush(zlib.Z_SYNC_FLUSH)
    rest = packer.compress(STOP + DONE) + packer.flush()
    api.queue(Script.stream(first, first_read, rest, headers={"content-encoding": "gzip"}))
    body, headers = chat_body(stream=True), {"accept-encoding": "gzip"}
    with router.http.stream("POST", "/v1/chat/completions", json=body, headers=headers) as response:
        pieces = response.iter_raw()
        assert next(pieces) == delta("a")
        first_read.set()
        assert b"".join(pieces) == STOP + DONE
    assert "content-encoding" not in response.headers
    assert api.received[0].headers["accept-encoding"] == "identity"


def test_events_without_data_are_not_tokens(router, api):
    steps = b"retry: 1000\n\n", b": keep-alive\n\n", delta("", role="assistant"), STOP, DONE
    response, attempt = served(router, api, Script.stream(*steps), stream=True)
    assert response.content == b"".join(steps)
    assert pick(attempt, "outcome ttft_ms tpot_ms") == ("ok", None, None)


def test_times_come_from_the_tokens(router, api):
    counts = event({"choices": [], "usage": usage(5, 3)})
    script = Script.stream(
        delta("", role="assistant"), 0.1, delta("a"), delta("b"), 0.1, delta("c"), STOP, counts, DONE
    )
    _, attempt = served(router, api, script, stream=True)
    assert attempt["ttft_ms"] >= 100
    assert 200 <= attempt["ttft_ms"] + 2 * attempt["tpot_ms"] <= attempt["latency_ms"]


def test_usage_of_zero_is_reported_and_none_is_estimated(router, api):
    columns = "input_tokens output_tokens usage_source"
    assert pick(served(router, api, Script.json(completion(usage=usage(0, 0))))[1], columns) == (
        0,
        0,
        "reported",
    )
    assert pick(served(router, api, Script.json(completion(usage=None)))[1], columns) == (6, 2, "estimated")


def test_the_emulators_marks_are_recorded(router, api):
    marks = {"x-breakeven-emulated": "1", "x-breakeven-usage": "estimated"}
    _, attempt = served(router, api, Script.json(completion(), headers=marks))
    assert pick(attempt, "emulated usage_source input_tokens") == (True, "estimated", 1000)


def test_a_copy_has_the_candidates_own_model_and_key(router, api, trial):
    mine = {"authorization": "Bearer client-secret", "openai-project": "p", "cookie": "a=b"}
    response = router.http.post("/v1/chat/completions?key=q", json=chat_body(), headers=case("form") | mine)
    attempts = router.attempts(response)
    assert [pick(each, "endpoint role input_tokens") for each in attempts] == [
        ("api", "served", 1000),
        ("trial", "shadow", 1000),
    ]
    (original,), (copy,) = api.received, trial.received
    assert (original.json["model"], original.headers["authorization"]) == ("big", "Bearer api-secret-1")
    assert (original.path, original.headers["openai-project"]) == ("/v1/chat/completions?key=q", "p")
    assert (copy.json["model"], copy.headers["authorization"]) == ("small", "Bearer trial-secret-2")
    assert copy.path == "/v1/chat/completions"
    assert copy.headers.keys() == {
        "host",
        "accept-encoding",
        "authorization",
        "content-type",
        "content-length",
    }
