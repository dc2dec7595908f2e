"""How far the lasting volume may be from the mean of the traffic that was seen."""

import numpy as np

from models.economics.arrivals import DAY_S, HOUR_S, Floats
from models.economics.shape import length_weights
from models.economics.steady import WEEK_DAYS, SteadyTraffic

MOST_SPREAD = 0.9
STANDARD_ERRORS = 3
LATEST_DAYS, SLUMP_SHARE = 3, 0.5
"""Traffic has slumped if each of its latest days is under this share of the same day a week before."""


def measured_range(steady: SteadyTraffic) -> tuple[float, float] | None:
    """Return the shares by which the volume may be below and above its mean, or None under three days.

    Whole weeks are compared, so that a weekly pattern adds no doubt. Under a week it is the standard
    deviation from day to day. Volume is in dollars, or in requests where no cost is known.
    """
    seen = steady.arrivals
    whole_days = int(seen.span_s / DAY_S + 7 - WEEK_DAYS)
    if whole_days < 3 or seen.bin_s > DAY_S:
        return None
    amounts = seen.usd if seen.usd is not None and seen.usd.any() else length_weights(seen)
    since_s = seen.starts_s - seen.starts_s.min()
    days = np.bincount((since_s // DAY_S).astype(int), amounts, whole_days)[:whole_days].astype(float)
    if not days.any():
        return None
    if whole_days < 7:
        spread = min(MOST_SPREAD, float(days.std(ddof=1) / days.mean()))
        return spread, spread
    mean_week = steady.per_s(amounts) * 7 * DAY_S
    weeks = np.convolve(days, np.ones(7), "valid") / mean_week
    lows = [weeks.min(), weeks[-1] * _slump(days)]
    if whole_days < 14:
        # One day far above the others may be a backfill that will not come again.
        second, busiest = np.sort(days)[-2:]
        lows.append(1 - (busiest - second) / mean_week)
    luck = 1.0
    if seen.bin_s <= HOUR_S:
        hours = np.bincount((since_s // HOUR_S).astype(int), amounts).astype(float)
        luck += STANDARD_ERRORS * _standard_error(hours)
    low, high = min(*lows, 1 / luck), max(weeks.max(), luck)
    return min(MOST_SPREAD, float(1 - low)), min(MOST_SPREAD, float(high - 1))


def _slump(days: Floats) -> float:
    """Return the share of the last week's volume that would be left if a slump in its last days lasted."""
    latest, before = days[-LATEST_DAYS:], days[-LATEST_DAYS - 7 : -7]
    if len(before) < LATEST_DAYS or (latest >= SLUMP_SHARE * before).any() or not days[-7:].any():
        return 1
    return float(latest.sum() / before.sum() * days[-14:-7].mean() / days[-7:].mean())


def _standard_error(hours: Floats) -> float:
    """Return the total's standard error, as a share of it. A few costly conversations can make that large.

    Each hour is held against the one two hours, a day or a week before. A pattern in the traffic can only
    add to their differences, so the lag with the smallest ones comes nearest to chance alone.
    """
    lags = (2, 24, 168) if len(hours) >= 2 * WEEK_DAYS * 24 else (2, 24)
    variance = min(np.mean((hours[lag:] - hours[:-lag]) ** 2) / 2 for lag in lags)
    return float(np.sqrt(variance * len(hours)) / hours.sum())
