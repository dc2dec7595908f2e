"""Whatever a candidate, a client or a key does, nobody else is hurt."""

import fcntl
import http.client
import threading

import pytest

from router.checks.judge import judge_budget_of
from router.proxy.app import PARSED_IN_THREAD_BYTES
from router.settings.checks import Judge
from tests.support.cli import wait_until
from tests.support.servers.router import Router, case, chat_body, pick, two_arms
from tests.support.servers.upstream import BREAK, HANG, Script, completion, delta

FAILURES = {
    "refusing": (Script.json({"error": "busy"}, 503), ("error", None, False)),
    "too long for it": (Script.json({"error": "context"}, 400), ("error", None, False)),
    "wrong key": (Script.json({"error": "who?"}, 401), ("error", "misconfigured", None)),
    "wrong model": (Script.json({"error": "what?"}, 404), ("error", "misconfigured", None)),
    "dying": (Script.stream(delta("Par"), BREAK), ("truncated", None, False)),
    "flooding": (Script.stream(*[delta("x" * 1000) * 20] * 100, HANG), ("error", None, False)),
    "never ending a line": (Script.stream(*[b"x" * 20_000] * 100, HANG), ("error", None, False)),
}


@pytest.mark.parametrize(("script", "expected"), FAILURES.values(), ids=FAILURES)
def test_a_candidates_failure_is_its_own(router, trial, script, expected):
    trial.queue(script)
    response = router.chat(headers=case("form"), stream=True)
    served, shadow = router.attempts(response)
    assert (response.status_code, served["accepted"]) == (200, True)
    assert pick(shadow, "outcome excuse accepted") == expected


def test_a_candidate_that_is_switched_off_is_ungraded(router):
    assert pick(router.attempts(router.chat(headers=case("off")))[1], "excuse accepted") == (
        "switched_off",
        None,
    )


def test_a_hanging_candidate_holds_few_calls_and_no_client(router, trial):
    recovered = threading.Event()
    trial.respond = lambda _: Script.json(completion(), before=recovered)
    statuses = [router.chat(headers=case("narrow")).status_code for _ in range(6)]
    wait_until(
        lambda: router.metric("breakeven_shed_total", reason="backlog") == 3 and len(trial.received) >= 2
    )
    assert (statuses, len(trial.received)) == ([200] * 6, 2)
    recovered.set()
    rows = router.query("FROM attempts WHERE experiment = 'narrow' AND role = 'shadow' ORDER BY excuse")
    assert [pick(each, "outcome excuse") for each in rows] == [("shed", "backlog")] * 3 + [("ok", None)] * 3


def test_the_breaker_leaves_a_failing_candidate_alone(router, trial):
    trial.respond = lambda _: Script.json({"error": "down"}, 500)
    for _ in range(4):
        response = router.chat(headers=case("breaker"))
        router.settle()
    served, shadow = router.attempts(response)
    assert (len(trial.received), router.health()["open_breakers"]) == (2, ["trial"])
    assert (served["accepted"], *pick(shadow, "outcome excuse accepted")) == (True, "shed", "breaker", None)


def test_the_budget_counts_calls_that_are_still_open(router, trial):
    answered = threading.Event()
    trial.respond = lambda _: Script.json(completion(), before=answered)
    statuses = {router.chat(headers=case("budget")).status_code for _ in range(8)}
    answered.set()
    rows = router.query("FROM attempts WHERE endpoint = 'paid' ORDER BY excuse")
    # Each call costs $0.0045, so a third would pass $0.01.
    assert (statuses, [each["excuse"] for each in rows]) == ({200}, ["budget"] * 6 + [None] * 2)
    assert "$0.01 is spent. Raise its budget_usd" in router.log


def test_judges_stuck_on_the_disk_hold_up_no_large_request(tmp_path, api, trial):
    judge = {"kind": "judge", "endpoint": "api", "concurrency": 64}
    with Router(tmp_path, two_arms(api, trial, checks=[judge])) as router:
        path = judge_budget_of(router.settings, "support", "judge", Judge(**judge)).path
        path.parent.mkdir(exist_ok=True)
        with path.open("w") as spend:
            fcntl.flock(spend, fcntl.LOCK_EX)
            # Both arms of each are judged, which is more than asyncio ever has threads.
            for number in range(20):
                router.chat(f"Question {number}")
            wait_until(lambda: router.metric("breakeven_attempts_total", role="shadow") == 20)
            large = chat_body("x" * PARSED_IN_THREAD_BYTES)
            assert router.http.post("/v1/chat/completions", json=large, timeout=30).status_code == 200
            assert router.metric("breakeven_attempts_total", role="judge") == 0


def test_no_key_reaches_the_ledger_or_the_log(router, api, trial):
    api.respond = trial.respond = lambda got: Script.json(
        {"error": f"bad key {got.headers['authorization']}"}, 403
    )
    for name in ("form", "relay"):
        response = router.chat(headers=case(name) | {"authorization": "Bearer client-secret-5"})
    assert router.attempts(response)[0]["error"] == "HTTP 403: bad key Bearer <hidden>"
    written = [path.read_bytes() for path in router.settings.ledger.glob("journals/*/*.ndjson")]
    assert any(b"bad key" in each for each in written)
    assert not any(b"-secret-" in each for each in (*written, router.log.encode()))


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b"[" * 500_000, 400, "limit of 128"),
        (b"[]", 400, "JSON object"),
        (b"", 400, "not valid JSON"),
    ],
    ids=["deep", "list", "empty"],
)
def test_a_bad_body_is_refused(router, api, body, status, said):
    response = router.http.post("/v1/chat/completions", content=body)
    assert (response.status_code, api.received) == (status, [])
    assert said in response.json()["error"]["message"]


def raw_status(router, method, path, headers):
    connection = http.client.HTTPConnection(router.url.removeprefix("http://"), timeout=120)
    try:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_a_declared_size_is_refused_before_the_body_is_sent(router):
    assert raw_status(router, "POST", "/v1/chat/completions", {"content-length": str(2**40)}) == 413


@pytest.mark.parametrize(
    "path", ["/", "/chat/completions", "/v1/../admin", "/v1/%2e%2e/admin", "/v10/models"]
)
def test_nothing_outside_the_base_url_is_reached(router, api, path):
    assert (raw_status(router, "GET", path, {}), api.received) == (404, [])


@pytest.mark.parametrize(
    ("origin", "status"), [("https://example.com", 403), ("null", 403), ("http://localhost:3000", 200)]
)
def test_a_foreign_web_page_cannot_spend_the_key(router, origin, status):
    assert router.chat(headers={"origin": origin}).status_code == status


def test_a_public_name_that_resolves_to_loopback_needs_a_key(router):
    hosts = ("example.com:8080", "example.com.", "localhost:80", "[::1]:80", "router", "host.docker.internal")
    statuses = [raw_status(router, "GET", "/v1/files", {"host": host}) for host in hosts]
    assert statuses == [403, 403, 200, 200, 200, 200]


def test_a_second_answer_keeps_to_the_shadow_limits(router, api):
    api.queue(Script.json(completion()), Script.json(completion("x" * 2**19)))
    rows = router.attempts(router.chat(headers=case("agree_briefly")))
    assert "shadow_reply_mib" in next(each["error"] for each in rows if each["role"] == "judge")
    rows = router.attempts(router.chat(headers=case("agree_briefly")))
    assert [pick(each, "outcome excuse") for each in rows if each["role"] == "judge"] == [("shed", "breaker")]
    assert {each["accepted"] for each in rows} == {None}


def test_odd_fields_and_headers_are_for_the_endpoint_to_judge(router, api):
    api.respond = lambda _: Script.json(completion())
    headers = {
        b"x-breakeven-tags": b"\xff" * 500,
        b"x-stainless-retry-count": b"9" * 50,
        b"x-name": "é".encode(),
    }
    body = chat_body(messages=7, n="x", tools={}, model=["big"])
    response = router.http.post("/v1/chat/completions", json=body, headers=headers)
    assert (response.status_code, api.received[0].json) == (200, body)
    assert len(router.task(response)["tags"][0]) == 64
