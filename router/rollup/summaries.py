"""Aggregates of the rollup's parts, kept beside them, so that a part that has not changed is scanned once."""

import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path

from router.files.disk import locked, publish
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.rollup.parts import parquet_sql, pin

MOST_BYTES_PER_PART = 16 * 2**20
"""The room for one part's summaries. Each set of prices, SLO and window has its own, and the oldest go
first."""
_LEAST_BYTES = 2**14
"""A smaller summary counts as this size, which also bounds how many are kept."""


def summaries_sql(calls: Calls, aggregate: str, *views: str) -> str:
    """Run an aggregate query on each part alone, and return SQL for all the rows, which the caller adds
    up.

    No task spans two parts. The query may read `calls` and `views` built on it, named in order of
    definition.
    """

    def over(source: str) -> str:
        tables = {"calls": f"FROM {calls.priced(source)} WHERE {calls.window.sql()}"}
        tables |= {view: calls.views[view] for view in views}
        named = ", ".join(f"{name} AS NOT MATERIALIZED ({sql})" for name, sql in tables.items())
        return f"(WITH {named} {aggregate})"

    key, summaries = hashlib.sha256(over("part").encode()).hexdigest()[:16], []
    for part in calls.rollup.settled:
        kept = calls.rollup.folder / f"{part.stem}.{key}"
        summaries.append(_pinned(calls, kept) or _written(calls, over(parquet_sql([part])), kept, part))
    if summaries and not calls.rollup.has_tail:
        return f"({parquet_sql(summaries)})"
    settled = f" UNION ALL {parquet_sql(summaries)}" if summaries else ""
    # Callers often read the rows twice, and the query takes longer to plan than its rows take to store.
    return f"(FROM {calls.stored(f'summary_{key}', over(calls.rollup.unsettled_sql))}{settled})"


def _pinned(calls: Calls, kept: Path) -> Path | None:
    with suppress(OSError):
        pinned = pin(kept, calls.ledger.scratch_dir)
        with pinned.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return pinned if file.read() == b"PAR1" else None
    return None


def _written(calls: Calls, select: str, kept: Path, part: Path) -> Path:
    draft = calls.ledger.scratch_dir / secrets.token_hex(8)
    calls.ledger.connection.execute(f"COPY {select} TO {literal(draft)} (FORMAT parquet, COMPRESSION lz4)")
    pinned = pin(draft, calls.ledger.scratch_dir)
    with suppress(OSError), locked(kept.parent):
        # A part that was pruned meanwhile must leave no figures behind.
        if kept.with_name(part.name).exists():
            publish(draft, kept)
            _make_room(set(kept.parent.glob(f"{part.stem}.*")) - {kept.with_name(part.name)})
    return pinned


def _make_room(summaries: set[Path]) -> None:
    used_bytes = 0
    for path in sorted(summaries, key=lambda each: each.stat().st_mtime_ns, reverse=True):
        used_bytes += max(_LEAST_BYTES, path.stat().st_size)
        if used_bytes > MOST_BYTES_PER_PART:
            path.unlink()
