"""Delete whole days of text, or of text and figures. It needs no free space to do so."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb

from models.errors import BreakevenError
from router.files.disk import draft_beside, locked, make_private_folder
from router.ledger.schema.quotes import WITHOUT_QUOTES_SQL
from router.ledger.storage.budget import BudgetError
from router.ledger.storage.journal_files import list_journals
from router.ledger.storage.location import Location
from router.ledger.storage.mirror import forget_deleted, refresh_mirror
from router.ledger.storage.segments import list_segments, table_and_day
from router.ledger.upkeep.clear_quotes import clear_quotes
from router.ledger.upkeep.lock import UpkeepLock, open_upkeep_lock
from router.ledger.upkeep.seal import is_finished
from router.ledger.upkeep.spend import carry_over, spent_on_copies

# Tasks are deleted first, so that an interrupted prune leaves no task that seems ungraded or free.
_FIGURE_TABLES = ("tasks", "attempts", "gradings", "feedback", "labels")


@dataclass(frozen=True)
class Retention:
    """How many whole UTC days to keep besides today. 0 keeps nothing, and None keeps everything."""

    text_days: int | None = None
    figures_days: int | None = None

    def last_days_to_delete(self, today: date) -> dict[str, date]:
        """Return each table's last day to delete, in the order of deletion. Text never outlives its
        figures."""
        text_limits = [days for days in (self.text_days, self.figures_days) if days is not None]
        limits = {"texts": min(text_limits, default=None)} | dict.fromkeys(_FIGURE_TABLES, self.figures_days)
        return {
            table: today - timedelta(days + 1) if days else date.max
            for table, days in limits.items()
            if days is not None
        }


@dataclass(frozen=True)
class Pruning:
    """What one `ledger prune` deleted."""

    segments_deleted: dict[str, int]
    bytes_deleted: int
    segments_cleared: int
    """Segments of figures that were rewritten without the text that their errors and reasons quoted."""
    segments_still_quoting: int
    """Segments that should have been cleared, but could not be rewritten for lack of room."""
    journals_left: int
    """Journals of those tables that are not sealed yet, and so were not pruned."""


def prune_ledger(location: Location, retention: Retention, *, dry_run: bool = False) -> Pruning:
    last_days = retention.last_days_to_delete(datetime.now(UTC).date())
    with open_upkeep_lock(location) as lock:
        return _prune(lock, last_days, dry_run, every_machine=True)


def prune_when_due(lock: UpkeepLock, retention: Retention) -> None:
    """Prune after sealing, once a day and whenever the retention changes."""
    last_days = retention.last_days_to_delete(datetime.now(UTC).date())
    stamp, done = lock.location.cache / "pruned", repr(last_days).encode()
    if last_days and not (stamp.exists() and stamp.read_bytes() == done):
        if _prune(lock, last_days, dry_run=False).segments_still_quoting:
            return  # The next upkeep tries again.
        with draft_beside(make_private_folder(stamp.parent) / stamp.name) as draft:
            draft.write_bytes(done)
            draft.replace(stamp)


def _prune(
    lock: UpkeepLock, last_days: dict[str, date], dry_run: bool, every_machine: bool = False
) -> Pruning:
    sealed = _seal_if_possible(lock)
    deleted, bytes_deleted = _delete_expired(lock, last_days, dry_run)
    if not sealed and not dry_run and _seal_if_possible(lock):
        more, more_bytes = _delete_expired(lock, last_days, dry_run)
        deleted, bytes_deleted = (
            {table: deleted[table] + more[table] for table in deleted},
            bytes_deleted + more_bytes,
        )
    if lock.store and not dry_run:
        # A writer clears only the segments in its own folder, so that it downloads none.
        (refresh_mirror if every_machine else forget_deleted)(lock.location, lock.store)
    cleared, still_quoting = clear_quotes(lock, lock.snapshot(), last_days["texts"], dry_run=dry_run)
    tables = {*last_days, *WITHOUT_QUOTES_SQL}
    journals_left = sum(
        path.parent.name in tables and path.stat().st_size > 0 for path in list_journals(lock.location)
    )
    return Pruning(deleted, bytes_deleted, cleared, still_quoting, journals_left)


def _seal_if_possible(lock: UpkeepLock) -> bool:
    """Sealing needs room, and a full disk is a reason to prune."""
    with suppress(OSError, BreakevenError, duckdb.IOException):
        lock.seal()
        return True
    return False


def _delete_expired(
    lock: UpkeepLock, last_days: dict[str, date], dry_run: bool
) -> tuple[dict[str, int], int]:
    """Delete the expired files, and return their number by table and their size in bytes."""
    sizes = _sizes(lock)
    segments: dict[str, list[str]] = {table: [] for table in last_days}
    for name in sorted(sizes):
        table, day = table_and_day(name)
        if table in last_days and day <= last_days[table].isoformat():
            segments[table].append(name)
    journals: dict[str, list[Path]] = {table: [] for table in last_days}
    for path in list_journals(lock.location):
        # No row is younger than the last write to its journal.
        written_on, table = datetime.fromtimestamp(path.stat().st_mtime, UTC).date(), path.parent.name
        if table in last_days and written_on <= last_days[table] and is_finished(path):
            journals[table].append(path)
    counts = {table: len(segments[table]) + len(journals[table]) for table in last_days}
    size_bytes = sum(sizes[name] for names in segments.values() for name in names)
    size_bytes += sum(path.stat().st_size for paths in journals.values() for path in paths)
    if not dry_run:
        with _deleting_figures(lock) if any(map(counts.get, _FIGURE_TABLES)) else nullcontext():
            for table in last_days:
                lock.delete(segments[table])
                for path in journals[table]:
                    path.unlink()
    return counts, size_bytes


@contextmanager
def _deleting_figures(lock: UpkeepLock) -> Iterator[None]:
    """Keep what the figures show as spent, and drop the caches' copies of them."""
    snapshot = lock.snapshot(with_journals=True)
    files = {table: segments + snapshot.journals[table] for table, segments in snapshot.segments.items()}
    spent_usd = spent_on_copies(lock.workspace.connection, files)
    lock.release_space()
    with suppress(BudgetError):
        carry_over(lock.location, spent_usd)
    yield
    _empty_caches(lock.location)
    with suppress(BudgetError):
        carry_over(lock.location, spent_usd)  # On a full disk there is room for it only now.


def _empty_caches(location: Location) -> None:
    """Empty the caches, which hold copies of figures. A process locks a cache folder while it uses it."""
    for folder in location.cache.glob("*/"):
        with locked(folder):
            for file in folder.iterdir():
                file.unlink()


def _sizes(lock: UpkeepLock) -> dict[str, int]:
    sizes = lock.store.sizes() if lock.store and lock.store.exists() else {}
    for root in (lock.location.outbox, lock.location.segments):
        for name in list_segments(root):
            with suppress(FileNotFoundError):
                sizes[name] = (root / name).stat().st_size
    return sizes
