"""The third tab: acceptance by arm and tag, and why answers were rejected. Each row opens its tasks."""

from collections.abc import Iterator

from textual.app import ComposeResult

from models.decision.results.arms import Arm, TagQuality
from models.decision.results.decision import Decision
from models.interval import Interval
from tui.dashboard.colours import status_style
from tui.dashboard.data import DashboardData
from tui.dashboard.page import Page, SideBySide
from tui.dashboard.tasks import TaskList
from tui.dashboard.widgets.panel import Panel
from tui.dashboard.widgets.table import Cell, SortableTable, TableRow
from tui.terminal.figures import count, marked, percent
from tui.terminal.tables import labelled_lines
from tui.terminal.verdict_notes import quality_notes


class QualityPage(Page):
    TITLE = "Quality"
    EXPLANATIONS = {
        "Accepted": "The share of paired tasks that finished and passed every check, with its interval. "
        "Latency plays no part, so that a late API cannot hide a worse model.",
        "Points against the API": "The candidate's acceptance less the API's on the same tasks. ✓ "
        "the whole interval is within `quality_margin`, × all of it is beyond, ? neither.",
        "Rejections": "Rejected tasks by the first check that failed, or by the endpoint's own error or "
        "timeout.",
        "Enter": "Opens a row's tasks, and then a task's answers side by side. Esc goes back.",
    }

    def compose(self) -> ComposeResult:
        with SideBySide():
            headers = ("Endpoint", "Tag", "Tasks", "Accepted", "Points against the API")
            yield SortableTable("", headers, id="acceptance", text_columns=2)
            yield SortableTable(
                "Rejections", ("Endpoint", "Reason", "Tasks", "Share"), id="rejections", text_columns=2
            )
        yield Panel("Tags to move", id="workloads")
        yield Panel("Other evidence", id="notes")

    def draw(self, data: DashboardData) -> None:
        decision = data.decision
        acceptance = self.query_one("#acceptance", SortableTable)
        title = marked("Acceptance", emulated=_all_emulated(decision))
        acceptance.border_title = f"{title}. Enter opens a row's tasks"
        acceptance.show(list(self._acceptance(decision)))
        self.query_one("#rejections", SortableTable).show(
            [
                TableRow(
                    (name, None, reason),
                    [Cell(marked(name, emulated=arm.emulated)), Cell(reason), *_share(tasks, arm.tasks)],
                )
                for name, arm in decision.arms.items()
                for reason, tasks in arm.rejections.items()
            ]
        )
        tags = [(each.action, each.sentence) for each in decision.tags]
        self.query_one("#workloads", Panel).show([self.signed(tags)] if tags else [])
        notes = list(quality_notes(decision))
        self.query_one("#notes", Panel).show([labelled_lines(notes)] if notes else [])

    def on_data_table_row_selected(self, event: SortableTable.RowSelected) -> None:
        if self.data and isinstance(event.data_table, SortableTable) and (row := event.data_table.chosen):
            arm, tag, reason = row.key
            self.app.push_screen(TaskList(self.data, str(arm), tag, reason))

    def _acceptance(self, decision: Decision) -> Iterator[TableRow]:
        for name, arm in decision.arms.items():
            yield self._row(decision, name, None, arm)
        for tag in sorted({tag for arm in decision.arms.values() for tag in arm.by_tag}):
            for name, arm in decision.arms.items():
                if tag in arm.by_tag:
                    yield self._row(decision, name, tag, arm.by_tag[tag])

    def _row(self, decision: Decision, name: str, tag: str | None, found: Arm | TagQuality) -> TableRow:
        against = Cell("")
        if found.difference and found.quality:
            sign, colour = status_style(self.app, found.quality)
            value, low, high = (each * 100 for _, each in found.difference)
            against = Cell(f"{sign} {value:+.1f} ({low:+.1f} to {high:+.1f})", value, colour)
        cells = [
            Cell(marked(name, emulated=decision.arms[name].emulated and not _all_emulated(decision))),
            Cell(tag or "(all)"),
            Cell(count(found.tasks), found.tasks),
        ]
        return TableRow((name, tag, None), [*cells, _accepted(found.acceptance), against])


def _all_emulated(decision: Decision) -> bool:
    """Say whether every arm is emulated. The title then says so once, and the table fits 80 columns."""
    return {arm.emulated for arm in decision.arms.values()} == {True}


def _share(tasks: int, of: int) -> list[Cell]:
    return [Cell(count(tasks), tasks), Cell(percent(tasks / of), tasks / of)]


def _accepted(share: Interval | None) -> Cell:
    if share is None:
        return Cell(percent(None))
    return Cell(f"{percent(share.value)} ({share.low * 100:.0f}-{share.high * 100:.0f})", share.value)
