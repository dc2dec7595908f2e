"""Scrub and write rows of text apart from the figures, which then never wait for a slow pattern."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from router.ledger.schema.rows import TextRow
from router.ledger.scrubbing import scrubbed_text_line
from router.ledger.storage.journal_files import encode_line
from router.privacy.background import LONG_BYTES, cpu_limit_s
from router.privacy.scrubber import Scrubber
from router.processes.resident import ChildError, ResidentChild

log = logging.getLogger(__name__)


class TextWriter:
    """Long and short texts each have a thread and a child process, so that short ones do not wait either."""

    def __init__(self, write: Callable[[bytes], object], drop: Callable[[str], None]) -> None:
        """`write` is given each encoded row, and `drop` the reason for each that cannot be scrubbed."""
        self._write, self._drop = write, drop
        self._threads = {long: ThreadPoolExecutor(1, "journal-text") for long in (False, True)}
        self._children = {long: ResidentChild() for long in (False, True)}
        self._last: dict[bool, Future[None]] = {}
        self._counting = threading.Lock()
        self.queued_rows = self.queued_characters = 0

    def queue(self, row: TextRow, scrubber: Scrubber, gather_s: float = 0) -> Future[None]:
        """Queue a row. The future is done once it has been written or dropped.

        An idle thread first waits `gather_s` for more rows, since waking it takes longer than writing one.
        """
        characters = sum(map(len, _texts(row)))
        long = characters > LONG_BYTES
        with self._counting:
            if gather_s and not long and (long not in self._last or self._last[long].done()):
                self._threads[long].submit(time.sleep, gather_s)
            self.queued_rows += 1
            self.queued_characters += characters
            self._last[long] = self._threads[long].submit(self._handle, row, characters, scrubber)
            return self._last[long]

    def wait(self, timeout_s: float | None = None) -> None:
        """Wait for the rows that have been queued so far."""
        wait(list(self._last.values()), timeout_s)

    def close(self) -> None:
        for long, thread in self._threads.items():
            thread.shutdown(wait=False, cancel_futures=True)
            self._children[long].close()

    def _handle(self, row: TextRow, characters: int, scrubber: Scrubber) -> None:
        try:
            if any(map(scrubber.could_change, _texts(row))):
                child = self._children[characters > LONG_BYTES]
                self._write(child.call(cpu_limit_s(characters), scrubbed_text_line, row, scrubber))
            else:
                self._write(encode_line(row))
        except (ChildError, TypeError, ValueError) as error:
            self._drop(cause := f"scrubbing a text {error}")
            log.warning("A text was not stored, because %s. Simplify the patterns in storage.redact.", cause)
        finally:
            with self._counting:
                self.queued_rows -= 1
                self.queued_characters -= characters


def _texts(row: TextRow) -> list[str]:
    texts = (row.request_json, row.expected_json, row.answer, row.tool_calls_json, row.refusal)
    return [text for text in texts if text]
