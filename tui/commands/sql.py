"""`breakeven sql`: query the ledger."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from router.ledger.query import QueryResult, run_query
from router.ledger.reader import open_ledger
from router.settings.load import load_settings
from tui.commands.common.options import config_option, json_option
from tui.terminal.console import console, plain, remark

MAX_CELL_CHARACTERS = 400
_MIN_COLUMN_WIDTH = 24


@click.command("sql")
@click.argument("query")
@config_option
@click.option(
    "--max-rows",
    type=click.IntRange(1, 100_000),
    default=100,
    show_default=True,
    help="Rows to show. --json always gives them all.",
)
@json_option
def command(query: str, config_path: Path, max_rows: int, as_json: bool) -> None:
    """Run one read-only DuckDB QUERY on the ledger, even while the router writes.

    The views are tasks, attempts, grades, gradings, texts, feedback, labels, measurements and runs.
    "DESCRIBE attempts" lists a view's columns. Times are in UTC.
    """
    with open_ledger(load_settings(config_path)) as ledger:
        for warning in ledger.warnings:
            remark(f"Warning: {warning}")
        result = run_query(ledger, query, None if as_json else max_rows + 1)
        if as_json:
            _stream_json(result.rows)
        else:
            _show(result, max_rows)


def _stream_json(rows: Iterable[dict[str, Any]]) -> None:
    """Print a JSON array one row at a time, so that a result of any size takes little memory."""
    stdout, opened = sys.stdout, False
    for row in rows:
        stdout.write((",\n" if opened else "[\n") + json.dumps(row))
        opened = True
    stdout.write("\n]\n" if opened else "[]\n")
    stdout.flush()


def _show(result: QueryResult, max_rows: int) -> None:
    rows = [list(row.values()) for row in result.rows]
    cells = [[_cell(value) for value in row] for row in rows[:max_rows]]
    headers, screen = [plain(name) for name in result.columns], console()
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(headers, *cells, strict=True)]
    if cells and sum(min(width, _MIN_COLUMN_WIDTH) + 3 for width in widths) > screen.width:
        screen.print(_records(headers, cells))
    else:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, header in enumerate(headers):
            is_numeric = any(type(row[index]) in (int, float) for row in rows)
            table.add_column(header, justify="right" if is_numeric else "left", overflow="fold")
        for row in cells:
            table.add_row(*row)
        screen.print(table)
    if len(rows) > max_rows:
        remark(f"These are the first {max_rows:,} rows. Use --max-rows or --json for more.")
    elif not rows:
        remark("No rows.")


def _records(headers: list[Text], cells: list[list[Text]]) -> Table:
    """Lay out one value per line, for rows that are too wide for the terminal."""
    table = Table(box=box.HORIZONTALS, show_header=False, show_edge=False, pad_edge=False)
    table.add_column(style="bold", overflow="fold")
    table.add_column(overflow="fold")
    for row in cells:
        for header, cell in zip(headers, row, strict=True):
            table.add_row(header, cell)
        table.add_section()
    return table


def _cell(value: object) -> Text:
    if value is None:
        return plain("NULL", "dim")
    if isinstance(value, float):
        return plain(f"{value:.12g}")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return plain(text if len(text) <= MAX_CELL_CHARACTERS else f"{text[:MAX_CELL_CHARACTERS]}…")
