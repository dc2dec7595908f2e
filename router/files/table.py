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
SAMPLE_ROWS, _SAMPLE_CHARS = 300, 2**18


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    rows: list[list[str]]
    header_row: int
    merit: tuple[int, bool, float, int]


def table_records(path: Path, lines: Iterator[str], keys: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD_CHARS)
    sample = _sample(lines)
    layout = max((_layout(sample, each, keys) for each in _DELIMITERS), key=lambda each: each.merit)
    header = layout.rows[layout.header_row]
    mark = decimal_mark(chain.from_iterable(layout.rows[layout.header_row + 1 :]))
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1 : len(_names(header))])
    rows = islice(
        _numbered_rows(path, chain(sample, lines), layout.delimiter, padded), layout.header_row, None
    )
    return rows_as_records(
        path, rows, keys, mark or ("." if layout.delimiter == "," else None), layout.delimiter
    )


def rows_as_records(
    path: Path,
    rows: Iterator[tuple[int, list[str]]],
    keys: Collection[str],
    decimal_mark: str | None,
    delimiter: str | None,
) -> Iterator[Record]:
    """Read numbered rows, starting with the header. A worksheet has no delimiter, and ragged rows."""
    line, header = next(rows, (1, []))
    columns = Columns(path, _names(header), decimal_mark)
    _refuse_repeated_names(Record(columns, header, line), keys)
    width = len(columns.names)
    for line, cells in rows:
        if cells == header or cells == ["```"] or not any(map(str.strip, cells)):
            continue
        if delimiter is None:
            cells += [""] * (width - len(cells))
        elif len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise InputError(
                f"{path}, line {line}: the header has {width} cells, but this row {len(cells)}. "
                f"Complete or remove it, and quote any cell that holds {delimiter!r} or a line break."
            )
        yield Record(columns, cells, line)


def _sample(lines: Iterator[str]) -> list[str]:
    sample, chars = [], 0
    for line in lines:
        sample.append(line)
        chars += len(line)
        if len(sample) >= SAMPLE_ROWS or chars >= _SAMPLE_CHARS:
            break
    return sample


def find_header(rows: list[list[str]], keys: Collection[str]) -> tuple[int, int]:
    """Return the row that names the most expected columns (else the first full one), and how many."""
    widths = Counter(len(row) for row in rows if any(row))
    usual_width = widths.most_common(1)[0][0] if widths else 0

    def merit(index: int) -> tuple[int, int]:
        cells = [cell for cell in rows[index] if cell.strip()]
        known = sum(key in keys for key in {column_key(cell) for cell in cells if len(cell) < 200})
        return known, min(len(cells), usual_width)

    best = max(range(min(len(rows), _MAX_TITLE_ROWS + 1)), key=merit)
    return best, merit(best)[0]


def _layout(sample: list[str], delimiter: str, keys: Collection[str]) -> _Layout:
    rows = list(csv.reader(sample, delimiter=delimiter)) or [[]]
    best, known = find_header(rows, keys)
    width = len(rows[best])
    body = [row for row in rows[best:] if any(row)]
    regular = sum(len(row) == width for row in body) / max(1, len(body))
    return _Layout(delimiter, rows, best, (known, width > 1, regular, width))


def _names(header: list[str]) -> list[str]:
    names = [cell.strip() for cell in header]
    while names and not names[-1]:
        names.pop()
    return names


def _refuse_repeated_names(header: Record, keys: Collection[str]) -> None:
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
