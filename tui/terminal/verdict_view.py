"""Shows a Decision in the terminal, either on one screen or in full."""

from rich.console import Group, RenderableType
from rich.text import Text

from models.decision.results.decision import Decision
from models.decision.results.options import Reason
from models.wording import clause
from tui.terminal.console import plain
from tui.terminal.figures import usd
from tui.terminal.frontier_view import render_frontiers
from tui.terminal.quotes_view import render_quotes
from tui.terminal.tables import hanging, labelled_lines
from tui.terminal.verdict_notes import (
    findings,
    first_warning,
    lateness,
    money,
    quality_notes,
    says_next_step,
    verifications,
    warnings,
)
from tui.terminal.verdict_tables import arms_table, inputs_table, options_table, sensitivity_table

STYLES = {"justified": "bold green", "not_justified": "bold red", "undecided": "bold yellow"}
MARKS = {"pass": ("Holds", "green"), "fail": ("Fails", "bold red"), "unsure": ("Unsure", "yellow")}
OPTIONS_SHOWN = 3
DETAILS = ("Trial cost", "Agents")


def render_verdict(decision: Decision, *, everything: bool = False) -> RenderableType:
    reasons = decision.reasons if everything else _main_reasons(decision)
    gap = [Text()] * everything
    parts: list[RenderableType] = [
        plain(_title(decision), "dim"),
        plain(decision.sentence, STYLES[decision.verdict]),
        hanging((plain(*MARKS[reason.status]), reason.text) for reason in reasons),
        *gap,
        arms_table(decision),
        *gap,
        options_table(decision, None if everything else OPTIONS_SHOWN),
        *gap,
    ]
    if decision.quotes:
        parts += [render_quotes(decision.quotes), *gap]
    if everything and decision.sensitivity:
        parts += [sensitivity_table(decision), Text()]
    if everything and decision.frontiers:
        parts += [render_frontiers(decision.frontiers), Text()]
    if everything:
        parts += [inputs_table(decision), Text()]
    notes = [
        *money(decision),
        *lateness(decision),
        *findings(decision, everything=everything),
        *quality_notes(decision),
        *([*verifications(decision), _per_token(decision)] if everything else []),
        *(warnings(decision) if everything else first_warning(decision, reasons)),
    ]
    if everything or not says_next_step(decision):
        notes.append(("Next step", decision.next_step))
    return Group(*parts, labelled_lines(each for each in notes if everything or each[0] not in DETAILS))


def _per_token(decision: Decision) -> tuple[str, str]:
    costs = (f"{name} {usd(arm.cost_per_million_accepted_tokens_usd)}" for name, arm in decision.arms.items())
    return "Per token", f"A million accepted output tokens: {', '.join(costs)}. Tokenizers differ."


def _title(decision: Decision) -> str:
    counts = ", ".join(f"{number} {basis}" for basis, number in sorted(decision.provenance.items()))
    what_if = f"\nWhat if {', '.join(decision.overrides)}." if decision.overrides else ""
    return f"Experiment {decision.experiment}, {decision.date}. Inputs: {counts or 'none yet'}.{what_if}"


def _main_reasons(decision: Decision) -> tuple[Reason, ...]:
    """Pick the reasons about quality, and the first obstacle unless the sentence has named it."""
    return tuple(
        reason
        for rank, reason in enumerate(decision.reasons)
        if reason.topic == "quality"
        or (rank == 0 and reason.status != "pass" and clause(reason.text) not in decision.sentence)
    )
