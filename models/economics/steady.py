"""The steady traffic in a record of arrivals: without stray requests, and with the meter's gaps filled."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from models.economics.arrivals import DAY_S, HOUR_S, WEEK_S, Arrivals, Floats

Flags = NDArray[np.bool_]

HISTORY_S = 35 * DAY_S
WEEK_DAYS = 7 - 1 / 24
"""The days that count as a week, allowing for traffic that began and ended in the same hour of the day."""
TELLING_REQUESTS = 20
"""A silence in which fewer requests than this were to be expected may be chance."""
STRAY_SHARE = 0.05
"""A burst is stray if it and the silence beside it hold less than this share of the usual traffic."""
MOST_GAPS = 3
"""Silences that come more often than this are a habit of the traffic, and not gaps in the meter."""


@dataclass(frozen=True, eq=False)
class SteadyTraffic:
    """The latest five weeks of traffic, on the clock of the record that they came from."""

    arrivals: Arrivals
    days_seen: float
    gap_hours: float
    """The silent hours that were taken for gaps in the meter, and filled from other days."""

    @property
    def has_a_week(self) -> bool:
        return self.days_seen >= WEEK_DAYS

    def per_s(self, amounts: Floats) -> float:
        """The mean rate of an amount that each bin has. Every time of the week weighs the same."""
        starts_s, span_s = self.arrivals.starts_s, self.arrivals.span_s
        if span_s <= WEEK_S or self.arrivals.bin_s > DAY_S:
            return float(amounts.sum()) / span_s
        times_seen = np.ceil((span_s - (starts_s - starts_s.min()) % WEEK_S) / WEEK_S)
        return float((amounts / times_seen).sum()) / WEEK_S

    @property
    def requests_per_s(self) -> float:
        return self.per_s(self.arrivals.requests)


@lru_cache(maxsize=8)
def steady_traffic(arrivals: Arrivals) -> SteadyTraffic:
    """Find the steady traffic in arrivals that hold at least one request."""
    regular = _regular_bins(arrivals)
    # Empty bins within a week of the traffic show that the record began earlier, or went on for longer.
    margin_s = np.where(arrivals.requests > 0, 0, WEEK_S - 1)
    after, before = arrivals.starts_s - regular.starts_s[0], regular.starts_s[-1] - arrivals.starts_s
    kept = arrivals.select(np.minimum(after, before) >= -margin_s)
    first_s = float(kept.starts_s.min())
    if arrivals.bin_s > DAY_S:
        return SteadyTraffic(kept, kept.span_s / DAY_S, 0)
    slot_s = max(HOUR_S, arrivals.bin_s)
    slots = int((kept.starts_s.max() - first_s) // slot_s) + 1
    counts = np.bincount(
        ((regular.starts_s - first_s) // slot_s).astype(int), regular.requests, slots
    ).astype(float)
    per_day = int(DAY_S // slot_s)
    weekend = (first_s + slot_s * (np.arange(len(counts)) + 0.5) + 3 * DAY_S) % WEEK_S >= 5 * DAY_S
    gaps = _gaps(counts, per_day, weekend)
    gap_s = float(gaps.sum()) * slot_s
    days_seen = (kept.span_s - gap_s) / DAY_S
    if days_seen < 2 * WEEK_DAYS:
        # Until a day with no record has come round again, nothing shows that it is part of the pattern.
        recorded_s = np.append(regular.starts_s, kept.starts_s[kept.requests == 0])
        days_seen = min(kept.span_s / DAY_S, len(np.unique(recorded_s // DAY_S)))
    filled = _filled(kept, first_s, slot_s, _donors(counts, gaps, per_day)) if gap_s else kept
    return SteadyTraffic(filled, days_seen, gap_s / HOUR_S)


def steady_span_s(arrivals: Arrivals) -> tuple[float, float]:
    """When the steady traffic begins and ends."""
    starts_s = _regular_bins(arrivals).starts_s
    return float(starts_s[0]), float(starts_s[-1]) + arrivals.bin_s


def _regular_bins(arrivals: Arrivals) -> Arrivals:
    """The latest five weeks' bins in order of time, without the empty and the stray ones."""
    busy = arrivals.select(arrivals.requests > 0)
    busy = busy.select(np.argsort(busy.starts_s, kind="stable"))
    busy = busy.select(~_strays(busy))
    return busy.select(busy.starts_s > busy.starts_s[-1] - HISTORY_S)


def _strays(busy: Arrivals) -> Flags:
    """Mark the small bursts that stand alone in a silence, as a test call or a wrong clock leaves them."""
    starts_s, requests = busy.starts_s, busy.requests
    by_day = np.sort(np.bincount(np.unique(starts_s // DAY_S, return_inverse=True)[1], requests))
    usual_per_s = by_day[np.searchsorted(by_day.cumsum(), by_day.sum() / 2)] / max(DAY_S, busy.bin_s)
    silences_s = np.diff(starts_s) - busy.bin_s
    breaks = np.flatnonzero(silences_s > max(HOUR_S, TELLING_REQUESTS / usual_per_s))
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(starts_s) - 1)
    sizes, pauses_s = np.add.reduceat(requests, firsts), np.pad(silences_s[breaks], 1)
    beside_s = np.minimum(np.maximum(pauses_s[:-1], pauses_s[1:]), HISTORY_S)
    usual = usual_per_s * (starts_s[lasts] - starts_s[firsts] + beside_s)
    stray = (sizes < STRAY_SHARE * usual) & (sizes < 2 * STRAY_SHARE * requests.sum())
    if stray.all():
        return np.zeros(len(starts_s), dtype=bool)
    # Thin traffic that goes on for days after the busy traffic has ended is a real fall in demand.
    later = (np.arange(len(sizes)) > np.flatnonzero(~stray)[-1]) & (sizes > 3)
    bins_of = lasts - firsts + 1
    if len(np.unique(starts_s[np.repeat(later, bins_of)] // DAY_S)) > 2:
        stray &= ~later
    return np.repeat(stray, bins_of)


def _gaps(counts: Floats, per_day: int, weekend: Flags) -> Flags:
    """Mark the silent hours that last a week, or that break the pattern of the other weeks."""
    silent = counts == 0
    stretch = np.cumsum(np.append(True, silent[1:] != silent[:-1]))
    long = silent & (np.bincount(stretch)[stretch] >= 7 * per_day)
    expected = np.zeros(len(counts))
    if len(counts) >= WEEK_DAYS * per_day:
        known = np.where(long, np.nan, counts)
        for slot in np.flatnonzero(silent & ~long):
            expected[slot] = _expected(known, int(slot), per_day, on_weekend=bool(weekend[slot]))
    lost = np.bincount(stretch, expected)
    habitual = np.sort(np.pad(lost, (0, MOST_GAPS)))[-1 - MOST_GAPS]
    telling = (lost >= TELLING_REQUESTS) & (lost > 2 * habitual)
    gaps: Flags = long | (telling[stretch] & (expected > 0))
    return gaps


def _expected(counts: Floats, slot: int, per_day: int, *, on_weekend: bool) -> float:
    """The requests that a silent hour would have had, or 0 where its silence may be the traffic's own."""
    days, weeks = (np.delete(counts[slot % step :: step], slot // step) for step in (per_day, 7 * per_day))
    peers = weeks[~np.isnan(weeks)]
    if not peers.size and not on_weekend:
        peers = days[~np.isnan(days)]
    busy = peers[peers > 0]
    return float(busy.mean()) if 2 * len(busy) > len(peers) and (days > 0).sum() >= 4 else 0


def _donors(counts: Floats, gaps: Flags, per_day: int) -> dict[int, int]:
    """For each gap, the median one of the same hour in other weeks, or else on other days."""
    donors = {}
    for slot in map(int, np.flatnonzero(gaps)):
        for step in (7 * per_day, per_day):
            if peers := [each for each in range(slot % step, len(counts), step) if not gaps[each]]:
                donors[slot] = sorted(peers, key=counts.__getitem__)[len(peers) // 2]
                break
    return donors


def _filled(arrivals: Arrivals, first_s: float, slot_s: float, donors: dict[int, int]) -> Arrivals:
    ordered = arrivals.select(np.argsort(arrivals.starts_s, kind="stable"))
    slots = ((ordered.starts_s - first_s) // slot_s).astype(int)
    edges = np.searchsorted(slots, np.arange(slots[-1] + 2))
    sources = [donors.get(slot, slot) for slot in range(slots[-1] + 1)]
    filled = ordered.select(np.concatenate([np.arange(edges[each], edges[each + 1]) for each in sources]))
    shifts_s = np.repeat((np.arange(len(sources)) - sources) * slot_s, np.diff(edges)[sources])
    return replace(filled, starts_s=filled.starts_s + shifts_s)
