"""The tables and their SQL columns, derived from the row types."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import get_args

from msgspec import NODEFAULT, inspect

from router.ledger.schema.rows import AnyRow, Row

ROW_TYPES: dict[str, type[Row]] = {row.__struct_config__.tag: row for row in get_args(AnyRow)}
TABLES = tuple(ROW_TYPES)

_SQL_TYPES: dict[type[inspect.Type], str] = {
    inspect.StrType: "VARCHAR",
    inspect.LiteralType: "VARCHAR",
    inspect.BoolType: "BOOLEAN",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
}


@dataclass(frozen=True)
class Column:
    """One column of a table, with its type and default in SQL."""

    name: str
    journal_type: str
    default_sql: str
    """The value to use if a journal line or an older segment leaves the column out."""
    members: tuple["Column", ...] = ()
    """The fields of the struct, if the column is a list of structs."""

    @property
    def is_time(self) -> bool:
        return self.name.endswith("_at")

    @property
    def sql_type(self) -> str:
        return "TIMESTAMP" if self.is_time else self.journal_type

    @property
    def typed_default_sql(self) -> str:
        return f"{self.default_sql}::{self.sql_type}"


@cache
def columns_of(table: str) -> tuple[Column, ...]:
    return _columns(inspect.type_info(ROW_TYPES[table]))


def time_column(table: str) -> str:
    """Return the column that decides a row's partition and its age."""
    return next(column.name for column in columns_of(table) if column.is_time)


def literal(text: object) -> str:
    """Quote a value as a SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def named_sql(columns: Mapping[str, str]) -> str:
    """Write a select list from each column's name and SQL."""
    return ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())


def _columns(struct: inspect.Type) -> tuple[Column, ...]:
    if not isinstance(struct, inspect.StructType):
        return ()
    return tuple(
        Column(
            field.name,
            _sql_type(field.type),
            _default_sql(field),
            _columns(field.type.item_type) if isinstance(field.type, inspect.ListType) else (),
        )
        for field in struct.fields
    )


def _sql_type(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        return _sql_type(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
    if isinstance(kind, inspect.ListType):
        return f"{_sql_type(kind.item_type)}[]"
    if isinstance(kind, inspect.StructType):
        return "STRUCT(" + ", ".join(f'"{each.name}" {each.journal_type}' for each in _columns(kind)) + ")"
    return _SQL_TYPES[type(kind)]


def _default_sql(field: inspect.Field) -> str:
    if field.default_factory is list:
        return "[]"
    if field.default is None or field.default is NODEFAULT:
        return "NULL"
    return literal(field.default) if isinstance(field.default, str) else str(field.default).lower()
