"""Turn finished journals into segments. The caller holds the upkeep lock."""

import time
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from router.files.disk import is_held
from router.ledger.schema.columns import time_column
from router.ledger.storage.journal_files import list_journals
from router.ledger.storage.location import Location
from router.ledger.storage.relations import LedgerFile, relation, strict_relation
from router.ledger.storage.segments import write_segment
from router.ledger.storage.snapshot import copy_journal
from router.ledger.storage.workspace import Workspace

_EMPTY_JOURNAL_LIFE_S = 3600


def seal_journals(location: Location, workspace: Workspace) -> int:
    finished = [path for path in list_journals(location) if is_finished(path)]
    for path in finished:
        if not (path.stat().st_size and _seal_in_one_pass(location, workspace, path)):
            _seal_day_by_day(location, workspace, path)
        path.unlink()
    return len(finished)


def is_finished(path: Path) -> bool:
    # A writer locks its file before the first row, so only an empty one can be unlocked and yet in use.
    status = path.stat()
    begun = status.st_size > 0 or time.time() - status.st_mtime > _EMPTY_JOURNAL_LIFE_S
    return begun and not is_held(path)


def _seal_in_one_pass(location: Location, workspace: Workspace, path: Path) -> bool:
    """Seal the usual journal, whose rows are all whole and of the day on which it was written.

    For any other, write nothing and return False.
    """
    table, batch, status = path.parent.name, int(path.stem), path.stat()
    journal = LedgerFile(table, f"{table}/{path.name}", status.st_size, path, ((batch, batch),))
    day = datetime.fromtimestamp(status.st_mtime, UTC).date().isoformat()
    of_that_day = f"CASE WHEN {_day_sql(table)} = '{day}' THEN true ELSE error('another day') END"
    select = f"FROM {strict_relation(journal)} WHERE {of_that_day}"
    try:
        write_segment(workspace.connection, location, (table, day), select, journal.batches, torn_lines=0)
    # DuckDB can cut the value that its error quotes in the middle of a character.
    except (duckdb.InvalidInputException, duckdb.ConversionException, UnicodeDecodeError):
        return False
    return True


def _seal_day_by_day(location: Location, workspace: Workspace, path: Path) -> None:
    connection, journal = workspace.connection, copy_journal(path, workspace.folder, finished=True)
    day_sql = _day_sql(journal.table)
    connection.execute(f"CREATE OR REPLACE TABLE sealing AS FROM {relation(journal.table, [journal])}")
    days = connection.execute(f"SELECT DISTINCT {day_sql}::VARCHAR FROM sealing ORDER BY 1").fetchall()
    for (day,) in days:
        torn_lines = journal.torn_lines if (day,) == days[-1] else 0
        select = f"FROM sealing WHERE {day_sql} = '{day}'"
        write_segment(connection, location, (journal.table, day), select, journal.batches, torn_lines)
    if journal.path != path:
        journal.path.unlink()


def _day_sql(table: str) -> str:
    return f"coalesce({time_column(table)}::DATE, DATE '1970-01-01')"
