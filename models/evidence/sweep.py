"""What a sweep finds. It is stored in the ledger as JSON, and replaces modelled capacity."""

from pydantic import NonNegativeFloat

from models.frozen import Frozen
from models.serving.deployment import Deployment
from models.serving.slo import Slo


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
