"""Journal files: one JSON row a line, one series of files per table and writer.

A writer locks the file that it appends to. A file with rows and no lock is finished, whether its writer moved
on or was killed, and anybody may seal it.
"""

import fcntl
import json
import os
import re
import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from router.files.disk import make_private_folder, open_private, sync, visible_names
from router.files.half_characters import mend_half_characters
from router.ledger.schema.columns import TABLES
from router.ledger.schema.rows import Row
from router.ledger.storage.location import Location

_NAME = re.compile(r"\d{1,19}\.ndjson")


class _JournalLine(msgspec.Struct, gc=False):
    table: str


_encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder(_JournalLine)


def encode_line(row: Row) -> bytes:
    try:
        return _encode_lines([row])
    except UnicodeEncodeError:
        # Half a surrogate pair is valid in a request's JSON, but not in UTF-8.
        mended = mend_half_characters(json.dumps(msgspec.to_builtins(row)))
        return _encode_lines([json.loads(mended)])


def intact_lines(content: bytes) -> tuple[bytes, int]:
    """Return the whole rows in a journal's content, and how many lines were torn or garbled."""
    with suppress(ValueError):
        if len(_decoder.decode_lines(content.decode())) == content.count(b"\n"):
            return content, 0
    lines = [line for line in content.split(b"\n") if line.strip()]
    intact = [line + b"\n" for line in lines if _is_row(line)]
    return b"".join(intact), len(lines) - len(intact)


def _is_row(line: bytes) -> bool:
    try:
        _decoder.decode(line.decode())
    except ValueError:
        return False
    return True


def list_journals(location: Location) -> list[Path]:
    folders = [location.journals / table for table in TABLES]
    return [folder / name for folder in folders for name in visible_names(folder) if _NAME.fullmatch(name)]


class JournalFiles:
    """The files that one writer has open. Several threads may use it."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._next_batch = dict.fromkeys(TABLES, secrets.randbits(62))
        self._open: dict[str, tuple[int, Path]] = {}
        self._unsynced: set[Path] = set()
        self._lock = threading.Lock()
        self._opened_at = 0.0
        self.size_bytes = 0
        self.rows_written = 0

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._opened_at if self._open else 0.0

    def write(self, table: str, lines: list[bytes]) -> None:
        """Append lines to a table's file. After an OSError, none of them is there."""
        self._append({table: lines})

    def write_all_or_none(self, lines: Mapping[str, list[bytes]]) -> None:
        """Append to several tables, and return only when the rows would survive a power cut."""
        self._append(lines, durably=True)

    def sync(self) -> None:
        """Make what has been written survive a power cut. Writing goes on meanwhile."""
        with self._lock:
            paths, self._unsynced = self._unsynced, set()
        for path in paths:
            with suppress(OSError):  # A journal that has gone was sealed, and sealing syncs its segments.
                sync(path)

    def finish(self) -> None:
        """Close the files, so that they can be sealed. The next rows start new ones."""
        with self._lock:
            for table in list(self._open):
                self._close(table)
            self.size_bytes = 0

    def _append(self, lines: Mapping[str, list[bytes]], *, durably: bool = False) -> None:
        with self._lock, ExitStack() as undo:
            # A task goes last, so that a kill in between leaves no task without its attempt.
            for table in sorted(lines, key="tasks".__eq__):
                descriptor, path = self._file(table)
                undo.callback(self._truncate, table, os.fstat(descriptor).st_size)
                content = memoryview(b"".join(lines[table]))
                while content:
                    content = content[os.write(descriptor, content) :]
                self._unsynced.add(path)
            for table in lines if durably else ():
                os.fsync(self._open[table][0])
                if (folder := self._open[table][1].parent) in self._unsynced:
                    sync(folder)
            undo.pop_all()
            self.size_bytes += sum(len(line) for each in lines.values() for line in each)
            self.rows_written += sum(map(len, lines.values()))

    def _truncate(self, table: str, size_bytes: int) -> None:
        try:
            os.ftruncate(self._open[table][0], size_bytes)
        except OSError:
            self._close(table)

    def _close(self, table: str) -> None:
        with suppress(OSError):
            os.close(self._open.pop(table)[0])

    def _file(self, table: str) -> tuple[int, Path]:
        if table in self._open and os.fstat(self._open[table][0]).st_nlink == 0:
            self._close(table)  # Somebody deleted the file, or the whole ledger.
        if table not in self._open:
            self._location.create()
            path = make_private_folder(self._location.journals / table) / f"{self._next_batch[table]}.ndjson"
            descriptor = open_private(path, os.O_WRONLY | os.O_APPEND | os.O_EXCL)
            self._next_batch[table] += 1
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if not self._open:
                self._opened_at = time.monotonic()
            self._open[table] = descriptor, path
            self._unsynced.add(path.parent)
        return self._open[table]
