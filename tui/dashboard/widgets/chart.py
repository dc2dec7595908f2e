"""A line chart in a box, with its legend in the border."""

import re

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from models.text import printable
from tui.dashboard.colours import series_colour
from tui.terminal.drawing import MARKERS, Drawing, plot_rows

_RUNS = re.compile(r"([\u2800-\u28ff]+)|(•+)|(-+)|(\++)|[^\u2800-\u28ff•+-]+")
"""Matches a run of one kind of character, with a group for each of MARKERS."""


class LineChart(Widget):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id, classes="box")
        self.display = False
        self.drawing = Drawing("")
        self._rows: list[Strip] = []
        self._drawn_size = self.size

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())

    def show(self, drawing: Drawing) -> None:
        if drawing != self.drawing:
            self.drawing = drawing
            self._draw()

    def render_line(self, y: int) -> Strip:
        if (size := self.size) != self._drawn_size:
            self._drawn_size, self._rows = size, self._coloured(plot_rows(self.drawing, *size))
        return self._rows[y] if y < len(self._rows) else Strip.blank(size.width, self.rich_style)

    def _draw(self) -> None:
        """Draw the chart at the size that it last had, so that a hidden chart is ready to be shown."""
        drawing, legend = self.drawing, Text()
        for index, line in enumerate(drawing.lines):
            if drawing.placed(line.points):
                sample, colour = MARKERS[index][1], series_colour(self.app, index).hex
                legend.append(f"{sample} {printable(line.label)}  ", colour)
        self.display, self._rows = bool(legend), self._coloured(plot_rows(drawing, *self._drawn_size))
        legend.append("".join(f"{mark.symbol} {mark.label}  " for mark in drawing.marks))
        legend.rstrip()
        self.border_title, self.border_subtitle = Text(printable(drawing.title)), legend
        self.refresh()

    def _coloured(self, rows: list[str]) -> list[Strip]:
        """Colour each line by its texture, which takes half as long as reading plotext's own colours."""
        styles: dict[int | None, Style] = {None: self.rich_style}
        for index in range(len(MARKERS)):
            styles[index + 1] = self.rich_style + Style(color=series_colour(self.app, index).rich_color)
        return [Strip(Segment(run[0], styles[run.lastindex]) for run in _RUNS.finditer(row)) for row in rows]
