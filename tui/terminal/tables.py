"""Terminal tables, of figures and of labelled lines."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from tui.terminal.console import plain


def figures_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> Table:
    """Make a table whose first `text_columns` hold words. They fold on a narrow screen, and figures never
    do."""
    table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=True)
    for header in headers[:text_columns]:
        table.add_column(plain(header), overflow="fold")
    for header in headers[text_columns:]:
        table.add_column(plain(header), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def hanging(rows: Iterable[tuple[Text, str]]) -> Table:
    """Lay out labelled texts so that each text wraps beside its label."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(label, plain(text))
    return grid


def labelled_lines(lines: Iterable[tuple[str, str]]) -> Table:
    return hanging((plain(label, "bold"), text) for label, text in lines)
