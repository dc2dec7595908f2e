"""Read CSV as spreadsheets save it, with any common delimiter, a title above the header or empty rows."""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from models.errors import InputError
from router.files.lines import MAX_RECORD_CHARS
from router.files.numerals import decimal_mark
from router.files.record import Columns, Record, column_key

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 30
_SAMPLE_LINES, _SAMPLE_CHARS = 300, 2**18


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    rows: list[list[str]]
    header_row: int
    merit: tuple[int, bool, float, int]


def table_records(path: Path, lines: Iterator[str], expected: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD_CHARS)
    sample = _sample(lines)
    keys = {column_key(name) for name in expected}
    layout = max((_layout(sample, each, keys) for each in _DELIMITERS), key=lambda each: each.merit)
    header = layout.rows[layout.header_row]
    mark = decimal_mark(chain.from_iterable(layout.rows[layout.header_row + 1 :]))
    columns = Columns(path, _names(header), mark or ("." if layout.delimiter == "," else None))
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1 : len(columns.names)])
    rows = _numbered_rows(path, chain(sample, lines), layout.delimiter, padded)
    for line, cells in islice(rows, layout.header_row, layout.header_row + 1):
        _refuse_repeated_names(Record(columns, cells, line), keys)
        header = cells
    width = len(columns.names)
    for line, cells in rows:
        if cells == header or not any(map(str.strip, cells)):
            continue
        if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise InputError(
                f"{path}, line {line}: the header has {width} cells, but this row {len(cells)}. "
                f"Complete or remove it, and quote any cell that holds {layout.delimiter!r} or a line break."
            )
        yield Record(columns, cells, line)


def _sample(lines: Iterator[str]) -> list[str]:
    sample, chars = [], 0
    for line in lines:
        sample.append(line)
        chars += len(line)
        if len(sample) >= _SAMPLE_LINES or chars >= _SAMPLE_CHARS:
            break
    return sample


def _layout(sample: list[str], delimiter: str, keys: set[str]) -> _Layout:
    """Find the header: the row that names the most expected columns, or else the first of full width."""
    rows = list(csv.reader(sample, delimiter=delimiter)) or [[]]
    widths = Counter(len(row) for row in rows if any(row))
    usual_width = widths.most_common(1)[0][0] if widths else 0

    def merit(index: int) -> tuple[int, int]:
        cells = [cell for cell in rows[index] if cell.strip()]
        known = len({column_key(cell) for cell in cells if len(cell) < 200} & keys)
        return known, min(len(cells), usual_width)

    best = max(range(min(len(rows), _MAX_TITLE_ROWS + 1)), key=merit)
    width = len(rows[best])
    body = [row for row in rows[best:] if any(row)]
    regular = sum(len(row) == width for row in body) / max(1, len(body))
    return _Layout(delimiter, rows, best, (merit(best)[0], width > 1, regular, width))


def _names(header: list[str]) -> list[str]:
    names = [cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    return names


def _refuse_repeated_names(header: Record, keys: set[str]) -> None:
    for name, times in Counter(header.columns.names).items():
        if times > 1 and column_key(name) in keys:
            raise header.error(f"the header has {times} columns named {name!r}. Rename all but one.")


def _numbered_rows(
    path: Path, lines: Iterator[str], delimiter: str, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quoted cell does not end properly ({error}). "
            'Close the quote, and write a quote inside a cell as "".'
        ) from None
