"""Scrub and write rows of text apart from the figures, which then never wait for a slow pattern."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from router.ledger.schema.rows import TextRow
from router.ledger.scrubbing import scrubbed_text_line
from router.ledger.storage.journal_files import encode_line
from router.privacy.background import LONG_BYTES, cpu_limit_s
from router.privacy.scrubber import Scrubber
from router.processes.resident import ChildError, ResidentChild

MAX_BATCH_CHARACTERS = 2**18
_NOT_STORED = "A text was not stored, because %s. Simplify the patterns in storage.redact."

log = logging.getLogger(__name__)


@dataclass
class _TextBatch:
    """Rows that one turn of a thread writes, each with the scrubber that was in force."""

    rows: list[tuple[TextRow, Scrubber]] = field(default_factory=list)
    characters: int = 0


class TextWriter:
    """Long and short texts each have a thread and a child process, so that short ones do not wait either."""

    def __init__(self, write: Callable[[list[bytes]], object], drop: Callable[[str], None]) -> None:
        """`write` is given the encoded rows, and `drop` the reason for each that cannot be scrubbed."""
        self._write, self._drop = write, drop
        self._threads = {long: ThreadPoolExecutor(1, "journal-text") for long in (False, True)}
        self._children = {long: ResidentChild() for long in (False, True)}
        self._last: dict[bool, Future[None]] = {}
        self._gathering: _TextBatch | None = None
        self._lock = threading.Lock()
        self._closed = False
        self.queued_rows = self.queued_characters = 0

    def queue(self, row: TextRow, scrubber: Scrubber, gather_s: float = 0) -> Future[None]:
        """Queue a row. The future is done once it has been written or dropped.

        Short rows share a batch for `gather_s`, since waking a thread takes longer than writing one.
        """
        characters = sum(map(len, _texts(row)))
        long = characters > LONG_BYTES
        with self._lock:
            if long or (batch := self._gathering) is None or batch.characters > MAX_BATCH_CHARACTERS:
                batch, idle = _TextBatch(), long not in self._last or self._last[long].done()
                wait_s = gather_s if idle and not long else 0
                self._last[long] = self._threads[long].submit(self._handle, batch, long, wait_s)
                self._gathering = self._gathering if long else batch
            batch.rows.append((row, scrubber))
            batch.characters += characters
            self.queued_rows += 1
            self.queued_characters += characters
            return self._last[long]

    def wait(self, timeout_s: float | None = None) -> None:
        """Wait for the rows that have been queued so far."""
        wait(list(self._last.values()), timeout_s)

    def close(self) -> None:
        with self._lock:
            self._closed, self._gathering = True, None
        for long, thread in self._threads.items():
            thread.shutdown(wait=False, cancel_futures=True)
            self._children[long].close()

    def _handle(self, batch: _TextBatch, long: bool, wait_s: float) -> None:
        if wait_s:
            time.sleep(wait_s)
        with self._lock:
            if self._gathering is batch:
                self._gathering = None
        # A row that needs the child is written at once, since the next may take a long time.
        for needs_child, group in groupby(batch.rows, _needs_child):
            if not needs_child:
                self._store([row for row, _ in group], encode_line)
                continue
            for row, scrubber in group:
                if not self._closed:
                    self._store([row], partial(_scrub_in, self._children[long], scrubber))

    def _store(self, rows: list[TextRow], encode: Callable[[TextRow], bytes]) -> None:
        lines = []
        try:
            for row in rows:
                try:
                    lines.append(encode(row))
                except (ChildError, TypeError, ValueError) as error:
                    self._drop(cause := f"scrubbing a text {error}")
                    log.warning(_NOT_STORED, cause)
            if lines:
                self._write(lines)
        finally:
            characters = sum(len(text) for row in rows for text in _texts(row))
            with self._lock:
                self.queued_rows -= len(rows)
                self.queued_characters -= characters


def _needs_child(queued: tuple[TextRow, Scrubber]) -> bool:
    row, scrubber = queued
    return any(map(scrubber.could_change, _texts(row)))


def _scrub_in(child: ResidentChild, scrubber: Scrubber, row: TextRow) -> bytes:
    return child.call(cpu_limit_s(sum(map(len, _texts(row)))), scrubbed_text_line, row, scrubber)


def _texts(row: TextRow) -> Iterator[str]:
    return filter(None, (row.request_json, row.expected_json, row.answer, row.tool_calls_json, row.refusal))
