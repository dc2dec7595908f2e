"""Start and watch the upkeep child. It runs only while there is work, so that DuckDB's memory is freed."""

import logging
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
IDLE_EVERY_S = 3600.0
"""Upkeep also runs this often without traffic, so that the retention period still applies."""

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
        """Collect a child that has ended, and start one if upkeep is due."""
        if self._child and self._child.poll() is not None:
            previous = self.error
            self._collect(0)
            self._report(previous)
        if time.monotonic() - self._started_at > IDLE_EVERY_S:
            self.request()
        if not self._child and self._due_at is not None and time.monotonic() >= self._due_at:
            self._due_at = None
            self._start(self._order(storage))
        if self.error and not self._child and self._due_at is None:
            self._due_at = time.monotonic() + min(RETRY_AFTER_S, storage.seal_after_s)

    def run_last(self, storage: "Storage") -> None:
        """Run upkeep once more and wait for it, as the writer closes."""
        self._collect(0)  # Upkeep can be killed at any point, and the next run finishes its work.
        self._start(self._order(storage))
        try:
            self._collect(LAST_RUN_LIMIT_S)
        finally:
            self._collect(0)
        self._report(None)

    def _order(self, storage: "Storage") -> UpkeepOrder:
        return UpkeepOrder(self._location, False, storage.keep_text_days, storage.keep_figures_days)

    def _start(self, order: UpkeepOrder) -> None:
        self._started_at = time.monotonic()
        try:
            self._child = start_child("router.ledger.upkeep.child", bufsize=0, stderr=subprocess.DEVNULL)
            if self._child.stdin:
                self._child.stdin.write(msgspec.json.encode(order) + b"\n")
        except OSError as error:
            self.error = f"The process that seals journals cannot start: {error.strerror}."

    def _collect(self, limit_s: float) -> int | None:
        """Wait for the child, end it if it takes longer, and note how it went."""
        if not (child := self._child):
            return None
        with suppress(subprocess.TimeoutExpired):
            child.wait(limit_s)
        child.kill()
        child.wait()
        with child:
            message = child.stdout.read().decode(errors="replace").strip() if child.stdout else ""
        self._child = None
        self.error = (message or "Sealing was cut short.") if child.returncode else None
        return child.returncode

    def _report(self, previous: str | None) -> None:
        if self.error and not previous:
            log.warning(
                "%s Rows are safe in %s; the next writer or `breakeven ledger compact` tries again.",
                self.error,
                self._location.path,
            )
