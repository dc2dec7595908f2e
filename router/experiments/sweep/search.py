"""The search for capacity: a warm-up, short steps that find its region, and full steps that measure it."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from router.experiments.sweep.knee import Knee, find_knee
from router.experiments.sweep.load import LimitReachedError, SweepLoad
from router.experiments.sweep.options import SweepOptions
from router.experiments.sweep.step import Miss, SweepStep, TimedRequest, judge_step

PRECISION = 1.04
WARM_UP_REQUESTS = 3
LEAST_REQUESTS = 8
MISSES_TO_RESOLVE = 3
"""A full step goes on until the SLO allows it this many misses."""
LONGEST_STEP = 5
"""A full step lasts at most this many times the duration asked for."""
IDLE_SHARE = 0.1
"""The floor of the search: the rate at which the endpoint is busy for this share of the time."""


@dataclass
class Findings:
    """What the search has found so far, which survives if the sweep is cut short."""

    steps: list[SweepStep] = field(default_factory=list)
    knees: list[Knee] = field(default_factory=list)
    """One for each repeat that was finished."""
    answered: list[TimedRequest] = field(default_factory=list)
    cut_short_by: str | None = None


class Search:
    def __init__(
        self, load: SweepLoad, options: SweepOptions, findings: Findings, on_step: Callable[[SweepStep], None]
    ) -> None:
        self._load, self._options, self._findings, self._on_step = load, options, findings, on_step
        self._latency_s = self._idle_latency_s = 0.0

    async def run(self) -> None:
        options, findings = self._options, self._findings
        alone = await self._load.warm_up(min(WARM_UP_REQUESTS, options.max_requests or WARM_UP_REQUESTS))
        findings.answered += alone
        self._latency_s = self._idle_latency_s = max(1e-3, statistics.median(each.ended_s for each in alone))
        if await self._misses_when_idle(alone):
            return
        ceiling = options.max_rate or math.inf
        floor = min(IDLE_SHARE / self._latency_s, options.start_rate or math.inf, ceiling, 1)
        search = partial(find_knee, floor=floor, ceiling=ceiling)
        try:
            start = options.start_rate or min(1 / self._latency_s, 8)
            knee = await search(partial(self._passes, 0), start=start, stride=2, precision=1.2)
            for repeat in range(1, options.repeats + 1):
                # Short steps flatter an endpoint, so the first full one starts lower.
                start = knee.passed / (1.08 if repeat == 1 and knee.failed else 1)
                stride = PRECISION**2 if repeat == 1 else PRECISION
                knee = await search(
                    partial(self._passes, repeat), start=start, stride=stride, precision=PRECISION
                )
                findings.knees.append(knee)
        except LimitReachedError as limit:
            findings.cut_short_by = str(limit)

    async def _misses_when_idle(self, alone: list[TimedRequest]) -> bool:
        """Whether even lone requests miss the SLO. No rate can pass then, so the search is skipped."""
        slo, findings = self._options.slo, self._findings
        if not all(each.miss(slo) for each in alone) or self._options.max_requests:
            return False
        more = await self._load.warm_up(LEAST_REQUESTS)
        findings.answered += more
        if not all(each.miss(slo) for each in more) or slo.attainment < 0.9:
            return False
        step = judge_step(1 / self._latency_s, 1, more, more, slo, 0, None)
        findings.steps.append(step)
        findings.knees += [Knee(0, step.requests_per_s)] * self._options.repeats
        self._on_step(step)
        return True

    async def _passes(self, repeat: int, rate: float) -> bool:
        missed = await self._try(repeat, rate)
        if missed == "backlog" and repeat:
            # A batch that is slow to fill looks like a queue at first. Given twice as long, it settles.
            settled_s, self._latency_s = self._latency_s, 2 * self._latency_s
            if missed := await self._try(repeat, rate):
                self._latency_s = settled_s
        return missed is None

    async def _try(self, repeat: int, rate: float) -> Miss | None:
        step, scored = await self._load.step(rate, repeat, *self._sizes(rate, repeat))
        answered = [each for each in scored if each.row.outcome == "ok"]
        self._findings.steps.append(step)
        self._findings.answered += answered
        if step.missed is None and answered:
            # Near saturation, latency is mostly queueing, and would lengthen the steps without end.
            longest_s = max(self._options.duration_s / 4, 5 * self._idle_latency_s)
            self._latency_s = min(longest_s, statistics.fmean(each.ended_s - each.due_s for each in answered))
        self._on_step(step)
        return step.missed

    def _sizes(self, rate: float, repeat: int) -> tuple[int, int]:
        """The numbers of requests to warm up with and to score. A batch takes a few latencies to fill."""
        duration_s, latency_s = self._options.duration_s, self._latency_s
        if repeat == 0:
            scored = max(LEAST_REQUESTS, math.ceil(rate * max(duration_s / 5, 3 * latency_s)))
            cap = self._options.max_requests
            if cap is not None and scored > cap / 5:
                return 0, max(1, min(cap // 4, cap - WARM_UP_REQUESTS))
            return round(1.5 * rate * latency_s), scored
        to_resolve = min(
            MISSES_TO_RESOLVE / (1 - self._options.slo.attainment), rate * duration_s * LONGEST_STEP
        )
        scored = math.ceil(max(rate * duration_s, 6 * rate * latency_s, to_resolve, LEAST_REQUESTS))
        return math.ceil(rate * max(3 * latency_s, duration_s / 10)), scored
