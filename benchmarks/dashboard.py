"""The dashboard on a million tasks while rows keep coming: time for a refresh, and for a key to be drawn.

The peer is a bare Textual app with the same five tabs and nothing in them.

python -m benchmarks.dashboard [--tasks 1000000]
"""

import argparse
import asyncio
import math
import statistics
import tempfile
import time
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import TabbedContent, TabPane

from benchmarks.synthetic_ledger import DAYS, START_S, write_ledger
from router.ledger.journal import Journal, open_journal
from router.ledger.schema.rows import AttemptRow, GradingRow, TaskRow
from router.settings.load import load_settings
from tui.dashboard.app import PAGES, Dashboard
from tui.dashboard.data import DashboardData, DashboardScope, read

KEYS = 60
REFRESHES = 10
TASKS_PER_REFRESH = 200
_numbers = count()


class Bare(App[None]):
    BINDINGS = [Binding(str(number), f"go_to({number})") for number in range(1, 6)]

    def compose(self) -> ComposeResult:
        with TabbedContent():
            yield from (TabPane(str(number), id=f"tab-{number}") for number in range(1, 6))

    def action_go_to(self, number: int) -> None:
        self.query_one(TabbedContent).active = f"tab-{number}"


def showing(app: App[None]) -> tuple[int, Widget]:
    """The number of the chosen tab, and its page."""
    if isinstance(app, Dashboard):
        return PAGES.index(type(app.page)), app.page
    tabs = app.query_one(TabbedContent)
    return int(tabs.active.removeprefix("tab-")), tabs.get_pane(tabs.active)


def add_traffic(journal: Journal) -> None:
    """A tenth of it is paired, as in the ledger."""
    for number in islice(_numbers, TASKS_PER_REFRESH):
        at, paired = START_S + DAYS * 86_400 + number / 100, number % 10 == 0
        task_id = f"{int(at * 1000):012x}{number:016x}"
        common: dict[str, Any] = {"task_id": task_id, "started_at": at, "experiment": "support"}
        sampling: dict[str, Any] = {"paired": paired, "pair_probability": 0.1}
        journal.append(TaskRow(run_id="run", origin="live", cluster_id=str(number), **common, **sampling))
        for arm in ("api", "trial") if paired else ("api",):
            call: dict[str, Any] = {"attempt_id": task_id + arm, "endpoint": arm}
            answer: dict[str, Any] = {"outcome": "ok", "input_tokens": 1000, "output_tokens": 200}
            journal.append(
                AttemptRow(
                    role="served" if arm == "api" else "shadow", in_pair=paired, **common, **call, **answer
                )
            )
            if paired:
                grade: dict[str, Any] = {"graded_at": at, "checks_hash": "checks", "accepted": True}
                journal.append(GradingRow(task_id=task_id, **call, **grade))
    journal.flush()


def refresh_times_s(journal: Journal, subject: DashboardScope, previous: DashboardData | None) -> list[float]:
    times_s = []
    for _ in range(REFRESHES):
        add_traffic(journal)
        started = time.perf_counter()
        read(subject, previous)
        times_s.append(time.perf_counter() - started)
    return times_s


async def key_times_ms(app: App[None], journal: Journal) -> tuple[list[float], list[float]]:
    """From a key that changes the tab, the heaviest there is, to its first paint and its last."""
    first_ms, settled_ms = [], []
    paints: list[tuple[int, float]] = []
    async with app.run_test(size=(160, 50)):

        def note_paint() -> None:
            number, page = showing(app)
            if page.region:
                paints.append((number, time.perf_counter()))

        app.post_display_hook = note_paint  # type: ignore[method-assign]
        while isinstance(app, Dashboard) and app.data is None:
            await asyncio.sleep(0.1)
        for key in islice(cycle("23451"), KEYS):
            await asyncio.to_thread(add_traffic, journal)
            await asyncio.sleep(0.4)
            paints.clear()
            settled, started = asyncio.Event(), time.perf_counter()
            app.post_message(events.Key(key, key))
            while not (shown := [at for tab, at in paints if tab == int(key)]):
                await asyncio.sleep(0.001)
            app.call_after_refresh(settled.set)
            await settled.wait()
            first_ms.append((shown[0] - started) * 1000)
            settled_ms.append((time.perf_counter() - started) * 1000)
    return first_ms, settled_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        config = write_ledger(Path(folder), parser.parse_args().tasks, 0.1)
        subject = DashboardScope(config, "support")
        with open_journal(load_settings(config), "benchmark") as journal:
            add_traffic(journal)
            standing = replace(read(subject), decide_again_at=math.inf)
            for name, previous in (("Refresh", standing), ("Refresh with a new Decision", None)):
                times_s = refresh_times_s(journal, subject, previous)
                print(f"{name}: median {statistics.median(times_s):.2f} s, slowest {max(times_s):.2f} s")
            for app in (Dashboard(config), Bare()):
                times_ms = asyncio.run(key_times_ms(app, journal))
                for name, each in zip(("first paint", "settled"), times_ms, strict=True):
                    cuts = statistics.quantiles(each, n=20)
                    print(f"{type(app).__name__}, {name}: median {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms")


if __name__ == "__main__":
    main()
