"""A drill's requests: each goes to the endpoint, and to the overflow endpoint if that fails."""

import asyncio
import time
from contextlib import suppress

from models.errors import BreakevenError
from router.attempts.attempt import Attempt
from router.attempts.remedies import explain_failure
from router.attempts.runner import Runner
from router.attempts.task import Task
from router.experiments.drill.timeline import DrillOptions, DrillTimeline, Probe
from router.experiments.sweep.feed import Feed
from router.experiments.sweep.step import TimedRequest


class DrillLoad:
    def __init__(self, runner: Runner, options: DrillOptions, feed: Feed) -> None:
        self._runner, self._options, self._feed = runner, options, feed
        self._spent_usd = self._costliest_usd = 0.0
        self._overflowing = 0

    async def check(self) -> None:
        """Check that both endpoints answer, before anything is broken on purpose."""
        for endpoint in filter(None, (self._options.endpoint, self._options.overflow)):
            task = Task(self._feed.request(self._feed.take()), "drill", self._options.experiment)
            attempt = await self._runner.run_alone(task, endpoint, retries=0)
            if not attempt.ok:
                raise BreakevenError(f"No fault was made. {explain_failure(self._runner.settings, attempt)}")
            self._count(attempt)

    async def send(self, due_s: float, scheduled_at: float, timeline: DrillTimeline) -> None:
        timeline.probes.append(probe := Probe(due_s))
        turn = self._feed.take()
        task, served = Task(self._feed.request(turn), "drill", self._options.experiment), None
        try:
            served = await self._try(task, self._options.endpoint, scheduled_at)
            timeline.emulated |= bool(served and served.row.emulated)
            if served and served.ok:
                late = TimedRequest(served.row, due_s, 0).miss(self._options.slo)
                probe.state, probe.latency_ms = "late" if late else "good", served.row.latency_ms
            else:
                probe.state, probe.lost = "error", True
                served = await self._overflow(task, probe, timeline) or served
            if served and served.ok:
                self._feed.answered(turn, served.reply.answer)
        finally:
            self._runner.record_task(task, served)

    async def _try(self, task: Task, endpoint: str, scheduled_at: float) -> Attempt | None:
        """Make one attempt. Return None if it times out, as it does when a worker hangs."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._options.timeout_s):
                return await self._runner.attempt(task, endpoint, scheduled_at=scheduled_at, retries=0)
        return None

    async def _overflow(self, task: Task, probe: Probe, timeline: DrillTimeline) -> Attempt | None:
        if not (endpoint := self._options.overflow):
            return None
        if self._spent_usd + (self._overflowing + 1) * self._costliest_usd > self._options.budget_usd:
            timeline.warnings.append("The --budget ran out, so later failures did not overflow.")
            return None
        self._overflowing += 1
        probe.overflowed, probe.overflow_usd = True, None
        try:
            attempt = await self._try(task, endpoint, time.monotonic())
        finally:
            self._overflowing -= 1
        if attempt:
            self._count(attempt)
            probe.lost, probe.overflow_usd = not attempt.ok, attempt.row.cost_usd
        return attempt

    def _count(self, attempt: Attempt) -> None:
        self._spent_usd += attempt.spent_usd
        self._costliest_usd = max(self._costliest_usd, attempt.spent_usd)
