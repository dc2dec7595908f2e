"""Horizontal bars on one scale, each with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from models.interval import Interval
from tui.terminal.console import plain

_LEAST_BAR_COLUMNS = 10


@dataclass(frozen=True)
class Bar:
    label: str
    interval: Interval | None
    figure: str
    note: Text
    colour: str


@dataclass(frozen=True)
class Bars:
    """A rich renderable, which fits itself to the room it gets."""

    bars: Sequence[Bar]
    limit: float | None = None
    """Where the scale ends, so that one huge bar does not flatten the rest."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        figure_columns = max(len(bar.figure) for bar in self.bars)
        note_columns = max(bar.note.cell_len for bar in self.bars)
        spare = options.max_width - figure_columns - note_columns - 3
        label_columns = max(
            4, min(max(plain(bar.label).cell_len for bar in self.bars), spare - _LEAST_BAR_COLUMNS)
        )
        longest = max((bar.interval.high for bar in self.bars if bar.interval), default=0)
        scale = min(longest, self.limit or longest) or 1
        for bar in self.bars:
            label = plain(bar.label)
            label.truncate(label_columns, overflow="ellipsis", pad=True)
            drawn = Text(draw(bar.interval, scale, max(1, spare - label_columns)), bar.colour)
            figure, gap = f" {bar.figure:>{figure_columns}} ", " " * (1 + note_columns - bar.note.cell_len)
            yield Text.assemble(label, figure, bar.note, gap, drawn, no_wrap=True)


def draw(interval: Interval | None, scale: float, columns: int) -> str:
    """Draw a bar that is solid up to the low end and shaded across the interval, with a stroke at the
    estimate."""
    if interval is None:
        return " " * columns
    value, low, high = (round(each / scale * columns) for _, each in interval)
    cells = ["▇"] * low + ["░"] * (max(high, 1) - low)
    if high > low:
        cells[max(low, value - 1)] = "┃"
    if high > columns:
        cells[columns - 1 :] = "▶"
    return "".join(cells).ljust(columns)
