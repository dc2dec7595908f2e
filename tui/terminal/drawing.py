"""What a line chart shows, and its rows of characters. This is the only place that knows plotext."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import plotext

from tui.terminal.figures import compact

MARKERS = (("braille", "··"), ("•", "••"), ("-", "--"), ("+", "++"))
"""Each line has a texture as well as a colour: plotext's name for it, and a sample for the legend."""
_COLUMNS_PER_TICK = 14
_CLOCK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")

Point = tuple[float, float]


@dataclass(frozen=True)
class ChartLine:
    label: str
    points: Sequence[Point]


@dataclass(frozen=True)
class ChartMark:
    """A single point, drawn as one character."""

    label: str
    symbol: str
    x: float
    y: float


@dataclass(frozen=True)
class Drawing:
    title: str
    lines: Sequence[ChartLine] = ()
    marks: Sequence[ChartMark] = ()
    x_is_time: bool = False
    """Whether x is in seconds since the Unix epoch."""
    y_text: Callable[[float], str] = compact
    logarithmic: bool = False
    """Whether both axes are logarithmic."""
    y_limit: float = math.inf
    """Higher points are drawn at this height."""

    def placed(self, points: Sequence[Point]) -> list[Point]:
        """Convert points to the chart's scale."""
        limited = [(x, min(y, self.y_limit)) for x, y in points]
        if not self.logarithmic:
            return limited
        return [(math.log10(x), math.log10(y)) for x, y in limited if min(x, y) > 0]


def plot_rows(drawing: Drawing, width: int, height: int) -> list[str]:
    lines = [
        (marker, points)
        for (marker, _), line in zip(MARKERS, drawing.lines, strict=False)
        if (points := drawing.placed(line.points))
    ]
    if not lines or height < 2:
        return []
    lines.sort(key=lambda line: len(line[1]) > 2)  # A limit goes under the data that crosses it.
    lines += [(mark.symbol, at) for mark in drawing.marks if (at := drawing.placed([(mark.x, mark.y)]))]
    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plotsize(width, height)
    plotext.theme("clear")
    plotext.frame(False)
    _label_x(drawing, [x for _, points in lines for x, _ in points], width)
    bottom, top = _label_y(drawing, [y for _, points in lines for _, y in points], height - 1)
    for marker, points in lines:
        xs, ys = zip(*points, strict=True)
        if marker == "braille":
            # plotext spreads braille dots from edge to edge, but ticks and marks between rows' centres.
            ys = tuple(y + 1.5 * (top + bottom - 2 * y) / (4 * (height - 1) - 1) for y in ys)
        plotext.plot(xs, ys, marker=marker)
    return _ESCAPES.sub("", plotext.build()).splitlines()


def _label_x(drawing: Drawing, xs: list[float], width: int) -> None:
    left, right = min(xs), max(max(xs), min(xs) + 1e-3)
    most = max(2, width // _COLUMNS_PER_TICK)
    plotext.xlim(left, right)
    if drawing.x_is_time:
        step_s = next((each for each in _CLOCK_STEPS_S if (right - left) / each <= most), 86_400)
        times, form = _multiples(step_s, left, right), "%H:%M:%S" if step_s < 60 else "%H:%M"
        plotext.xticks(times, [datetime.fromtimestamp(each, UTC).strftime(form) for each in times])
    else:
        ticks = _ticks(drawing, left, right, most)
        plotext.xticks(list(ticks), [compact(value) for value in ticks.values()])


def _label_y(drawing: Drawing, ys: list[float], rows: int) -> tuple[float, float]:
    bottom = min(ys) if drawing.logarithmic else 0
    top = max(max(ys), bottom + 1e-3) + (max(ys) - bottom) * 0.05
    ticks = _ticks(drawing, bottom, top, max(4, (rows + 1) // 2))
    # Of two labels on one row, plotext would keep either.
    kept = {int(0.5 + (rows - 1) * (tick - bottom) / (top - bottom)): tick for tick in ticks}.values()
    plotext.ylim(bottom, top)
    plotext.yticks(list(kept), [f"{drawing.y_text(ticks[tick])} " for tick in kept])
    return bottom, top


def _ticks(drawing: Drawing, low: float, high: float, most: int) -> dict[float, float]:
    """Map the position of each tick to the value that it stands for."""
    if drawing.logarithmic:
        return {tick: 10**tick for tick in _decade_ticks(low, high, most)}
    return {tick: tick for tick in _round_ticks(low, high, most)}


def _multiples(step: float, low: float, high: float) -> list[float]:
    return [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _round_ticks(low: float, high: float, most: int) -> list[float]:
    """Place ticks at multiples of 1, 2 or 5 times a power of ten, since plotext's own read 28.8, 52.5,
    76.2."""
    unit = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= most)
    return _multiples(step, low, high)


def _decade_ticks(low: float, high: float, most: int) -> list[float]:
    decades = range(math.floor(low), math.ceil(high) + 1)
    ticks: list[float] = []
    for factors in ((1, 2, 5), (1, 3), (1,)):
        ticks = [
            tick for each in decades for times in factors if low <= (tick := each + math.log10(times)) <= high
        ]
        if len(ticks) <= most + 1:
            break
    return ticks[:: math.ceil(len(ticks) / (most + 1)) or 1]
