"""The latest paired tasks behind one row of the quality tab."""

from datetime import UTC, datetime

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from models.errors import BreakevenError
from models.wording import counted
from router.evidence.answers import define_answers
from router.evidence.examples import Example, find_tasks, read_examples
from router.rollup.calls import open_calls
from tui.dashboard.answers import AnswersScreen, graded
from tui.dashboard.background import in_thread
from tui.dashboard.data import STORE_REFRESH_S, DashboardData
from tui.dashboard.widgets.filter import Filter
from tui.dashboard.widgets.keys import Keys
from tui.dashboard.widgets.table import Cell, SortableTable, TableRow
from tui.terminal.console import plain

MOST_TASKS = 100
_PROMPT_CHARACTERS = 90


class TaskList(Screen[None]):
    AUTO_FOCUS = "SortableTable"
    BINDINGS = [
        Binding("escape", "dismiss", "Back"),
        Binding("f", "toggle_faults", "Rejected only"),
        Binding("slash", "filter", "Filter"),
    ]

    def __init__(self, data: DashboardData, arm: str, tag: str | None, reason: str | None) -> None:
        super().__init__()
        self._data, self._arm, self._tag, self._reason = data, arm, tag, reason
        self._only_rejected = reason is not None
        self._arms = list(data.decision.arms)
        self._examples: dict[str | None, Example] = {}

    def compose(self) -> ComposeResult:
        yield Static(classes="crumbs")
        headers = ("UTC", *self._arms, "Tags", "Prompt")
        yield SortableTable("", headers, id="tasks", text_columns=len(headers))
        yield Filter()
        yield Keys()

    def on_mount(self) -> None:
        self._load()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "toggle_faults" or self._reason is None

    def action_toggle_faults(self) -> None:
        self._only_rejected = not self._only_rejected
        self._load()

    def action_filter(self) -> None:
        self.query_one(Filter).open([self.query_one(SortableTable)])

    def on_data_table_row_selected(self) -> None:
        if row := self.query_one(SortableTable).chosen:
            self.app.push_screen(AnswersScreen(self._examples[row.key[0]], self._crumbs()))

    def _crumbs(self) -> str:
        which = self._reason or ("rejected" if self._only_rejected else None)
        return " > ".join(filter(None, ("Quality", self._arm, self._tag, which)))

    @work(exclusive=True)
    async def _load(self) -> None:
        crumbs, table = self.query_one(".crumbs", Static), self.query_one(SortableTable)
        crumbs.update(plain(f"{self._crumbs()}: reading…"))
        try:
            examples = await in_thread(self._read)
        except BreakevenError as error:
            crumbs.update(plain(error))
            return
        crumbs.update(plain(self._crumbs()))
        self._examples = {each.task.task_id: each for each in examples}
        table.border_title = (
            f"The latest {counted(len(examples), 'task')}. Enter opens one" if examples else "No such task"
        )
        table.show([self._row(each) for each in examples])

    def _read(self) -> list[Example]:
        settings, decision = self._data.settings, self._data.decision
        with open_calls(settings, refresh_s=STORE_REFRESH_S) as calls:
            define_answers(calls, settings, decision.experiment)
            rejected_on = self._arm if self._only_rejected else None
            tasks = find_tasks(
                calls, MOST_TASKS, tag=self._tag, endpoint=rejected_on, rejected_for=self._reason
            )
            return read_examples(calls, tasks, decision.baseline)

    def _row(self, example: Example) -> TableRow:
        task = example.task
        prompt = next((text for role, text in reversed(example.messages) if role == "user"), "(not kept)")
        grades = (graded(self.app, task.accepted.get(arm)) for arm in self._arms)
        cells = [
            Cell(f"{datetime.fromtimestamp(task.started_s, UTC):%m-%d %H:%M:%S}", task.started_s),
            *(Cell(sign, style=colour) for sign, _, colour in grades),
            Cell(", ".join(task.tags)),
            Cell(prompt[:_PROMPT_CHARACTERS]),
        ]
        return TableRow((task.task_id,), cells)
