"""The router as a service: signals, client keys, a failing disk, and several workers."""

import resource
import threading

import httpx
import psutil
import pytest

from tests.support.cli import wait_until
from tests.support.servers.router import PRICE, Router, chat_body, pick, two_arms
from tests.support.servers.upstream import DONE, HANG, Script, Upstream, delta

pytestmark = pytest.mark.system
STOP = delta(finish_reason="stop")


@pytest.fixture
def api():
    with Upstream() as upstream:
        yield upstream


@pytest.fixture
def trial():
    with Upstream() as upstream:
        yield upstream


def on_new_connection(router, path="/v1/chat/completions", body=None):
    """Not through `router.http`, whose kept connection belongs to one worker, paused or not."""
    return httpx.post(router.url + path, json=body or chat_body(), trust_env=False, timeout=120)


def fresh_health(router):
    try:
        return httpx.get(f"{router.url}/health", trust_env=False, timeout=120).json()
    except httpx.TransportError:
        return {"workers": [None]}


def refuses_connections(router):
    try:
        httpx.get(f"{router.url}/health", trust_env=False, timeout=1)
    except httpx.TransportError as error:
        return isinstance(error, httpx.ConnectError)
    return False


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_open_streams_and_their_shadows(tmp_path, api, trial, workers):
    go_on = threading.Event()
    api.queue(Script.stream(delta("Par"), go_on, delta("is"), STOP, DONE))
    with Router(tmp_path, two_arms(api, trial), "--workers", workers) as router:
        with router.http.stream("POST", "/v1/chat/completions", json=chat_body(stream=True)) as response:
            router.process.terminate()
            wait_until(lambda: refuses_connections(router))
            go_on.set()
            assert response.read() == delta("Par") + delta("is") + STOP + DONE
        assert router.process.wait(120) == 0
    assert [each["accepted"] for each in router.attempts(response)] == [True, True]


def test_what_outlasts_the_drain_is_cut_off_and_recorded(tmp_path, api, trial):
    trial.respond = lambda _: Script(before=HANG)
    with Router(
        tmp_path, two_arms(api, trial, shadow_concurrency=1) | {"server": {"drain_s": 0.2}}
    ) as router:
        called, waiting = router.chat(), router.chat()
        api.queue(Script.stream(delta("Par"), HANG))
        with router.http.stream("POST", "/v1/chat/completions", json=chat_body(stream=True)) as cut:
            router.process.terminate()
            assert b"shutting down" in cut.read()
        assert router.process.wait(120) == 0
    ends = [[pick(each, "outcome excuse") for each in router.attempts(r)] for r in (called, waiting, cut)]
    ok, cancelled, shed = ("ok", None), ("cancelled", "shutdown"), ("shed", "shutdown")
    assert ends == [[ok, cancelled], [ok, shed], [cancelled, shed]]


def test_reloading(tmp_path, api, trial):
    config, go_on = two_arms(api, trial), threading.Event()
    api.queue(Script.stream(delta("Par"), go_on, STOP, DONE))
    with Router(tmp_path, config) as router:
        with router.http.stream("POST", "/v1/chat/completions", json=chat_body(stream=True)) as begun_before:
            config["endpoints"]["api"] |= {"model": "bigger", "api_key_env": "NEW_KEY"}
            config["experiments"] = {"renamed": {"baseline": "api", "replace_model": True}}
            assert not router.reload(config)
            assert not router.reload(two_arms(api, trial) | {"ledger": "elsewhere"})
            assert router.chat().json()["model"] == "big"
            (tmp_path / ".env").write_text("NEW_KEY=new-secret\n")
            assert router.reload(config)
            go_on.set()
            assert begun_before.read().endswith(DONE)
        assert router.chat().json()["model"] == "bigger"
        assert api.received[-1].headers["authorization"] == "Bearer new-secret"
        assert [pick(each, "experiment accepted") for each in router.attempts(begun_before)] == [
            ("support", True)
        ] * 2
        assert len(router.query("FROM runs")) == 2
    for said in ("NEW_KEY, which is not set", "ledger cannot change"):
        assert said in router.log


def test_client_keys_guard_everything_but_bare_health(tmp_path, api, trial):
    config = two_arms(api, trial) | {"server": {"client_keys_env": "KEYS"}}
    with Router(tmp_path, config, env={"KEYS": "first-key, second-key,"}, key="second-key") as router:
        for wrong in ("Bearer third-key", "Bearer", "Basic first-key"):
            headers = {"authorization": wrong}
            paths = ("/v1/chat/completions", "/v1/files", "/v1/feedback", "/v1/observations", "/metrics")
            assert {router.http.post(path, json={}, headers=headers).status_code for path in paths} == {401}
            assert router.http.get("/health", headers=headers).json() == {"status": "ok"}
        assert api.received == []
        assert router.chat(headers={"authorization": "x", "api-key": "first-key"}).status_code == 200
        router.settle()
    assert not any("-key" in str(got.headers) for got in (*api.received, *trial.received))


def test_a_full_disk_fails_no_request(tmp_path, api, trial):
    with Router(tmp_path, two_arms(api, trial)) as router:
        most = resource.prlimit(router.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(router.process.pid, resource.RLIMIT_FSIZE, (0, most[1]))
        assert {router.chat().status_code for _ in range(5)} == {200}
        router.settle()
        health = router.health()
        assert (health["status"], router.metric("breakeven_ledger_failing")) == ("degraded", 1)
        assert health["ledger"]["rows_dropped"] == router.metric("breakeven_ledger_rows_dropped_total") >= 15
        resource.prlimit(router.process.pid, resource.RLIMIT_FSIZE, most)
        assert len(router.attempts(router.chat())) == 2
        assert router.health()["status"] == "ok"


def test_a_restart_does_not_refill_the_budget(tmp_path, api, trial):
    config = two_arms(api, trial, budget_usd=0.006)
    config["endpoints"]["trial"]["price"] = PRICE
    for _ in range(2):
        with Router(tmp_path, config) as router:
            router.chat()
    assert len(trial.received) == 1


def test_workers_agree_share_the_budget_and_are_replaced(tmp_path, api, trial):
    config = two_arms(api, trial, sample=0.5, sample_by="conversation", budget_usd=0.04) | {
        "server": {"routers": 2}
    }
    config["endpoints"]["trial"]["price"] = PRICE
    with Router(tmp_path, config, "--workers", 2) as router:
        workers = [psutil.Process(pid) for pid in router.health()["workers"]]
        for paused in workers:
            paused.suspend()
            try:
                ids = [
                    on_new_connection(router, body=chat_body(str(n))).headers["x-breakeven-task"]
                    for n in range(20)
                ]
            finally:
                paused.resume()
        feedback = [
            on_new_connection(router, "/v1/feedback", {"task_id": each, "accepted": True}) for each in ids
        ]
        clusters = router.query(
            "SELECT count(DISTINCT run_id) AS runs, avg(paired::INT) AS share FROM tasks GROUP BY cluster_id"
        )
        assert {pick(each, "runs share") for each in clusters} == {(2, 0), (2, 1)}
        assert len(router.query("FROM feedback JOIN tasks USING (task_id)")) == len(feedback)
        assert [router.metric("breakeven_tasks_total", worker=n) for n in "01"] == [20, 20]
        # The workers share one budget, which a ninth call of $0.0045 would pass.
        assert len(trial.received) == 8

        config["experiments"]["support"]["sample"] = 0
        assert router.reload(config)
        workers[0].kill()
        wait_until(lambda: workers[0].pid not in (pids := fresh_health(router)["workers"]) and all(pids))
        assert fresh_health(router)["reloads"] == 1
    assert not workers[1].is_running()
