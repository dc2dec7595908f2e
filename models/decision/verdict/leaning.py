"""Which way the evidence points while an option is undecided."""

from statistics import NormalDist

from models.decision.results.options import Leaning
from models.decision.verdict.option_verdict import OptionVerdict
from models.interval import Interval

FEWEST_CLUSTERS = 20
HALF_WIDTH_IN_ERRORS = 3
"""An interval that holds at every look reaches about this many standard errors to either side."""
ALMOST_NO_CHANCE = 0.025


def leaning_of(option_verdict: OptionVerdict) -> Leaning | None:
    """Return None if the verdict is settled, or if the figures say nothing about this option."""
    costed, rules = option_verdict.costed, option_verdict.costed.workload.scenario.rules
    irrelevant = any(
        gap.holds(costed.kind) and (gap.withholds or gap.topic in ("emulated", "weights", "scope"))
        for gap in option_verdict.gaps
    )
    difference = costed.pairs.difference(costed.alpha)
    if option_verdict.verdict != "undecided" or irrelevant or difference is None:
        return None
    if costed.pairs.sums.clusters < FEWEST_CLUSTERS:
        return None
    chances = [1 - _chance_below(difference, -rules.quality_margin)]
    if costed.ratio and not rules.api_excluded:
        chances.append(_chance_below(costed.ratio, 1 - rules.required_saving))
    if chances[0] * chances[-1] ** (len(chances) - 1) < ALMOST_NO_CHANCE:
        return "almost_surely_no"
    if min(chances) < 0.5:
        return "no"
    # Yes needs every figure to point that way, with nothing missing that could turn it.
    worst = costed.pairs.sums.worst
    holds = (worst.candidate_accepted - worst.baseline_accepted) / worst.tasks > -rules.quality_margin
    contested = any(
        each.status != "pass" and each.topic in ("rival", "hosted", "slo", "content")
        for each in option_verdict.reasons
    )
    return "yes" if holds and not contested and (costed.ratio or rules.api_excluded) else None


def _chance_below(figure: Interval, limit: float) -> float:
    reach = figure.high - figure.value if limit > figure.value else figure.value - figure.low
    return NormalDist().cdf(HALF_WIDTH_IN_ERRORS * (limit - figure.value) / max(reach, 1e-9))
