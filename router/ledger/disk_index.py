"""Keep rows by key in a temporary file, so that memory does not grow with their number."""

import sqlite3
import weakref
from collections.abc import Sequence
from typing import Any

import msgspec

from models.errors import BreakevenError


class DiskIndex:
    """A key-value index. It uses SQLite, as DuckDB takes a hundred times as long to add or find one row."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._run("CREATE TABLE rows (key TEXT, row BLOB)")
        self._run("CREATE INDEX by_key ON rows (key)")

    def add(self, key: str, row: Sequence[object]) -> None:
        self._run("INSERT INTO rows VALUES (?, ?)", key, msgspec.json.encode(row))

    def find(self, key: str) -> list[Any]:
        return [msgspec.json.decode(row) for (row,) in self._run("SELECT row FROM rows WHERE key = ?", key)]

    def count_up(self, key: str) -> int:
        """Count the calls with this key, and return 1 for the first."""
        last = self._run("SELECT row FROM rows WHERE key = ? ORDER BY rowid DESC LIMIT 1", key)
        number = int(last[0][0]) + 1 if last else 1
        self._run("INSERT INTO rows VALUES (?, ?)", key, number)
        return number

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise BreakevenError(
                f"A temporary file cannot be written: {error}. Set TMPDIR to a folder with free space."
            ) from None
