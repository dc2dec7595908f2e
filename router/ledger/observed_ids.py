"""An index of the observations' ids that the ledger holds, so that one which is sent again counts once.

The workers of a router share it, under a lock. It is only a cache: it catches up with the ledger when a
process first uses it, and after a process died between storing rows and noting their ids.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from router.files.disk import locked, make_private_folder
from router.ledger.storage.location import EmptyLedgerError, locate
from router.privacy.scrubber import DIGEST_PREFIX, digest_of
from router.processes.offload import in_child_process
from router.settings.settings import Settings

_CATCH_UP_MARGIN_S = 3600

# A task's id begins with the time at which it was recorded, in milliseconds.
_OBSERVED = """
    SELECT source_id, task_id, paired, bool_or(outcome = 'ok')
    FROM {tasks} JOIN (SELECT task_id, outcome FROM {attempts} WHERE recorded) USING (task_id)
    WHERE origin = 'observed' AND source_id IS NOT NULL AND task_id >= ? GROUP BY ALL
"""


class KnownCall(NamedTuple):
    task_id: str
    paired: bool
    succeeded: bool


class ObservedIds:
    """Valid inside `IdIndex.opened`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def find(self, call_id: str) -> KnownCall | None:
        query = "SELECT task_id, paired, succeeded FROM calls WHERE id = ?"
        row = self._database.execute(query, [_key(call_id)]).fetchone()
        return KnownCall(row[0], bool(row[1]), bool(row[2])) if row else None

    def note(self, call_id: str, call: KnownCall) -> None:
        self._database.execute("INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?)", [_key(call_id), *call])


class IdIndex:
    def __init__(self) -> None:
        self._caught_up = False

    @contextmanager
    def opened(self, settings: Settings) -> Iterator[ObservedIds]:
        """Hold the index while rows are stored. What was noted is kept unless the block raises.

        Raises OSError or BreakevenError if it cannot be used.
        """
        location = locate(settings)
        location.create()
        with locked(folder := make_private_folder(location.cache / "observed")):
            path, in_doubt = folder / "ids.sqlite", folder / "storing"
            if not (self._caught_up and path.exists()) or in_doubt.exists():
                in_doubt.touch(0o600)
                in_child_process(_catch_up, settings, path)
                self._caught_up = True
            in_doubt.touch(0o600)
            try:
                with closing(_connect(path)) as database:
                    try:
                        yield ObservedIds(database)
                    except OSError:
                        in_doubt.unlink()  # The rows are known not to be stored.
                        raise
                    # The rows are stored. If their ids cannot be, the next use reads them from the ledger.
                    with suppress(sqlite3.Error):
                        database.commit()
                        in_doubt.unlink()
            except sqlite3.Error as error:
                path.unlink(missing_ok=True)
                raise OSError(f"the index of ids failed: {error}") from None


def _key(call_id: str) -> str:
    """Digest the id as the scrubber would, so that the index holds no text and `redact` may change."""
    return call_id if call_id.startswith(DIGEST_PREFIX) else digest_of(call_id)


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.execute("PRAGMA synchronous = OFF")
    database.execute(
        "CREATE TABLE IF NOT EXISTS calls (id PRIMARY KEY, task_id, paired, succeeded) WITHOUT ROWID"
    )
    return database


def _catch_up(settings: Settings, path: Path) -> None:
    """Note the ids that the ledger has gained since the index was last written. This imports DuckDB."""
    from router.ledger.reader import open_ledger

    written = path.exists() and path.stat().st_size
    since_ms = int(max(0, path.stat().st_mtime - _CATCH_UP_MARGIN_S) * 1000) if written else 0
    try:
        path.touch(0o600)
        with (
            closing(_connect(path)) as database,
            database,
            suppress(EmptyLedgerError),
            open_ledger(settings, views=False) as ledger,
        ):
            query = _OBSERVED.format(tasks=ledger.relation("tasks"), attempts=ledger.relation("attempts"))
            for source_id, *call in ledger.rows(query, [f"{since_ms:012x}" if since_ms else ""]):
                ObservedIds(database).note(source_id, KnownCall(*call))
    except BaseException:
        path.unlink(missing_ok=True)
        raise
