"""The decision for the whole bill in plain words."""

import datetime
from collections.abc import Iterable, Mapping

from models.catalogue.hardware import node_noun
from models.decision.results.options import Reason, Verdict
from models.decision.verdict.ordering import FIGURES_ARE_FOR_TODAY
from models.portfolio.results import Allocation, PlannedFleet, Timing
from models.portfolio.workloads import STAY, Assignment, PortfolioWorkload, WorkloadPlacement
from models.provenance import is_guess, quote_advice
from models.wording import capitalised, counted, dollars, short_model

MOST_NAMED = 4
VERBS = {"owned": "buy", "reserved": "reserve", "on_demand": "rent"}
_PRICES = {"api_price_change_per_year": "API prices", "rent_change_per_year": "rents"}


def listed(names: Iterable[str]) -> str:
    """Join names as a sentence would, and count those beyond the first few."""
    every = list(dict.fromkeys(names))
    if len(every) > MOST_NAMED + 1:
        every = [*every[:MOST_NAMED], f"{len(every) - MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(every[:-1]), *every[-1:])))


def falls_in_words(falls: Mapping[str, float]) -> str:
    return " and ".join(f"{_PRICES[key]} fall {-change:.0%} a year" for key, change in falls.items())


def alternative_in_words(plan: Assignment, other: Assignment) -> str:
    moved: dict[str, list[str]] = {}
    for name, at in other.items():
        if at not in (plan[name], STAY):
            way = f"{VERBS[at.fleet.tenure]} {at.fleet.system} nodes" if at.fleet else f"use {at.server}"
            moved.setdefault(way, []).append(name)
    return ", and ".join(f"{way} for {listed(names)}" for way, names in moved.items())


def verb_of(fleet: PlannedFleet) -> str:
    if not fleet.owned_nodes:
        return VERBS[fleet.tenure]
    return (
        "use"
        if fleet.owned_nodes == fleet.nodes
        else f"buy {fleet.nodes - fleet.owned_nodes:,} more, to have"
    )


def hardware_in_words(fleet: PlannedFleet) -> str:
    most = "up to " if fleet.tenure == "on_demand" and fleet.nodes > 1 else ""
    vendor = f" from {fleet.quote}" if fleet.quote else ""
    growing = f", growing to {fleet.last_year_nodes:,}," if fleet.last_year_nodes > fleet.nodes else ""
    unit = node_noun(fleet.gpus // fleet.nodes)
    return f"{most}{counted(fleet.nodes, f'{fleet.system} {unit}')} ({fleet.gpus:,} GPUs){vendor}{growing}"


def why_placed(workload: PortfolioWorkload, at: WorkloadPlacement, hoped: WorkloadPlacement) -> Reason | None:
    """Say why a workload stays, or what is still open about its move."""
    if at != STAY:
        return next(iter(workload.destinations[at].gaps), None)
    if hoped != STAY:
        waiting = Reason(
            topic="cost", status="unsure", text="The fleet that it would share is not proven yet."
        )
        return next(iter(workload.destinations[hoped].gaps), waiting)
    reason = workload.obstacle or Reason(
        topic="cost", status="fail", text="Moving it would not lower the bill."
    )
    if workload.api_excluded:
        return reason.model_copy(
            update={"text": f"The API is excluded, but it has nowhere to go. {reason.text}"}
        )
    return reason


def plan_in_words(plan: Allocation) -> str:
    """Such as "buy 2 hgx-h100 nodes (16 GPUs) to run Qwen3-32B for support, and move digest to groq"."""
    steps = [
        f"{verb_of(each)} {hardware_in_words(each)} to run {listed(map(short_model, each.models))} "
        f"for {listed(each.workloads)}"
        for each in plan.fleets
    ]
    hosted = {
        name: each.server or "" for name, each in plan.workloads.items() if each.action == "move_to_host"
    }
    steps += [f"move {listed(hosted)} to {listed(hosted.values())}"] if hosted else []
    return ", and ".join(steps) or "keep everything on the APIs"


def _bill_in_words(plan: Allocation, verb: str, month: str) -> str:
    before, after = plan.monthly_api_usd, plan.monthly_usd
    if not before or after is None:
        return ""
    if before == after:
        return f" The bill stays at {dollars(before, 3)} {month}."
    return f" That {verb} the bill from {dollars(before, 3)} to {dollars(after, 3)} {month}."


def _guesses(plan: Allocation) -> str:
    systems = [each.system for each in plan.fleets if is_guess(each.price_source)]
    return f" {quote_advice(listed(systems))}" if systems else ""


def headline(
    verdict: Verdict,
    timing: Timing,
    order_by: datetime.date | None,
    now: Allocation,
    hoped: Allocation | None,
    *,
    steady: bool,
    contested: bool,
) -> str:
    """Word the verdict. `contested` says that a host or a rental may cost less than the hoped-for plan."""
    month = "a month" if steady else "a month on average over the term"
    doing = f"{plan_in_words(now)}.{_bill_in_words(now, 'takes', month)}{_guesses(now)}"
    if verdict == "justified":
        if timing == "wait":
            return f"Justified, but wait until {order_by} to order: {doing} {FIGURES_ARE_FOR_TODAY}"
        return f"Justified: {doing}"
    if hoped:
        doing = (
            f"the estimates say to {plan_in_words(hoped)}.{_bill_in_words(hoped, 'would take', month)}"
            f"{_guesses(hoped)}{' A host or a rental may be cheaper still.' * contested} "
            f"Until that is settled, {plan_in_words(now)}."
        )
    if verdict == "not_justified":
        later = f" A purchase would pay if ordered on {order_by}." if order_by else ""
        return f"Not justified: buy nothing. {capitalised(doing)}{later}"
    if hoped and hoped.purchase:
        return f"Undecided, but {doing}"
    return f"Undecided: nothing so far points to buying, but a purchase could still pay. For now, {doing}"
