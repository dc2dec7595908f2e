"""Start and watch the upkeep child. It ends when work stops coming, so that DuckDB's memory is freed."""

import logging
import selectors
import subprocess
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from models.errors import InputError
from router.files.disk import visible_names
from router.ledger.storage.location import Location
from router.processes.child import start_child

if TYPE_CHECKING:
    from router.settings.storage import Storage

RETRY_AFTER_S = 10.0
LAST_RUN_LIMIT_S = 60.0
EXIT_LIMIT_S = 2.0
IDLE_EVERY_S = 3600.0
"""Upkeep also runs this often without traffic, so that the retention period still applies."""
LINGER_S = 60.0
"""The child waits this long after an order for the next, since starting it costs more than most sealing."""

log = logging.getLogger(__name__)


class UpkeepOrder(msgspec.Struct):
    """What the child is to do. It is sent on stdin, where other users cannot see the store's keys."""

    location: Location
    check_only: bool = False
    keep_text_days: int | None = None
    keep_figures_days: int | None = None


class UpkeepProcess:
    def __init__(self, location: Location) -> None:
        self._location = location
        self._child: subprocess.Popen[bytes] | None = None
        self._working = False
        # An earlier writer may have left journals to seal or segments to upload.
        leftovers = any(visible_names(each) for each in location.journals.glob("*/"))
        self._due_at = time.monotonic() if leftovers or location.url else None
        self._started_at = time.monotonic()
        self.error: str | None = None

    def check_store(self) -> None:
        """Refuse a store that can never work. One that is only unreachable may come back."""
        if self._location.url:
            self._start(UpkeepOrder(self._location, check_only=True))
            if self._collect(LAST_RUN_LIMIT_S) == InputError.exit_status:
                raise InputError(self.error)
            self._report(None)

    def request(self) -> None:
        if self._due_at is None:
            self._due_at = time.monotonic()

    def poll(self, storage: "Storage") -> None:
        """Collect the outcome of an order that has ended, and give the next if upkeep is due."""
        if self._working and self._has_answered(0):
            previous = self.error
            self._collect(0)
            self._report(previous)
        if time.monotonic() - self._started_at > IDLE_EVERY_S:
            self.request()
        if self._working:
            return
        if self._due_at is not None and time.monotonic() >= self._due_at:
            self._due_at = None
            self._start(self._order(storage))
        elif time.monotonic() - self._started_at > LINGER_S:
            self._end_child()
        if self.error and not self._working and self._due_at is None:
            self._due_at = time.monotonic() + min(RETRY_AFTER_S, storage.seal_after_s)

    def run_last(self, storage: "Storage") -> None:
        """Run upkeep once more and wait for it, as the writer closes."""
        self._collect(0)  # Upkeep can be killed at any point, and the next run finishes its work.
        self._start(self._order(storage))
        try:
            self._collect(LAST_RUN_LIMIT_S)
        finally:
            self._end_child()
        self._report(None)

    def _order(self, storage: "Storage") -> UpkeepOrder:
        return UpkeepOrder(self._location, False, storage.keep_text_days, storage.keep_figures_days)

    def _start(self, order: UpkeepOrder) -> None:
        self._started_at = time.monotonic()
        try:
            if self._child is None or self._child.poll() is not None:
                self._end_child()
                self._child = start_child("router.ledger.upkeep.child", bufsize=0, stderr=subprocess.DEVNULL)
            assert self._child.stdin
            self._child.stdin.write(msgspec.json.encode(order) + b"\n")
            self._working = True
        except OSError as error:
            self.error = f"The process that seals journals cannot start: {error.strerror}."

    def _has_answered(self, limit_s: float) -> bool:
        """Wait until the child has printed something or ended."""
        assert self._child and self._child.stdout
        with selectors.PollSelector() as selector:
            selector.register(self._child.stdout, selectors.EVENT_READ)
            return bool(selector.select(limit_s))

    def _collect(self, limit_s: float) -> int | None:
        """Wait for the order, end the child if it takes longer, and note how it went."""
        if not (self._working and (child := self._child) and child.stdout):
            return None
        self._working = False
        first = child.stdout.read(1) if self._has_answered(limit_s) else b""
        if first == b"\n":
            self.error = None
            return 0
        with suppress(subprocess.TimeoutExpired):
            child.wait(EXIT_LIMIT_S if first else 0)
        child.kill()
        self.error = (first + child.stdout.read()).decode(
            errors="replace"
        ).strip() or "Sealing was cut short."
        self._end_child()
        return child.returncode

    def _end_child(self) -> None:
        if self._child:
            with self._child as child:
                child.kill()
        self._child, self._working = None, False

    def _report(self, previous: str | None) -> None:
        if self.error and not previous:
            log.warning(
                "%s Rows are safe in %s; the next writer or `breakeven ledger compact` tries again.",
                self.error,
                self._location.path,
            )
