"""Judge one step of a sweep: the latencies at one rate, and whether they meet the SLO."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.evidence.sweep import SweptPoint
from models.serving.slo import Slo
from router.experiments.sweep.engine_metrics import EngineLoad
from router.ledger.schema.quotes import without_quotes
from router.ledger.schema.rows import AttemptRow

Miss = Literal["errors", "ttft", "tpot", "latency", "backlog"]
BUSY_CORE_SHARE = 0.85


@dataclass(frozen=True, slots=True)
class TimedRequest:
    """A request that has ended. Its latencies count from `due_s`, when it should have been sent."""

    row: AttemptRow
    due_s: float
    waited_ms: float
    wanted_output_tokens: int | None = None

    @property
    def ended_s(self) -> float:
        return self.due_s + (self.row.latency_ms or 0) / 1000

    def miss(self, slo: Slo, forgiven_ms: float = 0) -> Miss | None:
        """How the request missed the SLO, if it did, after taking `forgiven_ms` off its times."""
        row = self.row
        latency_ms = (row.latency_ms or 0) - forgiven_ms
        ttft_ms = latency_ms if row.ttft_ms is None else row.ttft_ms - forgiven_ms
        if row.outcome != "ok":
            return "errors"
        if ttft_ms > (slo.ttft_ms or math.inf):
            return "ttft"
        if (row.tpot_ms or 0) > (slo.tpot_ms or math.inf):
            return "tpot"
        return "latency" if latency_ms > (slo.latency_ms or math.inf) else None


class SweepStep(SweptPoint):
    repeat: int
    """The number of the repeat, or 0 for the short steps that find the right region."""
    requests: int
    """The number of requests scored, without warm-up and cool-down."""
    missed: Miss | None
    """The commonest reason, where the step failed."""
    latency_p50_ms: float | None
    send_delay_p99_ms: float
    generator_cpu_share: float
    generator_limited: bool
    """Whether the step failed, and the load generator may have been the cause."""
    error: str | None
    engine: EngineLoad | None


def allowed_misses(requests: int, slo: Slo) -> int:
    return math.floor(requests * (1 - slo.attainment) + 1e-9)


def most_misses(requests: int, slo: Slo) -> int:
    """The number of misses that ends a step early: about twice its allowance, so that it has clearly
    failed."""
    return 2 * allowed_misses(requests, slo) + 3


def judge_step(
    rate: float,
    repeat: int,
    scored: Sequence[TimedRequest],
    everything: Sequence[TimedRequest],
    slo: Slo,
    cpu_share: float,
    engine: EngineLoad | None,
) -> SweepStep:
    """Score a step. `everything` includes the warm-up, so that a filling batch is not mistaken for a
    queue."""
    warmed_up = everything[0] is not scored[0]
    misses = [miss for each in scored if (miss := each.miss(slo))]
    allowed = allowed_misses(len(scored), slo)
    late = len(misses) > allowed
    missed = (
        max(misses, key=misses.count)
        if late
        else "backlog"
        if warmed_up and _backlog_grows(scored, everything)
        else None
    )
    sent_late = late and sum(each.miss(slo, each.waited_ms) is not None for each in scored) <= allowed
    rows = [each.row for each in scored if each.row.outcome == "ok"]
    first_s, last_s = scored[0].due_s, scored[-1].due_s
    served_s = max(
        len(scored) / rate, last_s - first_s, float(np.ptp([each.ended_s for each in scored])) * late
    )
    return SweepStep(
        requests_per_s=rate,
        attainment=1 - len(misses) / len(scored),
        ttft_p50_ms=_percentile([row.ttft_ms for row in rows], 50),
        ttft_p99_ms=_percentile([row.ttft_ms for row in rows], 99),
        tpot_p50_ms=_percentile([row.tpot_ms for row in rows], 50),
        tpot_p99_ms=_percentile([row.tpot_ms for row in rows], 99),
        output_tokens_per_s=sum(row.output_tokens or 0 for row in rows) / served_s,
        repeat=repeat,
        requests=len(scored),
        missed=missed,
        latency_p50_ms=_percentile([row.latency_ms for row in rows], 50),
        send_delay_p99_ms=_percentile([each.waited_ms for each in scored], 99) or 0,
        generator_cpu_share=cpu_share,
        generator_limited=missed is not None and (sent_late or cpu_share > BUSY_CORE_SHARE),
        error=next((without_quotes(each.row).error for each in scored if each.row.error), None),
        engine=engine,
    )


def cached_share(requests: Sequence[TimedRequest], steps: Sequence[SweepStep]) -> float | None:
    """The share of input that hit the prefix cache, from the replies or else the engine's metrics."""
    rows = [each.row for each in requests]
    if any(row.cached_input_tokens is not None for row in rows):
        # Some servers leave the count out when it is zero.
        read = sum(row.input_tokens or 0 for row in rows)
        return sum(row.cached_input_tokens or 0 for row in rows) / read if read else None
    known = [
        (step.engine.cached_share, step.requests)
        for step in steps
        if step.engine and step.engine.cached_share is not None
    ]
    return statistics.fmean(*zip(*known, strict=True)) if known else None


def _backlog_grows(scored: Sequence[TimedRequest], everything: Sequence[TimedRequest]) -> bool:
    """Whether the queue is growing. This catches a rate just over capacity, which meets any SLO for a
    while.

    Arrivals are random, so the number in flight wanders by about its square root even in a steady state.
    """
    moments = np.linspace(scored[0].due_s, scored[-1].due_s, 300)
    arrived = np.searchsorted(np.sort([each.due_s for each in everything]), moments, side="right")
    left = np.searchsorted(np.sort([each.ended_s for each in everything]), moments, side="right")
    first, _, last = (third.mean() for third in np.split(arrived - left, 3))
    return bool(last - first > max(2.5 * math.sqrt(first + 1), 0.015 * len(scored)))


def _percentile(values: Sequence[float | None], percent: float) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.percentile(known, percent)) if known else None
