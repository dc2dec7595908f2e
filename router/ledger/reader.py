"""Read the ledger while any number of processes write to it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from models.errors import BreakevenError
from router.files.disk import make_private_folder
from router.ledger.schema.columns import TABLES
from router.ledger.schema.views import create_views_sql
from router.ledger.storage.location import Location, locate
from router.ledger.storage.mirror import fetch_again, refresh_for_reading
from router.ledger.storage.relations import LedgerFile, relation
from router.ledger.storage.snapshot import Snapshot, require_intact, take_snapshot
from router.ledger.storage.workspace import Workspace, open_workspace
from router.settings.settings import Settings

_NAMED_SEGMENTS = 10
_ROWS_PER_FETCH = 64


@dataclass(frozen=True)
class Ledger:
    """An open snapshot of the ledger."""

    connection: duckdb.DuckDBPyConnection
    """An in-memory database with the views. Every query sees the same rows."""
    segments: dict[str, list[LedgerFile]]
    journals: dict[str, list[LedgerFile]]
    warnings: tuple[str, ...]
    damaged: tuple[str, ...]
    """The segments that were skipped because they are damaged, as TABLE/date=DAY/FILE."""
    location: Location
    scratch_dir: Path
    """A private folder that is removed when the ledger is closed."""

    def files(self, table: str) -> list[LedgerFile]:
        return self.segments[table] + self.journals[table]

    def relation(self, table: str, files: Iterable[LedgerFile] | None = None) -> str:
        """Return SQL for a table's rows as they were written, in these files or else in all of them."""
        return relation(table, self.files(table) if files is None else files)

    def rows(self, query: str, parameters: object = None) -> Iterator[tuple[Any, ...]]:
        """Yield a query's rows as they are computed. Run no other query until the last has been taken."""
        result = self.connection.execute(query, parameters)
        while fetched := result.fetchmany(_ROWS_PER_FETCH):
            yield from fetched

    @property
    def cache_dir(self) -> Path:
        """The folder for files that can be rebuilt. If the ledger is read-only, it goes with this
        snapshot."""
        inside = self.scratch_dir.parent == self.location.scratch
        return make_private_folder(self.location.cache if inside else self.scratch_dir / "cache")


@contextmanager
def open_ledger(settings: Settings, *, refresh_s: float = 0, views: bool = True) -> Iterator[Ledger]:
    """Open a snapshot of the ledger. Raises EmptyLedgerError if nothing has been written.

    A screen that reopens it often can pass `refresh_s`, to list an object store at most that often, and
    `views=False` if it only uses `relation`.
    """
    location = locate(settings)
    location.prepare_to_read()
    refresh = refresh_for_reading(location, refresh_s)
    with open_workspace(location) as workspace:
        snapshot = take_snapshot(location, workspace)
        if snapshot.damaged and refresh.store and fetch_again(location, refresh.store, snapshot.damaged):
            snapshot = take_snapshot(location, workspace)
        if snapshot.is_empty:
            raise BreakevenError(refresh.failure) if refresh.failure else location.empty_error()
        try:
            orphans = _orphan_warnings(workspace, snapshot)
        except duckdb.Error:
            orphans = []  # The caller's own query meets the damage, and names the segment.
        warnings = (*refresh.warnings, *damage_warnings(snapshot), *orphans)
        ledger = Ledger(
            workspace.connection,
            snapshot.segments,
            snapshot.journals,
            warnings,
            tuple(snapshot.damaged),
            location,
            workspace.folder,
        )
        try:
            if views:
                ledger.connection.execute(
                    create_views_sql({table: ledger.relation(table) for table in TABLES})
                )
            yield ledger
        except duckdb.Error:
            require_intact(location, [file for files in snapshot.segments.values() for file in files])
            raise


def damage_warnings(snapshot: Snapshot) -> list[str]:
    warnings = [
        f"The ledger's segment segments/{name} is damaged and was skipped, so its rows are missing. "
        "Restore it from a backup, or delete it."
        for name in snapshot.damaged[:_NAMED_SEGMENTS]
    ]
    if len(snapshot.damaged) > _NAMED_SEGMENTS:
        warnings.append(
            f"{len(snapshot.damaged) - _NAMED_SEGMENTS:,} more segments are damaged and were skipped."
        )
    for table in TABLES:
        if torn := sum(file.torn_lines for file in snapshot.segments[table] + snapshot.journals[table]):
            lines = "1 torn line was" if torn == 1 else f"{torn:,} torn lines were"
            warnings.append(f"{lines} skipped in the ledger's {table}, as happens when a writer is killed.")
    return warnings


def _orphan_warnings(workspace: Workspace, snapshot: Snapshot) -> list[str]:
    """Count feedback on unknown tasks. A router cannot refuse it, as another may be about to write
    the task."""
    files = {table: snapshot.segments[table] + snapshot.journals[table] for table in ("feedback", "tasks")}
    if not files["feedback"]:
        return []
    feedback, tasks = (relation(table, each) for table, each in files.items())
    query = f"SELECT count(DISTINCT task_id), min(task_id) FROM {feedback} ANTI JOIN {tasks} USING (task_id)"
    [(orphans, example)] = workspace.connection.execute(query).fetchall()
    if not orphans:
        return []
    return [
        f"Feedback on {orphans:,} unknown {'task' if orphans == 1 else 'tasks'}, such as {example}, is not "
        "counted. Check that the application sends the reply's x-breakeven-task header, to the same ledger."
    ]
