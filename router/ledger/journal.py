"""Write rows to the ledger. This module never imports DuckDB, because a child process does the sealing."""

import logging
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version

from models.errors import BreakevenError
from router.ledger.schema.quotes import without_quotes
from router.ledger.schema.rows import Row, RunRow, TextRow
from router.ledger.scrubbing import FigureScrubber
from router.ledger.storage.journal_files import JournalFiles, encode_line
from router.ledger.storage.location import DiskFullError, locate
from router.ledger.text_writer import TextWriter
from router.ledger.upkeep.process import UpkeepProcess
from router.settings.settings import Settings

MAX_QUEUED_ROWS = 50_000
MAX_QUEUED_CHARACTERS = 32 * 2**20
SEAL_AT_BYTES = 32 * 2**20
"""Each sealing has a fixed cost, and each reader copies what has not been sealed."""
WRITE_EVERY_S = 0.1
SYNC_EVERY_S = 0.5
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
    """Queues rows in memory, and scrubs and writes them from threads."""

    def __init__(self, settings: Settings, command: str) -> None:
        self.run_id = uuid.uuid4().hex[:16]
        self.location = locate(settings)
        self._command = command
        # A router must not fail for its ledger. Other commands are there to write it, and can wait for it.
        self._serving = command == "serve"
        with suppress(DiskFullError) if self._serving else nullcontext():
            self.location.create()
        self._files = JournalFiles(self.location)
        self._upkeep = UpkeepProcess(self.location)
        self._upkeep.check_store()
        self._queue: deque[Row] = deque()
        self._texts = TextWriter(
            lambda lines: self._write("texts", lines), lambda cause: self._drop(1, cause)
        )
        self._rows_taken = self._rows_handled = self._rows_dropped = 0
        self._run_is_stored = False
        self._write_error: str | None = None
        self._last_failure = "the disk is too slow"
        self._progressed_at = time.monotonic()
        self._progress = threading.Condition()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self.record_settings(settings)
        self._thread.start()
        threading.Thread(target=self._keep_syncing, name="journal-sync", daemon=True).start()

    def append(self, row: Row) -> bool:
        """Queue a row without waiting or raising. Return False if it was dropped, which is counted.

        `[storage]` is applied to it: text is left out if it is switched off, and every row is scrubbed.
        """
        if isinstance(row, TextRow):
            texts = self._texts
            full = self._serving and (
                texts.queued_characters > MAX_QUEUED_CHARACTERS or texts.queued_rows >= MAX_QUEUED_ROWS
            )
        else:
            full = len(self._queue) >= MAX_QUEUED_ROWS
        if full or self._closing.is_set():
            with self._progress:
                self._rows_dropped += 1
            return False
        if isinstance(row, TextRow):
            self.queue_text(row, WRITE_EVERY_S if self._serving else 0)
        else:
            self._rows_taken += 1
            self._queue.append(row)
        return True

    def append_waiting(self, row: Row) -> None:
        """Queue a row, waiting for room. For offline commands: it raises BreakevenError once a row
        is lost."""
        if self.is_behind:
            self.flush()
        self.append(row)

    @property
    def is_behind(self) -> bool:
        """Whether an offline command should `flush` before it starts more work."""
        crowded = (
            len(self._queue) > MAX_QUEUED_ROWS / 4
            or self._texts.queued_characters > MAX_QUEUED_CHARACTERS / 4
        )
        return crowded or bool(self._rows_dropped)

    def store(self, rows: Sequence[Row]) -> None:
        """Write and sync rows of figures now, all or none, for a sender who awaits an acknowledgement.

        It blocks, and raises OSError if they were not stored.
        """
        lines = defaultdict(list)
        for row in rows:
            lines[_table(row)].append(self._figure_line(row))
        try:
            self._files.write_all_or_none(lines)
        except (OSError, BreakevenError) as error:
            self._write_error = _cause(error)
            raise OSError(self._write_error) from None
        self._write_error = None

    def queue_text(self, row: TextRow, gather_s: float = 0) -> Future[None] | None:
        """Queue text whatever the backlog. The future is done once it has been written or dropped."""
        return self._texts.queue(row, self._scrubber, gather_s) if self._storage.text else None

    def flush(self) -> None:
        """Wait until readers can see every row appended so far. Raises BreakevenError if any was lost."""
        target = self._rows_taken
        self._wake.set()
        with self._progress:
            while self._rows_handled < target:
                if not self._progress.wait(GIVE_UP_AFTER_S):
                    raise BreakevenError(f"The ledger at {self.location.path} is stuck. Check its disk.")
        self._texts.wait()
        if self._rows_dropped:
            raise BreakevenError(
                f"{self._rows_dropped:,} rows could not be written to {self.location.path}: "
                f"{self._last_failure}. Check the free space and the permissions."
            )

    def record_settings(self, settings: Settings) -> None:
        """Record the settings in force, at the start and after a reload. The ledger's location
        never changes."""
        self._storage, self._scrubber = settings.storage, settings.scrubber()
        self._figures = FigureScrubber(self._scrubber)
        self._run_row = RunRow(
            run_id=self.run_id,
            started_at=time.time(),
            command=self._command,
            version=version("breakeven"),
            settings_hash=settings.fingerprint(),
            settings_json=settings.public_json(),
        )
        self.append(self._run_row)

    def health(self) -> JournalHealth:
        waiting = self._rows_taken - self._rows_handled
        stuck = waiting and time.monotonic() - self._progressed_at > STUCK_AFTER_S
        return JournalHealth(
            rows_written=self._files.rows_written,
            rows_dropped=self._rows_dropped,
            rows_queued=waiting + self._texts.queued_rows,
            write_error="the disk does not answer" if stuck else self._write_error,
            upkeep_error=self._upkeep.error,
        )

    def close(self) -> None:
        """Write what is queued, then seal and upload it. What cannot be sealed is left to the next writer."""
        self._texts.wait(GIVE_UP_AFTER_S if self._serving else None)
        self._texts.close()
        self._closing.set()
        self._wake.set()
        self._thread.join(GIVE_UP_AFTER_S)
        if lost := self.health().rows_queued:
            log.warning("%d rows could not be written to the ledger in time, and are lost.", lost)
        if not self._thread.is_alive():
            self._upkeep.run_last(self._storage)

    def _run(self) -> None:
        while not self._closing.is_set() or self._queue:
            if not self._queue:
                self._wake.wait(WRITE_EVERY_S)
                self._wake.clear()
            self._write_figures([self._queue.popleft() for _ in range(min(len(self._queue), ROWS_PER_WRITE))])
            if self._files.size_bytes >= SEAL_AT_BYTES or self._files.age_s >= self._storage.seal_after_s:
                self._files.finish()
                self._upkeep.request()
            if not self._closing.is_set():
                self._upkeep.poll(self._storage)
        self._files.finish()
        self._files.sync()

    def _keep_syncing(self) -> None:
        while not self._closing.wait(SYNC_EVERY_S):
            self._files.sync()

    def _figure_line(self, row: Row) -> bytes:
        return encode_line(self._figures.scrub(row if self._storage.text else without_quotes(row)))

    def _write_figures(self, rows: list[Row]) -> None:
        lines = defaultdict(list)
        for row in rows:
            try:
                lines[_table(row)].append(self._figure_line(row))
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                self._drop(1, f"a row cannot be encoded ({error})")
        if lines and "runs" not in lines and not self._run_is_stored:
            # The verdict needs the settings behind these rows, and the disk was full when they
            # were first sent.
            lines["runs"].append(self._figure_line(self._run_row))
        failures = {table: self._write(table, each) for table, each in lines.items() if each}
        if "runs" in failures:
            self._run_is_stored = not failures["runs"]
        with self._progress:
            if rows:
                self._write_error = next(filter(None, failures.values()), None)
            self._rows_handled += len(rows)
            self._progressed_at = time.monotonic()
            self._progress.notify_all()

    def _write(self, table: str, lines: list[bytes]) -> str | None:
        """Write the lines, or count them as dropped and return the cause."""
        try:
            self._files.write(table, lines)
        except (OSError, BreakevenError) as error:
            self._drop(len(lines), cause := _cause(error))
            if not self._write_error:
                log.warning("Rows are being dropped from the ledger at %s: %s.", self.location.path, cause)
            self._write_error = cause
            return cause
        return None

    def _drop(self, rows: int, cause: str) -> None:
        with self._progress:
            self._rows_dropped += rows
            self._last_failure = cause


def _table(row: Row) -> str:
    return str(row.__struct_config__.tag)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


@contextmanager
def open_journal(settings: Settings, command: str) -> Iterator[Journal]:
    journal = Journal(settings, command)
    try:
        yield journal
    finally:
        journal.close()
