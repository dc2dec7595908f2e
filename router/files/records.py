"""Stream the records of a CSV, JSON, JSONL, Excel or Parquet file, recognised by its content."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from models.errors import InputError
from router.files.json_records import REMARKS, document_records, line_records
from router.files.lines import read_pieces, whole_lines
from router.files.record import Record, column_key
from router.files.spreadsheets import parquet_records, workbook_records
from router.files.table import table_records
from router.files.total_rows import without_totals

_MAX_OPENING_LINES = 1000
_ARRAY = re.compile(r"\s*\[\s*([\[\]{\"\d]|$)")
_OPEN_OBJECT = re.compile(r"\s*\{(.*[\[{]|.*[^}\s]\s*,)?\s*\n")


def read_records(path: Path, columns: Collection[str] = ()) -> Iterator[Record]:
    """Yield every record, but for titles, empty rows and totals. Bad input raises an InputError.

    `columns` are names that a table's header is likely to hold. They tell it from a title above it.
    """
    keys = set(map(column_key, columns))
    return without_totals(
        _all_records(path, keys), lambda: _all_records(path, keys) if path.is_file() else ()
    )


def read_again(record: Record) -> Iterator[Record]:
    """Read a record's file from its start, to settle what one row leaves open. A pipe gives nothing."""
    path = record.columns.path
    # A bad row is reported when the first pass reaches it.
    with suppress(InputError):
        yield from read_records(path, record.columns.names) if path.is_file() else ()


def _all_records(path: Path, keys: set[str]) -> Iterator[Record]:
    magic = b""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                magic = file.read(4)
    if magic == b"PK\x03\x04":
        yield from workbook_records(path, keys)
    elif magic == b"PAR1":
        yield from parquet_records(path)
    else:
        yield from _text_records(path, keys)


def _text_records(path: Path, keys: set[str]) -> Iterator[Record]:
    pieces = read_pieces(path)
    opening: list[str] = []
    for first in pieces:
        if len(opening) == _MAX_OPENING_LINES or not (first.isspace() or first.startswith(REMARKS)):
            break
        opening.append(first)
    else:
        if not "".join(opening).strip():
            raise InputError(f"{path} is empty. Is it the right file?")
        first = opening.pop()
    pieces = chain(opening, [first], pieces)
    if _ARRAY.match(first):
        yield from document_records(path, pieces, array=True)
    elif _OPEN_OBJECT.fullmatch(first):
        yield from document_records(path, pieces, array=False)
    elif first.lstrip().startswith("{"):
        yield from line_records(path, whole_lines(path, pieces))
    else:
        yield from table_records(path, whole_lines(path, pieces), keys)
