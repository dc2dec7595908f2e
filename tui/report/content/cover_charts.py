"""The two pictures of page one: what each way costs, and at what volume owning pays."""

from models.decision.results.decision import Decision
from models.decision.results.options import Option
from tui.report.charts.curves import Axis, Curve, curves
from tui.report.charts.rows import CHAR_WIDTH, ChartRow, bars
from tui.report.charts.spec import HALF_WIDTH
from tui.report.content import cells
from tui.report.document import Chart, Key, clipped
from tui.report.palette import ACCENT, API, PALE_ACCENT
from tui.terminal.figures import marked
from tui.terminal.summary import break_even_volume

HEIGHT = 144
LABEL_CHARS = HALF_WIDTH // CHAR_WIDTH


def cover_charts(decision: Decision) -> tuple[Chart, ...]:
    costs = _costs(decision)
    by_volume = _break_even(decision, "That cost by volume" if costs else "Cost per 1,000 accepted")
    return tuple(chart for chart in (costs, by_volume) if chart)


def _costs(decision: Decision) -> Chart | None:
    """Chart the best option of each kind. For owning, that is the one that the verdict is about."""
    by_kind = {option.kind: option for option in reversed(decision.options) if option.cost_per_accepted_usd}
    if (own := decision.headline) and own.cost_per_accepted_usd:
        by_kind["owned"] = own
    rows = sorted((_row(option) for option in by_kind.values()), key=lambda row: row.figure.value or 0)
    if len(rows) < 2:
        return None
    return Chart(
        marked("Cost per 1,000 accepted outputs", emulated=decision.emulated), bars(rows, HALF_WIDTH, HEIGHT)
    )


def _row(option: Option) -> ChartRow:
    standing = (
        f" ({option.verdict.replace('_', ' ')})" if option.verdict and option.verdict != "justified" else ""
    )
    label = clipped(option.label, LABEL_CHARS - len(standing)) + standing
    colour = {"api": API, "owned": ACCENT}.get(option.kind, PALE_ACCENT)
    return ChartRow(label, cells.usd_per_thousand(option.cost_per_accepted_usd), colour)


def _break_even(decision: Decision, title: str) -> Chart | None:
    even = decision.shown_break_even
    if even is None or len(even.curve) < 2:
        return None
    # Per accepted output, as the break-even is: monthly bills would cross elsewhere when quality differs.
    own = [(point.requests_per_day, point.usd_per_accepted * 1000) for point in even.curve]
    api = [(point.requests_per_day, point.api_usd_per_accepted * 1000) for point in even.curve]
    marks = ((break_even_volume(even), "break-even"), (even.today_requests_per_day, "today"))
    volume = Axis("number", "requests a day", log=True, marks=[(at, text) for at, text in marks if at])
    spec = curves(
        [Curve(api, API, dashed=True), Curve(own, ACCENT)],
        volume,
        Axis("usd", log=True),
        (HALF_WIDTH, HEIGHT),
    )
    data = cells.table(
        (
            "Requests a day",
            "Nodes",
            "Owning a month",
            "API a month",
            "Owning per accepted",
            "API per accepted",
        ),
        (
            (
                cells.count(point.requests_per_day),
                cells.count(point.nodes),
                *map(cells.usd, (point.usd_per_month, point.api_usd_per_month)),
                *map(cells.usd, (point.usd_per_accepted, point.api_usd_per_accepted)),
            )
            for point in even.curve
        ),
    )
    legend = (Key("Own", ACCENT), Key("API", API, dashed=True))
    return Chart(marked(title, emulated=decision.emulated), spec, legend, data)
