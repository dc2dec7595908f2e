"""The decision for the whole bill, in the words and the table that every view of it leads with."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from models.catalogue.hardware import node_noun
from models.economics.bill import CAPITAL_LINES
from models.portfolio.results import (
    Allocation,
    PlacedWorkload,
    PlannedFleet,
    PortfolioDecision,
    is_steady_bill,
)
from models.portfolio.sentences import hardware_in_words, listed, verb_of
from models.wording import capitalised, counted, dollars, short_model
from tui.terminal.commands_view import pasteable
from tui.terminal.console import plain
from tui.terminal.figures import months, percent, whole_usd
from tui.terminal.next_command import DEFAULT_CONFIG
from tui.terminal.quotes_view import quotes_caveat, render_quotes
from tui.terminal.summary import Note, purchase_words, saves_evenly, unused_words
from tui.terminal.tables import figures_table, hanging
from tui.terminal.verdict_view import STYLES, grounds, with_next_step

TOTAL = "Total"
MOST_STAYING = 5


def render_whole_bill(
    decision: PortfolioDecision, *, everything: bool = False, config_path: Path = DEFAULT_CONFIG
) -> RenderableType:
    plan = decision.leading
    rows = [
        (
            name,
            each.api_model,
            action_words(each, plan).replace("-Instruct", ""),
            whole_usd(each.monthly_api_usd),
            whole_usd(each.monthly_usd),
        )
        for name, each in by_bill(plan)
    ]
    rows.append((TOTAL, "", "", whole_usd(plan.monthly_api_usd), whole_usd(plan.monthly_usd)))
    table = figures_table(headers_of(decision), rows, text_columns=3)
    # The long name of a remainder may wrap, so that the workloads' own rows need not.
    table.columns[0].max_width = max([16, *(len(name) for name, each in by_bill(plan) if each.experiment)])
    parts: list[RenderableType] = [
        plain(title_of(decision), "dim"),
        plain(decision.sentence, STYLES[decision.verdict]),
        Text(),
        table,
        Text(),
        with_next_step(plan_notes(decision), decision, config_path),
        *grounds(decision.reasons, decision.risks),
    ]
    if staying := why_they_stay(plan):
        shown = staying if everything else staying[:MOST_STAYING]
        if hidden := len(staying) - len(shown):
            shown = [*shown, f"Add --all to see {counted(hidden, 'smaller workload')}."]
        parts += [Text(), plain("Why the rest stay", "bold"), hanging((plain("-"), each) for each in shown)]
    if decision.quotes:
        parts += [Text(), render_quotes(decision.quotes, quotes_caveat(decision))]
    name = next((each.experiment for _, each in by_bill(plan) if each.experiment), "NAME")
    words = ["breakeven", "verdict", "--experiment", name]
    words += ["--config", str(config_path)] * (config_path != DEFAULT_CONFIG)
    return Group(*parts, Text(), plain("To see one workload's evidence, run:"), pasteable(shlex.join(words)))


def title_of(decision: PortfolioDecision) -> str:
    basis = (
        "Emulated: do not buy on these figures" if decision.emulated else "Costs after a move are modelled"
    )
    what_if = f"\nWhat if {', '.join(decision.overrides)}." if decision.overrides else ""
    return f"The whole bill, in dollars a month, {decision.date}. {basis}.{what_if}"


def headers_of(decision: PortfolioDecision) -> tuple[str, ...]:
    action = "Action" if decision.leading is decision else "Action, if confirmed"
    return "Workload", "API model", action, before_header(decision), "After"


def before_header(decision: PortfolioDecision) -> str:
    return "Today" if is_steady(decision) else "If unchanged"


def is_steady(decision: PortfolioDecision) -> bool:
    return is_steady_bill(decision.today_api_usd, decision.leading.monthly_api_usd)


def by_bill(plan: Allocation) -> list[tuple[str, PlacedWorkload]]:
    """List the workloads with the largest bill first, and spend outside every experiment last."""
    return sorted(
        plan.workloads.items(),
        key=lambda each: (not each[1].experiment, -(each[1].monthly_api_usd or 0), each[0]),
    )


def action_words(workload: PlacedWorkload, plan: Allocation) -> str:
    if workload.action == "stay":
        return "Stay" if workload.covered else "Stay (not tested)"
    if fleet := next((each for each in plan.fleets if each.id == workload.fleet), None):
        tenure = "owned" if fleet.tenure == "owned" else "rented"
        return f"{short_model(workload.model)} on {tenure} {fleet.system}"
    return f"{short_model(workload.model)} at {workload.server}"


def fleet_words(fleet: PlannedFleet) -> str:
    unit = node_noun(fleet.gpus // fleet.nodes) if fleet.tenure == "owned" else "GPU-hour"
    price = f"{dollars(fleet.price_usd, 3)} a {unit}"
    peaks = f" At peaks, {percent(fleet.overflow_share)} of its work overflows to the APIs." * (
        fleet.overflow_share > 5e-4
    )
    return (
        f"{capitalised(verb_of(fleet))} {hardware_in_words(fleet)} at {price}, to run "
        f"{listed(map(short_model, fleet.models))} at {percent(fleet.utilisation, 0)} utilisation.{peaks}"
    )


def saving_words(plan: Allocation, *, steady: bool) -> str:
    """Split the net saving by its source, since only the hardware's part pays the purchase back."""
    owned = {each.id for each in plan.fleets if each.tenure == "owned"}
    total_usd = (plan.monthly_api_usd or 0) - (plan.monthly_usd or 0)
    hardware_usd = sum(
        (each.monthly_api_usd or 0) - (each.monthly_usd or 0)
        for each in plan.workloads.values()
        if each.fleet in owned
    )
    even = steady and (plan.purchase is None or saves_evenly(plan.purchase))
    mean = "" if even else " on average over the term"
    text = f"The net {'saving' if total_usd >= 0 else 'loss'} is {whole_usd(abs(total_usd))} a month{mean}"
    purchase_usd = sum(plan.breakdown_usd.get(line, 0) for line in CAPITAL_LINES)
    if not (owned and purchase_usd):
        return f"{text}."
    others = f", plus {whole_usd(total_usd - hardware_usd)} from other moves" * (
        total_usd - hardware_usd >= 1
    )
    return (
        f"{text}: {whole_usd(hardware_usd + purchase_usd)} of cash saved by the hardware, less "
        f"{whole_usd(purchase_usd)} for its purchase and interest over the term{others}."
    )


def _unused_usd(plan: Allocation) -> float:
    return plan.breakdown_usd.get("unused_commitment", 0)


def timing_words(decision: PortfolioDecision) -> str:
    purchase, day = decision.leading.purchase, decision.order_by
    lead_months = purchase.lead_time_months if purchase else 0
    unused_usd = _unused_usd(decision.leading)
    if decision.timing == "buy_now" and purchase:
        if not purchase.cash_usd:
            return "Move now, since you already own the hardware."
        wait = f", for service {months(lead_months)} later" * bool(lead_months)
        # While a commitment runs, the months that a delay would lose save less than the mean.
        saving = decision.monthly_saving_usd if is_steady(decision) and unused_usd < 1 else None
        delay = (
            f" Each month of delay forgoes about {dollars(saving.value)}."
            if saving and saving.value > 0
            else ""
        )
        return f"Order now{wait}.{delay}"
    lead = "Rent first" if decision.timing == "rent_first" else "Wait"
    if day:
        proviso = "" if decision.verdict == "justified" else ", if the purchase is justified by then"
        why = " The hardware then arrives as your API commitment ends." * (unused_usd >= 1 and bool(purchase))
        return f"{lead}, and order on {day}{proviso}.{why}"
    if decision.verdict == "not_justified":
        return f"{lead}, and buy nothing."
    delivery = f" Delivery then takes {months(lead_months)}." * bool(lead_months)
    return f"{lead}, and order nothing until the unproven conditions hold.{delivery}"


def stays_words(decision: PortfolioDecision) -> str:
    plan = decision.leading
    if plan.stays_usd < 0.5:
        return "Nothing stays on today's APIs."
    untested = f", of which {whole_usd(plan.not_covered_usd)} was never tested" * (
        plan.not_covered_usd >= 0.5
    )
    share = (
        f" ({percent(plan.stays_usd / plan.monthly_api_usd, 0)} of the bill)" if plan.monthly_api_usd else ""
    )
    waits = bool(plan.purchase and decision.order_by and decision.order_by > decision.date)
    owed = unused_words(_unused_usd(plan), avoidable=waits)
    return f"{whole_usd(plan.stays_usd)} a month{share} is still paid to today's APIs{untested}.{owed}"


def _has_a_high_share(workload: PlacedWorkload) -> bool:
    shared = 0 < (workload.fleet_share or 0) < 1
    return shared and (workload.monthly_usd or 0) > (workload.monthly_api_usd or math.inf)


def plan_notes(decision: PortfolioDecision) -> Iterator[Note]:
    plan = decision.leading
    yield "When", timing_words(decision)
    yield from (("Fleet", fleet_words(each)) for each in plan.fleets)
    if plan.monthly_api_usd and plan.monthly_usd != plan.monthly_api_usd:
        yield "Saving", saving_words(plan, steady=is_steady(decision))
    if rising := [name for name, each in by_bill(plan) if _has_a_high_share(each)]:
        yield (
            "Shares",
            f"A fleet's cost is split by GPU time, which puts {listed(rising)} above the API's price. "
            "Much of that share would be paid anyway, for the fleet's other workloads.",
        )
    if plan.purchase:
        yield "Cash", purchase_words(plan.purchase)
    if plan.monthly_api_usd:
        yield "Left behind", stays_words(decision)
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
