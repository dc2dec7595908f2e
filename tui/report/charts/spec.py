"""The pieces of a Vega-Lite chart. People's text enters only as data, never as a field or an expression."""

import math
import resource
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tui.report.palette import INK, MUTED, RULE

Spec = dict[str, Any]
Ticks = Literal["usd", "number", "points"]

FULL_WIDTH = 680
HALF_WIDTH = 328

_SHORT = "replace(format(datum.value, abs(datum.value) >= 1000 ? '{0}.3~s' : '{0}.3~r'), 'G', 'B')"
_TICK_LABELS: dict[Ticks, str] = {
    "usd": f"datum.value % 1 && datum.value >= 0.01 ? format(datum.value, '$.2f') : {_SHORT.format('$')}",
    "number": _SHORT.format(""),
    "points": "datum.value ? format(datum.value * 100, '+.3~r') : '0'",
}
_CONFIG: Spec = {
    "aria": False,
    "view": {"stroke": None},
    "text": {"color": INK},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": RULE,
        "gridWidth": 0.6,
        "labelColor": MUTED,
        "labelPadding": 5,
        "labelFlush": False,
        "labelSeparation": 8,
        "titleColor": MUTED,
        "titleFontWeight": "normal",
    },
}


class Font(NamedTuple):
    family: str
    size: float


def scaled(
    values: Iterable[float], ticks: Ticks | None, title: str | None = None, *, log: bool = False
) -> Spec:
    """Make a quantitative channel that spans `values`. Without `ticks` it has no axis."""
    known = list(values)
    low, high = min(known), max(known)
    if low == high:
        low, high = (low / 2, high * 2) if log else (low, high + 1)
    if log and len(_round_values(low, high)) < 2:
        # So narrow a range would leave the axis with no scale to read.
        near = _round_values(low / 4, high * 4)
        low, high = max(each for each in near if each <= low), min(each for each in near if each >= high)
    axis: Spec | None = None
    if ticks:
        axis = {"title": title, "labelExpr": _TICK_LABELS[ticks], "tickCount": 5}
        axis |= {"values": _round_values(low, high)} if log else {}
    scale = {"type": "log" if log else "linear", "domain": [low, high], "nice": False}
    return {"type": "quantitative", "scale": scale, "axis": axis}


def can_draw() -> bool:
    """Say whether charts can be drawn. The library's JavaScript engine reserves far more address space than
    it uses, and aborts the whole process under a limit of even 64 GB."""
    return resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY


def draw(spec: Spec, font: Font) -> str:
    """Render a chart as SVG. The first in a process takes about a second, and later ones a twentieth of
    that."""
    import vl_convert

    sizes = {"labelFontSize": font.size - 0.5, "titleFontSize": font.size - 0.5}
    own = {
        "font": font.family,
        "text": _CONFIG["text"] | {"fontSize": font.size},
        "axis": _CONFIG["axis"] | sizes,
    }
    return vl_convert.vegalite_to_svg(spec | {"config": _CONFIG | own}, allowed_base_urls=[])


def _round_values(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1,) if high / low > 300 else (1, 3) if high / low > 20 else (1, 2, 5)
    return [value for power in decades for step in steps if low <= (value := step * 10.0**power) <= high]


def layer(mark: str, rows: Sequence[Mapping[str, object]], **style: object) -> Spec:
    """Make a layer of marks. Each key of a row is a channel: x, x2, y, y2, text, detail, color or
    strokeDash."""
    encoding: Spec = {channel: {"field": channel} for channel in (rows[0] if rows else ())}
    for literal in encoding.keys() & {"color", "strokeDash"}:
        encoding[literal] |= {"type": "nominal", "scale": None}
    if mark == "line":
        encoding["order"] = {"value": None}
    return {"data": {"values": list(rows)}, "mark": {"type": mark, **style}, "encoding": encoding}


def chart(
    layers: Iterable[Spec], x: Spec, y: Spec, size: tuple[int, int], padding: tuple[int, int, int, int]
) -> Spec:
    """Join layers into a chart. `padding` (top, right, bottom, left) is fixed, as the font cannot be
    measured."""
    top, right, bottom, left = padding
    drawn = [each for each in layers if each["data"]["values"]]
    for each in drawn:
        for channel, scale in (("x", x), ("y", y)):
            if channel in each["encoding"]:
                each["encoding"][channel] |= scale
    return {
        "width": size[0] - left - right,
        "height": size[1] - top - bottom,
        "padding": {"top": top, "right": right, "bottom": bottom, "left": left},
        "autosize": "none",
        "background": None,
        "layer": drawn,
    }
