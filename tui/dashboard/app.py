"""The dashboard: five tabs over one Reading, which a worker keeps fresh."""

import asyncio
import gc
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from models.decision.results.decision import Decision
from models.errors import BreakevenError
from router.ledger.storage.location import EmptyLedgerError
from router.settings.load import load_settings
from tui.dashboard.background import in_thread
from tui.dashboard.data import DashboardData, DashboardScope, read
from tui.dashboard.help import Help
from tui.dashboard.quality import QualityPage
from tui.dashboard.status import status_line
from tui.dashboard.topology import TopologyPage
from tui.dashboard.traffic import TrafficPage
from tui.dashboard.verdict import VerdictPage
from tui.dashboard.what_if import WhatIfPage
from tui.dashboard.widgets.filter import Filter
from tui.dashboard.widgets.keys import Keys
from tui.dashboard.widgets.tabs import Tabs
from tui.terminal.console import plain

PAGES = (VerdictPage, TrafficPage, QualityPage, TopologyPage, WhatIfPage)
SPANS_S = (300, 3600, 86_400)
LEAST_SIZE = (60, 16)
_BETWEEN_PAGES_S = 0.02


class Dashboard(App[None]):
    TITLE = "Breakeven"
    CSS_PATH = "dashboard.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]
    BINDINGS = [
        *(Binding(str(n), f"go_to({n})", page.TITLE, show=False) for n, page in enumerate(PAGES, 1)),
        Binding("question_mark", "explain", "Help"),
        Binding("slash", "filter", "Filter"),
        Binding("e", "export", "Export"),
        Binding("p", "pause", "Pause"),
        Binding("x", "next_experiment", "Experiment"),
        Binding("r", "reread", "Reread", show=False),
        Binding("t", "toggle_dark", "Theme", show=False),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, config_path: Path, experiment: str | None = None, refresh_s: float = 2) -> None:
        """Raises InputError for a bad config, before the terminal is taken over."""
        super().__init__()
        settings = load_settings(config_path)
        self.experiments = list(settings.experiments)
        self.subject = DashboardScope(
            config_path, settings.pick_experiment(experiment or next(iter(self.experiments), None))
        )
        self.reading: DashboardData | None = None
        self._pages = [page() for page in PAGES]
        self.page = self._pages[0]
        self.paused = False
        self.animation_level = "none"
        self._refresh_s, self._due_at = refresh_s, 0.0
        self._problem = "Reading the ledger. The first time, a million tasks take about ten seconds."

    def compose(self) -> ComposeResult:
        self._status, self._tabs, self._notice = Static(id="status"), Tabs(), Static(id="notice")
        yield from (self._status, self._tabs, self._notice)
        yield from self._pages
        yield Filter()
        yield Keys()

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._draw(again=True))
        self.set_interval(min(1, self._refresh_s), self._tick)
        self._draw()
        self._read()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("go_to", "explain", "filter", "next_experiment") and len(self.screen_stack) > 1:
            return False
        if action == "filter":
            return bool(self.reading and self.page.tables)
        return action != "next_experiment" or len(self.experiments) > 1

    def action_go_to(self, number: int) -> None:
        if self.page is not self._pages[number - 1]:
            self.page = self._pages[number - 1]
            self._draw()
            self._focus_page()

    def action_explain(self) -> None:
        self.push_screen(Help(self.page))

    def action_filter(self) -> None:
        self.query_one(Filter).open(self.page.tables)

    def action_pause(self) -> None:
        self.paused = not self.paused
        self._draw()

    def action_reread(self) -> None:
        self._read(afresh=True)

    def action_next_experiment(self) -> None:
        names, current = self.experiments, self.subject.experiment
        following = names[(names.index(current) + 1) % len(names)] if current in names else names[0]
        self.subject, self.reading = replace(self.subject, experiment=following), None
        self._problem = f"Reading {following}."
        self._draw()
        self._read()

    def action_next_span(self) -> None:
        following = SPANS_S[(SPANS_S.index(int(self.subject.span_s)) + 1) % len(SPANS_S)]
        self.subject = replace(self.subject, span_s=following)
        self._read()

    @work(group="export")
    async def action_export(self) -> None:
        if self.reading is None:
            self.notify("There is nothing to export yet.", severity="warning")
            return
        tried = self.page.tried if isinstance(self.page, WhatIfPage) else None
        name = (
            f"{self.subject.experiment}{'-what-if' if tried else ''}-{datetime.now(UTC):%Y%m%d-%H%M%S}.html"
        )
        path = self.subject.config_path.with_name(name)
        try:
            await in_thread(_write_report, tried or self.reading.decision, path)
        except BreakevenError as error:
            self.notify(plain(error).plain, severity="error", markup=False)
        else:
            self.notify(plain(f"Wrote {path}").plain, markup=False)

    def _tick(self) -> None:
        self._show_status()
        if not self.paused and time.monotonic() >= self._due_at:
            self._read()

    @work(exclusive=True, group="read")
    async def _read(self, *, afresh: bool = False) -> None:
        started_at, self._due_at, first = time.monotonic(), float("inf"), self.reading is None
        try:
            self.reading = await in_thread(read, self.subject, None if afresh else self.reading)
            self._problem = ""
            self.experiments = list(self.reading.settings.experiments)
        except EmptyLedgerError as error:
            self.reading, self._problem = None, f"Waiting for traffic. {error}"
        except BreakevenError as error:
            self._problem = (
                f"{error}\n{'These figures are out of date. ' if self.reading else ''}Trying again shortly."
            )
        # A router may share this machine, so rest at least as long as the reading took.
        self._due_at = time.monotonic() + max(self._refresh_s, time.monotonic() - started_at)
        self._draw()
        if first and self.reading:
            gc.freeze()  # A full collection over the imported libraries would hold up a key for 0.2 s.
            self._focus_page()
        await self._draw_hidden()

    async def _draw_hidden(self) -> None:
        """One page at a time, between keys. A change of tab then has only to paint."""
        for page in self._pages:
            await asyncio.sleep(_BETWEEN_PAGES_S)
            if self.reading and not (isinstance(page, WhatIfPage) and page.tried):
                page.show(self.reading)

    def _draw(self, *, again: bool = False) -> None:
        small = self.size.width < LEAST_SIZE[0] or self.size.height < LEAST_SIZE[1]
        notice = "The terminal is too small. Make it 80 by 24 or more." if small else self._problem
        self._notice.display = bool(notice)
        if notice:
            self._notice.update(plain(notice))
        self._show_status()
        self._tabs.show([page.TITLE for page in PAGES], self._pages.index(self.page) + 1)
        for page in self._pages:
            page.display = page is self.page and self.reading is not None
            if self.reading and (again or page.display):
                page.show(self.reading, again=again)

    def _show_status(self) -> None:
        line = status_line(self.subject.experiment, self.experiments, self.reading, self.paused)
        self._status.update(line, layout=False)

    def _focus_page(self) -> None:
        if len(self.screen_stack) == 1:
            self.query_one(Filter).close()
            current = next((table for table in self.page.tables if table.is_current), None)
            self.screen.set_focus(current or next(iter(self.page.tables), self.page), scroll_visible=False)
            self.refresh_bindings()


def _write_report(decision: Decision, path: Path) -> None:
    from tui.report.write import write_report

    write_report(decision, path)
