"""Charts of one quantity against another."""

from collections.abc import Sequence
from typing import NamedTuple

from tui.report.charts.spec import Spec, Ticks, chart, layer, scaled
from tui.report.palette import INK, MUTED


class Curve(NamedTuple):
    points: Sequence[tuple[float, float]]
    colour: str
    dashed: bool = False
    dotted: bool = False
    """Whether to mark each point, to show that it was measured."""


class Axis(NamedTuple):
    ticks: Ticks
    title: str | None = None
    log: bool = False
    marks: Sequence[tuple[float, str]] = ()
    """Labelled lines across the chart."""


def curves(drawn: Sequence[Curve], x: Axis, y: Axis, size: tuple[int, int]) -> Spec:
    points = [point for curve in drawn for point in curve.points]
    across, up = _scale(x, [each for each, _ in points]), _scale(y, [each for _, each in points])
    across["axis"]["grid"] = False
    lines = [
        {"x": at, "y": value, "detail": index, "color": curve.colour, "strokeDash": [5, 3] * curve.dashed}
        for index, curve in enumerate(drawn)
        for at, value in curve.points
    ]
    dots = [
        {"x": at, "y": value, "color": curve.colour}
        for curve in drawn
        if curve.dotted
        for at, value in curve.points
    ]
    layers = [
        layer("rule", [{"x": at} for at, _ in x.marks], color=INK, strokeDash=[2, 2], strokeWidth=0.8),
        layer("rule", [{"y": at} for at, _ in y.marks], color=INK, strokeWidth=0.8),
        *_labels_above(x.marks),
        layer(
            "text",
            [{"y": at, "text": text} for at, text in y.marks],
            x="width",
            dx=4,
            align="left",
            color=MUTED,
        ),
        layer("line", lines, strokeWidth=2, strokeJoin="round"),
        layer("circle", dots, size=32, opacity=1),
    ]
    return chart(layers, across, up, size, (16, 30 if y.marks else 16, 33, 52))


def _scale(axis: Axis, values: Sequence[float]) -> Spec:
    spanned = [*values, *(at for at, _ in axis.marks), *([] if axis.log else [0])]
    return scaled(spanned, axis.ticks, axis.title, log=axis.log)


def _labels_above(marks: Sequence[tuple[float, str]]) -> list[Spec]:
    """Label the marks. Two labels are aligned away from each other, so that they never overlap."""
    sides = ("right", "left") if len(marks) == 2 else ("center",) * len(marks)
    return [
        layer("text", [{"x": at, "text": text}], y=-7, align=side, dx={"right": -2, "left": 2}.get(side, 0))
        for (at, text), side in zip(sorted(marks), sides, strict=True)
    ]
