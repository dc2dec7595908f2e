"""Find the columns that have one value throughout a range of tasks, from the statistics in Parquet footers.

In a stretch of real traffic that is most of them. Writing a column is the largest cost of a fold, so a part
leaves these out and the manifest holds their values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from router.ledger.reader import Ledger
from router.ledger.schema.columns import columns_of, literal
from router.ledger.storage.relations import LedgerFile
from router.ledger.storage.workspace import path_list

Uniform = dict[str, str]
"""The value of each uniform column, as a SQL constant of the column's type."""

_ROW_GROUPS = """
SELECT file_name,
    any_value(stats_min_value) FILTER (path_in_schema = 'task_id' AND min_is_exact),
    any_value(stats_max_value) FILTER (path_in_schema = 'task_id' AND max_is_exact),
    list([path_in_schema, stats_min_value]) FILTER (
        stats_null_count = row_group_num_rows
        OR stats_null_count = 0 AND stats_min_value = stats_max_value AND min_is_exact AND max_is_exact
    )
FROM parquet_metadata({}) GROUP BY file_name, row_group_id
"""


@dataclass(frozen=True)
class RowGroup:
    """What a segment's footer says of one group of its rows. An id is None if the footer lacks it."""

    file: LedgerFile
    first_id: str | None
    last_id: str | None
    uniform: Uniform

    def may_hold(self, start: str, end: str | None) -> bool:
        before = self.last_id is not None and self.last_id < start
        after = self.first_id is not None and end is not None and self.first_id >= end
        return not (before or after)


def read_row_groups(ledger: Ledger, table: str) -> list[RowGroup]:
    files = {str(file.path): file for file in ledger.segments[table]}
    if not files:
        return []
    query = _ROW_GROUPS.format(path_list(file.path for file in files.values()))
    return [
        RowGroup(files[path], first_id, last_id, _typed(files[path], dict(values or ())))
        for path, first_id, last_id, values in ledger.connection.execute(query).fetchall()
    ]


def uniform_across(groups: Sequence[RowGroup]) -> Uniform:
    """Return what the groups have in common. `task_id` is left out, since it tells them from the others."""
    each_group = [{each for each in group.uniform.items() if each[0] != "task_id"} for group in groups]
    return dict(sorted(set.intersection(*each_group))) if groups else {}


def constant_sql(value: str | None, sql_type: str) -> str:
    return f"{'NULL' if value is None else literal(value)}::{sql_type}"


def _typed(file: LedgerFile, values: Mapping[str, str | None]) -> Uniform:
    stored, uniform = file.columns.split(","), {}
    for column in columns_of(file.table):
        if column.name not in stored:
            uniform[column.name] = column.typed_default_sql
        # A query cannot hold every character that a client can send.
        elif column.name in values and (values[column.name] or "").isprintable():
            uniform[column.name] = constant_sql(values[column.name], column.sql_type)
    return uniform
