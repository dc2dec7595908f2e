"""The highest open-loop rate at which one replica meets an SLO, found by simulation."""

import math
from functools import lru_cache
from typing import Self

from models.frozen import Frozen
from models.serving.capacity.estimate import estimate_rate, steady_of
from models.serving.capacity.load_curve import LoadCurve, ModelledPoint
from models.serving.capacity.power import gpu_power_w
from models.serving.capacity.simulation import BLOCK_REQUESTS
from models.serving.capacity.uncertainty import extrapolations, spread
from models.serving.engine.replica import Replica
from models.serving.engine.step import StepTime
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo


class StepSplit(Frozen):
    """The mean step, in milliseconds."""

    compute_ms: float
    memory_ms: float
    communication_ms: float
    overhead_ms: float

    @classmethod
    def of(cls, step: StepTime) -> Self:
        compute, memory, communication, overhead = (part_s * 1e3 for part_s in step)
        return cls(compute_ms=compute, memory_ms=memory, communication_ms=communication, overhead_ms=overhead)

    @property
    def total_ms(self) -> float:
        return self.compute_ms + self.memory_ms + self.communication_ms + self.overhead_ms


class Capacity(Frozen):
    """The modelled capacity of one replica."""

    requests_per_s: float
    """0 when the SLO is missed at any load; `reason` then says why."""
    low_requests_per_s: float
    high_requests_per_s: float
    """The capacity if every step were as much slower, or faster, as the model's held-out error allows."""
    output_tokens_per_s: float
    saturation_requests_per_s: float
    """The capacity with no limit on latency."""
    curve: tuple[ModelledPoint, ...] = ()
    """Latency at each simulated rate, lowest rate first."""
    step: StepSplit | None = None
    """The mean step at capacity."""
    gpu_power_w: float | None = None
    """The GPUs' draw at capacity, assumed from the step's split."""
    reason: str | None = None
    extrapolated: tuple[str, ...]
    """Why no measurement backs these figures. Empty where some do."""
    preliminary: bool


@lru_cache(maxsize=512)
def capacity(
    replica: Replica, sample: RequestLengths, slo: Slo | None = None, seed: int = 0, *, drawn: bool = True
) -> Capacity:
    """Simulate a replica's capacity. Unless its curve will be `drawn`, the runs at lighter loads are
    skipped."""
    slo = slo or Slo()
    fitting = sample.within(replica.max_request_tokens)
    fitting_share = len(fitting.requests) / len(sample.requests) if fitting else 0
    if fitting is None or fitting_share < slo.attainment:
        return _too_long(replica, 1 - fitting_share)
    saturation = estimate_rate(replica, fitting)
    curve = LoadCurve(replica, fitting, slo, saturation, fitting_share, seed)
    slow, fast = spread(replica, "throughput")
    if slo.has_limits:
        rate = curve.highest_rate(1, guess=estimate_rate(replica, sample, slo), tolerance=1.12)
        # A replica that is k times as fast serves k times the rate that this one does at k times the limits.
        low, high = (speed * curve.highest_rate(speed, guess=rate, tolerance=1.5) for speed in (slow, fast))
        # As a sweep does, take the midpoint between bursts that count in full and bursts that are ridden out.
        rate, low, high = (each / math.sqrt(slo.burst_factor(BLOCK_REQUESTS)) for each in (rate, low, high))
    else:
        rate, low, high = saturation, saturation * slow, saturation * fast
    points = curve.points(around=rate) if drawn else ()
    running = curve.running_at(rate)
    step = steady_of(replica, fitting, running).mean_step
    return Capacity(
        requests_per_s=rate,
        low_requests_per_s=min(low, rate * slow),
        high_requests_per_s=max(high, rate * fast),
        output_tokens_per_s=rate * fitting.lengths.output_tokens,
        saturation_requests_per_s=saturation,
        curve=points,
        step=StepSplit.of(step),
        gpu_power_w=gpu_power_w(replica, step, 1 - math.exp(-running)),
        reason=None if rate else curve.why_missed(),
        extrapolated=extrapolations(replica),
        preliminary=replica.preliminary,
    )


def _too_long(replica: Replica, share: float) -> Capacity:
    return Capacity(
        requests_per_s=0,
        low_requests_per_s=0,
        high_requests_per_s=0,
        output_tokens_per_s=0,
        saturation_requests_per_s=0,
        reason=f"{share:.1%} of requests overrun its KV cache of {replica.max_request_tokens:,} tokens"
        + (
            f"; the model's own context limit is {limit:,}" if (limit := replica.model.context_tokens) else ""
        ),
        extrapolated=extrapolations(replica),
        preliminary=replica.preliminary,
    )
