"""Segment files: immutable Parquet, named ORIGIN-CHECKSUM.parquet after the folder that made them.

The footer lists the batches that a segment holds and, after compaction, the segments that it replaces.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import msgspec

from router.files.disk import draft_beside, make_private_folder, publish, visible_names, write_once
from router.ledger.schema.columns import TABLES, columns_of, literal
from router.ledger.storage.batches import Batches
from router.ledger.storage.location import Location
from router.ledger.storage.workspace import path_list

PLACEHOLDER = "date=1970-01-01/empty.parquet"
"""Each table has this empty segment, so that a glob over its files always finds the columns."""
SEGMENT_NAME = re.compile(rf"({'|'.join(TABLES)})/date=\d{{4}}-\d\d-\d\d/[^/.][^/]*\.parquet")
_FOOTER_KEY = "breakeven"


class Footer(msgspec.Struct, frozen=True):
    batches: Batches
    columns: str
    torn_lines: int = 0


def parquet_options(table: str) -> str:
    """Texts get small row groups, which reuse their buffers and compress nearly as well."""
    return f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE_BYTES '{8 if table == 'texts' else 32}MB'"


def table_and_day(name: str) -> tuple[str, str]:
    table, partition, _ = name.split("/")
    return table, partition.removeprefix("date=")


def list_segments(root: Path) -> list[str]:
    """List the segments under `root` by their relative names, TABLE/date=DAY/FILE.parquet."""
    names = (
        f"{table}/{partition}/{file}"
        for table in TABLES
        for partition in visible_names(root / table)
        for file in visible_names(root / table / partition)
    )
    return [name for name in names if SEGMENT_NAME.fullmatch(name) and not name.endswith(PLACEHOLDER)]


def delete_local_segments(root: Path, names: Sequence[str]) -> None:
    for name in names:
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):
            (root / name).parent.rmdir()


def origin_of(location: Location) -> str:
    """Return the id that tells this folder's segments from those that other machines upload."""
    path = location.folder / "origin"
    write_once(path, secrets.token_hex(4).encode())
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def write_segment(
    connection: duckdb.DuckDBPyConnection,
    location: Location,
    partition: tuple[str, str],
    select: str,
    batches: Batches,
    torn_lines: int,
    replaces: Sequence[str] = (),
) -> str:
    """Write the rows of one table and day, to the outbox if there is a store. Returns the segment's name."""
    table, day = partition
    footer = Footer(batches, ",".join(column.name for column in columns_of(table)), torn_lines)
    metadata = {_FOOTER_KEY: msgspec.json.encode(footer).decode(), "replaces": " ".join(replaces)}
    entries = ", ".join(f"{key}: {literal(value)}" for key, value in metadata.items())
    root = make_private_folder(location.outbox if location.url else location.segments)
    with draft_beside(location.folder / "segment") as draft:
        options = f"{parquet_options(table)}, USE_TMP_FILE false, KV_METADATA {{{entries}}}"
        connection.execute(
            f"SET preserve_insertion_order = false; COPY ({select}) TO {literal(draft)} ({options})"
        )
        name = f"{table}/date={day}/{origin_of(location)}-{_checksum(draft)}.parquet"
        publish(draft, root / name)
    return name


def is_intact(name: str, path: Path) -> bool:
    """Check a segment against the checksum in its name, since Parquet does not notice a changed value."""
    return name.endswith(f"-{_checksum(path)}.parquet")


def read_footers(connection: duckdb.DuckDBPyConnection, paths: Sequence[Path]) -> dict[Path, Footer]:
    if not paths:
        return {}
    rows = connection.execute(
        f"SELECT file_name, value FROM parquet_kv_metadata({path_list(paths)}) WHERE key = '{_FOOTER_KEY}'"
    ).fetchall()
    return {Path(path): msgspec.json.decode(value, type=Footer) for path, value in rows}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
