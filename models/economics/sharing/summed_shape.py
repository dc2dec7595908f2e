"""The shape of several workloads' load on the same replicas. Work with a deadline fills the quiet hours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from models.economics.arrivals import HOUR_S, Floats
from models.economics.bisection import boundary
from models.economics.shape import LoadShape, daily_curve

_DAY_HOURS, _WEEK_HOURS = 24, 168
_QUANTILES = np.concatenate([np.linspace(0, 0.98, 50), 1 - np.geomspace(0.015, 1e-6, 14), [1]])


class Stream(NamedTuple):
    """One workload's load."""

    share: float
    """Its part of the mean load of them all."""
    shape: LoadShape
    start_s: float | None
    """When the shape's first hour began. Without a clock, its peaks are taken to meet the others'."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedShape(LoadShape):
    """A sum of loads. Peaks in the same hour are taken to coincide, so its overflow is an upper bound."""

    least_capacity: float
    capacities: Floats
    overflows: Floats
    """The share of the load that overflows at each of `capacities`."""

    @cached_property
    def peak(self) -> float:
        return self.least_capacity

    @cached_property
    def ceiling(self) -> float:
        return float(self.capacities[-1])

    def overflow_share(self, capacity: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(capacity, dtype=float), self.capacities, self.overflows))


def summed_shape(streams: Sequence[Stream]) -> LoadShape:
    if all(each.shape is streams[0].shape for each in streams):
        return streams[0].shape
    waits = np.array([each.shape.deadline_hours is not None for each in streams])
    hours = _on_one_clock(streams)
    mean, peak, burst, widest_peak, widest_burst = hours[~waits].sum(axis=0)
    urgent = [each for each in streams if each.shape.deadline_hours is None]
    batch = [each for each in streams if each.shape.deadline_hours is not None]
    deadline_hours = min((each.shape.deadline_hours or 0 for each in batch), default=0)
    pace = _pace(mean, hours[waits, 0].sum(axis=0), batch, deadline_hours) if batch else 0
    ceiling = max(float(widest_burst.max()), pace)
    # At worst, every load is at the same quantile at the same time.
    levels, excess = sum(
        (each.share * _excess_by_quantile(each.shape) for each in urgent), np.zeros((2, len(_QUANTILES) + 1))
    )
    capacities = np.unique(np.append(np.minimum(levels, ceiling), [*np.linspace(0, pace, 24), ceiling]))
    overflows = np.minimum(np.interp(capacities, levels, excess), _mean_excess(widest_burst, capacities))
    if batch:
        room = _mean_excess(-mean, -capacities)
        filled = sum(each.share for each in batch) / np.interp(pace, capacities, room)
        overflows += filled * np.maximum(0, np.interp(pace, capacities, room) - room)
        mean = mean + filled * np.maximum(0, pace - mean)
    return SummedShape(
        mean,
        np.maximum(peak, mean),
        np.maximum(burst, mean),
        np.sort(np.maximum(burst, mean)),
        None if urgent else deadline_hours,
        least_capacity=max(1.0, float(widest_peak.max()), pace),
        capacities=capacities,
        overflows=overflows,
    )


def _on_one_clock(streams: Sequence[Stream]) -> Floats:
    """Lay every stream's rows of `_hourly` on the same hours. Shorter histories repeat."""
    own = [each.share * _hourly(each.shape, bool((each.start_s or 0) % HOUR_S)) for each in streams]
    starts = [None if each.start_s is None else int(each.start_s // HOUR_S) for each in streams]
    hours = np.arange(max(rows.shape[1] for rows in own))
    first = min((start for start in starts if start is not None), default=0)
    laid = np.array(
        [
            rows.take(hours if start is None else hours + first - start, axis=1, mode="wrap")
            for rows, start in zip(own, starts, strict=True)
        ]
    )
    timed = np.array([start is not None for start in starts])
    busyness = laid[timed, 3].sum(axis=0) if timed.any() else np.resize(_USUAL_DAY, len(hours))
    rank = np.argsort(np.argsort(busyness, kind="stable"))
    laid[~timed] = np.sort(laid[~timed], axis=2)[:, :, rank]
    return laid


_USUAL_DAY = daily_curve(2)


@lru_cache(maxsize=512)
def _hourly(shape: LoadShape, straddles: bool) -> Floats:
    """Rows of hourly means, peaks and bursts over whole days or weeks, and two more rows in which peaks
    and bursts also count in the next hour if the shape's hours straddle the clock's."""
    seen = len(shape.hourly_mean)
    period = _WEEK_HOURS if seen >= _WEEK_HOURS else _DAY_HOURS
    hours = np.arange(math.ceil(seen / period) * period)
    known = np.where(hours < seen, hours, hours - period) if seen >= period else hours
    rows = np.array(
        [each.take(known, mode="wrap") for each in (shape.hourly_mean, shape.hourly_peak, shape.hourly_burst)]
    )
    return np.concatenate([rows, np.maximum(rows[1:], np.roll(rows[1:], int(straddles), axis=1))])


@lru_cache(maxsize=512)
def _excess_by_quantile(shape: LoadShape) -> Floats:
    """A row of load levels, from zero through each quantile, and a row of the mean load above each."""
    levels = np.append(0, np.quantile(shape.bursts, _QUANTILES))
    return np.array([levels, shape.overflow_share(levels)])


def _mean_excess(loads: Floats, levels: Floats) -> Floats:
    ordered = np.sort(loads)
    above = np.searchsorted(ordered, levels)
    tails = np.append(np.cumsum(ordered[::-1])[::-1], 0)
    return np.asarray(np.maximum(0, tails[above] - levels * (len(loads) - above)) / len(loads))


def _pace(urgent: Floats, arriving: Floats, batch: Sequence[Stream], deadline_hours: float) -> float:
    """The least capacity whose room beside the urgent load clears the batch work within its deadline."""
    enough = float(urgent.max()) + sum(each.share * each.shape.peak for each in batch)
    wait, hours = math.floor(deadline_hours), len(urgent)
    busy, work = (np.resize(each, 2 * hours + wait) for each in (urgent, arriving))

    def clears(capacity: float) -> bool:
        room = np.maximum(0, capacity - busy)
        surplus, served = np.append(0, np.cumsum(work - room)), np.append(0, np.cumsum(room))
        backlog = (surplus - np.minimum.accumulate(surplus))[:-wait]
        return bool(surplus[hours] <= 0 and np.all(backlog <= served[wait:] - served[:-wait] + 1e-12))

    return boundary(clears, 0.5 * min(1, enough), enough, rel_tol=1e-3)
