"""Gaps in what is known of the API's bill, the demand and the capacity."""

from collections.abc import Iterator

from models.decision.options.bill_doubts import BillDoubt
from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.decision.results.steps import Errand, NextStep, running
from models.decision.verdict.conditions import DEMAND_STEP, sweep_step
from models.decision.verdict.falling_prices import falling_price_gap
from models.decision.verdict.gap import Gap
from models.economics.steady import WEEK_DAYS
from models.evidence.tolerances import MIN_PRICED_SHARE
from models.wording import about, span

_SETTLED_BY: dict[str, Errand] = {"estimated_usage": "check", "short_meter": "serve"}


def cost_gaps(costed: CostedOption) -> Iterator[Gap]:
    yield from _capacity_gaps(costed)
    yield from _demand_gaps(costed.workload)
    yield from _doubt_gaps(costed)
    yield from _bill_gaps(costed)
    yield from filter(None, [falling_price_gap(costed)])


def doubt_step(doubt: BillDoubt) -> NextStep:
    errand = _SETTLED_BY.get(doubt.code)
    return running(errand, doubt.next_step) if errand else NextStep(doubt.next_step)


def history_is_short(workload: Workload) -> bool:
    return not workload.demand.requests_per_day and workload.load.days_seen < WEEK_DAYS


def _capacity_gaps(costed: CostedOption) -> Iterator[Gap]:
    capacity = costed.capacity
    if capacity is None:
        return
    if capacity.fault:
        step = "Have the vendor fix it, and test it again before signing."
        yield Gap(topic="fault", holds_up="commitment", text=capacity.fault, step=NextStep(step))
    if capacity.basis != "measured":
        text = _why_not_measured(capacity)
        yield Gap(topic="capacity", holds_up="commitment", text=text, step=sweep_step(costed))


def _why_not_measured(capacity: DeploymentCapacity) -> str:
    name, match = capacity.name, capacity.match
    if capacity.rate is None:
        return f"The capacity of {name} is unknown, because no request's lengths are known yet."
    if match is None:
        return f"Nobody has load-tested {name} as it is configured, so its capacity is only modelled."
    if match.sweep.emulated:
        return f"The sweep of {name} ran against the emulator, which says nothing of real hardware."
    if match.impossible:
        return (
            f"The sweep of {name} reached {about(match.sweep.requests_per_s)} requests a second, but one "
            f"such replica could serve at most {about(match.ceiling_per_s)} at its data sheet's peaks."
        )
    return f"The capacity of {name} is only modelled, because its sweep {', and '.join(match.mismatches)}."


def _demand_gaps(workload: Workload) -> Iterator[Gap]:
    if workload.requests_per_s is not None and history_is_short(workload):
        text = f"Demand was seen for only {span(workload.load.days_seen * 24)}, and none is declared."
        yield Gap(topic="demand", holds_up="commitment", text=text, step=DEMAND_STEP)
    if clash := workload.api_bill.clash:
        step = "Leave the declared figure out, or look again once the traffic bears it out."
        yield Gap(
            topic="demand", holds_up="commitment", text=clash, step=NextStep(step), code="declared_volume"
        )


def _doubt_gaps(costed: CostedOption) -> Iterator[Gap]:
    """Ask for what is unknown of the API's cost, where its range holds both a yes and a no."""
    doubts, rules = costed.workload.api_bill.doubts, costed.workload.scenario.rules
    if not doubts or rules.api_excluded or not (ratio := costed.ratio):
        return
    if ratio.low <= 1 - rules.required_saving <= ratio.high:
        widest = max(doubts, key=lambda doubt: doubt.high / doubt.low)
        if widest.high / widest.low > (ratio.high / ratio.low) ** (1 / 3):
            yield Gap(
                topic="usage",
                holds_up="all",
                text=widest.text,
                step=doubt_step(widest),
                withholds=("cost",),
            )


def _bill_gaps(costed: CostedOption) -> Iterator[Gap]:
    sums = costed.pairs.sums
    # A counted bill has a range for its own unpriced calls.
    known = sums.baseline_priced if costed.workload.api_bill.source == "sample" else sums.tasks
    known = known if costed.capacity else min(known, sums.candidate_priced)
    if 0 < known < MIN_PRICED_SHARE * sums.tasks:
        text = f"The metered cost is known for only {known / sums.tasks:.0%} of the paired tasks."
        step = "Have each API endpoint report usage: run `breakeven check`."
        yield Gap(topic="usage", holds_up="all", text=text, step=running("check", step))
