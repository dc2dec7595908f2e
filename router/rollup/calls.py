"""Open the ledger as the view `calls`, with one priced row per attempt in a time window."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from router.files.disk import locked, make_private_folder
from router.ledger.reader import Ledger, open_ledger
from router.rollup.earlier_usage import register_usage_reader
from router.rollup.manifest import read_manifest
from router.rollup.parts import Rollup, catch_up, open_rollup
from router.rollup.pricing import Pricing
from router.settings.settings import Settings


@dataclass(frozen=True)
class Window:
    """The time window of the tasks to read: from `since`, and before `until`."""

    since: datetime | None = None
    until: datetime | None = None

    def sql(self) -> str:
        limits = ((">=", self.since), ("<", self.until))
        return " AND ".join(f"started_s {sign} {at.timestamp()}" for sign, at in limits if at) or "true"


ALL_TIME = Window()
_PAST_A_TIE = 1 + 2**-36
"""A nudge before rounding. Sums of prices often end in a 5, which the order of adding could round either
way."""


@dataclass(frozen=True)
class Calls:
    """A snapshot of the ledger to query. Its view `calls` has the columns of fold.py, and of pricing.py."""

    ledger: Ledger
    window: Window
    rollup: Rollup
    pricing: Pricing
    views: dict[str, str] = field(default_factory=dict)
    """The SQL of the views defined so far, by name."""
    _stored: set[str] = field(default_factory=set)

    def priced(self, source: str) -> str:
        return self.pricing.priced(source)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[dict[str, Any]]:
        result = self.ledger.connection.execute(sql, parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, map(_steady, names, row), strict=True)) for row in result.fetchall()]

    def row(self, sql: str, parameters: Sequence[object] = ()) -> dict[str, Any]:
        [only] = self.rows(sql, parameters)
        return only

    def stored(self, table: str, sql: str) -> str:
        """Run a query once for this snapshot, and return the name of the table that holds its rows."""
        if table not in self._stored:
            self.ledger.connection.execute(f"CREATE TEMP TABLE {table} AS {sql}")
            self._stored.add(table)
        return table

    def define(self, view: str, sql: str) -> None:
        self.views[view] = sql
        self.ledger.connection.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS {sql}")


def _steady(column: str, value: object) -> object:
    """Round sums to nine digits. Threads add in no fixed order, and one ledger must always give the same
    figures."""
    if isinstance(value, list):
        return [_steady(column, each) for each in value]
    if not isinstance(value, float) or column.endswith("_s"):
        return value
    return float(f"{value * _PAST_A_TIE:.9g}")


@contextmanager
def open_calls(settings: Settings, window: Window = ALL_TIME, *, refresh_s: float = 0) -> Iterator[Calls]:
    """Bring the rollup up to date and open it. Raises EmptyLedgerError if nothing has been written."""
    prices = {name: price for name, each in settings.endpoints.items() if (price := each.resolved_price())}
    for last_try in (False, True):
        with open_ledger(settings, refresh_s=refresh_s, views=False) as ledger:
            register_usage_reader(ledger.connection)
            folder = make_private_folder(ledger.cache_dir / "rollup")
            with locked(folder):
                manifest = read_manifest(folder)
                # Rows that seem lost may be ones that another reader folded after this snapshot was taken.
                if manifest.lost_days(ledger) and not last_try:
                    continue
                rollup = open_rollup(ledger, folder, catch_up(ledger, folder, manifest))
            pricing = Pricing(prices, datetime.now(UTC).date(), rollup.counts_in_use)
            calls = Calls(ledger, window, rollup, pricing)
            ledger.connection.execute(pricing.create_sql)
            calls.define("calls", f"FROM {calls.priced(rollup.sql)} WHERE {window.sql()}")
            yield calls
            return
