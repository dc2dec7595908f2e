"""Write rows to the ledger. This module never imports DuckDB, because a child process does the sealing."""

import logging
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

from models.errors import BreakevenError
from router.ledger.redaction import redact_row
from router.ledger.schema.rows import Row, RunRow, TextRow
from router.ledger.storage.journal_files import JournalFiles, encode_line
from router.ledger.storage.location import locate
from router.ledger.upkeep.process import UpkeepProcess
from router.settings.settings import Settings

MAX_QUEUED_ROWS = 50_000
MAX_QUEUED_CHARACTERS = 32 * 2**20
SEAL_AT_BYTES = 8 * 2**20
WRITE_EVERY_S = 0.1
ROWS_PER_WRITE = 1_000
STUCK_AFTER_S = 5.0
GIVE_UP_AFTER_S = 60.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JournalHealth:
    """How one process's writing to the ledger is going."""

    rows_written: int
    rows_dropped: int
    """Rows lost to a full queue or a failed write since the process began."""
    rows_queued: int
    write_error: str | None
    """Why rows are not reaching the disk now. It clears when they do."""
    upkeep_error: str | None
    """Why the last sealing or upload failed. Those rows are safe on the local disk, and it is tried again."""


class Journal:
    """Queues rows in memory, and writes them to the ledger's journal files from a thread."""

    def __init__(self, settings: Settings, command: str) -> None:
        self.run_id = uuid.uuid4().hex[:16]
        self._command = command
        self._storage = settings.storage
        self._location = locate(settings)
        self._location.create()
        self._files = JournalFiles(self._location)
        self._upkeep = UpkeepProcess(self._location)
        self._upkeep.check_store()
        self._queue: deque[Row] = deque()
        # Each counter is raised either by the callers or by the thread, so `append` needs no lock.
        self._rows_taken = self._characters_taken = self._rows_refused = 0
        self._rows_handled = self._characters_handled = self._rows_failed = 0
        self._write_error: str | None = None
        self._last_failure = ""
        self._progressed_at = time.monotonic()
        self._progress = threading.Condition()
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self.record_settings(settings)
        self._thread.start()

    def append(self, row: Row) -> bool:
        """Queue a row without waiting or raising. Return False if it was dropped, which is counted.

        `[storage]` is applied here: text is left out if it is switched off, and every row is redacted.
        """
        characters = 0
        if isinstance(row, TextRow):
            if not self._storage.text:
                return True
            characters = _characters(row)
        text_overflows = characters and self._queued_characters > MAX_QUEUED_CHARACTERS
        if text_overflows or len(self._queue) >= MAX_QUEUED_ROWS or self._closing:
            self._rows_refused += 1
            return False
        self._characters_taken += characters
        self._rows_taken += 1
        self._queue.append(row)
        return True

    def append_waiting(self, row: Row) -> None:
        """Queue a row, waiting for room. For offline commands: it raises BreakevenError once a row is
        lost."""
        self.wait_for_room()
        self.append(row)

    def wait_for_room(self) -> None:
        """Wait until the queue has room for a task's rows. Raises as `flush` does."""
        crowded = (
            len(self._queue) > MAX_QUEUED_ROWS / 4 or self._queued_characters > MAX_QUEUED_CHARACTERS / 4
        )
        if crowded or self._rows_failed or self._rows_refused:
            self.flush()

    def flush(self) -> None:
        """Wait until readers can see every row appended so far. Raises BreakevenError if any was lost."""
        target = self._rows_taken
        self._wake.set()
        with self._progress:
            while self._rows_handled < target:
                if not self._progress.wait(GIVE_UP_AFTER_S):
                    raise BreakevenError(f"The ledger at {self._location.path} is stuck. Check its disk.")
        if lost := self._rows_failed + self._rows_refused:
            raise BreakevenError(
                f"{lost:,} rows could not be written to {self._location.path}: "
                f"{self._last_failure or 'the disk is too slow'}. Check the free space and the permissions."
            )

    def record_settings(self, settings: Settings) -> None:
        """Record the settings in force, at the start and after a reload. The ledger's location never
        changes."""
        self._storage = settings.storage
        self.append(
            RunRow(
                run_id=self.run_id,
                started_at=time.time(),
                command=self._command,
                version=version("breakeven"),
                settings_hash=settings.fingerprint(),
                settings_json=settings.public_json(),
            )
        )

    def health(self) -> JournalHealth:
        waiting = self._rows_taken - self._rows_handled
        stuck = waiting and time.monotonic() - self._progressed_at > STUCK_AFTER_S
        return JournalHealth(
            rows_written=self._files.rows_written,
            rows_dropped=self._rows_failed + self._rows_refused,
            rows_queued=waiting,
            write_error="the disk does not answer" if stuck else self._write_error,
            upkeep_error=self._upkeep.error,
        )

    def close(self) -> None:
        """Write what is queued, then seal and upload it. What cannot be sealed is left to the next writer."""
        self._closing = True
        self._wake.set()
        self._thread.join(GIVE_UP_AFTER_S)
        if self._thread.is_alive():
            log.warning("The ledger's disk does not answer: %d rows are lost.", self.health().rows_queued)
        else:
            self._upkeep.run_last(self._storage)

    @property
    def _queued_characters(self) -> int:
        return self._characters_taken - self._characters_handled

    def _run(self) -> None:
        while not self._closing or self._queue:
            if not self._queue:
                self._wake.wait(WRITE_EVERY_S)
                self._wake.clear()
            self._write([self._queue.popleft() for _ in range(min(len(self._queue), ROWS_PER_WRITE))])
            if self._files.size_bytes >= SEAL_AT_BYTES or self._files.age_s >= self._storage.seal_after_s:
                self._files.finish()
                self._upkeep.request()
            if not self._closing:
                self._upkeep.poll(self._storage)
        self._files.finish()

    def _write(self, rows: list[Row]) -> None:
        written_before, failure = self._files.rows_written, None
        for table, lines in self._lines_by_table(rows).items():
            try:
                self._files.write(table, lines)
            except (OSError, BreakevenError) as error:
                failure = self._last_failure = getattr(error, "strerror", None) or str(error)
        if failure and not self._write_error:
            log.warning("Rows are being dropped from the ledger at %s: %s.", self._location.path, failure)
        with self._progress:
            self._write_error = failure if rows else self._write_error
            self._rows_failed += len(rows) - (self._files.rows_written - written_before)
            self._characters_handled += sum(_characters(row) for row in rows if isinstance(row, TextRow))
            self._rows_handled += len(rows)
            self._progressed_at = time.monotonic()
            self._progress.notify_all()

    def _lines_by_table(self, rows: list[Row]) -> dict[str, list[bytes]]:
        lines, storage = defaultdict(list), self._storage
        for row in rows:
            try:
                line = encode_line(redact_row(row, storage) if storage.redact else row)
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                self._last_failure = f"a row cannot be encoded ({error})"
            else:
                lines[str(row.__struct_config__.tag)].append(line)
        return lines


def _characters(row: TextRow) -> int:
    texts = (row.request_json, row.expected_json, row.answer, row.tool_calls_json, row.refusal)
    return sum(len(text) for text in texts if text)


@contextmanager
def open_journal(settings: Settings, command: str) -> Iterator[Journal]:
    journal = Journal(settings, command)
    try:
        yield journal
    finally:
        journal.close()
