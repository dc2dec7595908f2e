"""Turn finished journals into segments. The caller holds the upkeep lock."""

import time
from pathlib import Path

from router.files.disk import is_held
from router.ledger.schema.columns import time_column
from router.ledger.storage.journal_files import list_journals
from router.ledger.storage.location import Location
from router.ledger.storage.relations import relation
from router.ledger.storage.segments import write_segment
from router.ledger.storage.snapshot import copy_journal
from router.ledger.storage.workspace import Workspace

_EMPTY_JOURNAL_LIFE_S = 3600


def seal_journals(location: Location, workspace: Workspace) -> int:
    finished = [path for path in list_journals(location) if is_finished(path)]
    for path in finished:
        _seal(location, workspace, path)
    return len(finished)


def is_finished(path: Path) -> bool:
    # A writer locks its file before the first row, so only an empty one can be unlocked and yet in use.
    status = path.stat()
    begun = status.st_size > 0 or time.time() - status.st_mtime > _EMPTY_JOURNAL_LIFE_S
    return begun and not is_held(path)


def _seal(location: Location, workspace: Workspace, path: Path) -> None:
    connection, journal = workspace.connection, copy_journal(path, workspace.folder, finished=True)
    day_sql = f"coalesce({time_column(journal.table)}::DATE, DATE '1970-01-01')"
    connection.execute(f"CREATE OR REPLACE TABLE sealing AS FROM {relation(journal.table, [journal])}")
    days = connection.execute(f"SELECT DISTINCT {day_sql}::VARCHAR FROM sealing ORDER BY 1").fetchall()
    for (day,) in days:
        torn_lines = journal.torn_lines if (day,) == days[-1] else 0
        select = f"FROM sealing WHERE {day_sql} = '{day}'"
        write_segment(connection, location, (journal.table, day), select, journal.batches, torn_lines)
    path.unlink()
    if journal.path != path:
        journal.path.unlink()
