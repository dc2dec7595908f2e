"""Run the user's own SQL. It can read the ledger's views, and nothing else on the machine."""

import glob
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from models.errors import InputError
from router.ledger.reader import Ledger
from router.ledger.schema.columns import literal
from router.ledger.schema.views import VIEWS

MAX_QUERY_CHARACTERS = 100_000
_ROWS_PER_FETCH = 2048
_LISTEN_EVERY_S = 0.1
_WRAPPER_LINE = re.compile(r"\n+LINE 1: .*(query\(\?\)|TABLE answer|struct_pack).*", re.DOTALL)


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: Iterator[dict[str, Any]]
    """The rows as JSON values, fetched as they are needed. NaN and infinity are None."""


def run_query(ledger: Ledger, sql: str, max_rows: int | None) -> QueryResult:
    """Run one SELECT. The ledger's connection loses its access to other files for good."""
    connection = ledger.connection
    if len(sql) > MAX_QUERY_CHARACTERS:
        raise InputError(f"The query is over the limit of {MAX_QUERY_CHARACTERS:,} characters. Shorten it.")
    if sql.encode(errors="replace").decode() != sql:
        raise InputError("The query is not UTF-8 text. Check the terminal's encoding.")
    folders = [str(ledger.scratch_dir), str(ledger.location.folder)]
    readable = ", ".join(literal(folder) for folder in (*folders, *map(glob.escape, folders)))
    connection.execute(
        f"SET allowed_directories = [{readable}]; SET enable_external_access = false; "
        "SET lock_configuration = true"
    )
    with _explained():
        _require_one_select(connection, sql)
        columns = [name for name, *_ in connection.execute("DESCRIBE FROM query(?)", [sql]).fetchall()]
        # Rows go through JSON because some DuckDB types have no Python value. The whole result is stored
        # first, so that an error comes before any output.
        _execute_interruptibly(
            connection,
            "CREATE TEMP TABLE answer AS SELECT to_json(struct_pack(*COLUMNS(*))) FROM query(?) LIMIT ?",
            [sql, max_rows],
        )
    return QueryResult(columns, _rows(connection))


def _require_one_select(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    kinds = [statement.type for statement in connection.extract_statements(sql)]
    if any(kind != duckdb.StatementType.SELECT for kind in kinds):
        raise InputError(
            "`breakeven sql` only reads: give a SELECT, DESCRIBE, SHOW, SUMMARIZE, or a PIVOT with IN (...). "
            "To save or delete rows, use `breakeven ledger export` or `breakeven ledger prune`."
        )
    if len(kinds) != 1:
        raise InputError('Give one statement, such as "SELECT count(*) FROM tasks".')


def _execute_interruptibly(connection: duckdb.DuckDBPyConnection, sql: str, parameters: list[Any]) -> None:
    """Run the query in another thread, because DuckDB does not always notice Ctrl-C during a long one."""
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(connection.execute, sql, parameters)
        try:
            while not running.done():
                wait([running], _LISTEN_EVERY_S)
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], _LISTEN_EVERY_S)
    running.result()


def _rows(connection: duckdb.DuckDBPyConnection) -> Iterator[dict[str, Any]]:
    connection.execute("FROM answer")
    while fetched := connection.fetchmany(_ROWS_PER_FETCH):
        for (document,) in fetched:
            yield json.loads(document, parse_constant=lambda _: None)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        raise InputError(
            "`breakeven sql` reads only the ledger. To join other files, open ledger.duckdb in DuckDB itself."
        ) from None
    except duckdb.OutOfMemoryException:
        raise InputError("The query needs too much memory. Select fewer rows or columns.") from None
    except duckdb.Error as error:
        message = _WRAPPER_LINE.sub("", str(error)).strip()
        views = ", ".join(sorted(VIEWS))
        raise InputError(f'{message}\nThe views are {views}. For columns: "DESCRIBE attempts".') from error
