"""Gaps in what is known of the API's bill, the demand and the capacity."""

from collections.abc import Iterator

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.decision.verdict.conditions import DEMAND_STEP, SWEEP_STEP
from models.decision.verdict.gap import Gap
from models.economics.steady import WEEK_DAYS
from models.evidence.tolerances import MIN_PRICED_SHARE
from models.wording import span


def cost_gaps(costed: CostedOption) -> Iterator[Gap]:
    yield from _capacity_gaps(costed)
    yield from _demand_gaps(costed.workload)
    yield from _bill_gaps(costed)


def history_is_short(workload: Workload) -> bool:
    return not workload.demand.requests_per_day and workload.load.days_seen < WEEK_DAYS


def _capacity_gaps(costed: CostedOption) -> Iterator[Gap]:
    capacity = costed.capacity
    if capacity is None:
        return
    if capacity.fault:
        step = "Have the vendor mend it, and test it again before signing."
        yield Gap(topic="fault", holds_up="commitment", text=capacity.fault, next_step=step)
    if capacity.basis != "measured":
        text = f"Capacity is only {capacity.basis}: it comes from {capacity.source}."
        text = text if capacity.rate else f"Capacity is unknown: {capacity.source}."
        yield Gap(topic="capacity", holds_up="commitment", text=text, next_step=SWEEP_STEP)


def _demand_gaps(workload: Workload) -> Iterator[Gap]:
    if workload.requests_per_s is not None and history_is_short(workload):
        text = f"Demand was seen for only {span(workload.load.days_seen * 24)}, and none is declared."
        yield Gap(topic="demand", holds_up="commitment", text=text, next_step=DEMAND_STEP)


def _bill_gaps(costed: CostedOption) -> Iterator[Gap]:
    sums = costed.pairs.sums
    known = sums.baseline_priced if costed.capacity else min(sums.baseline_priced, sums.candidate_priced)
    if 0 < known < MIN_PRICED_SHARE * sums.tasks:
        text = f"The metered cost is known for only {known / sums.tasks:.0%} of the paired tasks."
        step = "Have each managed endpoint report usage: run `breakeven check`."
        yield Gap(topic="usage", holds_up="all", text=text, next_step=step)
