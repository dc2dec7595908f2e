"""Write one part of the rollup as a Parquet file, and read such files back as calls."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from router.files.disk import publish
from router.ledger.reader import Ledger
from router.ledger.schema.columns import literal, named_sql
from router.ledger.storage.workspace import path_list
from router.rollup.earlier_usage import USAGE_TYPE, reread_sql
from router.rollup.fold import CALL_COLUMNS, FOLDED_TABLES, fold_sql, inputs_of
from router.rollup.manifest import Part
from router.rollup.pricing import COUNTS_IN_USE_SQL
from router.rollup.uniform_columns import Uniform, constant_sql, read_row_groups, uniform_across

_PARQUET_OPTIONS = "FORMAT parquet, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 2048, WRITE_BLOOM_FILTER false"
"""A column has either a few values or nearly all distinct ones, so a large dictionary is wasted work."""
_CONTENTS = f"SELECT min(first_day)::VARCHAR, max(last_day)::VARCHAR, {COUNTS_IN_USE_SQL}"


class PartFile(NamedTuple):
    path: Path
    uniform: Uniform


def calls_sql(parts: Sequence[PartFile]) -> str:
    """Return a query of the parts' calls, with the columns that their files leave out put back."""
    columns = named_sql({name: _restored_sql(name, parts) for name in CALL_COLUMNS})
    alike = all(part.uniform.keys() == parts[0].uniform.keys() for part in parts)
    options = f"hive_partitioning = false, union_by_name = {not alike}"
    return f"FROM (SELECT {columns} FROM read_parquet({path_list(part.path for part in parts)}, {options}))"


def _restored_sql(column: str, parts: Sequence[PartFile]) -> str:
    files_by_value = defaultdict(list)
    for index, part in enumerate(parts):
        files_by_value[part.uniform.get(column, column)].append(str(index))
    # A column that a file lacks is read as NULL, so that value needs no case of its own.
    if column in files_by_value:
        values = [value for value in files_by_value if value != column and not value.startswith("NULL")]
        otherwise = column
    else:
        otherwise, *values = files_by_value
    cases = "".join(f" WHEN file_index IN ({', '.join(files_by_value[each])}) THEN {each}" for each in values)
    return f"CASE{cases} ELSE {otherwise} END" if cases else otherwise


def within_sql(start: str, end: str | None) -> str:
    return f"task_id >= {literal(start)}" + ("" if end is None else f" AND task_id < {literal(end)}")


class PartWriter:
    """Folds ranges of one snapshot's sealed tasks into new files in the rollup's folder."""

    def __init__(self, ledger: Ledger, folder: Path) -> None:
        self._ledger, self._folder = ledger, folder
        self._row_groups = {table: read_row_groups(ledger, table) for table in FOLDED_TABLES}

    def write(self, start: str, end: str | None) -> Part:
        connection, which = self._ledger.connection, within_sql(start, end)
        relations, inputs = {}, {}
        for table in FOLDED_TABLES:
            groups = [group for group in self._row_groups[table] if group.may_hold(start, end)]
            inputs[table] = uniform_across(groups)
            rows = self._ledger.relation(table, dict.fromkeys(group.file for group in groups))
            # Constants are not scanned, and they let DuckDB drop the joins that can find nothing.
            replaced = f" REPLACE ({named_sql(inputs[table])})" if inputs[table] else ""
            relations[table] = f"(SELECT *{replaced} FROM {rows})"
        reread = reread_sql(f"(FROM {relations['attempts']} WHERE {which})")
        rereads = connection.execute(f"SELECT attempt_id FROM ({reread}) LIMIT 1").fetchall()
        uniform = self._uniform_calls(
            {
                "task": inputs["tasks"],
                # The fold changes `final` for a call that was retried.
                "attempt": {name: sql for name, sql in inputs["attempts"].items() if name != "final"},
                "reread": {} if rereads else {"usage": constant_sql(None, USAGE_TYPE)},
            }
        )
        draft = PartFile(self._ledger.scratch_dir / f"{secrets.token_hex(8)}.parquet", uniform)
        connection.execute(
            f"COPY ({fold_sql(relations, which, uniform)}) TO {literal(draft.path)} ({_PARQUET_OPTIONS})"
        )
        [(first_day, last_day, counts)] = connection.execute(f"{_CONTENTS} {calls_sql([draft])}").fetchall()
        name, size_bytes = draft.path.name, draft.path.stat().st_size
        publish(draft.path, self._folder / name)
        return Part(start, name, size_bytes, first_day, last_day, tuple(counts), uniform)

    def _uniform_calls(self, inputs: Mapping[str, Uniform]) -> Uniform:
        """Evaluate the columns whose inputs are all uniform. `inputs` is keyed by the fold's aliases."""
        known = {(alias, name) for alias, columns in inputs.items() for name in columns}
        names = [name for name in CALL_COLUMNS if inputs_of(name) <= known]
        if not names:
            return {}
        values = named_sql({name: CALL_COLUMNS[name] for name in names})
        sources = ", ".join(
            f"(SELECT {named_sql(each)}) AS {alias}" for alias, each in inputs.items() if each
        )
        [row] = self._ledger.connection.execute(
            f"SELECT [COLUMNS(*)::VARCHAR, typeof(COLUMNS(*))] FROM (SELECT {values} FROM {sources})"
        ).fetchall()
        return {name: constant_sql(*value) for name, value in zip(names, row, strict=True)}
