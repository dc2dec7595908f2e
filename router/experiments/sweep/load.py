"""Send open-loop load to one endpoint, one rate at a time."""

import asyncio
import time
from collections.abc import Iterator
from itertools import chain, islice

from models.errors import BreakevenError
from router.attempts.attempt import Attempt
from router.attempts.remedies import explain_failure
from router.attempts.runner import Runner
from router.attempts.task import Task
from router.experiments.open_loop import random_times, run_open_loop
from router.experiments.sweep.engine_metrics import EngineLoad, Reading, read_metrics
from router.experiments.sweep.feed import Feed
from router.experiments.sweep.options import SweepOptions
from router.experiments.sweep.step import SweepStep, TimedRequest, cached_share, judge_step, most_misses

READ_METRICS_EVERY_S = 1


class LimitReachedError(Exception):
    """The sweep has reached a limit on requests or spend. The message names the flag."""


class SweepLoad:
    """Sends a sweep's requests, and counts them and their cost."""

    def __init__(self, runner: Runner, options: SweepOptions, feed: Feed) -> None:
        self.sent = 0
        self.spent_usd = 0.0
        self.emulated = False
        self.idle_reading: Reading = {}
        """The server's metrics before any load. Empty where it offers none."""
        self._runner, self._options, self._feed = runner, options, feed
        self._connection = runner.connection(options.endpoint)
        self._in_flight = self._steps = 0
        self._costliest_usd = 0.0
        self._fault: Attempt | None = None

    async def warm_up(self, requests: int) -> list[TimedRequest]:
        """Send requests one at a time. If none is answered it raises, since the endpoint is broken, not
        full."""
        if not self._connection.endpoint.priced:
            self.idle_reading = await read_metrics(self._connection)
        answered: list[TimedRequest] = []
        attempt = None
        for _ in range(requests):
            if answered and self._limit():
                break
            timed, attempt = await self._send(time.monotonic(), 0)
            answered += [timed] * attempt.ok
        if attempt and not answered:
            raise BreakevenError(explain_failure(self._runner.settings, attempt))
        return answered

    async def step(
        self, rate: float, repeat: int, warm_up: int, scored: int
    ) -> tuple[SweepStep, list[TimedRequest]]:
        """Measure one rate. The load goes on until the last scored request ends, so that all of them meet
        it."""
        if self._options.max_requests is not None:
            room = self._options.max_requests - self.sent
            if room < warm_up + scored:
                raise LimitReachedError("--max-requests")
        readings: list[Reading] = []
        watcher = asyncio.create_task(self._watch(readings))
        began_s, cpu_s = time.monotonic(), time.thread_time()
        try:
            everything, counted = await self._offer(
                rate, range(warm_up, warm_up + scored), cool_down=repeat > 0
            )
        finally:
            watcher.cancel()
        cpu_share = (time.thread_time() - cpu_s) / (time.monotonic() - began_s)
        if self._fault:
            raise BreakevenError(explain_failure(self._runner.settings, self._fault))
        if self.idle_reading and (reading := await read_metrics(self._connection)):
            readings.append(reading)
        engine = EngineLoad.over(readings) if readings else None
        step = judge_step(rate, repeat, counted, everything, self._options.slo, cpu_share, engine)
        self._feed.limit_cache_hits(cached_share(counted, [step]))
        return step, counted

    async def _offer(
        self, rate: float, scored: range, *, cool_down: bool
    ) -> tuple[list[TimedRequest], list[TimedRequest]]:
        slo, stop, began_s = self._options.slo, asyncio.Event(), time.monotonic()
        misses_left, ends_left, limit = most_misses(len(scored), slo), len(scored), None
        ended: dict[int, TimedRequest] = {}

        async def send(item: tuple[int, float]) -> None:
            nonlocal misses_left, ends_left, limit
            number, due_s = item
            if reached := self._limit():
                limit = reached if number < scored.stop else limit
                stop.set()
                return
            timed, attempt = await self._send(began_s + due_s, due_s)
            ended[number] = timed
            if number in scored:
                ends_left -= 1
                misses_left -= timed.miss(slo) is not None
            if attempt.unreachable and _nobody_listens(attempt):
                self._fault = attempt
            if self._fault or misses_left <= 0 or not ends_left:
                stop.set()

        times = islice(self._times(rate, scored), scored.stop + len(scored) * cool_down)
        await run_open_loop(((at, (number, at)) for number, at in enumerate(times)), send, stop=stop)
        if limit:
            raise LimitReachedError(limit)
        return [ended[each] for each in sorted(ended)], [ended[each] for each in scored if each in ended]

    def _times(self, rate: float, scored: range) -> Iterator[float]:
        """The send times of a step. The scored requests are one round of gaps, so their mean rate is
        exact."""
        self._steps += 1
        seed = self._options.seed * 10_000 + 2 * self._steps
        warming = islice(random_times(rate, seed, max(1, scored.start)), scored.start)
        return chain(warming, (scored.start / rate + at for at in random_times(rate, seed + 1, len(scored))))

    def _limit(self) -> str | None:
        options = self._options
        if options.max_requests is not None and self.sent >= options.max_requests:
            return "--max-requests"
        at_stake_usd = self.spent_usd + (self._in_flight + 1) * self._costliest_usd
        return "--budget" if at_stake_usd > options.budget_usd else None

    async def _send(self, scheduled_at: float, due_s: float) -> tuple[TimedRequest, Attempt]:
        turn, options = self._feed.take(), self._options
        task = Task(self._feed.request(turn), "sweep", options.experiment)
        waited_ms = max(0, time.monotonic() - scheduled_at) * 1000
        self.sent += 1
        self._in_flight += 1
        try:
            attempt = await self._runner.run_alone(
                task, options.endpoint, scheduled_at=scheduled_at, retries=0
            )
        finally:
            self._in_flight -= 1
        self.spent_usd += attempt.spent_usd
        self._costliest_usd = max(self._costliest_usd, attempt.spent_usd)
        self.emulated |= attempt.row.emulated
        if attempt.ok:
            self._feed.answered(turn, attempt.reply.answer)
        return TimedRequest(attempt.row, due_s, waited_ms, self._feed.wanted_output_tokens(turn)), attempt

    async def _watch(self, readings: list[Reading]) -> None:
        while self.idle_reading:
            if reading := await read_metrics(self._connection):
                readings.append(reading)
            await asyncio.sleep(READ_METRICS_EVERY_S)


def _nobody_listens(attempt: Attempt) -> bool:
    """Whether the server has stopped. A stopped server refuses connections, and a busy one lets them time
    out."""
    return "refused" in (attempt.row.error or "")
