"""How much traffic there is, as the user declares it."""

from pydantic import Field

from models.frozen import Frozen


class Demand(Frozen):
    """The volume, shape and growth of an experiment's traffic."""

    requests_per_day: float | None = Field(default=None, gt=0, le=1e12)
    """Mean volume. Observed traffic is used without it."""
    peak_to_mean: float | None = Field(default=None, ge=1, le=24)
    """The busiest hour's rate over the mean rate. Without it the observed shape is used, or else 2."""
    file: str | None = None
    """A trace or an hourly usage table to take arrivals from, instead of observed traffic."""
    burst_factor: float = Field(default=1.2, ge=1, le=60)
    """The busiest minute's rate over its hour's, where demand is known only by the hour."""
    spread: float = Field(default=0.1, ge=0, lt=1)
    """How far volume may be off either way, as a share, where it is declared or too few days were seen."""
    growth_per_year: float = Field(default=0, gt=-1, le=10)
    """Yearly growth in volume: 0.5 for 50%."""
    deadline_hours: float | None = Field(default=None, ge=1, le=720)
    """Offline batch work: a request may wait this long, which sizes the fleet instead of the peak."""
