"""Shows a Decision in the terminal. The first screen answers, and the rest gives the grounds."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from models.decision.results.decision import Decision
from models.decision.results.options import Reason
from models.portfolio.results import PortfolioDecision
from tui.terminal.commands_view import pasteable
from tui.terminal.console import console, plain
from tui.terminal.figures import STATUS_WORDS, usd
from tui.terminal.next_command import DEFAULT_CONFIG, next_command
from tui.terminal.quotes_view import quotes_caveat, render_quotes
from tui.terminal.summary import Note, plan_facts, risks
from tui.terminal.tables import hanging, labelled_lines
from tui.terminal.verdict_notes import findings, lateness, money, quality_notes, verifications
from tui.terminal.verdict_tables import endpoints_table, inputs_table, options_table, sensitivity_table

STYLES = {"justified": "bold green", "not_justified": "bold red", "undecided": "bold yellow"}
_STATUS_STYLES = {"pass": "green", "fail": "bold red", "unsure": "yellow"}
OPTIONS_SHOWN = 3
DETAILS = ("Trial cost", "Agents")
_OPTIONS_KEY = "Unit costs are per 1,000 accepted outputs. Overflow sends the peaks to the API."


def render_verdict(
    decision: Decision, *, everything: bool = False, config_path: Path = DEFAULT_CONFIG
) -> RenderableType:
    # Once owning is refused, what is still unproven no longer matters.
    deciding = "fail" if decision.verdict == "not_justified" else "unsure"
    reasons = [r for r in decision.reasons if everything or r.status == deciding or r.topic == "quality"]
    parts: list[RenderableType] = [
        plain(_title(decision), "dim"),
        plain(decision.sentence, STYLES[decision.verdict]),
        Text(),
        with_next_step(plan_facts(decision), decision, config_path),
        *grounds(reasons, risks(decision, everything=everything)),
        Text(),
        options_table(decision, None if everything else OPTIONS_SHOWN),
        plain(_OPTIONS_KEY, "dim"),
    ]
    notes = [
        *money(decision),
        *lateness(decision),
        *findings(decision, everything=everything),
        *quality_notes(decision),
        *verifications(decision),
        *([_per_token(decision)] if everything else []),
    ]
    notes = [each for each in notes if everything or each[0] not in DETAILS]
    for table in (
        render_quotes(decision.quotes, quotes_caveat(decision)) if decision.quotes else None,
        endpoints_table(decision) if everything or len(decision.arms) > 2 else None,
        sensitivity_table(decision) if everything and decision.sensitivity else None,
        _frontiers(decision) if everything else None,
        inputs_table(decision) if everything else None,
        labelled_lines(notes) if notes else None,
    ):
        parts += [] if table is None else [Text(), table]
    return Group(*parts)


def print_decision(view: RenderableType, decision: Decision | PortfolioDecision) -> None:
    """Print a view, and then its answer again if that has scrolled off the screen."""
    screen = console()
    screen.print(view, crop=False)
    if screen.is_terminal and len(screen.render_lines(view)) >= screen.height:
        screen.print(Text(), plain(decision.sentence, STYLES[decision.verdict]), sep="\n")


def with_next_step(
    notes: Iterable[Note], decision: Decision | PortfolioDecision, config_path: Path
) -> RenderableType:
    """Lay out labelled lines that end in the next step, with its command on a line of its own."""
    command = next_command(decision, config_path)
    step = "Next step", f"{decision.next_step} {command.purpose}"
    return Group(labelled_lines([*notes, step]), pasteable(command.line))


def grounds(reasons: Sequence[Reason], could_be_wrong: Iterable[str]) -> list[RenderableType]:
    """Lay out the conditions and the risks. Where every condition holds, the risks are the news."""
    marked = [(plain(STATUS_WORDS[r.status].capitalize(), _STATUS_STYLES[r.status]), r.text) for r in reasons]
    doubts = [(plain("-"), text) for text in could_be_wrong]
    parts: list[RenderableType] = []
    sections = [("Why", marked), ("What could make it wrong", doubts)]
    for title, rows in reversed(sections) if all(r.status == "pass" for r in reasons) else sections:
        parts += [Text(), plain(title, "bold"), hanging(rows)] if rows else []
    return parts


def _per_token(decision: Decision) -> tuple[str, str]:
    costs = (f"{name} {usd(arm.cost_per_million_accepted_tokens_usd)}" for name, arm in decision.arms.items())
    return "Per token", f"A million accepted output tokens: {', '.join(costs)}. Tokenizers differ."


def _title(decision: Decision) -> str:
    counts = ", ".join(f"{number} {basis}" for basis, number in sorted(decision.provenance.items()))
    what_if = f"\nWhat if {', '.join(decision.overrides)}." if decision.overrides else ""
    return f"Experiment {decision.experiment}, {decision.date}. Inputs: {counts or 'none yet'}.{what_if}"


def _frontiers(decision: Decision) -> RenderableType | None:
    # The chart library is slow to import, and only the full view draws a chart.
    from tui.terminal.frontier_view import render_frontiers

    return render_frontiers(decision.frontiers) if decision.frontiers else None
