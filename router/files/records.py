"""Stream the records of a CSV, JSONL or JSON file, recognised by its content and not by its suffix."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

from models.errors import InputError
from router.files.json_records import REMARKS, document_records, line_records
from router.files.lines import read_pieces, whole_lines
from router.files.record import Record
from router.files.table import table_records

_MAX_OPENING_LINES = 1000
_ARRAY = re.compile(r"\s*\[\s*([\[\]{\"\d]|$)")
_OPEN_OBJECT = re.compile(r"\s*\{(.*[\[{]|.*[^}\s]\s*,)?\s*\n")


def read_records(path: Path, columns: Collection[str] = ()) -> Iterator[Record]:
    """Yield every record, skipping empty rows and titles. Bad input raises an InputError with its line.

    `columns` are names that a table's header is likely to hold. They tell it from a title above it.
    """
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
        yield from table_records(path, whole_lines(path, pieces), columns)
