"""Rewrite the segments of figures in which errors or reasons still quote text that has expired."""

from datetime import date
from hashlib import blake2b

import duckdb

from router.ledger.schema.columns import time_column
from router.ledger.schema.quotes import WITHOUT_QUOTES_SQL
from router.ledger.storage.batches import Batches
from router.ledger.storage.relations import LedgerFile, relation
from router.ledger.storage.snapshot import Snapshot
from router.ledger.upkeep.lock import UpkeepLock


def clear_quotes(lock: UpkeepLock, snapshot: Snapshot, last_day: date, *, dry_run: bool) -> tuple[int, int]:
    """Clear the quotations up to and including `last_day`.

    Returns the number of segments that were cleared, and of those that there was no room to rewrite.
    """
    cleared = left = 0
    if not dry_run:
        lock.delete(snapshot.replaced)
    for table, (column, unquoted) in WITHOUT_QUOTES_SQL.items():
        day = f"coalesce({time_column(table)}::DATE, DATE '1970-01-01')"
        expired = f"{day} <= DATE '{last_day}'"
        if table == "gradings":
            # A later grading quotes the same old text.
            old_tasks = f"{relation('tasks', snapshot.segments['tasks'])} WHERE paired"
            expired += (
                f" OR task_id IN (SELECT task_id FROM {old_tasks} AND started_at::DATE <= '{last_day}')"
            )
        segments = snapshot.segments[table]
        quoting = lock.workspace.connection.execute(f"""
            SELECT {day}::VARCHAR, list(DISTINCT batch) FROM {relation(table, segments)}
            WHERE ({expired}) AND {column} IS DISTINCT FROM {unquoted} GROUP BY ALL""").fetchall()
        for partition, batches in quoting:
            groups = _groups([file for file in segments if file.day == partition], batches)
            values = f"* REPLACE (if({expired}, {unquoted}, {column}) AS {column})"
            for group in groups:
                try:
                    if not dry_run:
                        lock.rewrite(group, values, _empty_batch(group))
                    cleared += len(group)
                except (OSError, duckdb.IOException):
                    left += len(group)
    return cleared, left


def _groups(day: list[LedgerFile], batches: list[int]) -> list[list[LedgerFile]]:
    if any(file.overlapped for file in day):
        return [day]  # Only a segment of the whole day surely replaces one that shares rows with another.
    return [
        [file]
        for file in day
        if any(first <= each <= last for first, last in file.batches for each in batches)
    ]


def _empty_batch(group: list[LedgerFile]) -> Batches:
    """Make up a batch of no rows. With one batch more, the new segment is always preferred to the old."""
    digest = blake2b(" ".join(file.stored_name for file in group).encode(), digest_size=7).digest()
    number = int.from_bytes(digest)
    return ((number, number),)
