"""Aggregates of the rollup's parts, kept beside them, so that a part that has not changed is scanned once."""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

from router.files.disk import locked, publish, visible_names
from router.ledger.schema.columns import literal
from router.ledger.storage.workspace import path_list
from router.rollup.calls import Calls
from router.rollup.manifest import stems_in, summary_name
from router.rollup.part_files import PartFile, calls_sql
from router.rollup.parts import pin

MOST_BYTES_PER_PART = 16 * 2**20
"""The room for one part's summaries. Each set of prices, SLO and window has its own, and the oldest go
first."""
_LEAST_BYTES = 2**14
"""A smaller summary counts as this size, which also bounds how many are kept."""
PARTS_PER_BATCH = 4
"""Planning a query is a large share of running it on one part, so a backlog is summarised in batches."""
_CHANGING_PARTS = 2
"""New rows keep replacing this many parts at the end, and would undo any batch that held one."""


def summaries_sql(calls: Calls, aggregate: str, *views: str) -> str:
    """Run an aggregate query on a few parts at a time. Return SQL for the rows, for the caller to add up.

    No task spans two parts. The query may read `calls` and `views` built on it, named in order of
    definition.
    """

    def over(source: str) -> str:
        tables = {"calls": f"FROM {calls.priced(source)} WHERE {calls.window.sql()}"}
        tables |= {view: calls.views[view] for view in views}
        named = ", ".join(f"{name} AS NOT MATERIALIZED ({sql})" for name, sql in tables.items())
        return f"(WITH {named} {aggregate})"

    key = hashlib.sha256(over("part").encode()).hexdigest()[:16]
    summaries, missing = _kept(calls, key)
    for parts in _batches(missing):
        kept = calls.rollup.folder / summary_name((part.path.stem for part in parts), key)
        summaries.append(_written(calls, over(calls_sql(parts)), kept, parts))
    settled = f"FROM read_parquet({path_list(summaries)}, hive_partitioning = false)"
    if calls.rollup.unsettled_sql is None:
        return f"({settled})"
    # Callers often read the rows twice, and the query takes longer to plan than its rows take to store.
    unsettled = calls.stored(f"summary_{key}", over(calls.rollup.unsettled_sql))
    return f"(FROM {unsettled} UNION ALL {settled})" if summaries else f"(FROM {unsettled})"


def _kept(calls: Calls, key: str) -> tuple[list[Path], list[PartFile]]:
    """Return kept summaries that cover no part twice, and the settled parts that they leave uncovered."""
    summaries, missing = [], {part.path.stem: part for part in calls.rollup.settled}
    names = [name for name in visible_names(calls.rollup.folder) if name.endswith(key)]
    for name in sorted(names, key=len, reverse=True):
        stems = stems_in(name)
        if missing.keys() >= set(stems) and (pinned := _pinned(calls, calls.rollup.folder / name)):
            summaries.append(pinned)
            missing = {stem: part for stem, part in missing.items() if stem not in stems}
    return summaries, list(missing.values())


def _batches(parts: list[PartFile]) -> list[list[PartFile]]:
    """Group the parts of a long backlog. A few parts, and always the newest, are summarised one by one."""
    batched = max(0, len(parts) - _CHANGING_PARTS) // PARTS_PER_BATCH * PARTS_PER_BATCH
    batches = [parts[first : first + PARTS_PER_BATCH] for first in range(0, batched, PARTS_PER_BATCH)]
    return batches + [[part] for part in parts[batched:]]


def _pinned(calls: Calls, kept: Path) -> Path | None:
    with suppress(OSError):
        pinned = pin(kept, calls.ledger.scratch_dir)
        with pinned.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return pinned if file.read() == b"PAR1" else None
    return None


def _written(calls: Calls, select: str, kept: Path, parts: list[PartFile]) -> Path:
    draft = calls.ledger.scratch_dir / secrets.token_hex(8)
    calls.ledger.connection.execute(f"COPY {select} TO {literal(draft)} (FORMAT parquet, COMPRESSION lz4)")
    pinned = pin(draft, calls.ledger.scratch_dir)
    with suppress(OSError), locked(kept.parent):
        # A part that was pruned meanwhile must leave no figures behind.
        files = {kept.with_name(part.path.name) for part in parts}
        if all(file.exists() for file in files):
            publish(draft, kept)
            _make_room(set(kept.parent.glob(f"{kept.stem}.*")) - files, len(parts) * MOST_BYTES_PER_PART)
    return pinned


def _make_room(summaries: set[Path], most_bytes: int) -> None:
    used_bytes = 0
    for path in sorted(summaries, key=lambda each: each.stat().st_mtime_ns, reverse=True):
        used_bytes += max(_LEAST_BYTES, path.stat().st_size)
        if used_bytes > most_bytes:
            path.unlink()
