"""The load to plan for: from declared demand, observed arrivals, or both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from models.economics.arrivals import Arrivals
from models.economics.demand import Demand
from models.economics.shape import (
    MINUTE_S,
    LoadShape,
    bursty_shape,
    daily_curve,
    hourly_loads,
    measured_shape,
)
from models.errors import InputError
from models.provenance import Basis

DAY_S = 86_400
HISTORY_DAYS = 35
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
    spread: float
    """How far volume may be off either way, as a share."""
    days_seen: float
    volume_basis: Basis
    shape_basis: Basis
    shape_source: str
    spread_basis: Basis
    grown_shape: LoadShape | None = None
    """The shape to use at a far higher volume, where `shape` comes from thin and so noisy traffic."""


@lru_cache(maxsize=4)
def plan_load(demand: Demand | None, arrivals: Arrivals | None = None, *, from_file: bool = False) -> Load:
    """Combine the declared demand and the observed arrivals into the load to plan for."""
    demand = demand or Demand()
    if demand.requests_per_day and demand.requests_per_day < LEAST_REQUESTS_PER_DAY:
        raise InputError(
            f"A demand of {demand.requests_per_day:g} requests a day is too small to size a fleet for. "
            f"Give at least {LEAST_REQUESTS_PER_DAY:g}."
        )
    seen = recent(arrivals) if arrivals is not None and arrivals.requests.any() else None
    declared = demand.requests_per_day / DAY_S if demand.requests_per_day else None
    shape, shape_basis, shape_source = _shape(demand, seen, from_file)
    spread = _daily_spread(seen) if seen else None
    if declared and spread is not None and spread < demand.spread:
        spread = None  # However steady the days seen, they do not vouch for another volume.
    return Load(
        requests_per_s=declared or (seen.requests_per_s if seen else None),
        shape=replace(shape, deadline_hours=demand.deadline_hours),
        spread=demand.spread if spread is None else spread,
        days_seen=_days_seen(seen) if seen else 0,
        volume_basis="measured" if seen and not declared else "assumed",
        shape_basis=shape_basis,
        shape_source=shape_source,
        spread_basis="assumed" if spread is None else "measured",
        grown_shape=_grown_shape(demand, seen, from_file),
    )


def recent(arrivals: Arrivals) -> Arrivals:
    """The arrivals of the last `HISTORY_DAYS` days that had traffic."""
    kept = arrivals.starts_s > arrivals.starts_s[arrivals.requests > 0].max() - HISTORY_DAYS * DAY_S
    return Arrivals(
        arrivals.bin_s,
        arrivals.starts_s[kept],
        arrivals.requests[kept],
        None if arrivals.input_tokens is None else arrivals.input_tokens[kept],
        None if arrivals.output_tokens is None else arrivals.output_tokens[kept],
    )


def merged(parts: Sequence[tuple[Arrivals, float]]) -> Arrivals:
    """Put several streams of arrivals on one clock, each weighted by the work of one of its requests."""
    return Arrivals(
        max(arrivals.bin_s for arrivals, _ in parts),
        np.concatenate([arrivals.starts_s for arrivals, _ in parts]),
        np.concatenate([arrivals.requests * work for arrivals, work in parts]),
    )


def _shape(demand: Demand, seen: Arrivals | None, from_file: bool) -> tuple[LoadShape, Basis, str]:
    peak_to_mean = demand.peak_to_mean or DEFAULT_PEAK_TO_MEAN
    bursts = f"bursts of {demand.burst_factor:g} times the hour's mean"
    if seen and not demand.peak_to_mean:
        scale = (demand.requests_per_day or 0) / DAY_S / seen.requests_per_s
        whole_day = from_file or not demand.requests_per_day or seen.span_s >= DAY_S
        dense = scale <= MOST_SCALE or seen.requests_per_s * MINUTE_S >= MIN_REQUESTS_PER_MINUTE
        if whole_day and dense and seen.bin_s <= MINUTE_S:
            return measured_shape(seen), "measured", "the arrivals, by the minute and by ten seconds"
        if whole_day and (dense or seen.requests_per_s * 3600 >= MIN_REQUESTS_PER_HOUR):
            hours = (
                "by the hour" if seen.bin_s <= 3600 else f"on a daily curve that peaks at {peak_to_mean:g}"
            )
            shape = bursty_shape(hourly_loads(seen, peak_to_mean), demand.burst_factor)
            return shape, "assumed", f"the arrivals {hours}, with {bursts}"
    shape = bursty_shape(daily_curve(peak_to_mean), demand.burst_factor)
    return shape, "assumed", f"a daily curve that peaks at {peak_to_mean:g} times its mean, with {bursts}"


def _grown_shape(demand: Demand, seen: Arrivals | None, from_file: bool) -> LoadShape | None:
    if seen is None or seen.requests_per_s * MINUTE_S >= MIN_REQUESTS_PER_MINUTE:
        return None
    grown = demand.model_copy(update={"requests_per_day": math.inf})
    return replace(_shape(grown, seen, from_file)[0], deadline_hours=demand.deadline_hours)


def _daily_spread(seen: Arrivals) -> float | None:
    """The standard deviation of whole days' volumes, divided by their mean."""
    whole_days = int(seen.span_s // DAY_S)
    if whole_days < 3 or seen.bin_s > DAY_S:
        return None
    days = np.bincount(((seen.starts_s - seen.starts_s.min()) // DAY_S).astype(int), seen.requests)
    whole = days[:whole_days]
    return min(0.9, float(whole.std(ddof=1) / whole.mean())) if whole.any() else None


def _days_seen(seen: Arrivals) -> float:
    """The days of traffic observed. Days without any do not count, so two sessions a week apart are not a
    week."""
    days_with_traffic = len(np.unique(seen.starts_s[seen.requests > 0] // DAY_S))
    return min(seen.span_s / DAY_S, days_with_traffic * max(1, seen.bin_s / DAY_S))
