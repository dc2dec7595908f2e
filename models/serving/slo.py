"""The latency that a workload needs."""

import math
from statistics import NormalDist

from pydantic import Field, PositiveFloat

from models.frozen import Frozen


class Slo(Frozen):
    ttft_ms: PositiveFloat | None = None
    """Longest time to the first token."""
    tpot_ms: PositiveFloat | None = None
    """Longest mean time per output token of one request."""
    latency_ms: PositiveFloat | None = None
    """Longest time to the end of the reply."""
    attainment: float = Field(default=0.99, gt=0, lt=1)
    """The share of requests that must meet every limit."""

    @property
    def has_limits(self) -> bool:
        return (self.ttft_ms, self.tpot_ms, self.latency_ms) != (None, None, None)

    @property
    def limits_s(self) -> list[float]:
        """The limits on the first token, each later token and the whole reply; infinite where unset."""
        return [(limit or math.inf) / 1e3 for limit in (self.ttft_ms, self.tpot_ms, self.latency_ms)]

    @property
    def tail_deviations(self) -> float:
        """The attainment's normal quantile, and 0 at or below the median."""
        return max(0.0, NormalDist().inv_cdf(self.attainment))

    def burst_factor(self, requests: int) -> float:
        """The most by which a run that offers exactly its mean rate is taken to overstate capacity.

        Over n requests, Poisson traffic runs z / sqrt(n) above its mean in a share 1 - attainment of all
        stretches, z being `tail_deviations`. A tail SLO is lost in those stretches.
        """
        if not self.has_limits:
            return 1
        return 1 + self.tail_deviations / math.sqrt(requests)
