"""The policies in the real router, against the emulator and a real engine."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from models.serving.slo import Slo
from router.emulator.answers.demo_tasks import demo_tasks
from router.emulator.faults import set_faults
from router.emulator.launch import emulated
from tests.support.cli import wait_until
from tests.support.configs import settings_from
from tests.support.experiments import config
from tests.support.routing import route_of, wait_for_state
from tests.support.servers.emulator import INSTANT
from tests.support.servers.engine import Engine
from tests.support.servers.router import Router, chat_body, two_arms
from tests.support.servers.traces import play_trace, read_trace
from tests.support.servers.upstream import Upstream

pytestmark = pytest.mark.system


def test_overflow_holds_through_a_burst_that_breaks_one_replica(tmp_path):
    """The code trace's worst burst, judged leniently for a busy machine. The benchmark is strict."""
    arrivals = read_trace("code", start_s=855, seconds=15)
    served, decision = play_trace(tmp_path, arrivals, 4, {"ttft_ms": 2000}, judged_by=Slo(ttft_ms=5000))
    reasons = Counter(served["overflow"].reasons)
    assert served["alone"].in_time < 0.7
    assert served["overflow"].in_time > 0.9
    assert min(reasons["within_capacity"], reasons["overflow"]) > 0.15 * len(arrivals)
    assert decision.realised.basis == "emulated"
    assert decision.realised.cost_usd < decision.realised.api_only_usd


def test_cheapest_moves_keeps_and_withdraws(tmp_path):
    document = config(policy="cheapest", checks=[{"kind": "final_number"}], sample=1, reread_s=0.5)
    document["experiments"]["support"] |= {
        "quality_margin": 0.1,
        "max_in_flight": {"trial": {"requests": 32}},
    }
    for name, accuracy in (("api", {}), ("trial", {"logs": 0.4})):
        endpoint = document["endpoints"][name]
        endpoint |= {"emulate": INSTANT | {"accuracy": 0.9, "accuracy_by_tag": accuracy}}
        del endpoint["base_url"]
    del document["endpoints"]["trial"]["deployment"], document["deployments"]
    tasks = (task for task in demo_tasks(3000) if task.tag != "lookup")
    with emulated(settings_from(tmp_path, document)) as settings, ThreadPoolExecutor(4) as pool:
        for name, endpoint in settings.endpoints.items():
            document["endpoints"][name]["base_url"] = endpoint.base_url
        with Router(tmp_path, document) as router:

            def send(task):
                headers = {"x-breakeven-tags": task.tag, "x-breakeven-expected": str(task.expected)}
                return task.tag, *route_of(router.chat(headers=headers, messages=task.messages))

            def routes(number):
                return set(pool.map(send, [next(tasks) for _ in range(number)]))

            assert {endpoint for _, endpoint, _ in routes(300)} == {"api"}
            routes(300)
            wait_for_state(router, "invoice", "proven")
            wait_for_state(router, "logs", "worse")
            assert routes(20) == {("invoice", "trial", "cheapest"), ("logs", "api", "worse")}
            set_faults(settings.endpoints["trial"].base_url, accuracy=0.3)
            routes(260)
            wait_for_state(router, "invoice", "withdrawn")
            assert routes(20) == {("invoice", "api", "withdrawn"), ("logs", "api", "worse")}
            answers = router.query("SELECT count(accepted) AS graded FROM attempts GROUP BY task_id")
            assert [row["graded"] for row in answers] == [2] * 900


def test_killing_the_real_candidate_fails_no_request_that_had_not_begun(tmp_path):
    with Upstream() as api, Engine(slots=1) as engine, ThreadPoolExecutor(6) as pool:
        keys = {"max_in_flight": {"trial": {"requests": 6}}, "fallback_after_ms": 120_000, "sample": 0}
        document = two_arms(api, engine, policy="overflow", breaker_pause_s=0.5, **keys)
        with Router(tmp_path, document) as router:
            began, numbers = Event(), count()

            def ask(stream, max_tokens=1500):
                body = chat_body(f"Tell story {next(numbers)}.", stream=stream, max_tokens=max_tokens)
                with router.http.stream(
                    "POST", "/v1/chat/completions", json=body | {"ignore_eos": True}
                ) as reply:
                    began.set()
                    return reply.status_code, route_of(reply), reply.read().decode()

            streaming = pool.submit(ask, True)
            assert began.wait(120)
            queued = [pool.submit(ask, stream) for stream in (True, False, True, False)]
            wait_until(lambda: router.health()["open_requests"] == 5)
            engine.kill()
            later = [ask(stream) for stream in (True, False) * 4]
            for status, (endpoint, _), text in [*(each.result() for each in queued), *later]:
                assert (status, endpoint, "Paris" in text) == (200, "api", True)
            assert {each.result()[1][1] for each in queued} == {"fallback_error"}
            _, route, text = streaming.result()
            assert route == ("trial", "within_capacity")
            assert "error" in json.loads(text.strip().rpartition("data: ")[2])
            engine.start()
            wait_until(lambda: ask(True, max_tokens=2)[1] == ("trial", "within_capacity"))
