"""How load varies about its mean. Every load here is a multiple of the mean rate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.economics.arrivals import HOUR_S, Arrivals, Floats
from models.economics.bisection import boundary
from models.serving.capacity.admission import OUTPUT_TOKEN_WORK

BURST_S = 10
MINUTE_S = 60


@dataclass(frozen=True, eq=False)
class LoadShape:
    """The load by the hour, by the minute and by ten seconds."""

    hourly_mean: Floats
    hourly_peak: Floats
    """The load in each hour's busiest minute. A fleet without overflow is sized for it."""
    hourly_burst: Floats
    """The load in each hour's busiest ten seconds. With overflow, any excess in them goes to the API."""
    bursts: Floats
    """Every ten-second load, ascending."""
    deadline_hours: float | None = None

    @cached_property
    def peak(self) -> float:
        """The capacity needed to serve everything: the busiest minute's load, or the pace that meets the
        deadline."""
        if self.deadline_hours is not None:
            return min(self._busiest_minute, _pace_for_deadline(self.hourly_mean, self.deadline_hours))
        return self._busiest_minute

    @cached_property
    def ceiling(self) -> float:
        """The capacity above which nothing overflows."""
        return self.peak if self.deadline_hours is not None else max(self.peak, float(self.bursts[-1]))

    def times(self, factor: float) -> "LoadShape":
        """The same shape, as multiples of a mean that is smaller by this factor."""
        return replace(
            self,
            hourly_mean=self.hourly_mean * factor,
            hourly_peak=self.hourly_peak * factor,
            hourly_burst=self.hourly_burst * factor,
            bursts=self.bursts * factor,
        )

    def overflow_share(self, capacity: ArrayLike) -> Floats:
        """The share of requests that a fleet of this capacity would send to the API."""
        capacities = np.asarray(capacity, dtype=float)
        if self.deadline_hours is not None:
            return np.asarray(np.maximum(0, 1 - capacities / self.peak))
        first_above = np.searchsorted(self.bursts, capacities, side="right")
        excess = self._tail_sums[first_above] - capacities * (len(self.bursts) - first_above)
        return np.asarray(np.maximum(0, excess / self._tail_sums[0]))

    def hours_above(self, levels: Floats, *, bursts: bool) -> tuple[Floats, Floats]:
        """The share of hours whose peak is above each level, and the times an hour that it rises above it."""
        peaks, before_rise, after_rise = self._sorted_bursts if bursts else self._sorted_peaks
        above = len(peaks) - np.searchsorted(peaks, levels, side="right")
        rises = np.searchsorted(before_rise, levels, "right") - np.searchsorted(after_rise, levels, "right")
        return above / len(peaks), rises / len(peaks)

    @cached_property
    def _busiest_minute(self) -> float:
        return max(1.0, float(self.hourly_peak.max()))

    @cached_property
    def _tail_sums(self) -> Floats:
        return np.append(np.cumsum(self.bursts[::-1])[::-1], 0)

    @cached_property
    def _sorted_peaks(self) -> tuple[Floats, Floats, Floats]:
        return _sorted_with_rises(self.hourly_peak)

    @cached_property
    def _sorted_bursts(self) -> tuple[Floats, Floats, Floats]:
        return _sorted_with_rises(self.hourly_burst)


def measured_shape(arrivals: Arrivals) -> LoadShape:
    """The shape of arrivals that were counted in bins of a minute or less."""
    bin_s = max(BURST_S, arrivals.bin_s)
    weights = length_weights(arrivals)
    bursts, minutes = (_loads(arrivals, weights, size) for size in (bin_s, MINUTE_S))
    hourly_peak = _hourly_highest(minutes, MINUTE_S)
    hourly_burst = _hourly_highest(bursts, bin_s)
    return LoadShape(_loads(arrivals, weights, HOUR_S), hourly_peak, hourly_burst, np.sort(bursts))


def hourly_loads(arrivals: Arrivals, peak_to_mean: float) -> Floats:
    """Each hour's mean load. Bins longer than an hour hide the daily curve, so one of this peak is
    assumed."""
    loads = _loads(arrivals, length_weights(arrivals), max(HOUR_S, arrivals.bin_s))
    if arrivals.bin_s <= HOUR_S:
        return loads
    hours = np.repeat(loads, round(arrivals.bin_s / HOUR_S))
    return hours * np.resize(daily_curve(peak_to_mean), len(hours))


def bursty_shape(hourly_mean: Floats, burst_factor: float) -> LoadShape:
    """The shape of a load known only by the hour, assuming that it swings up to `burst_factor` times each
    hour's mean."""
    peaks = hourly_mean * burst_factor
    bursts = np.outer(hourly_mean, _bell(burst_factor, HOUR_S // MINUTE_S))
    return LoadShape(hourly_mean, peaks, peaks, np.sort(bursts, axis=None))


def daily_curve(peak_to_mean: float) -> Floats:
    return _bell(peak_to_mean, 24)


def _bell(peak: float, steps: int) -> Floats:
    """One period of exp(k cos x), scaled to a mean of 1, with k chosen to give this peak."""
    cosine = np.cos(2 * np.pi * (np.arange(steps) / steps - 0.5)) - 1
    k = boundary(lambda k: 1 / np.exp(k * cosine).mean() < peak, 0, 10_000, rel_tol=0) if peak > 1 else 0
    curve: Floats = np.exp(k * cosine)
    return curve / float(curve.mean())


def _bin_of(arrivals: Arrivals, size_s: float) -> NDArray[np.intp]:
    return np.asarray((arrivals.starts_s - arrivals.starts_s.min()) // size_s, dtype=np.intp)


def length_weights(arrivals: Arrivals) -> Floats:
    """Weight requests by their hour's mean length. Capacity already allows for lengths varying within an
    hour."""
    if arrivals.input_tokens is None or arrivals.output_tokens is None:
        return arrivals.requests
    hour = _bin_of(arrivals, HOUR_S)
    work = np.bincount(hour, arrivals.input_tokens + OUTPUT_TOKEN_WORK * arrivals.output_tokens)
    if not work.any():
        return arrivals.requests
    requests = np.bincount(hour, arrivals.requests)
    usual = work.sum() / requests[work > 0].sum()
    weights: Floats = arrivals.requests * np.where(work > 0, work / np.maximum(requests, 1e-12), usual)[hour]
    return weights


def _loads(arrivals: Arrivals, weights: Floats, size_s: float) -> Floats:
    totals = np.bincount(_bin_of(arrivals, size_s), weights)
    loads: Floats = totals / min(size_s, arrivals.span_s) / (weights.sum() / arrivals.span_s)
    return loads


def _hourly_highest(loads: Floats, size_s: float) -> Floats:
    return np.maximum.reduceat(loads, np.arange(0, len(loads), round(HOUR_S / size_s)))


def _sorted_with_rises(hourly: Floats) -> tuple[Floats, Floats, Floats]:
    before = np.roll(hourly, 1)
    return np.sort(hourly), np.sort(before[before < hourly]), np.sort(hourly[before < hourly])


def _pace_for_deadline(hourly: Floats, deadline_hours: float) -> float:
    """The least steady pace whose backlog never takes longer than the deadline to clear."""
    twice = np.tile(hourly, 2)

    def too_slow(pace: float) -> bool:
        surplus = np.append(0, np.cumsum(twice - pace))
        return bool((surplus - np.minimum.accumulate(surplus)).max() > pace * deadline_hours)

    return boundary(too_slow, 1, max(1.0, float(hourly.max())), rel_tol=1e-6) if too_slow(1) else 1.0


def mean_day(hourly: Floats) -> Floats:
    """The mean of each hour of the day. It has fewer than 24 values if less than a day is known."""
    hour = np.arange(len(hourly)) % 24
    return np.bincount(hour, hourly) / np.bincount(hour)
