"""Charts with a labelled row for each thing compared."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from tui.report.charts.spec import FULL_WIDTH, Spec, Ticks, chart, layer, scaled
from tui.report.document import Figure, clipped
from tui.report.palette import ACCENT, INK, MUTED, PALE_ACCENT

ROW_HEIGHT = 20
CHAR_WIDTH = 6
"""The width of a character in the widest font that a reader is likely to have."""


class ChartRow(NamedTuple):
    label: str
    figure: Figure
    colour: str = ACCENT


def bars(rows: Sequence[ChartRow], width: int = FULL_WIDTH, height: int | None = None) -> Spec:
    """Draw bars, with a whisker where a figure has a range. Given a `height`, labels stand above their
    bars."""
    ends = [max(row.figure.value or 0, row.figure.high or 0) for row in rows]
    solid = [{"x": 0, "x2": row.figure.value, "y": at, "color": row.colour} for at, row in enumerate(rows)]
    texts = [{"y": at, "text": row.figure.text} for at, row in enumerate(rows)]
    layers = [
        layer("rule", solid, strokeWidth=11),
        layer("rule", _spans(rows, INK), strokeWidth=1.2),
        # The values stand in a column, since one at the end of a whisker would be read as the whisker's.
        layer("text", texts, x="width", align="left", dx=8, fontWeight="bold"),
    ]
    x, labels = scaled([0, *ends], None), [row.label for row in rows]
    if height is None:
        return _labelled(labels, layers, x, width, right=70)
    above = [{"x": 0, "y": at, "text": clipped(text, width // CHAR_WIDTH)} for at, text in enumerate(labels)]
    layers.append(layer("text", above, align="left", dy=-13))
    return chart(layers, x, _down(max(len(rows), 4)), (width, height), (10, 56, 0, 0))


def intervals(rows: Sequence[ChartRow], ticks: Ticks, title: str, limit: tuple[float, str]) -> Spec:
    """Draw each estimate as a dot on its interval, against zero and a labelled limit."""
    spans = _spans(rows)
    dots = [{"x": row.figure.value, "y": at, "color": row.colour} for at, row in enumerate(rows)]
    layers = [
        layer("rule", [{"x": 0}], color=MUTED),
        *_limit(*limit),
        layer("rule", spans, strokeWidth=2.5, strokeCap="round"),
        layer("circle", dots, size=60, opacity=1),
    ]
    ends = [0, limit[0], *(end for row in rows for end in (row.figure.low or 0, row.figure.high or 0))]
    margin = (max(ends) - min(ends)) / 20
    x = scaled([min(ends) - margin, max(ends) + margin], ticks, title)
    return _labelled([row.label for row in rows], layers, x, FULL_WIDTH, right=50)


def tornado(rows: Sequence[tuple[str, float, float]], centre: float, title: str) -> Spec:
    """Draw a tornado chart. Each row is an input's label, and the results with that input low and high."""
    swings = [
        {"x": centre, "x2": end, "y": at, "color": colour}
        for at, (_, low, high) in enumerate(rows)
        for end, colour in sorted(
            ((low, PALE_ACCENT), (high, ACCENT)), key=lambda each: -abs(each[0] - centre)
        )
    ]
    ends = [centre, *(end for _, low, high in rows for end in (low, high))]
    layers = [layer("rule", swings, strokeWidth=11), layer("rule", [{"x": centre}], color=INK)]
    if min(ends) < 1 < max(ends):
        layers += _limit(1, "the API")
    return _labelled([label for label, _, _ in rows], layers, scaled(ends, "number", title), FULL_WIDTH, 30)


def stacks(rows: Sequence[tuple[str, Sequence[float]]], colours: Sequence[str], title: str) -> Spec:
    parts = [
        {"x": end - part, "x2": end, "y": at, "color": colour}
        for at, (_, stack) in enumerate(rows)
        for part, end, colour in zip(stack, accumulate(stack), colours, strict=True)
    ]
    x = scaled([0, *(sum(stack) for _, stack in rows)], "number", title)
    return _labelled([label for label, _ in rows], [layer("rule", parts, strokeWidth=12)], x, FULL_WIDTH, 30)


def _spans(rows: Sequence[ChartRow], colour: str | None = None) -> list[Spec]:
    return [
        {"x": row.figure.low, "x2": row.figure.high, "y": at, "color": colour or row.colour}
        for at, row in enumerate(rows)
        if row.figure.low is not None
    ]


def _limit(x: float, label: str) -> list[Spec]:
    return [
        layer("rule", [{"x": x}], color=INK, strokeDash=[3, 3]),
        layer("text", [{"x": x, "text": label}], y=-7, color=MUTED),
    ]


def _down(rows: int) -> Spec:
    y = scaled([-0.5, rows - 0.5], None)
    y["scale"]["reverse"] = True
    return y


def _labelled(labels: Sequence[str], layers: list[Spec], x: Spec, width: int, right: int) -> Spec:
    shown = [clipped(label, 34) for label in labels]
    left = 16 + CHAR_WIDTH * max(map(len, shown))
    top, bottom = (14, 34) if x["axis"] else (2, 2)
    names = layer("text", [{"y": at, "text": text} for at, text in enumerate(shown)], x=-left, align="left")
    size = (width, top + bottom + ROW_HEIGHT * len(labels))
    return chart([*layers, names], x, _down(len(labels)), size, (top, right, bottom, left))
