"""The decision for the whole bill, in the words and the table that every view of it leads with."""

import shlex
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from models.economics.cash import Purchase
from models.portfolio.results import Allocation, PlacedWorkload, PlannedFleet, PortfolioDecision
from models.portfolio.sentences import VERBS, hardware_in_words, listed
from models.wording import capitalised, dollars
from tui.terminal.console import plain
from tui.terminal.figures import count, months, percent, usd
from tui.terminal.quotes_view import render_quotes
from tui.terminal.tables import figures_table, hanging, labelled_lines
from tui.terminal.verdict_notes import Note
from tui.terminal.verdict_view import MARKS, STYLES

TOTAL = "Total"
_SHOWN = 3


def render_whole_bill(decision: PortfolioDecision, *, everything: bool = False) -> RenderableType:
    plan, most = decision.leading, None if everything else _SHOWN
    rows = [
        (
            name,
            each.api_model,
            action_words(each, plan),
            whole_usd(each.monthly_api_usd),
            whole_usd(each.monthly_usd),
        )
        for name, each in by_bill(plan)
    ]
    rows.append((TOTAL, "", "", whole_usd(plan.monthly_api_usd), whole_usd(plan.monthly_usd)))
    reasons = decision.reasons[:most]
    notes = [
        *plan_notes(decision),
        *(("Risk" * (not at), text) for at, text in enumerate(decision.risks[:most])),
    ]
    notes += [("Stays" * (not at), text) for at, text in enumerate(why_they_stay(plan)[:most])]
    name = next((each.experiment for _, each in by_bill(plan) if each.experiment), "NAME")
    hint = f"For one workload's evidence, run `breakeven verdict --experiment {shlex.quote(name)}`."
    hidden = max(len(decision.reasons), len(decision.risks), len(why_they_stay(plan))) > (most or 10**6)
    return Group(
        plain(title_of(decision), "dim"),
        plain(decision.sentence, STYLES[decision.verdict]),
        Text(),
        figures_table(headers_of(decision), rows, text_columns=3),
        Text(),
        hanging((plain(*MARKS[each.status]), each.text) for each in reasons),
        *([Text(), render_quotes(decision.quotes)] if decision.quotes else []),
        Text(),
        labelled_lines([*notes, ("Next step", decision.next_step)]),
        plain(hint + " Add --all for every condition and risk." * hidden, "dim"),
    )


def title_of(decision: PortfolioDecision) -> str:
    basis = (
        "Emulated: do not buy on these figures" if decision.emulated else "Costs after a move are modelled"
    )
    what_if = f"\nWhat if {', '.join(decision.overrides)}." if decision.overrides else ""
    return f"The whole bill, in dollars a month, {decision.date}. {basis}.{what_if}"


def headers_of(decision: PortfolioDecision) -> tuple[str, ...]:
    action = "Action" if decision.leading is decision else "Action, if confirmed"
    return "Workload", "API model", action, "Today" if is_steady(decision) else "If unchanged", "After"


def is_steady(decision: PortfolioDecision) -> bool:
    """Say whether the mean bill over the term is today's, which growth or a change of prices prevents."""
    today_usd, mean_usd = decision.today_api_usd or 0, decision.leading.monthly_api_usd or 0
    return abs(today_usd - mean_usd) <= 0.005 * today_usd


def by_bill(plan: Allocation) -> list[tuple[str, PlacedWorkload]]:
    """List the workloads with the largest bill first, and spend outside every experiment last."""
    return sorted(
        plan.workloads.items(),
        key=lambda each: (not each[1].experiment, -(each[1].monthly_api_usd or 0), each[0]),
    )


def whole_usd(amount: float | None) -> str:
    return f"${count(amount)}" if amount and amount >= 10 else usd(amount)


def short_model(model: str | None) -> str:
    return (model or "").rpartition("/")[2]


def action_words(workload: PlacedWorkload, plan: Allocation) -> str:
    if workload.action == "stay":
        return "Stay" if workload.covered else "Stay (not covered)"
    if fleet := next((each for each in plan.fleets if each.id == workload.fleet), None):
        tenure = "owned" if fleet.tenure == "owned" else "rented"
        return f"{short_model(workload.model)} on {tenure} {fleet.system}"
    return f"{short_model(workload.model)} at {workload.server}"


def fleet_words(fleet: PlannedFleet) -> str:
    price = f"{dollars(fleet.price_usd, 3)} a {'node' if fleet.tenure == 'owned' else 'GPU-hour'}"
    peaks = f" The APIs take the peaks, {percent(fleet.overflow_share)} of its work." * (
        fleet.overflow_share > 5e-4
    )
    return (
        f"{capitalised(VERBS[fleet.tenure])} {hardware_in_words(fleet)} at {price}, to run "
        f"{listed(map(short_model, fleet.models))} at {percent(fleet.utilisation, 0)} utilisation.{peaks}"
    )


def purchase_words(purchase: Purchase) -> str:
    cash, monthly_usd = dollars(purchase.cash_usd, 3), purchase.monthly_cash_saving_usd
    saves = f"{'saves' if monthly_usd >= 0 else 'loses'} {dollars(abs(monthly_usd), 3)} a month in cash"
    if not purchase.cash_usd:
        return f"Nothing has to be bought, and the hardware {saves}."
    back = (
        "does not come back within the term"
        if purchase.payback_months is None
        else f"is back {months(purchase.payback_months)} after delivery"
    )
    return f"The hardware {saves}, so the {cash} paid for it {back}."


def timing_words(decision: PortfolioDecision) -> str:
    purchase, day = decision.leading.purchase, decision.order_by
    if decision.timing == "buy_now" and purchase:
        if not purchase.cash_usd:
            return "Move now, since you already own the hardware."
        wait = f" for service in {months(purchase.lead_time_months)}" * bool(purchase.lead_time_months)
        return f"Buy now. Order by {day}{wait}: each month of delay forgoes a month's saving."
    lead = "Rent first" if decision.timing == "rent_first" else "Wait"
    if day:
        proviso = "" if decision.verdict == "justified" else ", if the purchase is justified by then"
        return f"{lead}. Order by {day}{proviso}."
    refused = decision.verdict == "not_justified"
    return f"{lead}. {'Order nothing' if refused else 'Order once the open points are settled'}."


def stays_words(plan: Allocation) -> str:
    if plan.stays_usd < 0.5:
        return "Nothing stays on today's APIs."
    untested = f", of which {whole_usd(plan.not_covered_usd)} was never tested" * (
        plan.not_covered_usd >= 0.5
    )
    share = (
        f" ({percent(plan.stays_usd / plan.monthly_api_usd, 0)} of the bill)" if plan.monthly_api_usd else ""
    )
    return f"{whole_usd(plan.stays_usd)} a month{share} is still paid to today's APIs{untested}."


def plan_notes(decision: PortfolioDecision) -> Iterator[Note]:
    plan = decision.leading
    yield "When", timing_words(decision)
    yield from (("Fleet", fleet_words(each)) for each in plan.fleets)
    if plan.purchase:
        yield "Cash", purchase_words(plan.purchase)
    if plan.monthly_api_usd:
        yield "Left behind", stays_words(plan)
    if not is_steady(decision):
        years = f"{decision.term_years:g}"
        yield (
            "Term",
            f"These are means over {years} years. Today's bill is {whole_usd(decision.today_api_usd)}.",
        )


def why_they_stay(plan: Allocation) -> list[str]:
    return [
        f"{name}: {each.reason}" for name, each in by_bill(plan) if each.action == "stay" and each.experiment
    ]
