"""Two things side by side in the terminal: a verdict then and now, or two candidates."""

from rich.console import Group, RenderableType
from rich.text import Text

from models.decision.results.head_to_head import HeadToHead
from models.portfolio.changes import Changes
from models.wording import short_model
from tui.terminal.console import plain
from tui.terminal.figures import count, duration, percent, usd
from tui.terminal.tables import figures_table, labelled_lines


def render_changes(changes: Changes, sentence: str) -> RenderableType:
    causes = [("Why" * (not at), text) for at, text in enumerate(changes.causes)]
    parts: list[RenderableType] = [
        plain(changes.sentence, "bold"),
        labelled_lines([("Now", sentence), *causes]),
    ]
    for title, rows in (("Figure", changes.figures), ("Config", changes.settings)):
        if rows:
            cells = ((each.what, each.before, each.after) for each in rows)
            parts += [Text(), figures_table((title, "Then", "Now"), cells, text_columns=3)]
    return Group(*parts)


def render_head_to_head(found: HeadToHead) -> RenderableType:
    sides = found.first, found.second
    rows = (
        ("Model", *(short_model(each.model) for each in sides)),
        ("Accepted", *(percent(each.acceptance) for each in sides)),
        ("Tasks only it got right", *(count(each.only_accepted) for each in sides)),
        ("Median reply", *(duration(each.median_latency_ms) for each in sides)),
        ("Cheapest option", *(each.option or "unknown" for each in sides)),
        ("Cost a month", *(usd(each.monthly_usd) for each in sides)),
        (
            "Per 1,000 accepted",
            *(usd(each.cost_per_accepted_usd and 1000 * each.cost_per_accepted_usd) for each in sides),
        ),
    )
    basis = "Emulated" if found.emulated else "Answers are measured, and the costs of GPUs modelled"
    return Group(
        plain(f"Experiment {found.experiment}, on {found.tasks:,} tasks that both answered. {basis}.", "dim"),
        plain(found.sentence, "bold"),
        figures_table(("", *(each.endpoint for each in sides)), rows, text_columns=3),
    )
