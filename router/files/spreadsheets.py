"""Read the tables that are not text: Excel workbooks and Parquet files."""

import datetime
import glob
import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from models.errors import InputError
from router.files.json_records import line_records
from router.files.record import Record
from router.files.table import SAMPLE_ROWS, find_header, rows_as_records

MAX_WORKBOOK_BYTES = 512 * 2**20
"""The most that a workbook may hold once it is unzipped. Its text has to fit in memory."""
_PARQUET_BATCH_ROWS = 256


def workbook_records(path: Path, keys: Collection[str]) -> Iterator[Record]:
    """Read the sheet whose header names the most expected columns, and any others with the same header."""
    import openpyxl

    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{path} unzips to over {MAX_WORKBOOK_BYTES >> 20} MiB. Save it as CSV.")
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = []
            for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
                rows = _sheet_rows(sheet)
                sample = list(islice(rows, SAMPLE_ROWS))
                if any(any(cells) for _, cells in sample):
                    header_row, known = find_header([cells for _, cells in sample], keys)
                    sheets.append((known, sample[header_row][1], chain(sample[header_row:], rows)))
            if not sheets:
                raise InputError(f"{path} is empty. Is it the right file?")
            chosen = max(sheets, key=lambda each: each[0])[1]
            for _, header, body in sheets:
                if header == chosen:
                    yield from rows_as_records(path, body, keys, decimal_mark=".", delimiter=None)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError, EOFError) as error:
        raise InputError(
            f"{path} is not a workbook that can be read ({error!s:.100}). Save it again as .xlsx or CSV."
        ) from None


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    # Some programs state a wrong size for a sheet, which would cut its rows short.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_cell_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        yield number, cells


def _cell_text(value: object) -> str:
    """Spell a cell as a CSV file would, so that both kinds of table are read by the same rules."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def parquet_records(path: Path) -> Iterator[Record]:
    """Read each row as the JSON object that it would be. A record's line is its row number."""
    import duckdb

    settings: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False}
    try:
        with duckdb.connect(config=settings) as database:
            source = "read_parquet(?, hive_partitioning = false)"
            database.execute(
                f"SELECT to_json(_row) FROM {source} AS _row", [glob.escape(str(path.absolute()))]
            )
            batches = iter(lambda: database.fetchmany(_PARQUET_BATCH_ROWS), [])
            yield from line_records(path, (row[0] for batch in batches for row in batch))
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path} is not a Parquet file that can be read ({cause}). Copy it again.") from None
