"""How a price varies with the time of day and with dated changes, as factors on today's rates at noon UTC."""

import datetime
from collections.abc import Sequence

import numpy as np

from models.economics.arrivals import DAY_S, Arrivals, Floats, Tokens
from models.economics.prices.billed_usage import BilledUsage
from models.economics.prices.price import Price, unix_time

PriceChanges = tuple[tuple[float, float], ...]
"""Announced changes in order: in how many years each comes, and the cost from then on over today's."""

_YEAR_2000_S = 946_684_800


def time_of_day_factor(price: Price, tokens: Tokens, arrivals: Arrivals | None) -> float:
    """Return what the traffic pays over what it would if all of it came at noon UTC.

    Without arrivals that have real dates, requests are taken to be spread evenly over the day.
    """
    periods, today = list(price.daily_periods()), datetime.datetime.now(datetime.UTC).date()
    at_noon = _usd(price, tokens, unix_time(today))
    if len(periods) == 1 or not at_noon:
        return 1
    midnight_s = unix_time(today, datetime.time())
    if arrivals is None or arrivals.starts_s.min() < _YEAR_2000_S or not arrivals.requests.any():
        arrivals = Arrivals(DAY_S, np.zeros(1), np.ones(1))
    mean, paid, flat = tokens.per_request(), 0.0, 0.0
    for start_s, end_s in periods:
        ends_s = arrivals.starts_s + arrivals.bin_s
        share = (
            _seconds_in(start_s, end_s, ends_s) - _seconds_in(start_s, end_s, arrivals.starts_s)
        ) / arrivals.bin_s
        requests, own = float(share @ arrivals.requests), mean
        if requests and arrivals.input_tokens is not None and arrivals.output_tokens is not None:
            read = float(share @ arrivals.input_tokens)
            own = Tokens(
                requests, read, read * mean.cached / (mean.input or 1), float(share @ arrivals.output_tokens)
            )
        paid += requests * _usd(price, own, midnight_s + start_s)
        flat += requests * _usd(price, own, unix_time(today))
    return paid / flat if flat else 1


def listed_changes(price: Price | None, tokens: Tokens | None, today: datetime.date) -> PriceChanges:
    """Return the changes to the cost of this mean request that the price announces."""
    if price is None or tokens is None:
        return ()
    days = sorted({day for each in price.variants for day in (each.since, each.until) if day and day > today})
    now = _usd(price, tokens, unix_time(today))
    if not now:
        return ()
    changes = [((day - today).days / 365, _usd(price, tokens, unix_time(day)) / now) for day in days]
    return tuple(changes) if any(factor != 1 for _, factor in changes) else ()


def mean_factor(changes: PriceChanges, from_year: float, to_year: float) -> float:
    """Return the mean of `listed_changes` over a span, given in years from today."""
    total, level = 1.0, 1.0
    for year, factor in changes:
        total += (factor - level) * min(1, max(0, (to_year - year) / (to_year - from_year)))
        level = factor
    return total


def pooled_changes(shares: Sequence[tuple[float, PriceChanges]]) -> PriceChanges:
    """Return the changes to a bill made of several, each given with its share of today's dollars."""

    def factor(changes: PriceChanges, year: float) -> float:
        return next((level for since, level in reversed(changes) if since <= year), 1)

    years = sorted({year for _, changes in shares for year, _ in changes})
    return tuple((year, sum(share * factor(changes, year) for share, changes in shares)) for year in years)


def _usd(price: Price, tokens: Tokens, at_s: float) -> float:
    mean = tokens.per_request()
    return price.charge(BilledUsage(mean.input, mean.output, mean.cached), at_s).nominal_usd


def _seconds_in(start_s: int, end_s: int, until_s: Floats) -> Floats:
    """Return how many seconds since the epoch, up to each time, lie in this part of a day."""
    days, seconds = np.divmod(until_s, DAY_S)
    counted: Floats = days * (end_s - start_s) + np.clip(seconds, start_s, end_s) - start_s
    return counted
