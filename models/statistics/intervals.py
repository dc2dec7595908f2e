"""Intervals that hold however often one looks. docs/method.md gives each formula."""

import math
from collections.abc import Callable

from models.interval import Interval
from models.statistics.sums import PairSums, Residual

MIN_CLUSTERS = 200
MOST_SAMPLES = 10**9


def anytime_z(clusters: float, alpha: float) -> float:
    """Return the z-score that holds at every look, in place of 1.96. It is least near 1,000 clusters."""
    level = -2 * math.log(alpha)
    mixture = clusters * (level + math.log1p(level)) / 1000
    return math.sqrt((1 + 1 / mixture) * math.log((1 + mixture) / alpha**2))


def relative(sums: PairSums, column: str, per: str) -> Residual:
    """Return each cluster's effect on the logarithm of one total over another, if neither is zero."""
    if not sums[column] or not sums[per]:
        return {}
    return {column: 1 / sums[column], per: -1 / sums[per]}


def blend(*terms: tuple[float, Residual]) -> Residual:
    """Add up residuals, each with its weight."""
    columns = {column for _, residual in terms for column in residual}
    return {column: sum(weight * each.get(column, 0) for weight, each in terms) for column in sorted(columns)}


def log_interval(value: float, sums: PairSums, residual: Residual, alpha: float) -> Interval:
    factor = math.exp(anytime_z(sums.clusters, alpha) * sums.standard_error(residual))
    return Interval(value=value, low=value / factor, high=value * factor)


def share_variance(sums: PairSums, counted: Residual, per: str = "tasks") -> tuple[float, float]:
    """Return a share of the tasks and its variance, which is above zero even if all tasks agree."""
    share = sum(weight * sums[column] for column, weight in counted.items()) / sums[per]
    residual = blend((1 / sums[per], counted), (-share / sums[per], {per: 1}))
    return share, sums.standard_error(residual) ** 2 + 2 / sums.clusters**2


def linear_interval(value: float, half_width: float, lowest: float = -1) -> Interval:
    return Interval(value=value, low=max(lowest, value - half_width), high=min(1, value + half_width))


def share_interval(sums: PairSums, column: str, alpha: float, per: str = "tasks") -> Interval | None:
    if sums.clusters < 2 or not sums[per]:
        return None
    share, variance = share_variance(sums, {column: 1}, per)
    return linear_interval(share, anytime_z(sums.clusters, alpha) * math.sqrt(variance), lowest=0)


def acceptance_difference(sums: PairSums, alpha: float) -> Interval | None:
    """Return the candidate's acceptance less the baseline's, or None under two clusters."""
    if sums.clusters < 2:
        return None
    difference, variance = share_variance(sums, {"candidate_accepted": 1, "baseline_accepted": -1})
    return linear_interval(difference, anytime_z(sums.clusters, alpha) * math.sqrt(variance))


def api_cost_per_accepted(sums: PairSums, alpha: float) -> Interval | None:
    return metered_cost_per_accepted(
        sums, alpha, cost="baseline_usd", known="baseline_priced", accepted="baseline_in_time"
    )


def metered_cost_per_accepted(
    sums: PairSums, alpha: float, *, cost: str, known: str, accepted: str
) -> Interval | None:
    """Return an arm's cost per accepted output. Tasks of unknown cost take the others' mean."""
    if sums.clusters < 2 or not sums[known] or not sums[accepted]:
        return None
    residual = blend((1, relative(sums, cost, known)), (-1, relative(sums, accepted, "tasks")))
    return log_interval(sums[cost] / sums[known] * sums.tasks / sums[accepted], sums, residual, alpha)


def samples_to_settle(half_width: Callable[[float], float], now: int, distance: float) -> int | None:
    """Estimate how many samples bring a half width under `distance`, or None if too many do."""
    samples = float(max(now, 2))
    while half_width(samples) >= distance:
        samples *= 1.05
        if samples > MOST_SAMPLES:
            return None
    return math.ceil(samples)
