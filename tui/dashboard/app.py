"""The dashboard's tabs, and the worker that keeps their data fresh."""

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
from router.verdicts.whole_bill import decide_each
from tui.dashboard.background import in_thread
from tui.dashboard.data import DashboardData, DashboardScope, read
from tui.dashboard.help import Help
from tui.dashboard.quality import QualityPage
from tui.dashboard.status import status_line
from tui.dashboard.topology import TopologyPage
from tui.dashboard.traffic import TrafficPage
from tui.dashboard.verdict import VerdictPage
from tui.dashboard.what_if import WhatIfPage
from tui.dashboard.whole_bill import WholeBillPage
from tui.dashboard.widgets.filter import Filter
from tui.dashboard.widgets.keys import Keys
from tui.dashboard.widgets.tabs import Tabs
from tui.terminal.console import plain

PAGES = (WholeBillPage, VerdictPage, TrafficPage, QualityPage, TopologyPage, WhatIfPage)
SPANS_S = (300, 3600, 86_400)
LEAST_SIZE = (60, 16)
_BETWEEN_PAGES_S = 0.02


class Dashboard(App[None]):
    TITLE = "Breakeven"
    CSS_PATH = "dashboard.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]
    BINDINGS = [
        *(Binding(str(n), f"go_to({n})", page.TITLE, show=False) for n, page in enumerate(PAGES)),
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
        """Load the config now, so that a bad one raises InputError before the terminal is taken over."""
        super().__init__()
        settings = load_settings(config_path)
        self.experiments = list(settings.experiments)
        first = settings.pick_experiment(experiment or next(iter(self.experiments), None))
        whole_bill = experiment is None and len(self.experiments) > 1
        self.scope = DashboardScope(config_path, first, whole_bill=whole_bill)
        self.data: DashboardData | None = None
        self._pages = [page() for page in PAGES]
        self.page = self._pages[0 if whole_bill else 1]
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
            return bool(self.data and self.page.tables)
        needs_several = action == "next_experiment" or (action, parameters) == ("go_to", (0,))
        return not needs_several or len(self.experiments) > 1

    def action_go_to(self, number: int) -> None:
        if self.page is not self._pages[number]:
            self.page, self.scope = self._pages[number], replace(self.scope, whole_bill=number == 0)
            self._draw()
            self._focus_page()
            if number == 0:
                self._read()

    def on_whole_bill_page_opened(self, event: WholeBillPage.Opened) -> None:
        self._open(event.experiment)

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
        names, current = self.experiments, self.scope.experiment
        self._open(names[(names.index(current) + 1) % len(names)] if current in names else names[0])

    def _open(self, experiment: str) -> None:
        self.page = self._pages[1] if self.scope.whole_bill else self.page
        self.scope, self.data = replace(self.scope, experiment=experiment, whole_bill=False), None
        self._problem = f"Reading {experiment}."
        self._draw()
        self._read()

    def action_next_span(self) -> None:
        following = SPANS_S[(SPANS_S.index(int(self.scope.span_s)) + 1) % len(SPANS_S)]
        self.scope = replace(self.scope, span_s=following)
        self._read()

    @work(group="export")
    async def action_export(self) -> None:
        if self.data is None or (self.scope.whole_bill and self.data.whole_bill is None):
            self.notify("There is nothing to export yet.", severity="warning")
            return
        tried = self.page.tried if isinstance(self.page, WhatIfPage) else None
        stem = "whole-bill" if self.scope.whole_bill else self.scope.experiment + "-what-if" * bool(tried)
        name = f"{stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}.html"
        path = self.scope.config_path.with_name(name)
        try:
            await in_thread(_write_report, replace(self.data, scope=self.scope), tried, path)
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
        started_at, self._due_at, first = time.monotonic(), float("inf"), self.data is None
        try:
            self.data = await in_thread(read, self.scope, None if afresh else self.data)
            self._problem = ""
            self.experiments = list(self.data.settings.experiments)
        except EmptyLedgerError as error:
            self.data, self._problem = None, f"Waiting for traffic. {error}"
        except BreakevenError as error:
            self._problem = (
                f"{error}\n{'These figures are out of date. ' if self.data else ''}Trying again shortly."
            )
        if not self.is_running:  # The pages are taken down before the workers are.
            return
        # A router may share this machine, so rest at least as long as the query took.
        self._due_at = time.monotonic() + max(self._refresh_s, time.monotonic() - started_at)
        self._draw()
        if first and self.data:
            gc.freeze()  # A full collection over the imported libraries would hold up a key for 0.2 s.
            self._focus_page()
        await self._draw_hidden()

    async def _draw_hidden(self) -> None:
        """Draw the hidden pages one at a time between keys, so that a change of tab has only to paint."""
        for page in self._pages:
            await asyncio.sleep(_BETWEEN_PAGES_S)
            if self.data and self.is_running and not (isinstance(page, WhatIfPage) and page.tried):
                page.show(self.data)

    def _draw(self, *, again: bool = False) -> None:
        small = self.size.width < LEAST_SIZE[0] or self.size.height < LEAST_SIZE[1]
        notice = "The terminal is too small. Make it 80 by 24 or more." if small else self._problem
        self._notice.display = bool(notice)
        if notice:
            self._notice.update(plain(notice))
        self._show_status()
        titles = {
            number: page.TITLE for number, page in enumerate(PAGES) if number or len(self.experiments) > 1
        }
        self._tabs.show(titles, self._pages.index(self.page))
        for page in self._pages:
            page.display = page is self.page and self.data is not None
            if self.data and (again or page.display):
                page.show(self.data, again=again)

    def _show_status(self) -> None:
        name = "all experiments" if self.scope.whole_bill else self.scope.experiment
        line = status_line(name, self.experiments, self.data, self.paused)
        self._status.update(line, layout=False)

    def _focus_page(self) -> None:
        if len(self.screen_stack) == 1:
            self.query_one(Filter).close()
            current = next((table for table in self.page.tables if table.is_current), None)
            self.screen.set_focus(current or next(iter(self.page.tables), self.page), scroll_visible=False)
            self.refresh_bindings()


def _write_report(data: DashboardData, tried: Decision | None, path: Path) -> None:
    from tui.report.write import write_report

    if data.scope.whole_bill and data.whole_bill:
        write_report(data.whole_bill, path, experiments=decide_each(data.settings))
    else:
        write_report(tried or data.decision, path)
