"""Intervals that hold however often one looks. docs/method.md gives each formula.

An end that could justify a purchase comes from the betting test. No sample can bound a mean cost from above,
so such ends, and figures that decide nothing alone, use a normal approximation.
"""

import math
from collections.abc import Callable

from models.interval import Interval
from models.statistics.sums import PairSums, Residual

MIN_CLUSTERS = 200
MOST_SAMPLES = 10**9

LEAD = {"tasks": 1, "candidate_accepted": 1, "baseline_accepted": -1}
"""One more than the candidate's lead on each task, so that it is never negative."""
LAG = {"tasks": 1, "candidate_accepted": -1, "baseline_accepted": 1}


def acceptance_difference(sums: PairSums, alpha: float) -> Interval | None:
    """Return the candidate's acceptance less the baseline's, or None under two clusters."""
    if sums.clusters < 2:
        return None
    low, high = sums.worst.lowest(LEAD, "tasks", alpha) - 1, 1 - sums.best.lowest(LAG, "tasks", alpha)
    value = (sums.candidate_accepted - sums.baseline_accepted) / sums.tasks
    return Interval(value=value, low=min(low, value), high=max(high, value))


def share_interval(sums: PairSums, column: str, alpha: float, per: str = "tasks") -> Interval | None:
    """Return the share of the tasks counted by `per` that `column` also counts."""
    if sums.clusters < 2 or not sums[per]:
        return None
    low, high = sums.lowest({column: 1}, per, alpha), 1 - sums.lowest({per: 1, column: -1}, per, alpha)
    return Interval(value=sums[column] / sums[per], low=low, high=high)


def counted_share(hits: int, total: int, alpha: float) -> Interval | None:
    """Return the share of independent tasks that are hits."""
    sums = PairSums.from_clusters(
        counts=[hits, total - hits], tasks=[1, 1], baseline_accepted=[0, 0], candidate_accepted=[1, 0]
    )
    return share_interval(sums, "candidate_accepted", alpha)


def yield_range(sums: PairSums, column: str, alpha: float) -> tuple[float, float]:
    """Bound the candidate's accepted answers per good answer of the baseline, as factors of the estimate."""
    if not sums[column] or not sums.baseline_in_time:
        return 1, 1
    estimate = sums[column] / sums.baseline_in_time
    low = sums.worst.lowest({column: 1}, "baseline_in_time", alpha)
    inverse_high = sums.best.lowest({"baseline_in_time": 1}, column, alpha)
    return min(1, max(low / estimate, 1e-6)), max(1, 1 / max(inverse_high * estimate, 1e-6))


def api_cost_range(sums: PairSums, alpha: float) -> tuple[float, float]:
    """Bound the API's cost per task, as factors of the sample's mean. Only the low end is proven."""
    mean = sums.mean("baseline_usd", per="baseline_priced")
    if not mean:
        return 1, 1
    low = sums.lowest({"baseline_usd": 1}, "baseline_priced", alpha)
    return max(low / mean, 1e-6), normal_factor(
        sums, relative(sums, "baseline_usd", "baseline_priced"), alpha
    )


def api_cost_per_accepted(sums: PairSums, alpha: float) -> Interval | None:
    return metered_cost_per_accepted(sums, "baseline", alpha)


def metered_cost_per_accepted(sums: PairSums, arm: str, alpha: float) -> Interval | None:
    """Return the unit cost of the "baseline" or the "candidate". Unpriced tasks take the others' mean."""
    cost, known = f"{arm}_usd", f"{arm}_priced"
    accepted = share_interval(sums, f"{arm}_in_time", alpha)
    if accepted is None or not accepted.value or not sums[known]:
        return None
    mean = sums[cost] / sums[known]
    return Interval(
        value=mean / accepted.value,
        low=sums.lowest({cost: 1}, known, alpha) / accepted.high,
        high=mean * normal_factor(sums, relative(sums, cost, known), alpha) / max(accepted.low, 1e-6),
    )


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


def normal_factor(sums: PairSums, residual: Residual, alpha: float) -> float:
    """Return the factor by which a figure may be off either way, given its logarithm's residual."""
    return math.exp(anytime_z(sums.clusters, alpha) * sums.standard_error(residual))


def difference_variance(sums: PairSums) -> tuple[float, float]:
    """Return the acceptance difference and its variance, which is above zero even if all tasks agree."""
    lead = (sums.candidate_accepted - sums.baseline_accepted) / sums.tasks
    error = sums.standard_error({**LEAD, "tasks": -lead}) / sums.tasks
    return lead, error**2 + 2 / sums.clusters**2


def linear_interval(value: float, half_width: float, lowest: float = -1) -> Interval:
    return Interval(value=value, low=max(lowest, value - half_width), high=min(1, value + half_width))


def samples_to_settle(half_width: Callable[[float], float], now: int, distance: float) -> int | None:
    """Estimate how many samples bring a half width under `distance`, or None if too many do."""
    samples = float(max(now, 2))
    while half_width(samples) >= distance:
        samples *= 1.05
        if samples > MOST_SAMPLES:
            return None
    return math.ceil(samples)
