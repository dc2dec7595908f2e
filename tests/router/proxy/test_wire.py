"""What the router does when a client or an endpoint is unusual, as seen on the wire and in the ledger."""

import json
import socket
import time

import httpx
import openai
import pytest

from router.proxy.matching import Matcher
from tests.support.cli import wait_until
from tests.support.configs import settings_from
from tests.support.outside import REPOSITORY
from tests.support.servers.router import Router, case, chat_body, pick
from tests.support.servers.upstream import BREAK, DONE, Script, Upstream, completion, delta, event

OWN = {"input": 2, "cached_input": 0.2, "output": 10}
HELLO = chat_body()["messages"]
SEARCH = {"model": "big", "input": "News?", "tools": [{"type": "web_search"}]}


def sample(name):
    return json.loads((REPOSITORY / "tests" / "fixtures" / "wire" / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def _served(tmp_path_factory):
    with Upstream() as api, Upstream() as trial, Upstream() as other:
        own = {"base_url": api.base_url, "model": "big", "price": OWN}
        listed = {"base_url": api.base_url, "provider": "openai"}
        endpoints = {
            "own": own,
            "retrying": own | {"retries": 1},
            "impatient": own | {"timeout_s": 1},
            "gpt": listed | {"model": "gpt-4o"},
            "audio": listed | {"model": "gpt-audio"},
            "claude": {"base_url": other.base_url, "provider": "anthropic", "model": "claude-sonnet-4-5"},
            "azure": own | {"base_url": api.base_url.replace("/v1", "/openai/deployments/support")},
            "trial": {"base_url": trial.base_url, "model": "small", "price": OWN},
        }
        pair = {"baseline": "own", "candidates": ["trial"], "sample": 1, "breaker_failures": 1000}
        cases = {name: {"baseline": name} for name in endpoints if name != "trial"}
        cases |= {"pair": pair, "canary": pair | {"policy": "canary", "canary_share": 1, "sample": 0}}
        experiments = {name: each | {"match": {"headers": {"x-case": name}}} for name, each in cases.items()}
        experiments["by_model"] = pair | {"baseline": "gpt", "match": {"models": ["gpt-4o"]}}
        config = {"server": {"max_body_mib": 1}, "endpoints": endpoints, "experiments": experiments}
        with Router(tmp_path_factory.mktemp("wire"), config) as router:
            yield router, api, trial, other


@pytest.fixture
def router(_served):
    for upstream in _served[1:]:
        upstream.reset()
    yield _served[0]
    _served[0].settle()


@pytest.fixture
def api(router, _served):
    return _served[1]


@pytest.fixture
def trial(router, _served):
    return _served[2]


@pytest.fixture
def other(router, _served):
    return _served[3]


@pytest.mark.parametrize(
    ("model", "headers", "experiment", "usd"),
    [
        ("gpt-4o-mini", case("gpt"), "gpt", 0.00021),
        ("gpt-4o-mini", {}, None, 0.00021),
        ("gpt-4o-2024-11-20", {}, "by_model", 0.0035),
        ("gpt-4o-2024-05-13", {}, "by_model", 0.0065),
        ("big-2026-01-01", case("own"), "own", 0.003),
        ("huge", case("own"), "own", None),
    ],
)
def test_the_baseline_is_asked_for_the_clients_model_at_that_models_price(
    router, api, trial, model, headers, experiment, usd
):
    response = router.chat(model=model, headers=headers)
    assert pick(router.attempts(response)[0], "experiment cost_usd") == (experiment, pytest.approx(usd))
    assert api.received[0].json["model"] == model
    assert [each.json["model"] for each in trial.received] == ["small"] * (experiment == "by_model")


def test_a_model_goes_to_the_vendor_that_lists_it_on_any_route(router, api, other):
    router.chat(model="claude-opus-5")
    router.http.post("/v1/messages/count_tokens", json=chat_body(model="claude-opus-5"))
    assert (len(other.received), api.received) == (2, [])


def test_a_model_newer_than_the_price_list_goes_to_the_vendor_of_its_family(tmp_path):
    models = {"first": "gpt-4.1", "second": "claude-sonnet-4-5"}
    endpoints = {name: {"base_url": "http://127.0.0.1:9/v1", "model": each} for name, each in models.items()}
    experiments = {name: {"baseline": name, "match": {"models": [each]}} for name, each in models.items()}
    settings = settings_from(tmp_path, {"endpoints": endpoints, "experiments": experiments})
    chosen = map(Matcher(settings).endpoint_for_unmatched, ("claude-lyric-9", "gpt-9", "house-model"))
    assert list(chosen) == ["second", "first", "first"]


def test_azures_paths_are_those_of_its_own_client(router, api):
    def call(address, deployment):
        options = {"api_key": "k", "api_version": "v", "default_headers": case("azure"), "max_retries": 0}
        with openai.AzureOpenAI(azure_endpoint=address, azure_deployment=deployment, **options) as client:
            client.chat.completions.create(model="big", messages=HELLO)
            client.responses.create(model="support", input="Hi")
            client.with_raw_response.embeddings.create(model="vectors", input="Hi")
            client.models.list()
        paths, api.received = [each.path for each in api.received], []
        return paths

    for deployment in ("legal", "support"):
        assert call(router.url, deployment) == call(api.base_url.removesuffix("/v1"), deployment)
    router.http.post("/v1/embeddings", json={"input": "Hi", "model": "vectors"}, headers=case("azure"))
    assert api.received[0].path == "/openai/deployments/vectors/embeddings"


@pytest.mark.parametrize(
    ("path", "body", "working_s"),
    [
        ("/v1/responses", SEARCH, 0),
        ("/v1/chat/completions", chat_body(), 0.4),
        ("/v1/batches/1/cancel", None, 0),
    ],
)
def test_what_may_have_been_acted_on_is_not_sent_again(router, api, path, body, working_s):
    def drop(_):
        time.sleep(working_s)
        return Script(before=BREAK)

    router.chat(headers=case("own"))
    api.respond = drop
    assert (router.http.post(path, json=body, headers=case("own")).status_code, len(api.received)) == (502, 2)


@pytest.mark.parametrize(("status", "tries"), [(500, 1), (429, 2)])
def test_a_hosted_tool_is_retried_only_after_a_refusal(router, api, status, tries):
    api.respond = lambda _: Script.json({"error": "no"}, status, {"retry-after": "0"})
    router.http.post("/v1/responses", json=SEARCH, headers=case("retrying"))
    assert len(api.received) == tries


@pytest.mark.parametrize(
    ("script", "stream"),
    [
        (Script.stream(DONE), True),
        (Script.stream(delta("", role="assistant"), delta(finish_reason="stop"), DONE), True),
        (Script.json(completion("")), False),
        (Script.json(completion(None)), False),
        (Script.json(b""), False),
    ],
)
def test_an_empty_reply_from_a_candidate_falls_back_and_is_a_failure(router, trial, script, stream):
    trial.queue(script)
    response = router.chat(headers=case("canary"), stream=stream)
    assert (response.headers["x-breakeven-route"], b"Paris" in response.content) == ("fallback_error", True)
    assert [pick(each, "endpoint outcome") for each in router.attempts(response)] == [
        ("trial", "error"),
        ("own", "ok"),
    ]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_too_large_to_meter_reaches_its_vendor_and_is_counted(router, other, chunked):
    body = json.dumps(
        {"messages": [{"role": "user", "content": "x" * 3 * 2**20}], "model": "claude-opus-5"}
    ).encode()
    response = router.http.post("/v1/chat/completions", content=iter([body]) if chunked else body)
    assert (response.json()["choices"][0]["message"]["content"], other.received[0].body) == ("Paris", body)
    assert pick(router.task(response), "api unmirrorable http_status") == ("chat", "too_large", 200)


@pytest.mark.parametrize("value", ["a\x01b", "a\x7fb", "a\x00b"])
def test_a_control_byte_in_a_header_does_not_lose_the_answer(router, api, value):
    api.queue(Script.json(completion(), headers={"x-odd": value}))
    response = router.chat(headers=case("own"))
    assert (response.json(), response.headers["x-odd"]) == (completion(), "ab")


def test_a_client_that_stops_reading_is_let_go_and_the_api_is_not_blamed(router, api):
    api.queue(Script.stream(*[delta("x" * 2**16)] * 600))
    body = json.dumps(chat_body(stream=True)).encode()
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", httpx.URL(router.url).port))
        head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nx-case: impatient\r\n"
        client.sendall(head + b"content-length: %d\r\n\r\n%b" % (len(body), body))
        wait_until(lambda: api.received)
        rows = router.query("FROM attempts WHERE endpoint = 'impatient'")
    assert [pick(row, "outcome excuse accepted") for row in rows] == [("cancelled", "hung_up", None)]


@pytest.mark.parametrize(
    ("script", "throttled"),
    [
        (Script.json({"error": "slow down"}, 429), True),
        (Script.json({"error": {"message": "Request too large", "code": "rate_limit_exceeded"}}, 413), True),
        (Script.json({"error": {"message": "Request too large"}}, 413), False),
    ],
)
def test_a_rate_limit_is_told_from_other_failures(router, trial, script, throttled):
    trial.queue(script)
    assert pick(router.attempts(router.chat(headers=case("pair")))[1], "accepted throttled") == (
        False,
        throttled,
    )


@pytest.mark.parametrize(
    ("name", "experiment", "model", "expected"),
    [
        ("cache-reads-only-in-the-total", "claude", "claude-sonnet-4-5", (20_400, 50, True, 0.00795)),
        ("hour-long-cache-write", "claude", "claude-sonnet-4-5", (40_100, 200, False, 0.2433)),
        ("reasoning-above-completion", "own", "big", (50, 200, True, 0.0021)),
        ("audio-priced-as-text", "audio", "gpt-audio", (40, 1000, False, 0.0533)),
        ("audio-priced-as-text", "own", "big", (40, 1000, False, None)),
        ("usage-inside-the-choice", "own", "big", (700, 90, False, 0.0023)),
    ],
)
def test_usage_is_found_reconciled_and_priced(router, api, other, name, experiment, model, expected):
    given = sample(name)
    if stream := isinstance(given, list):
        script = Script.stream(*(event(chunk) for _, chunk in given), DONE)
    else:
        script = Script.json(given if "choices" in given else completion(usage=given))
    api.queue(script)
    other.queue(script)
    [row] = router.attempts(router.chat(model=model, headers=case(experiment), stream=stream))
    assert pick(row, "input_tokens output_tokens usage_adjusted cost_usd") == pytest.approx(expected)
    assert pick(row, "outcome usage_source") == ("ok", "reported")


@pytest.mark.parametrize("together", [True, False])
def test_a_failure_and_a_success_under_one_id_are_one_accepted_task(router, together):
    call = {"id": f"call-{together}", "request": chat_body()}
    records = [call | {"response": {"error": "busy"}, "status": 429}, call | {"response": completion()}]
    for batch in [records] if together else records:
        router.http.post("/v1/observations", json=batch, headers=case("pair")).raise_for_status()
    sql = (
        "SELECT accepted FROM tasks JOIN attempts USING (task_id) WHERE source_id = ? AND final AND recorded"
    )
    assert router.query(sql, call["id"]) == [{"accepted": True}]
