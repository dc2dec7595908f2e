"""What the router acknowledges is stored once, and its limits hold under pressure and across reloads."""

import asyncio
import os
import socket
import threading
from contextlib import ExitStack

import psutil
import pytest

from router.checks.grader import Grader
from router.processes.slots import Slots
from router.protocols.reply import Reply
from tests.support.cli import wait_until
from tests.support.grading import QUESTION, settings_with
from tests.support.servers.full_disk import disk_full_for
from tests.support.servers.router import PRICE, Router, chat_body, pick, two_arms
from tests.support.servers.upstream import Script, Upstream, completion


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Upstream() as api, Upstream() as trial:
        config = two_arms(api, trial, shadow_concurrency=4) | {"server": {"body_memory_mib": 8}}
        with Router(tmp_path_factory.mktemp("protection"), config) as router:
            yield router, config, trial


def observe(router, *call_ids, **fields):
    records = [
        {"id": each, "request": chat_body(each), "response": completion()} | fields for each in call_ids
    ]
    return router.http.post("/v1/observations", json=records)


def test_nothing_is_acknowledged_on_a_full_disk_and_it_counts_once_when_sent_again(world):
    router, *_ = world
    task_id = observe(router, "before").json()["task_ids"][0]
    router.settle()
    with disk_full_for(router.process.pid):
        refused = [observe(router, "a", "b"), observe(router, None)]
        refused.append(router.http.post("/v1/feedback", json={"task_id": task_id, "accepted": True}))
        assert [each.status_code for each in refused] == [503] * 3
        assert "ledger cannot be written" in refused[0].text
    assert pick(observe(router, "before", "a", "b", "b").json(), "recorded repeated") == (2, 2)
    rows = router.query("SELECT source_id FROM tasks WHERE origin = 'observed' ORDER BY 1")
    assert [row["source_id"] for row in rows] == ["a", "b", "before"]


@pytest.mark.parametrize("lost", ["the index", "the last ids"])
def test_ids_are_read_back_from_the_ledger(world, lost):
    router, *_ = world
    observe(router, f"first {lost}")
    index = router.settings.ledger / "cache" / "observed" / "ids.sqlite"
    earlier = index.read_bytes()
    observe(router, lost)
    if lost == "the index":
        index.unlink()
    else:  # This is what a worker leaves that is killed just after storing the rows.
        index.write_bytes(earlier)
        index.with_name("storing").touch()
    assert pick(observe(router, lost, f"first {lost}").json(), "recorded repeated") == (0, 2)


@pytest.mark.parametrize("together", [True, False])
def test_a_failure_and_then_a_success_under_one_id_are_one_accepted_task(world, together):
    router, _, trial = world
    router.settle()
    trial.reset()
    success = {"id": f"retried {together}", "request": chat_body(), "response": completion()}
    failure = success | {"response": {"error": "busy"}, "status": 500}
    for batch in ([[failure, success]] if together else [[failure], [success]]) * 2:
        router.http.post("/v1/observations", json=batch)
    sql = "SELECT a.* FROM tasks JOIN attempts a USING (task_id) WHERE source_id = ? ORDER BY role, retry"
    rows = [pick(row, "role final outcome accepted") for row in router.query(sql, success["id"])]
    assert [row[:3] for row in rows[:1]] == [("served", False, "error")]
    assert rows[1:] == [("served", True, "ok", True), ("shadow", True, "ok", True)]
    assert len(trial.received) == 1


def test_reloads_open_no_more_shadow_calls(world):
    router, config, trial = world
    router.settle()
    trial.reset()
    answered = threading.Event()
    trial.respond = lambda _: Script.json(completion(), before=answered)
    for _ in range(3):
        for _ in range(5):
            router.chat()
        assert router.reload(config)
    wait_until(lambda: len(trial.received) >= 4)
    assert len(trial.received) == 4
    answered.set()
    router.settle()
    assert len(trial.received) == 15


def stalled_upload(router, stack, size_bytes, path="chat/completions"):
    host, port = router.url.removeprefix("http://").split(":")
    connection = stack.enter_context(socket.create_connection((host, int(port)), timeout=15))
    head = f"POST /v1/{path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {size_bytes + 1}\r\n\r\n"
    connection.sendall(head.encode() + b" " * size_bytes)
    return connection


def test_stalled_uploads_fill_only_their_share_and_small_requests_are_served(world):
    router, *_ = world
    with ExitStack() as stack:
        for _ in range(5):
            stalled_upload(router, stack, 5 * 2**19)
        wait_until(lambda: router.metric("breakeven_refusals_total", code="overloaded") == 3)
        large = router.chat("x" * 2**21)
        assert (large.status_code, large.headers["retry-after"]) == (503, "1")
        assert router.chat("x" * 2**19).status_code == 200
    router.settle()
    assert router.chat("x" * 2**22).status_code == 200


def test_a_body_has_a_deadline(world):
    router, config, _ = world
    assert router.reload(config | {"server": {"body_timeout_s": 0.2}})
    with ExitStack() as stack:
        stalled = [stalled_upload(router, stack, 10, path) for path in ("chat/completions", "files")]
        replies = [stack.enter_context(each.makefile("rb")).read() for each in stalled]
    assert all(each.startswith(b"HTTP/1.1 408") and b"body_timeout_s" in each for each in replies), replies
    assert router.reload(config)


def test_copies_without_a_limit_on_their_answers_stay_within_the_budget(world):
    router, config, trial = world

    def wordy(received):
        tokens = received.json.get("max_tokens", 60_000)
        usage = {"prompt_tokens": 10, "completion_tokens": tokens}
        return Script.json(completion(usage=usage, finish_reason="length" if tokens < 60_000 else "stop"))

    router.settle()
    trial.respond = wordy
    config["endpoints"]["trial"]["price"] = PRICE
    config["experiments"]["support"]["budget_usd"] = 3
    assert router.reload(config)
    for _ in range(30):
        router.chat()
    rows = router.query("FROM attempts WHERE role = 'shadow' AND (cost_usd > 0 OR excuse = 'budget')")
    assert 2.9 < sum(row["cost_usd"] or 0 for row in rows) <= 3
    # An answer that was cut short to save money says nothing about the model.
    assert {pick(row, "finish_reason excuse accepted") for row in rows} == {
        ("stop", None, True),
        ("length", "budget", None),
        (None, "budget", None),
    }


async def test_a_cancelled_waiter_takes_no_slot():
    slots = Slots()
    await slots.acquire(1)
    waiters = [asyncio.create_task(slots.acquire(1)) for _ in range(3)]
    await asyncio.sleep(0)
    waiters[0].cancel()
    slots.release()
    waiters[1].cancel()
    await waiters[2]
    assert len(slots) == 1


async def test_all_experiments_share_one_process_for_built_in_checks(tmp_path):
    def workers():
        return [
            each
            for each in psutil.Process(os.getpid()).children()
            if "router.checks.worker" in each.cmdline()
        ]

    graders = [
        Grader(settings_with(tmp_path, {"kind": "contains", "text": str(n)}), "trial") for n in range(20)
    ]
    grades = await asyncio.gather(*(each.grade(QUESTION, Reply("7")) for each in graders))
    assert ([grade.accepted for grade in grades], len(workers())) == ([n == 7 for n in range(20)], 1)
    for grader in graders:
        await grader.aclose()
    assert not workers()
