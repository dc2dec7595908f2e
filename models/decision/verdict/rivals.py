"""Compare owning with its rivals: the rented and managed options that have not failed."""

import math

from models.decision.options.costed import CostedOption, growing_case
from models.decision.results.options import Reason, open_reason
from models.decision.results.steps import NextStep, running
from models.decision.verdict.conditions import api_in_time, sweep_step
from models.decision.verdict.falling_prices import as_prices_fall, must_survive_a_fall, outlook_gap
from models.decision.verdict.option_verdict import OptionVerdict
from models.economics.break_even import first_volume
from models.interval import Interval
from models.wording import times

CLOSE_CALL = 1.1
"""Two options whose costs are within this factor are told apart by quotes, not by samples."""


def rivals_of(option_verdicts: list[OptionVerdict]) -> list[CostedOption]:
    """List the options that are proven, and so can refuse owning, cheapest first."""
    return [each.costed for each in _standing(option_verdicts) if _is_proven(each)]


def _standing(option_verdicts: list[OptionVerdict]) -> list[OptionVerdict]:
    """List the other options that have neither failed nor been ruled out, cheapest first."""
    standing = (
        each
        for each in option_verdicts
        if each.costed.kind != "owned"
        and each.costed.cost_per_accepted
        and "fail" not in (each.status("quality"), each.status("slo"), each.status("hosted"))
    )
    return sorted(standing, key=lambda each: each.costed.expense)


def _is_proven(rival: OptionVerdict) -> bool:
    """A host must also be in time, or at least as often as the API, which is put up with today."""
    costed = rival.costed
    if rival.status("quality") != "pass" or rival.status("weights") or costed.pairs.scope.is_empty:
        return False
    if costed.capacity or rival.status("slo") in (None, "pass"):
        return True
    in_time = costed.pairs.sums.mean("candidate_in_time", per="candidate_accepted") or 0
    slo = costed.workload.scenario.slo
    return bool(slo and not costed.pairs.throttled and api_in_time(costed) < min(in_time, slo.attainment))


def best_owned(option_verdicts: list[OptionVerdict]) -> OptionVerdict | None:
    """Pick the cheapest owned option with the best verdict or, if none pays, the one closest to it."""
    rivals = rivals_of(option_verdicts)
    hosts = [
        each for each in _standing(option_verdicts) if each.costed.kind == "hosted" and not _is_proven(each)
    ]
    owned = [
        each.with_reasons(_against_unproven(each, hosts, _against(each, rivals)))
        for each in option_verdicts
        if each.costed.kind == "owned"
    ]
    if not owned:
        return None
    level = [each for each in owned if _merit(each) == min(map(_merit, owned))]
    cheapest = min(level, key=lambda each: each.costed.expense)
    ratio, excluded = cheapest.costed.ratio, cheapest.costed.workload.scenario.rules.api_excluded
    if excluded or (ratio and ratio.value < 1):
        return cheapest
    return min(level, key=lambda each: (_first_volume(each.costed), each.costed.expense, _usd(each.costed)))


def _usd(costed: CostedOption) -> float:
    return costed.costing.usd if costed.costing else math.inf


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


def _against_unproven(own: OptionVerdict, hosts: list[OptionVerdict], found: list[Reason]) -> list[Reason]:
    """Hold up a purchase while a cheaper host has neither passed nor failed. `found` is from the others."""
    if not own.costed.cost_per_accepted or any(each.status == "fail" for each in (*own.reasons, *found)):
        return found
    later = must_survive_a_fall(own.costed)
    for host in hosts:
        if host.costed.expense < own.costed.expense:
            outlook = ""
        elif later and as_prices_fall(host.costed).expense < as_prices_fall(own.costed).expense:
            outlook = " if its price keeps falling"
        else:
            continue
        arm, doubt = host.costed.arm, next(each for each in host.reasons if each.next_step)
        text = f"The host {arm} would cost less than owning{outlook}, and has not yet passed or failed."
        step = doubt.step.after(f'Settle {arm} first, or add "{arm}" to `ruled_out_hosts`.')
        reason = open_reason("rival", text, step, doubt.more_clusters)
        return [reason, *(each for each in found if each.status != "pass")]
    return found


def _against(option_verdict: OptionVerdict, rivals: list[CostedOption]) -> list[Reason]:
    own = option_verdict.costed
    provisional = any("rival" in gap.withholds for gap in option_verdict.gaps) or option_verdict.status(
        "samples"
    )
    if not rivals or not own.cost_per_accepted or provisional:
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
        cheapest, found = rivals[0].label, times(gaps[0][0], "as much")
        text = f"Among rentals and proven hosts, the cheapest way is to {cheapest}. Owning costs {found}."
        return [Reason(topic="rival", status="pass", text=text), *_as_prices_fall(option_verdict, rivals)]
    unmeasured = [each for each in (own, rival) if each.capacity and each.capacity.basis != "measured"]
    step = NextStep("Get firm quotes for both: at these prices they are too close to call.")
    if unmeasured:
        step = sweep_step(unmeasured[0])
    elif own.arm != rival.arm and not 1 / CLOSE_CALL < gap.value < CLOSE_CALL:
        step = running(
            "serve", f"Collect more samples of {own.arm} and {rival.arm}, which will narrow the range."
        )
    text = f"It may be cheaper to {rival.label}: owning costs {found}."
    return [open_reason("rival", text, step)]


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
            _on_the_same_traffic(own, rival, mine.ratio)
            / (_on_the_same_traffic(rival, own, theirs.ratio) or 1e-12)
            if priced
            else mine.usd_per_accepted / (theirs.usd_per_accepted or 1e-12)
        )
        for at, mine in own.corners.items()
        for their, theirs in rival.corners.items()
        if (at.demand, at.bill) == (their.demand, their.bill)
        and (at.capacity == their.capacity or own.capacity is not rival.capacity)
    ]
    errors, their_errors = own.sampling, rival.sampling
    if own.arm == rival.arm:
        # One sample moves both the same way, except for the price of a host, which has its own error.
        accepted = [a / b for a, b in zip(errors.acceptance, their_errors.acceptance, strict=True)]
        pairing = zip(
            errors.price, their_errors.price if rival.capacity else their_errors.price[::-1], strict=True
        )
        prices = [a / b for a, b in pairing]
        low, high = min(1, *accepted) * min(1, *prices), max(1, *accepted) * max(1, *prices)
    else:
        low, high = errors.ratio[0] / their_errors.ratio[1], errors.ratio[1] / their_errors.ratio[0]
    return Interval(value=ratios[0], low=min(ratios) * low, high=max(ratios) * high)


def _on_the_same_traffic(costed: CostedOption, other: CostedOption, ratio: float) -> float:
    """Add the API's bill for what only the other option may take, so that both serve the same requests."""
    share = min(1, costed.pairs.scope.usd_share / (other.pairs.scope.usd_share or 1))
    return share * ratio + 1 - share
