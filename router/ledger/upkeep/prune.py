"""Delete whole days of text, or of text and figures. Nothing is rewritten."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import duckdb

from models.errors import BreakevenError
from router.files.disk import draft_beside, locked, make_private_folder
from router.ledger.storage.journal_files import list_journals
from router.ledger.storage.location import Location
from router.ledger.storage.segments import list_segments, table_and_day
from router.ledger.upkeep.lock import UpkeepLock, open_upkeep_lock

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
    journals_left: int
    """Journals of those tables that are not sealed yet, and so were not pruned."""


def prune_ledger(location: Location, retention: Retention, *, dry_run: bool = False) -> Pruning:
    last_days = retention.last_days_to_delete(datetime.now(UTC).date())
    with open_upkeep_lock(location) as lock:
        # Sealing needs room, and a full disk is a reason to prune.
        with suppress(OSError, BreakevenError, duckdb.IOException):
            lock.seal()
        return _prune(lock, last_days, dry_run)


def prune_when_due(lock: UpkeepLock, retention: Retention) -> None:
    """Prune after sealing, once a day and whenever the retention changes."""
    last_days = retention.last_days_to_delete(datetime.now(UTC).date())
    stamp, done = lock.location.cache / "pruned", repr(last_days).encode()
    if last_days and not (stamp.exists() and stamp.read_bytes() == done):
        _prune(lock, last_days, dry_run=False)
        with draft_beside(make_private_folder(stamp.parent) / stamp.name) as draft:
            draft.write_bytes(done)
            draft.replace(stamp)


def _prune(lock: UpkeepLock, last_days: dict[str, date], dry_run: bool) -> Pruning:
    sizes = _sizes(lock)
    expired: dict[str, list[str]] = {table: [] for table in last_days}
    for name in sorted(sizes):
        table, day = table_and_day(name)
        if table in last_days and day <= last_days[table].isoformat():
            expired[table].append(name)
    if not dry_run:
        for names in expired.values():
            lock.delete(names)
        if any(expired.get(table) for table in _FIGURE_TABLES):
            _empty_caches(lock.location)
    return Pruning(
        {table: len(names) for table, names in expired.items()},
        sum(sizes[name] for names in expired.values() for name in names),
        sum(path.parent.name in last_days for path in list_journals(lock.location)),
    )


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
