"""Compare owning with its rivals: the rented and managed options whose quality passes."""

import math

from models.decision.options.costed import CostedOption, growing_case
from models.decision.results.options import Reason
from models.decision.verdict.conditions import SWEEP_STEP
from models.decision.verdict.falling_prices import as_prices_fall, must_survive_a_fall, outlook_gap
from models.decision.verdict.option_verdict import OptionVerdict
from models.economics.break_even import first_volume
from models.interval import Interval
from models.statistics.intervals import blend, log_interval
from models.wording import times


def rivals_of(option_verdicts: list[OptionVerdict]) -> list[CostedOption]:
    """List the options that owning must beat, cheapest first."""
    passing = [
        option_verdict.costed
        for option_verdict in option_verdicts
        if option_verdict.costed.kind != "owned"
        and option_verdict.status("quality") == "pass"
        and option_verdict.status("slo") != "fail"
    ]
    return sorted((each for each in passing if each.cost_per_accepted), key=lambda each: each.expense)


def best_owned(option_verdicts: list[OptionVerdict]) -> OptionVerdict | None:
    """Pick the cheapest owned option with the best verdict or, if none pays, the one closest to it."""
    rivals = rivals_of(option_verdicts)
    owned = [
        each.with_reasons(_against(each, rivals)) for each in option_verdicts if each.costed.kind == "owned"
    ]
    if not owned:
        return None
    level = [each for each in owned if _merit(each) == min(map(_merit, owned))]
    cheapest = min(level, key=lambda each: each.costed.expense)
    ratio, excluded = cheapest.costed.ratio, cheapest.costed.workload.scenario.rules.api_excluded
    if excluded or (ratio and ratio.value < 1):
        return cheapest
    return min(level, key=lambda each: (_first_volume(each.costed), each.costed.expense))


def _merit(option_verdict: OptionVerdict) -> tuple[int, bool, bool]:
    return (
        option_verdict.standing[0],
        option_verdict.status("slo") == "fail",
        option_verdict.status("quality") == "fail",
    )


def _first_volume(costed: CostedOption) -> float:
    case = growing_case(costed)
    volume = first_volume(case) if case else None
    return math.inf if volume is None else volume


def _against(option_verdict: OptionVerdict, rivals: list[CostedOption]) -> list[Reason]:
    own = option_verdict.costed
    if (
        not rivals
        or not own.cost_per_accepted
        or option_verdict.status("samples")
        or option_verdict.status("judge")
    ):
        return []
    gaps = [(_relative_cost(own, rival), rival) for rival in rivals]
    beaten = [each for each in gaps if each[0].low > 1]
    gap, rival = beaten[0] if beaten else max(gaps, key=lambda each: each[0].high)
    found = times(gap, "as much")
    if beaten:
        if option_verdict.status("cost") == "fail" and rival.ratio and rival.ratio.value > 1:
            return []
        text = f"It is cheaper to {rival.label}: owning costs {found}."
        return [
            Reason(topic="rival", status="fail", text=text, next_step=f"Look at the option to {rival.label}.")
        ]
    if gap.high < 1:
        text = f"It beats the next best option, to {rival.label}: owning costs {found}."
        return [Reason(topic="rival", status="pass", text=text), *_as_prices_fall(option_verdict, rivals)]
    unmeasured = [
        each.capacity for each in (own, rival) if each.capacity and each.capacity.basis != "measured"
    ]
    step = "Get firm quotes for both: at these prices they are too close to call."
    if unmeasured:
        step = (
            SWEEP_STEP
            if unmeasured[0] is own.capacity
            else f"Rent {unmeasured[0].name} for a trial, and sweep it."
        )
    text = f"It may be cheaper to {rival.label}: owning costs {found}."
    return [Reason(topic="rival", status="unsure", text=text, next_step=step)]


def _as_prices_fall(option_verdict: OptionVerdict, rivals: list[CostedOption]) -> list[Reason]:
    """Hold up a purchase that beats its rivals only for as long as their prices stay where they are."""
    own = option_verdict.costed
    if (
        option_verdict.status("outlook")
        or option_verdict.verdict == "not_justified"
        or not must_survive_a_fall(own)
    ):
        return []
    later = [(_relative_cost(as_prices_fall(own), as_prices_fall(rival)), rival) for rival in rivals]
    cost, rival = max(later, key=lambda each: each[0].high)
    outcome = f"it may be cheaper to {rival.label}: owning would cost {times(cost, 'as much')}"
    return [outlook_gap(own, outcome).reason] if cost.high >= 1 else []


def _relative_cost(own: CostedOption, rival: CostedOption) -> Interval:
    """Return the cost of owning over the rival's, with its range.

    Both meet the same demand. Their capacities err together only if they are the same deployment.
    """
    priced = bool(own.ratio and rival.ratio)
    ratios = [
        (
            mine.ratio / (theirs.ratio or 1e-12)
            if priced
            else mine.usd_per_accepted / (theirs.usd_per_accepted or 1e-12)
        )
        for at, mine in own.corners.items()
        for their, theirs in rival.corners.items()
        if (at.demand, at.bill) == (their.demand, their.bill)
        and (at.capacity == their.capacity or own.capacity is not rival.capacity)
    ]
    if own.arm == rival.arm:
        residual = blend((1, own.cost_residual), (-1, rival.cost_residual))
        factor = log_interval(1, own.pairs.sums, residual, own.alpha).high
    else:
        # The cross-products of two candidates are not kept, so their errors are taken to add up in full.
        factor = math.prod(
            log_interval(1, each.pairs.sums, each.cost_residual, each.alpha).high for each in (own, rival)
        )
    return Interval(value=ratios[0], low=min(ratios) / factor, high=max(ratios) * factor)
