"""Copy a snapshot's views out of the ledger. The output appears whole or not at all."""

import glob
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from models.errors import InputError
from router.files.disk import is_held, locked, sync
from router.ledger.reader import Ledger
from router.ledger.schema.columns import literal
from router.ledger.schema.views import VIEWS
from router.ledger.storage.segments import parquet_options
from router.ledger.storage.views_file import STORAGE_VERSION

FORMATS = ("duckdb", "parquet", "csv")
_ROW_GROUP, _MEMORY_LIMIT = 2048, "300MB"

# A spreadsheet takes a cell that starts like this for a formula, in ASCII or in full width.
_FORMULA_START = r"^([\t\r\n]|[\s\p{Z}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"


# Besides the view `texts`, these columns may quote a prompt or an answer.
_QUOTES_REMOVED = {
    "attempts": "NULL::VARCHAR AS error",
    "feedback": "NULL::VARCHAR AS reason",
    "grades": "NULL::VARCHAR AS reason",
    "gradings": "list_transform(results, lambda r: struct_update(r, reason := NULL::VARCHAR)) AS results",
}


def export_ledger(
    ledger: Ledger, output: Path, file_format: str, views: Sequence[str], *, text: bool, overwrite: bool
) -> dict[str, int]:
    """Export views to a DuckDB file, one Parquet or CSV file, or a folder of them. Return the rows by
    view."""
    _check_output(ledger, output, overwrite)
    ledger.connection.execute("SET preserve_insertion_order = false; CREATE SCHEMA shown")
    for view in views:
        removal = f" REPLACE ({_QUOTES_REMOVED[view]})" if view in _QUOTES_REMOVED and not text else ""
        ledger.connection.execute(f"CREATE VIEW shown.{view} AS SELECT *{removal} FROM main.{view}")
    with _staging_folder(output) as staging:
        draft = staging / "export"
        if file_format == "duckdb":
            rows = _write_database(ledger, draft, views)
        elif len(views) == 1:
            rows = {views[0]: _write_file(ledger, draft, file_format, views[0])}
        else:
            draft.mkdir(mode=0o700)
            rows = {
                view: _write_file(ledger, draft / f"{view}.{file_format}", file_format, view)
                for view in views
            }
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            file.chmod(0o600)
            sync(file)
        if output.is_dir() or (output.exists() and draft.is_dir()):
            output.replace(staging / "previous")
        draft.replace(output)
    return rows


def _check_output(ledger: Ledger, output: Path, overwrite: bool) -> None:
    place, folder = output.resolve(), ledger.location.folder.resolve()
    if place.is_relative_to(folder):
        raise InputError(f"{output} is inside the ledger. Export to another place.")
    if not place.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Make it, or export to another place.")
    if place.is_dir():
        ours = {f"{view}.{suffix}" for view in VIEWS for suffix in FORMATS}
        entries = list(place.iterdir())
        if place == Path.cwd() or not all(each.name in ours and each.is_file() for each in entries):
            raise InputError(
                f"{output} is a folder with other uses. Name a new one, such as {output / 'export'}."
            )
        if not entries:
            return
    elif place.exists() and not place.is_file():
        raise InputError(f"{output} is not an ordinary file. Name a new file or folder.")
    if place.exists() and not overwrite:
        raise InputError(f"{output} exists. Add --force to replace it, or choose another name.")


@contextmanager
def _staging_folder(output: Path) -> Iterator[Path]:
    prefix = f".{output.name}.partial-"
    for abandoned in output.parent.glob(f"{glob.escape(prefix)}*"):
        if not is_held(abandoned):
            shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=output.parent) as name, locked(Path(name)):
        yield Path(name).absolute()


def _write_database(ledger: Ledger, path: Path, views: Sequence[str]) -> dict[str, int]:
    connection = ledger.connection
    # Each thread holds a whole row group, and DuckDB keeps written blocks in memory up to its limit.
    connection.execute(f"SET threads = 1; SET memory_limit = '{_MEMORY_LIMIT}'")
    connection.execute(
        f"ATTACH {literal(path)} AS export (STORAGE_VERSION '{STORAGE_VERSION}', ROW_GROUP_SIZE {_ROW_GROUP})"
    )
    rows = {
        view: connection.execute(f"CREATE TABLE export.{view} AS FROM shown.{view}").fetchall()[0][0]
        for view in views
    }
    connection.execute("CHECKPOINT export; DETACH export")
    return rows


def _write_file(ledger: Ledger, path: Path, file_format: str, view: str) -> int:
    connection = ledger.connection
    values, options = "*", parquet_options(view)
    if file_format == "csv":
        columns = connection.execute(
            f"SELECT column_name, column_type FROM (DESCRIBE shown.{view})"
        ).fetchall()
        values = ", ".join(f'{_csv_cell(name, sql_type)} AS "{name}"' for name, sql_type in columns)
        texts = ", ".join(f'"{name}"' for name, sql_type in columns if sql_type == "VARCHAR")
        options = f"FORMAT csv, HEADER, FORCE_QUOTE ({texts})"
    statement = f"COPY (SELECT {values} FROM shown.{view}) TO {literal(path)} ({options})"
    rows: int = connection.execute(statement).fetchall()[0][0]
    return rows


def _csv_cell(name: str, sql_type: str) -> str:
    value = f'"{name}"'
    if sql_type.endswith("[]"):
        return f"to_json({value})"
    if sql_type == "VARCHAR":
        return f"if(regexp_matches({value}, {literal(_FORMULA_START)}), '''' || {value}, {value})"
    return value
