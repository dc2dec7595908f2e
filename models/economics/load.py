"""The load to plan for: from declared demand, observed arrivals, or both."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from models.economics.arrivals import DAY_S, HOUR_S, Arrivals
from models.economics.demand import Demand
from models.economics.shape import (
    MINUTE_S,
    LoadShape,
    bursty_shape,
    daily_curve,
    hourly_loads,
    measured_shape,
)
from models.economics.steady import WEEK_DAYS, SteadyTraffic, steady_traffic
from models.economics.volume_range import measured_range
from models.errors import InputError
from models.provenance import Basis

LEAST_REQUESTS_PER_DAY = 1e-6
DEFAULT_PEAK_TO_MEAN = 2.0
# Thin traffic is mostly counting noise, which would pass for bursts once scaled up to a declared volume.
MIN_REQUESTS_PER_MINUTE = 30
MIN_REQUESTS_PER_HOUR = 30
MOST_SCALE = 2


@dataclass(frozen=True)
class Load:
    """The traffic's mean rate and its shape over time, with the basis of each."""

    requests_per_s: float | None
    """The mean rate, or None if no demand is known."""
    shape: LoadShape
    volumes: tuple[float, float, float]
    """The low end, the centre and the top of the volume's range, as multiples of the mean."""
    days_seen: float
    volume_basis: Basis
    shape_basis: Basis
    shape_source: str
    spread_basis: Basis
    grown_shape: LoadShape | None = None
    """The shape to use at a far higher volume, where `shape` comes from thin and so noisy traffic."""
    gap_hours: float = 0
    """The silent hours that were taken for gaps in the meter."""
    start_s: float | None = None
    """When the shape's first hour began, in seconds since the Unix epoch, if it was observed on a clock."""

    @property
    def spread(self) -> float:
        """The furthest that volume may be off, as a share."""
        return round(max(abs(each - 1) for each in self.volumes), 12)


@lru_cache(maxsize=4)
def plan_load(demand: Demand | None, arrivals: Arrivals | None = None, *, from_file: bool = False) -> Load:
    """Combine the declared demand and the observed arrivals into the load to plan for."""
    demand = demand or Demand()
    if demand.requests_per_day and demand.requests_per_day < LEAST_REQUESTS_PER_DAY:
        raise InputError(
            f"A demand of {demand.requests_per_day:g} requests a day is too small to size a fleet for. "
            f"Give at least {LEAST_REQUESTS_PER_DAY:g}."
        )
    steady = steady_traffic(arrivals) if arrivals is not None and arrivals.requests.any() else None
    declared = demand.requests_per_day / DAY_S if demand.requests_per_day else None
    shape, shape_basis, shape_source = _shape(demand, steady, from_file)
    seen = measured_range(steady) if steady else None
    # Days that agree vouch neither for another volume nor, until it has come round twice, for the week.
    vouched = seen and steady and not declared and not WEEK_DAYS <= steady.days_seen < 2 * WEEK_DAYS
    below, above = (max(each, 0 if vouched else demand.spread) for each in seen or (0, 0))
    return Load(
        requests_per_s=declared or (steady.requests_per_s if steady else None),
        shape=replace(shape, deadline_hours=demand.deadline_hours),
        volumes=(1 - below, 1, 1 + above),
        days_seen=steady.days_seen if steady else 0,
        volume_basis="measured" if steady and not declared else "assumed",
        shape_basis=shape_basis,
        shape_source=shape_source,
        start_s=_start_s(steady) if steady and shape_source.startswith("the arrivals") else None,
        spread_basis="measured" if vouched or max(below, above) > demand.spread else "assumed",
        grown_shape=_grown_shape(demand, steady, from_file),
        gap_hours=steady.gap_hours if steady else 0,
    )


def _start_s(steady: SteadyTraffic) -> float | None:
    # A trace may count its seconds from its own start, and a table of days has no hours.
    start_s = float(steady.arrivals.starts_s.min())
    return start_s if start_s > 1e9 and steady.arrivals.bin_s <= HOUR_S else None


def _shape(demand: Demand, steady: SteadyTraffic | None, from_file: bool) -> tuple[LoadShape, Basis, str]:
    peak_to_mean = demand.peak_to_mean or DEFAULT_PEAK_TO_MEAN
    bursts = f"bursts of {demand.burst_factor:g} times the hour's mean"
    if steady and not demand.peak_to_mean:
        # Days beyond whole weeks tilt the plain mean, of which a shape's loads are multiples.
        seen, tilt = steady.arrivals, steady.arrivals.requests_per_s / steady.requests_per_s
        scale = (demand.requests_per_day or 0) / DAY_S / seen.requests_per_s
        whole_day = from_file or not demand.requests_per_day or seen.span_s >= DAY_S
        dense = scale <= MOST_SCALE or seen.requests_per_s * MINUTE_S >= MIN_REQUESTS_PER_MINUTE
        if whole_day and dense and seen.bin_s <= MINUTE_S:
            return (
                measured_shape(seen).times(tilt),
                "measured",
                "the arrivals, by the minute and by ten seconds",
            )
        if whole_day and (dense or seen.requests_per_s * 3600 >= MIN_REQUESTS_PER_HOUR):
            hours = (
                "by the hour" if seen.bin_s <= 3600 else f"on a daily curve that peaks at {peak_to_mean:g}"
            )
            shape = bursty_shape(hourly_loads(seen, peak_to_mean) * tilt, demand.burst_factor)
            return shape, "assumed", f"the arrivals {hours}, with {bursts}"
    shape = bursty_shape(daily_curve(peak_to_mean), demand.burst_factor)
    return shape, "assumed", f"a daily curve that peaks at {peak_to_mean:g} times its mean, with {bursts}"


def _grown_shape(demand: Demand, seen: SteadyTraffic | None, from_file: bool) -> LoadShape | None:
    if seen is None or seen.requests_per_s * MINUTE_S >= MIN_REQUESTS_PER_MINUTE:
        return None
    grown = demand.model_copy(update={"requests_per_day": math.inf})
    return replace(_shape(grown, seen, from_file)[0], deadline_hours=demand.deadline_hours)
