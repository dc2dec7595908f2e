"""Journal files: one JSON row a line, one series of files per table and writer.

A writer locks the file that it appends to. A file with rows and no lock is finished, whether its writer moved
on or was killed, and anybody may seal it.
"""

import fcntl
import json
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from router.files.disk import make_private_folder, open_private, visible_names
from router.files.half_characters import mend_half_characters
from router.ledger.schema.columns import TABLES
from router.ledger.schema.rows import Row
from router.ledger.storage.location import Location

_NAME = re.compile(r"\d{1,19}\.ndjson")


class _JournalLine(msgspec.Struct, gc=False):
    table: str


_encode = msgspec.json.Encoder().encode
_decoder = msgspec.json.Decoder(_JournalLine)


def encode_line(row: Row) -> bytes:
    try:
        return _encode(row) + b"\n"
    except UnicodeEncodeError:
        # Half a surrogate pair is valid in a request's JSON, but not in UTF-8.
        mended = mend_half_characters(json.dumps(msgspec.to_builtins(row)))
        return _encode(json.loads(mended)) + b"\n"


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
    """The files that one writer has open. One thread uses it."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._next_batch = dict.fromkeys(TABLES, secrets.randbits(62))
        self._descriptors: dict[str, int] = {}
        self._opened_at = 0.0
        self.size_bytes = 0
        self.rows_written = 0

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._opened_at if self._descriptors else 0.0

    def write(self, table: str, lines: list[bytes]) -> None:
        """Append lines to a table's file. After an OSError it still ends with a whole line, which is
        counted."""
        descriptor, content, done = self._descriptor(table), b"".join(lines), 0
        try:
            while done < len(content):
                done += os.write(descriptor, content[done:])
        except OSError:
            torn_bytes = done - (content.rfind(b"\n", 0, done) + 1)
            try:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - torn_bytes)
            except OSError:
                os.close(self._descriptors.pop(table))
            raise
        finally:
            self.size_bytes += done
            self.rows_written += content.count(b"\n", 0, done)

    def finish(self) -> None:
        """Close the files, so that they can be sealed. The next rows start new ones."""
        while self._descriptors:
            with suppress(OSError):
                os.close(self._descriptors.popitem()[1])
        self.size_bytes = 0

    def _descriptor(self, table: str) -> int:
        if table in self._descriptors and os.fstat(self._descriptors[table]).st_nlink == 0:
            os.close(self._descriptors.pop(table))  # Somebody deleted the file, or the whole ledger.
        if table not in self._descriptors:
            self._location.create()
            path = make_private_folder(self._location.journals / table) / f"{self._next_batch[table]}.ndjson"
            descriptor = open_private(path, os.O_WRONLY | os.O_APPEND | os.O_EXCL)
            self._next_batch[table] += 1
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if not self._descriptors:
                self._opened_at = time.monotonic()
            self._descriptors[table] = descriptor
        return self._descriptors[table]
