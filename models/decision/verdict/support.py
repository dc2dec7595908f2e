"""How far the evidence supports an option apart from its cost, which depends on who shares its fleet."""

from enum import IntEnum

from models.decision.options.costed import CostedOption
from models.decision.results.options import Kind, Reason
from models.decision.verdict.option_verdict import OptionVerdict
from models.economics.prices.price_list import same_weights


class Support(IntEnum):
    REFUTED = 0
    POSSIBLE = 1
    """These weights were not tried on the workload, or their estimate is outside the quality margin."""
    LIKELY = 2
    PROVEN = 3


def open_points(verdict: OptionVerdict, kind: Kind) -> tuple[Reason, ...]:
    """List what stands in the way of paying for the option's capacity in this way, whatever it costs."""
    costed = verdict.costed
    ranges = {doubt.text for doubt in costed.workload.api_bill.doubts}
    # These gaps open only when the cost is close, so they are judged again for the fleet as a whole.
    moot = [
        gap.reason
        for gap in verdict.gaps
        if not gap.holds(kind)
        or gap.topic in ("hosted", "outlook")
        or gap.text in ranges
        or (gap.topic == "scope" and gap.withholds)
    ]
    gaps = [gap.reason for gap in verdict.gaps]
    costed_alone = costed.ratio is not None
    return tuple(
        reason
        for reason in verdict.reasons
        if reason.status != "pass"
        and reason not in moot
        and not (reason.topic == "cost" and costed_alone and reason not in gaps)
    )


def was_tried(costed: CostedOption) -> bool:
    """Say whether the option's own weights have answered requests of this workload."""
    weights = costed.workload.scenario.weights_of(costed.arm)
    same = costed.capacity is None or same_weights(weights, costed.capacity.replica.deployment.model)
    return same and costed.pairs.sums.clusters >= 2 and not costed.pairs.scope.is_empty


def support_of(verdict: OptionVerdict, kind: Kind) -> Support:
    points, costed = open_points(verdict, kind), verdict.costed
    if any(each.status == "fail" for each in points):
        return Support.REFUTED
    if not points:
        return Support.PROVEN
    difference = costed.pairs.difference(costed.alpha)
    worse = difference is None or difference.value < -costed.workload.scenario.rules.quality_margin
    return Support.POSSIBLE if worse or not was_tried(costed) else Support.LIKELY
