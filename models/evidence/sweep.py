"""What a sweep finds. It is stored in the ledger as JSON, and replaces modelled capacity."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from models.economics.arrivals import Floats
from models.evidence.tolerances import SPREAD_WITHIN, TAIL_WITHIN
from models.frozen import Frozen
from models.serving.deployment import Deployment
from models.serving.slo import Slo


class LengthSpread(Frozen):
    """How lengths vary, in multiples of their mean."""

    twentieths: tuple[PositiveFloat, ...] = Field(min_length=1)
    """The mean of each twentieth of the requests, shortest first."""
    longest: PositiveFloat

    @classmethod
    def of(cls, lengths: Sequence[float]) -> Self:
        ordered = np.sort(np.maximum(1.0, lengths))
        ordered /= ordered.mean()
        twentieths = np.repeat(ordered, 20).reshape(20, -1).mean(axis=1)
        return cls(twentieths=tuple(float(f"{each:.3g}") for each in twentieths), longest=ordered[-1])

    @property
    def deviation(self) -> float:
        """The mean distance from the mean. Unlike a variance, a small sample gives it well."""
        return float(np.abs(np.array(self.twentieths) - 1).mean())

    def covers(self, lengths: Sequence[float]) -> bool:
        """Whether these lengths vary no more than this, and have no longer tail."""
        tail = float(np.quantile(lengths, 0.99) / np.mean(lengths))
        allowed = self.deviation + SPREAD_WITHIN * (1 + self.deviation)
        return self.of(lengths).deviation <= allowed and tail <= TAIL_WITHIN * self.longest

    def ranked_as(self, lengths: Floats) -> Floats:
        """Lengths with this spread, in the same order of size as the given ones."""
        ranks = lengths.argsort(kind="stable").argsort()
        return np.array(self.twentieths)[ranks * len(self.twentieths) // len(lengths)]


class SweptPoint(Frozen):
    """One replica under one open-loop load."""

    requests_per_s: float
    attainment: float
    """The share of requests that were answered within the SLO."""
    ttft_p50_ms: float | None = None
    ttft_p99_ms: float | None = None
    tpot_p50_ms: float | None = None
    tpot_p99_ms: float | None = None
    output_tokens_per_s: float | None = None


class SweepResult(Frozen):
    endpoint: str
    deployment_name: str | None
    deployment: Deployment | None
    """The deployment as it was configured then. The sweep stops counting once that changes."""
    slo: Slo | None
    measured_at: float
    """Seconds since the Unix epoch."""
    requests_per_s: NonNegativeFloat
    """The highest rate at which one replica met the SLO. Zero where none did."""
    low_requests_per_s: NonNegativeFloat
    """The low end over repeats, less an allowance for bursts that a short step does not meet."""
    high_requests_per_s: NonNegativeFloat
    input_tokens: float
    """The mean input length, as this endpoint counted it."""
    output_tokens: float
    input_spread: LengthSpread | None = None
    """Null in a sweep from an earlier release, which then counts as one of equal lengths."""
    output_spread: LengthSpread | None = None
    free_answers: bool = False
    """Whether every answer was as long as the model chose to make it."""
    cached_share: float | None = None
    """The share of input tokens that hit the prefix cache."""
    curve: tuple[SweptPoint, ...] = ()
    requests: int = 0
    """How many requests the sweep sent."""
    conclusive: bool = True
    """False for a smoke test, or an interrupted sweep: it is shown, but sizes nothing."""
    lower_bound: bool = False
    """The SLO still held at the highest rate tried, or the load generator was the limit."""
    emulated: bool = False
    warnings: tuple[str, ...] = ()
