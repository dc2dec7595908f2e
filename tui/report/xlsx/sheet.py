"""A worksheet that is written from the top down. Text is always stored as text, never as a formula."""

import math
from collections.abc import Sequence
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range_abs

from tui.report import palette
from tui.report.document import Unit

Style = dict[str, Any]

MOST_CELL_CHARS = 32_000
LINE_POINTS = 13.5

TITLE: Style = {"font_size": 16, "bold": True}
HEADING: Style = {"font_size": 12, "bold": True, "font_color": palette.ACCENT}
HEADER: Style = {"font_color": palette.MUTED, "bottom": 1, "text_wrap": True, "valign": "bottom"}
ASIDE: Style = {"font_color": palette.MUTED}
TOTAL: Style = {"bold": True, "top": 1}
RIGHT: Style = {"align": "right"}
INDENTED: Style = {"align": "left", "indent": 1}
# Finance's own convention: blue for what may be typed over.
INPUT: Style = {"font_color": "#0000ff", "bg_color": "#fff9e5"}
DOLLARS: Style = {"num_format": "$#,##0;-$#,##0"}
PERCENT: Style = {"num_format": "0.0%"}

_NUMBER_FORMATS = {"share": "0.0%", "points": "+0.0%;-0.0%;0.0%", "ratio": "0.00", "count": "#,##0"}


def number_style(value: float, unit: Unit) -> Style:
    """Pick a format that shows about three significant digits. The cell keeps them all."""
    if unit in _NUMBER_FORMATS:
        return {"num_format": _NUMBER_FORMATS[unit]}
    decimals = 0 if value == round(value) else min(12, max(0, 2 - math.floor(math.log10(abs(value)))))
    decimals = 2 if unit == "USD" and decimals == 1 else decimals
    digits = "#,##0" + ("." + "0" * decimals if decimals else "")
    return {"num_format": {"USD": f"${digits};-${digits}", "ms": f'{digits} "ms"'}.get(unit, digits)}


class Sheet:
    def __init__(self, book: Workbook, name: str, widths: Sequence[int], *, emulated: bool) -> None:
        self.book, self.name, self.widths, self.row = book, name, widths, 0
        self.cells = book.add_worksheet(name)
        self._formats: dict[str, Any] = {}
        self._lines = 1.0
        self.cells.hide_gridlines(2)
        self.cells.set_landscape()
        self.cells.fit_to_pages(1, 0)
        for column, width in enumerate(widths):
            self.cells.set_column(column, column, width)
        self.line(name, TITLE)
        if emulated:
            warning = (
                "Emulated: some answers or capacities came from the emulator. Do not buy on these figures."
            )
            self.line(warning, {"bold": True, "font_color": palette.TONES["emulated"]})

    def text(self, column: int, text: str, style: Style | None = None, *, span: int = 1) -> None:
        look = self._format({"text_wrap": True} | (style or {}))
        if span > 1:
            self.cells.merge_range(self.row, column, self.row, column + span - 1, "", look)
        # The writer takes a text between <r> and </r> for its own XML.
        text = f"{text} " if text.startswith("<r>") else text
        self.cells.write_string(self.row, column, text[:MOST_CELL_CHARS], look)
        # Spreadsheets do not fit the height of a merged cell to its text.
        room = sum(self.widths[column : column + span]) * 10 / (style or {}).get("font_size", 10)
        lines = sum(max(1, math.ceil(len(line) / room)) for line in text.split("\n"))
        self._lines = max(self._lines, lines * (style or {}).get("font_size", 10) / 10)

    def number(self, column: int, value: float, style: Style) -> None:
        self.cells.write_number(self.row, column, value, self._format(style))

    def formula(self, column: int, formula: str, result: float | str, style: Style) -> None:
        """Write a formula, with the Decision's own figure as its `result` for viewers that do not
        calculate."""
        self.cells.write_formula(self.row, column, f"={formula}", self._format(RIGHT | style), result)

    def define(self, name: str, column: int, *, columns: int = 1, rows: int = 1) -> None:
        """Name the cells that start on this row."""
        area = xl_range_abs(self.row, column, self.row + rows - 1, column + columns - 1)
        self.book.define_name(name, f"='{self.name}'!{area}")

    def down(self) -> None:
        self.cells.set_row(self.row, min(409, 3 + LINE_POINTS * self._lines))
        self.row, self._lines = self.row + 1, 1

    def line(self, text: str, style: Style | None = None) -> None:
        self.text(0, text, style, span=min(len(self.widths), 7))
        self.down()

    def heading(self, text: str) -> None:
        self.down()
        self.line(text, HEADING)

    def headers(self, headers: Sequence[str], numeric: Sequence[bool]) -> None:
        for column, header in enumerate(headers):
            self.text(column, header, HEADER | (RIGHT if numeric[column] else (INDENTED if column else {})))
        self.down()

    def _format(self, style: Style) -> Any:
        key = repr(style)
        if key not in self._formats:
            self._formats[key] = self.book.add_format({"valign": "vcenter"} | style)
        return self._formats[key]
