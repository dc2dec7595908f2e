"""Hold what a sweep was measured on against the traffic that would be served."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.economics.arrivals import DAY_S
from models.evidence.sweep import LengthSpread, SweepResult
from models.evidence.tolerances import CACHED_SHARE_WITHIN, MEAN_LENGTH_WITHIN, SWEEP_DAYS
from models.serving.capacity.ceiling import physical_ceiling
from models.serving.deployment import Deployment
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo


@dataclass(frozen=True)
class SweepMatch:
    """A sweep of a replica, beside the lengths and the SLO that the replica is to serve."""

    sweep: SweepResult
    replica: Replica
    mix: RequestLengths
    slo: Slo | None
    now_s: float

    @property
    def same_slo(self) -> bool:
        return _limits(self.sweep.slo) == _limits(self.slo)

    @cached_property
    def distance(self) -> float:
        """The factor by which the swept mean lengths differ from the traffic's."""
        swept = max(1, self.sweep.input_tokens), max(1, self.sweep.output_tokens)
        return max(max(a / b, b / a) for a, b in zip(mean_lengths(self.mix), swept, strict=True))

    @cached_property
    def covers_spread(self) -> bool:
        """Whether the swept lengths varied as much as the traffic's. A model's own answers always did."""
        reads, writes = zip(*self.mix.requests, strict=True)
        inputs, outputs = self._spreads
        return inputs.covers(reads) and (self.sweep.free_answers or outputs.covers(writes))

    @cached_property
    def swept_mix(self) -> RequestLengths:
        """The swept requests. Where they were harder to serve than the traffic, that earns no credit."""
        cached = max(self.sweep.cached_share or 0, self.mix.cached_share)
        table = np.array(self.mix.requests, dtype=float)
        if not self.covers_spread:
            table = np.column_stack([each.ranked_as(table[:, i]) for i, each in enumerate(self._spreads)])
        means = np.array([self.sweep.input_tokens, self.sweep.output_tokens])
        return RequestLengths.of((table * means / table.mean(axis=0)).tolist(), cached)

    @cached_property
    def ceiling_per_s(self) -> float:
        """The most that the replica could serve of the swept requests. It is 0 if the model cannot tell."""
        return physical_ceiling(self.replica, self.swept_mix)

    @property
    def impossible(self) -> bool:
        return not self.sweep.emulated and 0 < self.ceiling_per_s < self.sweep.low_requests_per_s

    @cached_property
    def mismatches(self) -> tuple[str, ...]:
        """The ways in which the sweep differs from the job, each as a clause about it."""
        return tuple(self._mismatches())

    def _mismatches(self) -> Iterator[str]:
        sweep, (reads, writes) = self.sweep, mean_lengths(self.mix)
        if (days := (self.now_s - sweep.measured_at) / DAY_S) > SWEEP_DAYS:
            yield f"is {days:,.0f} days old"
        if not self.same_slo:
            yield "was held to another SLO" if _limits(sweep.slo) else "was held to no SLO"
        if self.distance > MEAN_LENGTH_WITHIN:
            yield (
                f"had requests of {sweep.input_tokens:,.0f} tokens in and {sweep.output_tokens:,.0f} out, "
                f"where the traffic has {reads:,.0f} and {writes:,.0f}"
            )
        elif not self.covers_spread and sweep.input_spread:
            yield "had lengths that varied less than the traffic's"
        elif not self.covers_spread:
            yield "recorded only its mean lengths, while the traffic's vary"
        if (sweep.cached_share or 0) > self.mix.cached_share + CACHED_SHARE_WITHIN:
            yield (
                f"found {sweep.cached_share:.0%} of its input in the prefix cache, "
                f"where the traffic finds {self.mix.cached_share:.0%}"
            )

    @property
    def _spreads(self) -> tuple[LengthSpread, LengthSpread]:
        constant = LengthSpread.of([1])
        return self.sweep.input_spread or constant, self.sweep.output_spread or constant


def is_sweep_of(sweep: SweepResult, deployment: Deployment) -> bool:
    """Say whether a sweep ran to its end, on the deployment as it is configured today."""
    swept = sweep.deployment.serving_keys() if sweep.deployment else None
    return sweep.conclusive and swept == deployment.serving_keys()


def mean_lengths(mix: RequestLengths) -> tuple[float, float]:
    reads, writes = zip(*mix.requests, strict=True)
    return sum(reads) / len(reads), sum(writes) / len(writes)


def _limits(slo: Slo | None) -> Slo | None:
    return slo if slo and slo.has_limits else None
