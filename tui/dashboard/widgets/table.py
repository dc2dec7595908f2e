"""A table that can be filtered and sorted, and that keeps its place when its rows are refreshed."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import DataTable

from tui.terminal.console import plain

_LEAST_COLUMNS = 12


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None
    """What a figure sorts by. Text sorts by itself."""
    style: str = ""


@dataclass(frozen=True)
class TableRow:
    key: tuple[str | None, ...]
    cells: Sequence[Cell]


class SortableTable(DataTable[Text]):
    BINDINGS = [Binding("s", "sort_next", "Sort")]

    def __init__(self, title: str, headers: Sequence[str], *, id: str, text_columns: int = 1) -> None:
        super().__init__(id=id, cursor_type="row", classes="box", cell_padding=1)
        self.border_title = title
        self.shown: list[TableRow] = []
        self._headers, self._text_columns = headers, text_columns
        self._all: Sequence[TableRow] = ()
        self._wanted = ""
        self._sorting: tuple[int, bool] | None = None
        self._drawn_size = self.size
        self._drawn_widths: dict[int, int] = {}

    @property
    def is_current(self) -> bool:
        """Whether this table has the focus, or was the last on its page to have it."""
        return self.has_class("-current")

    def watch_has_focus(self, has_focus: bool) -> None:
        """Mark the current table with a class, so that a change of tab restyles nothing."""
        if has_focus and not self.is_current:
            page = next(each for each in self.ancestors if isinstance(each, VerticalScroll | Screen))
            for table in page.query(SortableTable):
                table.set_class(table is self, "-current")

    def on_resize(self, event: events.Resize) -> None:
        """Ignore a resize to the same size, which Textual sends whenever the tab is shown."""
        event.prevent_default(self.size == self._drawn_size)
        self._drawn_size = self.size
        if self.columns and self._narrowed() != self._drawn_widths:
            self._redraw()

    @property
    def chosen(self) -> TableRow | None:
        return self.shown[self.cursor_row] if 0 <= self.cursor_row < len(self.shown) else None

    def show(self, rows: Sequence[TableRow], headers: Sequence[str] | None = None) -> None:
        if rows != self._all or not self.columns or (headers and headers != self._headers):
            self._all, self._headers = rows, headers or self._headers
            self._redraw()

    def keep_matching(self, text: str) -> None:
        if (wanted := text.strip().casefold()) != self._wanted:
            self._wanted = wanted
            self._redraw()

    def action_sort_next(self) -> None:
        """Sort by each column in turn, down and then up, and at last restore the original order."""
        column, descending = self._sorting or (-1, False)
        following = (column, False) if descending else (column + 1, True)
        self._sorting = following if following[0] < len(self._headers) else None
        self._redraw()

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        self._sorting = (event.column_index, self._sorting != (event.column_index, True))
        self._redraw()

    def _redraw(self) -> None:
        chosen, scrolled = self.chosen, self.scroll_offset
        self.shown = [
            row for row in self._all if any(self._wanted in cell.text.casefold() for cell in row.cells)
        ]
        arrows = {}
        if self._sorting:
            column, descending = self._sorting
            self.shown.sort(key=lambda row: _order(row.cells[column]), reverse=descending)
            arrows[column] = "▼" if descending else "▲"
        self.clear(columns=True)
        widths = self._drawn_widths = self._narrowed()
        for index, header in enumerate(self._headers):
            self.add_column(
                self._aligned(index, Cell(header + arrows.get(index, ""))), width=widths.get(index)
            )
        for row in self.shown:
            self.add_row(
                *(self._aligned(*each) for each in enumerate(row.cells)), height=None if widths else 1
            )
        self.border_subtitle = f"{len(self.shown)} of {len(self._all)} match" if self._wanted else ""
        keys = [row.key for row in self.shown]
        if chosen and chosen.key in keys:
            self.move_cursor(row=keys.index(chosen.key), scroll=False)
            self.call_after_refresh(self.scroll_to, *scrolled, animate=False)

    def _narrowed(self) -> dict[int, int]:
        """Give the widths at which to wrap columns of words, so that no figure is pushed off the screen."""
        if not self.size.width or self._text_columns >= len(self._headers):
            return {}
        rows = [[cell_len(cell.text) for cell in row.cells] for row in self._all]
        headers = [cell_len(header) + 1 for header in self._headers]  # A sorted column has an arrow.
        widths = [max(column) for column in zip(headers, *rows, strict=True)]
        room = self.size.width - self.styles.scrollbar_size_vertical - 2 * self.cell_padding * len(widths)
        narrowed: dict[int, int] = {}
        while sum(widths) > room:
            able = [at for at in range(self._text_columns) if widths[at] > max(headers[at], _LEAST_COLUMNS)]
            if not able:
                break
            column = min(able, key=lambda at: sum(row[at] >= widths[at] for row in rows))
            narrowed[column] = widths[column] = widths[column] - 1
        return narrowed

    def _aligned(self, column: int, cell: Cell) -> Text:
        text = plain(" ".join(cell.text.split()), cell.style)
        text.justify = "left" if column < self._text_columns else "right"
        return text


def _order(cell: Cell) -> tuple[bool, float, str]:
    return cell.order is not None, cell.order or 0, cell.text.casefold()
