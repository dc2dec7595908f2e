"""The policies in the real router, between scripted endpoints."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.cli import wait_until
from tests.support.configs import settings_from
from tests.support.routing import route_of, routing, wait_for_state, write_pairs
from tests.support.servers.router import Router, case, pick, two_arms
from tests.support.servers.upstream import Script, Upstream, completion

PARIS = [{"kind": "regex", "pattern": "Paris"}]


def test_the_client_does_not_wait_for_a_candidates_retry_and_the_pair_still_gets_it(router, trial):
    trial.queue(Script.json({"error": {"message": "busy"}}, status=429, headers={"retry-after": "50"}))
    reply = router.chat(headers=case("canary"))
    assert (route_of(reply), router.task(reply)["canary_arm"]) == (("api", "fallback_error"), "eager")
    assert [pick(row, "endpoint role in_pair accepted") for row in router.attempts(reply)] == [
        ("eager", "served", False, None),
        ("api", "served", True, True),
        ("eager", "shadow", True, True),
    ]


def test_overflow_counts_open_work_across_a_reload_and_rests_a_failing_candidate(tmp_path):
    with Upstream() as api, Upstream() as trial, ThreadPoolExecutor() as pool:
        keys = {"max_in_flight": {"trial": {"requests": 1}}, "breaker_failures": 2, "breaker_pause_s": 600}
        config, go_on = two_arms(api, trial, policy="overflow", sample=0, **keys), threading.Event()
        with Router(tmp_path, config) as router:
            trial.queue(Script.json(completion(), before=go_on))
            held = pool.submit(router.chat)
            wait_until(lambda: trial.received)
            assert router.reload(config)
            assert route_of(router.chat()) == ("api", "overflow")
            go_on.set()
            assert route_of(held.result()) == ("trial", "within_capacity")
            trial.respond = lambda _: Script.json({}, status=500)
            reasons = [route_of(router.chat())[1] for _ in range(3)]
            assert reasons == ["fallback_error", "fallback_error", "breaker"]


def test_cheapest_rereads_in_every_worker_and_a_reload_returns_to_the_baseline(tmp_path):
    with Upstream() as api, Upstream() as trial:
        keys = {"max_in_flight": {"trial": {"requests": 8}}, "reread_s": 0.5, "quality_margin": 0.05}
        config = two_arms(api, trial, policy="cheapest", checks=PARIS, **keys) | {"server": {"workers": 2}}
        with Router(tmp_path, config) as router:

            def routes():
                return {route_of(router.chat(headers={"connection": "close"})) for _ in range(8)}

            assert {endpoint for endpoint, _ in routes()} == {"api"}
            write_pairs(settings_from(tmp_path, config), [(True, True)] * 300)
            wait_for_state(router, "", "proven")
            wait_until(lambda: routes() == {("trial", "cheapest")})
            for pid in (router.process.pid, *router.health()["workers"]):
                if (maps := Path(f"/proc/{pid}/maps")).exists():
                    assert not {"numpy", "duckdb"} & set(maps.read_text().replace("_", "/").split("/"))
            config["experiments"]["support"]["policy"] = "shadow"
            assert router.reload(config)
            assert routes() == {("api", "baseline")}
            assert routing(router) == {"policy": "shadow", "candidates": {}}
