"""Calls kept as Parquet in the ledger's cache, and redone only where a new fact touches them.

Task ids begin with their time, so a part is a range of ids and new rows mostly touch the last one. Tasks that
the parts have not caught up with are the tail, which is folded afresh on each read.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import duckdb

from router.ledger.reader import Ledger
from router.ledger.schema.columns import literal
from router.ledger.storage.relations import LedgerFile
from router.rollup.fold import FOLDED_TABLES, fold_sql
from router.rollup.manifest import Manifest, sealed_partitions, write_manifest
from router.rollup.part_files import PartFile, PartWriter, calls_sql, within_sql
from router.rollup.pricing import COUNTS_IN_USE_SQL

TASKS_PER_PART = 400_000
"""The size of a part, which bounds the memory of a fold and the work that one late row causes."""
MOST_UNFOLDED_BYTES = 2**20
"""Below this size, sealed rows are cheaper to read with the journals than to fold into a part."""
_SAMPLED_IDS_PER_PART = 100
_LAST_PART_SAMPLED_IDS = (3, 10)
"""The last part's size when it is begun and when it is closed. It is small because the tail nearly always
touches it."""


@dataclass(frozen=True)
class Rollup:
    """Every call of one snapshot."""

    folder: Path
    settled: list[PartFile]
    """The parts that the tail does not touch, pinned under their own names."""
    unsettled_sql: str | None
    """The query for the tail, and for the other calls in the parts that it touches. None if the settled
    parts hold every call."""
    counts_in_use: frozenset[str]

    @property
    def sql(self) -> str:
        settled_sql = calls_sql(self.settled) if self.settled else None
        return " UNION ALL ".join(filter(None, [self.unsettled_sql, settled_sql]))


def catch_up(ledger: Ledger, folder: Path, manifest: Manifest) -> Manifest:
    """Fold newly sealed rows into parts, if there are enough of them. The caller holds the folder's lock."""
    unfolded, lost_days = manifest.unfolded(ledger), manifest.lost_days(ledger)
    if lost_days or sum(file.size_bytes for file in unfolded) >= MOST_UNFOLDED_BYTES:
        return _folded(ledger, folder, manifest, unfolded, lost_days)
    # If nothing is being written, a fold leaves no tail, and later reads need only the kept summaries.
    if unfolded and not _journals(ledger):
        with suppress(OSError, duckdb.IOException):  # The rows can still be read as tail from a full disk.
            return _folded(ledger, folder, manifest, unfolded, lost_days)
    return manifest


def _folded(
    ledger: Ledger, folder: Path, manifest: Manifest, unfolded: list[LedgerFile], lost_days: set[str]
) -> Manifest:
    """Rewrite the parts that new or lost rows touch, and return the new manifest."""
    writer = PartWriter(ledger, folder)
    sample_of = cache(partial(_sample, ledger, ledger.relation("tasks", ledger.segments["tasks"])))
    starts = [part.first_id for part in manifest.parts] or [""]
    touched = _ranges_holding(ledger, starts, _ids_sql(ledger, unfolded)) if manifest.parts else {""}
    touched |= {part.first_id for part in manifest.parts if part.covers_any(lost_days)}
    parts = {part.first_id: part for part in manifest.parts}
    fewest, most = _LAST_PART_SAMPLED_IDS
    outgrown = starts[-1] in touched and len(sample_of(starts[-1], None)) > most
    if outgrown and len(starts) > 1:
        del parts[starts.pop()]
        touched.add(starts[-1])
    for start, end in _ranges(starts, None):
        if start in touched:
            sample = sample_of(start, end)
            cuts = {start, *sample[_SAMPLED_IDS_PER_PART::_SAMPLED_IDS_PER_PART]}
            if outgrown and end is None:
                cuts.add(sample[-fewest])
            for first_id, next_id in _ranges(sorted(cuts), end):
                parts[first_id] = writer.write(first_id, next_id)
    manifest = Manifest(
        parts=tuple(parts[start] for start in sorted(parts)), folded=sealed_partitions(ledger)
    )
    write_manifest(folder, manifest)
    return manifest


def open_rollup(ledger: Ledger, folder: Path, manifest: Manifest) -> Rollup:
    """Fold the tail and pin the parts, so that the caller can release the lock."""
    pinned = {
        part.first_id: PartFile(pin(folder / part.file, ledger.scratch_dir), part.uniform)
        for part in manifest.parts
    }
    in_use = frozenset(count for part in manifest.parts for count in part.counts_in_use)
    fresh = manifest.unfolded(ledger) + _journals(ledger)
    if pinned and not fresh:
        return Rollup(folder, list(pinned.values()), None, in_use)
    ledger.connection.execute(
        f"CREATE TEMP TABLE tail_ids AS SELECT DISTINCT * FROM {_ids_sql(ledger, fresh)}"
    )
    [(first, last)] = ledger.connection.execute("SELECT min(task_id), max(task_id) FROM tail_ids").fetchall()
    in_tail = "false" if first is None else f"task_id BETWEEN {literal(first)} AND {literal(last)}"
    relations = {table: ledger.relation(table) for table in FOLDED_TABLES}
    fold = fold_sql(relations, f"{in_tail} AND task_id IN (FROM tail_ids)")
    ledger.connection.execute(f"CREATE TEMP TABLE tail AS {fold}")
    outdated = _ranges_holding(ledger, list(pinned), "tail_ids") if pinned else set()
    touched = [pinned.pop(start) for start in sorted(outdated)]
    rest = f" UNION ALL {calls_sql(touched)} ANTI JOIN tail USING (task)" if touched else ""
    [(counts,)] = ledger.connection.execute(f"SELECT {COUNTS_IN_USE_SQL} FROM tail").fetchall()
    return Rollup(folder, list(pinned.values()), f"FROM tail{rest}", in_use.union(counts))


def pin(source: Path, scratch: Path) -> Path:
    """Link or copy a file into the snapshot's scratch folder, so that it lasts as long as the snapshot."""
    pinned = Path(tempfile.mkdtemp(dir=scratch)) / source.name
    try:
        pinned.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, pinned)
    return pinned


def _journals(ledger: Ledger) -> list[LedgerFile]:
    return [file for table in FOLDED_TABLES for file in ledger.journals[table] if file.size_bytes]


def _ids_sql(ledger: Ledger, files: Iterable[LedgerFile]) -> str:
    selects = (
        f"SELECT task_id FROM {ledger.relation(table, [file for file in files if file.table == table])}"
        for table in FOLDED_TABLES
    )
    return f"({' UNION ALL '.join(selects)})"


def _ranges(starts: Sequence[str], end: str | None) -> Iterator[tuple[str, str | None]]:
    return zip(starts, [*starts[1:], end], strict=True)


def _ranges_holding(ledger: Ledger, starts: list[str], ids: str) -> set[str]:
    rows = ledger.connection.execute(
        f"SELECT DISTINCT start FROM {ids} ASOF JOIN (SELECT unnest(?) AS start) ON task_id >= start",
        [starts],
    )
    return {start for (start,) in rows.fetchall()}


def _sample(ledger: Ledger, tasks: str, start: str, end: str | None) -> list[str]:
    """A sorted sample of the task ids in a range, from which to estimate its size."""
    one_in = max(1, TASKS_PER_PART // _SAMPLED_IDS_PER_PART)
    sample = ledger.connection.execute(
        f"SELECT DISTINCT task_id FROM {tasks} WHERE {within_sql(start, end)} "
        f"AND hash(task_id) % {one_in} = 0 ORDER BY task_id"
    ).fetchall()
    return [task_id for (task_id,) in sample]
