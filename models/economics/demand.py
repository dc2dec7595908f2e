"""How much traffic there is, as the user declares it."""

from pydantic import Field

from models.frozen import Frozen
from models.serving.slo import Slo

USUAL_TTFT_MS, USUAL_TPOT_MS = 2000, 50


class Demand(Frozen):
    """The volume, shape and growth of an experiment's traffic."""

    requests_per_day: float | None = Field(default=None, gt=0, le=1e12)
    """The mean volume. Once the router has metered a week of traffic, the meter is used instead."""
    monthly_spend_usd: float | None = Field(default=None, ge=0.01, le=1e12)
    """The API's monthly bill for this traffic, from which the volume follows. It also yields to the meter.
    If `requests_per_day` is given too, the smaller of the two holds."""
    peak_to_mean: float | None = Field(default=None, ge=1, le=24)
    """The busiest hour's rate over the mean rate. Without it, or if a week of traffic has clearly exceeded
    it, the observed shape is used. If none was observed, it is 2."""
    file: str | None = None
    """A trace or an hourly usage table to take arrivals from, instead of observed traffic."""
    burst_factor: float = Field(default=1.2, ge=1, le=60)
    """The busiest minute's rate over its hour's, where demand is known only by the hour."""
    spread: float = Field(default=0.1, ge=0, lt=1)
    """How far volume may be off either way, as a share, where it is declared or under two weeks were seen."""
    growth_per_year: float = Field(default=0, gt=-1, le=10)
    """Yearly growth in volume: 0.5 for 50%."""
    deadline_hours: float | None = Field(default=None, ge=1, le=720)
    """Offline batch work: a request may wait this long, which sizes the fleet instead of the peak."""


def sizing_slo(slo: Slo | None, demand: Demand | None) -> Slo | None:
    """The SLO to size a fleet for. Without limits or a deadline, the usual limits of a chat are assumed."""
    if (slo and slo.has_limits) or (demand and demand.deadline_hours):
        return slo
    return (slo or Slo()).model_copy(update={"ttft_ms": USUAL_TTFT_MS, "tpot_ms": USUAL_TPOT_MS})
