"""Feedback, health and metrics."""

import asyncio
import time

import pytest

from router.proxy.monitoring.loop_lag import LoopLag
from tests.support.cli import wait_until
from tests.support.servers.router import case


def test_feedback_is_recorded_for_the_task(router):
    task_id = router.chat().headers["x-breakeven-task"]
    response = router.http.post(
        "/v1/feedback", json={"task_id": task_id, "accepted": False, "reason": "rude"}
    )
    assert response.json() == {"task_id": task_id, "recorded": True}
    rows = router.query(
        "SELECT accepted, reason FROM feedback JOIN tasks USING (task_id) WHERE task_id = ?", task_id
    )
    assert rows == [{"accepted": False, "reason": "rude"}]


@pytest.mark.parametrize(
    "body", [{}, [], {"task_id": "chatcmpl-1", "accepted": True}, {"task_id": "0" * 28, "accepted": "no"}]
)
def test_bad_feedback_is_told_the_right_shape(router, body):
    response = router.http.post("/v1/feedback", json=body)
    assert response.status_code == 400
    assert "x-breakeven-task" in response.json()["error"]["message"]


def test_metrics_count_tasks_tokens_and_dollars(router):
    def counts():
        return [
            router.metric("breakeven_tasks_total", experiment="dear", status="200"),
            router.metric("breakeven_tokens_total", endpoint="dear", kind="output"),
            router.metric("breakeven_cost_usd_total", endpoint="dear"),
        ]

    before = counts()
    router.chat(headers=case("dear"))
    assert [now - then for now, then in zip(counts(), before, strict=True)] == pytest.approx([1, 100, 0.0075])
    assert router.health()["status"] == "ok"


def test_each_task_carries_the_loops_lag(router):
    wait_until(lambda: router.metric("breakeven_event_loop_lag_seconds_count"))
    assert router.task(router.chat())["loop_lag_ms"] >= 0


async def test_a_blocked_loop_shows_as_lag_for_the_requests_that_it_delayed():
    lag, samples, began = LoopLag(), [], time.monotonic()
    watching = asyncio.create_task(lag.watch(samples.append))
    await asyncio.sleep(0)
    time.sleep(0.3)
    while len(samples) < 2:
        await asyncio.sleep(0.01)
    watching.cancel()
    assert lag.worst_ms(began) >= 200
