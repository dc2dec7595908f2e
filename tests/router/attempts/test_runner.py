"""The attempt path with no client waiting, as replay, sweep and drill use it."""

import asyncio
import socket
import time
from dataclasses import replace

import pytest

from router.attempts.pair import Pair
from router.attempts.recorded import RecordedReply
from router.attempts.reply_limits import ShadowThrottle
from router.attempts.runner import Runner
from router.attempts.task import Task
from router.ledger.journal import open_journal
from router.protocols.dialects import read_reply
from router.protocols.request import request_from
from tests.support.cli import wait_until
from tests.support.configs import settings_from
from tests.support.ledgers import query
from tests.support.servers.router import chat_body, pick, two_arms
from tests.support.servers.upstream import HANG, Script, Upstream, completion, delta


@pytest.fixture(scope="module")
def arms(tmp_path_factory):
    with Upstream() as api, Upstream() as trial:
        settings = settings_from(tmp_path_factory.mktemp("attempts"), two_arms(api, trial))
        with open_journal(settings, "replay") as journal:
            yield api, trial, settings, journal


@pytest.fixture
def api(arms):
    arms[0].reset()
    return arms[0]


@pytest.fixture
async def runner(arms):
    async with Runner(*arms[2:]) as runner:
        yield runner


def new_task(origin="replay", **fields):
    return Task(request_from(chat_body(**fields)), origin, "support")


async def paired(runner, task, baseline):
    task.draw_pair(1, "task")
    pair = Pair(runner, task, "support")
    pair.arms["api"] = await baseline()
    await pair.complete(lambda name: runner.attempt(task, name, "shadow"))
    return pair


def rows(runner, table, task):
    runner.recorder.journal.flush()
    return query(runner.settings, f"FROM {table} WHERE task_id = ? ORDER BY started_at", [task.task_id])


async def test_waiting_before_the_call_is_part_of_its_latency(runner, api):
    """Eight requests are due 20 ms apart, go one at a time, and take 100 ms each."""
    api.respond = lambda _: Script.json(completion(), before=0.1)
    began = time.monotonic()
    attempts = [
        await runner.run_alone(new_task("sweep"), "api", scheduled_at=began + n * 0.02) for n in range(8)
    ]
    assert all(attempt.row.latency_ms >= 100 + 80 * n for n, attempt in enumerate(attempts))


async def test_a_pair_is_returned_with_its_grades_and_cost(runner, api):
    api.queue(Script.json(completion(finish_reason="length")))
    task = replace(new_task(), tags=["geo"], source_id="row 1")
    pair = await paired(runner, task, lambda: runner.run_alone(task, "api"))
    assert {name: attempt.accepted for name, attempt in pair.arms.items()} == {"api": False, "trial": True}
    assert pair.spent_usd == pytest.approx(0.0045)
    (row,) = rows(runner, "tasks", task)
    assert pick(row, "origin paired tags source_id served_by") == ("replay", True, ["geo"], "row 1", "api")


async def test_a_recorded_reply_is_not_paid_for_again_and_keeps_its_time(runner, api):
    task = new_task()

    async def from_log():
        return runner.take_recorded(
            task, "api", RecordedReply(read_reply("chat", completion()), latency_ms=2000)
        )

    pair = await paired(runner, task, from_log)
    assert (api.received, pair.spent_usd) == ([], 0)
    assert pick(rows(runner, "attempts", task)[0], "recorded latency_ms accepted") == (True, 2000, True)


async def test_an_interrupted_call_is_recorded_and_excused(runner, api):
    api.queue(Script.stream(delta("Par"), HANG))
    task = new_task("drill", stream=True)
    calling = asyncio.create_task(runner.run_alone(task, "api"))
    await asyncio.to_thread(wait_until, lambda: api.received)
    calling.cancel()
    with pytest.raises(asyncio.CancelledError):
        await calling
    assert pick(rows(runner, "attempts", task)[0], "outcome excuse") == ("cancelled", "shutdown")
    assert len(rows(runner, "tasks", task)) == 1


async def test_floods_share_a_fifth_of_the_loop():
    pacer, began = ShadowThrottle(), time.monotonic()
    await asyncio.gather(*(pacer.rest(busy_since=began - 0.01) for _ in range(4)))
    assert time.monotonic() - began >= 4 * 0.04 - 0.005


async def test_a_call_that_never_got_its_connection_is_not_charged(arms, tmp_path):
    api, trial, _, journal = arms
    with socket.create_server(("127.0.0.1", 0)) as no_handshake:
        config = two_arms(api, trial)
        address = f"https://127.0.0.1:{no_handshake.getsockname()[1]}/v1"
        config["endpoints"]["api"] |= {"base_url": address, "timeout_s": 0.05}
        async with Runner(settings_from(tmp_path, config), journal) as runner:
            attempt = await runner.attempt(new_task(), "api")
    assert (attempt.row.outcome, attempt.row.cost_usd) == ("timeout", 0)
