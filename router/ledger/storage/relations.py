"""SQL for one table's rows in any choice of segments and journals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from router.ledger.schema.columns import Column, columns_of, literal
from router.ledger.storage.batches import Batches, sql_condition
from router.ledger.storage.workspace import path_list


@dataclass(frozen=True)
class LedgerFile:
    """A segment or a journal, as one snapshot sees it."""

    table: str
    name: str
    """A segment's name always stands for the same rows. A journal keeps its name as rows are added."""
    size_bytes: int
    path: Path
    """Where it can be read while the snapshot is open."""
    batches: Batches
    """The batches to take from it."""
    day: str | None = None
    """A segment's partition, as YYYY-MM-DD. None for a journal."""
    columns: str = ""
    """A segment's column names, joined by commas. An older version may have written fewer."""
    overlapped: bool = False
    """Whether it also holds batches that are read from another file."""
    torn_lines: int = 0

    @property
    def stored_name(self) -> str:
        """The name on disk, without the suffix that marks an overlapped segment."""
        return self.name.partition("#")[0]


def relation(table: str, files: Iterable[LedgerFile]) -> str:
    """Return a parenthesised SELECT of the table's columns and `batch`. Times are TIMESTAMP in UTC."""
    journals, alike = [], defaultdict(list)
    for file in files:
        if file.day:
            alike[file.columns, file.name if file.overlapped else None].append(file)
        elif file.size_bytes:
            journals.append(file)
    selects = [_segments_select(table, group) for group in alike.values()]
    if journals:
        selects.append(_journals_select(table, journals))
    return "(" + " UNION ALL ".join(selects or [_empty_select(table)]) + ")"


def strict_relation(journal: LedgerFile) -> str:
    """Like `relation`, for a journal that nobody has checked. Reading it fails at a line that is not JSON."""
    return f"({_journals_select(journal.table, [journal], ignore_errors=False)})"


def _empty_select(table: str) -> str:
    values = ", ".join(f'{column.typed_default_sql} AS "{column.name}"' for column in columns_of(table))
    return f"SELECT {values}, NULL::BIGINT AS batch WHERE false"


def _segments_select(table: str, files: list[LedgerFile]) -> str:
    stored = files[0].columns.split(",")
    values = ", ".join(
        f'"{column.name}"' if column.name in stored else f'{column.typed_default_sql} AS "{column.name}"'
        for column in columns_of(table)
    )
    source = f"read_parquet({path_list(file.path for file in files)}, hive_partitioning = false)"
    condition = f" WHERE {sql_condition(files[0].batches)}" if files[0].overlapped else ""
    return f"SELECT {values}, batch FROM {source}{condition}"


def _journals_select(table: str, files: list[LedgerFile], *, ignore_errors: bool = True) -> str:
    columns = columns_of(table)
    types = ", ".join(f"{literal(column.name)}: {literal(column.journal_type)}" for column in columns)
    values = ", ".join(f'{_from_json(column, "line")} AS "{column.name}"' for column in columns)
    source = (
        f"read_json({path_list(file.path for file in files)}, columns = {{{types}}}, filename = true, "
        f"format = 'newline_delimited', ignore_errors = {ignore_errors}, hive_partitioning = false, "
        f"maximum_object_size = {max(file.size_bytes for file in files) + 1024})"
    )
    batch = "parse_filename(filename, true)::BIGINT AS batch"
    return f'SELECT {values}, {batch} FROM {source} AS line WHERE line."{columns[0].name}" IS NOT NULL'


def _from_json(column: Column, owner: str) -> str:
    value = f'{owner}."{column.name}"'
    if column.is_time:
        # Outside the years 1970 to 9999 a time has no partition name and no Python value.
        return (
            f"CASE WHEN {value} BETWEEN 0 AND 253402300799 THEN make_timestamp(({value} * 1e6)::BIGINT) END"
        )
    if column.members:
        members = ", ".join(f"{literal(each.name)}: {_from_json(each, 'item')}" for each in column.members)
        value = f"list_transform({value}, lambda item: {{{members}}})"
    return value if column.default_sql == "NULL" else f"coalesce({value}, {column.typed_default_sql})"
