"""Decide where every workload should be served, and whether to buy GPUs for any of them."""

import datetime
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from models.decision.options.costed import Corner
from models.decision.results.options import Reason, Verdict
from models.decision.results.steps import NextStep, running
from models.decision.verdict.ordering import signing_step
from models.decision.verdict.support import Support
from models.economics.costing import cost_case
from models.economics.costs import Tenure
from models.portfolio.allocation import allocation_of
from models.portfolio.costing import Coster, Stress
from models.portfolio.hurdles import Hurdles
from models.portfolio.results import Allocation, PortfolioDecision, Timing, is_steady_bill
from models.portfolio.risks import quote_rows, risks_of
from models.portfolio.search import Choices, best_assignment, choices_of
from models.portfolio.sentences import headline, listed
from models.portfolio.timing import first_date_that_pays, plan_order_date
from models.portfolio.workloads import Assignment, Destination, Portfolio, WorkloadPlacement, buys
from models.wording import dollars

_TENURES: tuple[Tenure, ...] = ("owned", "reserved", "on_demand")
_WORST = Stress(Corner(-1, -1, -1), sample=-1, falling_prices=True)
_BEST = (Stress(Corner(1, 1, 1), sample=1), Stress(Corner(1, -1, 1), sample=1))
_CANARY_STEP = running(
    "serve", "Move a share of each workload with a canary, and watch the application's feedback."
)


def decide_portfolio(portfolio: Portfolio) -> PortfolioDecision:
    portfolio = replace(portfolio, workloads=dict(sorted(portfolio.workloads.items())))
    centre = Coster(portfolio, Stress())
    now = _proven_plan(centre)
    likely = _choices(centre, Support.LIKELY)
    hoped = Hurdles(portfolio, centre.cost(best_assignment(centre, likely)))
    if hoped.plan.assignment == now.plan.assignment or hoped.plan.gain_usd <= now.plan.gain_usd:
        hoped = now
    verdict, at_best = _verdict(centre, now, hoped)
    plan, prospect = (allocation_of(each, hoped.plan.assignment) for each in (now, hoped))
    leading = now if verdict == "justified" else hoped
    refusal = [_refusal(centre, at_best)] if verdict == "not_justified" else []
    reasons = (*refusal, *_reasons(verdict, leading, plan))
    order_by = plan_order_date(portfolio, leading.plan) if buys(leading.plan.assignment) else None
    if verdict == "justified":
        timing: Timing = "buy_now" if order_by == portfolio.today else "wait"
    else:
        needs_trial = prospect.fleets and any(each.topic in ("capacity", "emulated") for each in reasons)
        timing = "rent_first" if plan.fleets or needs_trial else "wait"
        order_by = first_date_that_pays(portfolio, likely) if order_by is None else order_by
        order_by = None if order_by == portfolio.today else order_by
    bills = [bill.case.workload.usd_per_month for bill in centre.bills.values()]
    steady = is_steady_bill(sum(bills), prospect.monthly_api_usd)
    if_confirmed = None if hoped is now else prospect
    contested = any(each.topic == "rival" and each.status == "unsure" for each in reasons)
    step = _next_step(verdict, plan, reasons, order_by if timing == "wait" else None)
    return PortfolioDecision(
        **dict(plan),
        verdict=verdict,
        timing=timing,
        order_by=order_by,
        sentence=headline(verdict, timing, order_by, plan, if_confirmed, steady=steady, contested=contested),
        next_step=step.text,
        command=step.command,
        reasons=reasons,
        if_confirmed=if_confirmed,
        risks=tuple(risks_of(leading, plan if leading is now else prospect)),
        quotes=quote_rows(
            centre, likely, leading.plan, best_assignment(centre, _choices(centre, Support.LIKELY, ()))
        ),
        today_api_usd=sum(bills) if bills else None,
        term_years=portfolio.costs.term_years,
        emulated=portfolio.emulated,
        date=portfolio.today,
        overrides=portfolio.overrides,
        config_hash=portfolio.config_hash,
        ledger_hash=portfolio.ledger_hash,
    )


def _choices(
    coster: Coster, support: Support, tenures: Collection[Tenure] = _TENURES, hosts: Support | None = None
) -> Choices:
    def allowed(at: WorkloadPlacement, destination: Destination) -> bool:
        if at.fleet is None:
            return destination.support >= (hosts or support)
        return destination.support >= support and at.fleet.tenure in tenures

    return choices_of(coster, allowed)


def _proven_plan(centre: Coster) -> Hurdles:
    """Find the best plan that passes every test, committing to less each time that one does not."""
    portfolio = centre.portfolio
    proven, cautious = partial(_choices, centre, Support.PROVEN), Coster(portfolio, _WORST)
    for at, tenure in enumerate(_TENURES):
        choices = proven(_TENURES[at:])
        best = best_assignment(centre, choices)
        if (hurdles := Hurdles(portfolio, centre.cost(best))).passed:
            return hurdles
        # The plan that is best in the worst case may pass where the one that is best at the centre does not.
        safer = centre.cost(best_assignment(cautious, choices))
        commits = any(each.tenure == tenure for each in safer.fleets)
        if commits and safer.feasible and (hurdles := Hurdles(portfolio, safer)).passed:
            return hurdles
    return Hurdles(portfolio, centre.cost(best_assignment(centre, proven(()))))


def _verdict(centre: Coster, now: Hurdles, hoped: Hurdles) -> tuple[Verdict, Assignment]:
    """Refuse a purchase only if it loses at the favourable ends, with every workload that may come.

    The assignment that settles the verdict comes with it.
    """
    if buys(now.plan.assignment):
        return "justified", now.plan.assignment
    if buys(hoped.plan.assignment) or _could_change(centre):
        return "undecided", hoped.plan.assignment
    choices = _choices(centre, Support.POSSIBLE, hosts=Support.PROVEN)
    at_best = []
    for stress in _BEST:
        at_best.append(best_assignment(Coster(centre.portfolio, stress), choices))
        if buys(at_best[-1]):
            return "undecided", at_best[-1]
    return "not_justified", at_best[0]


def _could_change(centre: Coster) -> bool:
    """Say whether workloads that cannot be costed yet might make up a bill that is worth a fleet."""
    workloads = centre.portfolio.workloads
    unsettled = {name for name, each in workloads.items() if each.unsettled}
    if not unsettled or unsettled - centre.bills.keys():
        return bool(unsettled)
    movable, least_usd = _could_own(centre)
    return _bill_usd(centre, unsettled | movable) > least_usd


def _could_own(centre: Coster) -> tuple[set[str], float]:
    """Find the workloads that could run on owned hardware, and the least that a fleet for one costs."""
    workloads = centre.portfolio.workloads
    owned = [(name, at) for name, each in workloads.items() for at in each.destinations if buys({name: at})]
    bills = (cost_case(centre.alone(*each).case).bill for each in owned)
    least_usd = min((sum(bill.values()) - bill.get("overflow", 0) for bill in bills), default=0)
    return {name for name, _ in owned}, least_usd


def _bill_usd(centre: Coster, names: Collection[str]) -> float:
    return sum(bill.api_usd for name, bill in centre.bills.items() if name in names)


def _reasons(verdict: Verdict, leading: Hurdles, now: Allocation) -> Iterator[Reason]:
    """List what is open before what holds. Workloads with the same gap are named together."""
    assignment, workloads = leading.plan.assignment, leading.portfolio.workloads
    open_by_topic: dict[str, list[tuple[str, Reason]]] = {}
    for name in sorted(assignment, key=lambda name: (-(now.workloads[name].monthly_api_usd or 0), name)):
        at, workload = assignment[name], workloads[name]
        gaps = workload.destinations[at].gaps if at.fleet or (at.server and not buys(assignment)) else ()
        if verdict == "undecided" and not buys(assignment) and workload.experiment and not gaps:
            gaps = tuple(filter(None, [workload.obstacle])) or next(
                (d.gaps for d in workload.destinations.values()), ()
            )
        for gap in (each for each in gaps if each.status == "unsure"):
            open_by_topic.setdefault(gap.topic, []).append((name, gap))
    for (first, gap), *others in open_by_topic.values():
        more = [name for name, _ in others if name != first]
        also = f" The same goes for {listed(more)}." if more else ""
        command = gap.step.about(workloads[first].experiment).command
        yield gap.model_copy(update={"text": f"{first}: {gap.text}{also}", "command": command})
    if verdict == "undecided" and not buys(assignment) and not open_by_topic:
        step = "Ask a vendor for a better price, or add a workload to share the fleet."
        text = "Owning loses at the central estimates, but could pay at the favourable end of their ranges."
        yield Reason(topic="cost", status="unsure", text=text, next_step=step)
    yield from sorted(leading.reasons, key=lambda each: each.status == "pass")
    if moved := [n for n, at in assignment.items() if at.server and not workloads[n].destinations[at].gaps]:
        yield Reason(topic="quality", status="pass", text=f"Quality and the SLO hold for {listed(moved)}.")


def _refusal(centre: Coster, assignment: Assignment) -> Reason:
    step = "Look again when the volume or the prices change."
    movable, least_usd = _could_own(centre)
    if not movable:
        text = "No workload has an open model that meets its quality margin and its SLO on owned hardware."
        return Reason(
            topic="quality", status="fail", text=text, next_step="Try a stronger model or precision."
        )
    if any(at.server for at in assignment.values()):
        text = "Even at the favourable ends of the ranges, no purchase beats the hosts and rentals."
        return Reason(topic="rival", status="fail", text=text, next_step=step)
    text = "Even at the favourable ends of the ranges, the workloads that could move do not pay for a fleet."
    spent, least = dollars(_bill_usd(centre, movable), 3), dollars(least_usd, 3)
    text += f" They cost {spent} a month on the APIs, and the cheapest fleet to own costs {least}."
    return Reason(topic="cost", status="fail", text=text, next_step=step)


def _next_step(
    verdict: Verdict, plan: Allocation, reasons: tuple[Reason, ...], wait: datetime.date | None
) -> NextStep:
    if verdict == "justified" and (bought := [each for each in plan.fleets if each.cash_committed_usd]):
        quotes = [each.quote or "" for each in bought]
        return signing_step(bought[0].system, listed(quotes) if all(quotes) else None, wait)
    if verdict != "undecided" and any(each.action != "stay" for each in plan.workloads.values()):
        return _CANARY_STEP
    open_first = sorted(reasons, key=lambda each: each.status != "unsure")
    return next((each.step for each in open_first if each.next_step), _CANARY_STEP)
