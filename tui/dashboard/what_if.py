"""The fifth tab: change an input, and see the verdict move."""

from collections.abc import Iterator

from rich.console import RenderableType
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer
from textual.widgets import Input, Label, Select

from models.catalogue.catalogue import load_catalogue
from models.decision.results.decision import Decision
from models.errors import BreakevenError
from models.wording import about, dollars
from tui.dashboard.background import in_thread
from tui.dashboard.break_even import break_even_drawing
from tui.dashboard.data import DashboardData
from tui.dashboard.levers import assignments, command_for, decide_with, levers, system_of
from tui.dashboard.page import Page, SideBySide
from tui.dashboard.widgets.chart import LineChart
from tui.dashboard.widgets.panel import Panel, spaced
from tui.terminal.console import plain
from tui.terminal.figures import UNKNOWN, count, usd, whole_usd
from tui.terminal.summary import break_even_volume, new_bill_usd
from tui.terminal.tables import figures_table
from tui.terminal.verdict_tables import ratio_text, sensitivity_table

_FIELDS = (
    "volume",
    "term",
    "input",
    "output",
    "ttft",
    "tpot",
    "deployment",
    "system",
    "purchase",
    "rent",
    "tp",
    "other",
)
_CHOICES = ("deployment", "system")
_TYPING_PAUSE_S = 0.4


class WhatIfPage(Page):
    TITLE = "What if"
    BINDINGS = [
        Binding("escape", "leave_field", "Leave the field"),
        Binding("c", "clear", "Clear"),
    ]
    EXPLANATIONS = {
        "Fields": "An empty field keeps the value shown in grey. Numbers may end in k or M. Tab moves on, "
        "Esc leaves the field and c clears them all. The config is never changed.",
        "Deployment": "The one that System, the server's prices and TP apply to. A deployment that is "
        "changed no longer has its sweep, so its capacity is modelled.",
        "Other keys": "Any KEY=VALUE that `verdict --set` takes, with spaces between them.",
        "Export": "e writes a report of this scenario, which names what was changed.",
        "Sensitivity": "Each input moved alone over its range, and the value at which the answer flips.",
    }

    tried: Decision | None = None
    """The Decision with the typed changes, or None while there are none."""
    _pause: Timer | None = None
    _names: dict[str, list[str]] | None = None

    def compose(self) -> ComposeResult:
        with Container(id="levers", classes="box") as box:
            box.border_title = "Change"
            for name in _FIELDS:
                yield Label("Other keys" if name == "other" else name.capitalize(), id=f"{name}-label")
                if name in _CHOICES:
                    yield Select[str]([], id=name, compact=True, prompt="as it is")
                else:
                    yield Input(id=name, compact=True, placeholder="KEY=VALUE")
        with SideBySide():
            yield Panel("Outcome", id="outcome")
            yield LineChart(id="scenario-break-even")
        yield Panel("What moves the answer", id="sensitivity")

    def draw(self, data: DashboardData) -> None:
        names = {
            "deployment": [each.name for each in data.decision.deployments],
            "system": list(load_catalogue(data.settings.catalogue).systems),
        }
        if names != self._names:
            self._names = names
            for choice, options in names.items():
                self.query_one(f"#{choice}", Select).set_options((plain(name), name) for name in options)
        self._recompute()

    def on_input_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_TYPING_PAUSE_S, self._recompute)

    def on_select_changed(self) -> None:
        self._recompute()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave_field" or self.screen.focused is not self

    def action_leave_field(self) -> None:
        self.focus()

    def action_clear(self) -> None:
        for field in self.query(Input):
            field.clear()
        for choice in self.query(Select):
            choice.clear()

    def _chosen(self, data: DashboardData) -> tuple[str | None, str | None]:
        """Return the chosen deployment and system, which default to those that the verdict is about."""
        decision = data.decision
        usual = (
            decision.headline.deployment
            if decision.headline
            else next((d.name for d in decision.deployments), None)
        )
        deployment = self.query_one("#deployment", Select).selection or usual
        # A deployment that was made for a quote is not in the config, so `--set` cannot change it.
        deployment = deployment if deployment in data.settings.deployments else None
        own_system = system_of(data, deployment)
        self.query_one("#deployment", Select).prompt = usual or "none"
        self.query_one("#system", Select).prompt = own_system or "none"
        return deployment, self.query_one("#system", Select).selection or own_system

    def _recompute(self) -> None:
        if (data := self.data) is None:
            return
        deployment, system = self._chosen(data)
        self._label_fields(data, deployment, system)
        self.workers.cancel_node(self)
        typed = {str(field.id): field.value for field in self.query(Input)}
        try:
            changes = assignments(data, deployment, system, typed)
        except BreakevenError as error:
            self._show(data, error)
            return
        if changes:
            self.query_one("#outcome").border_subtitle = "working…"
            self._try(data, changes)
        else:
            self._show(data, None)

    @work
    async def _try(self, data: DashboardData, changes: list[str]) -> None:
        try:
            self._show(data, await in_thread(decide_with, data, changes))
        except BreakevenError as error:
            self._show(data, error)

    def _show(self, data: DashboardData, result: Decision | BreakevenError | None) -> None:
        self.tried = result if isinstance(result, Decision) else None
        outcome, failed = self.query_one("#outcome", Panel), isinstance(result, BreakevenError)
        outcome.show([self.signed([("fail", str(result))])] if failed else self._outcome(data))
        outcome.border_subtitle = ""
        shown = self.tried or data.decision
        self.query_one(LineChart).show(break_even_drawing(shown))
        self.query_one("#sensitivity", Panel).show(
            [spaced(sensitivity_table(shown))] if shown.sensitivity else []
        )

    def _label_fields(self, data: DashboardData, deployment: str | None, system: str | None) -> None:
        present = levers(data, deployment, system)
        for name in _FIELDS[:-1]:
            label, field = self.query_one(f"#{name}-label", Label), self.query_one(f"#{name}")
            label.display = field.display = name in present or (name in _CHOICES and deployment is not None)
            if (lever := present.get(name)) and isinstance(field, Input):
                if label.content != lever.label:
                    label.update(lever.label)
                field.placeholder = "not set" if lever.now is None else f"{round(lever.now, 4):,.10g}"

    def _outcome(self, data: DashboardData) -> Iterator[RenderableType]:
        now = data.decision
        columns = {"Now": now} | ({"What if": self.tried} if self.tried else {})
        shown = self.tried or now
        yield self.signed([(shown.verdict, shown.sentence)])
        figures = [_figures(each) for each in columns.values()]
        rows = ((name, *(each[name] for each in figures)) for name in figures[0])
        yield spaced(figures_table(("", *columns), rows, text_columns=3))
        if self.tried:
            yield plain(command_for(data, shown.overrides), "dim")
        else:
            yield plain("Press Tab or click a field, and type a new value.", "dim")


def _figures(decision: Decision) -> dict[str, str]:
    own, best, even = decision.headline, decision.option(decision.best_option), decision.shown_break_even
    saving = own.monthly_saving_usd if own else None
    volume = break_even_volume(even) if even else None
    return {
        "Verdict": decision.verdict.replace("_", " "),
        "Best option": best.label if best else UNKNOWN,
        "Nodes to own": count(own.fleet.nodes if own and own.fleet else None),
        "Cost against the API": ratio_text(own.ratio if own else None),
        "New bill a month": whole_usd(new_bill_usd(decision, own) if own else None),
        "Net saving a month": dollars(saving.value, 3) if saving else UNKNOWN,
        "Cash up front": usd(own.cash_committed_usd if own else None),
        "Break-even requests a day": about(volume) if volume is not None else "none" if even else UNKNOWN,
    }
