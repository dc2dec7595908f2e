"""The break-even chart, with today's volume marked."""

from models.decision.results.decision import Decision
from models.wording import rounded
from tui.terminal.drawing import ChartLine, ChartMark, Drawing
from tui.terminal.figures import compact
from tui.terminal.summary import break_even_volume

PER = 1000
"""Costs are shown for this many accepted outputs, since one costs a fraction of a cent."""


def break_even_drawing(decision: Decision) -> Drawing:
    even, own = decision.shown_break_even, decision.headline
    title = f"Break-even: cost per {PER:,} accepted, by requests a day"
    if even is None or own is None or not even.curve:
        return Drawing(title)
    marks = []
    api_usd = even.curve[0].api_usd_per_accepted * PER
    if volume := break_even_volume(even):
        marks.append(ChartMark(f"break-even {compact(rounded(volume, 2))}", "X", volume, api_usd))
    if even.today_requests_per_day and own.cost_per_accepted_usd:
        today = even.today_requests_per_day
        marks.append(ChartMark(f"today {compact(today)}", "◆", today, own.cost_per_accepted_usd.value * PER))
    lines = [
        ChartLine(
            f"own ({own.basis})",
            [(each.requests_per_day, each.usd_per_accepted * PER) for each in even.curve],
        ),
        ChartLine("API", [(each.requests_per_day, each.api_usd_per_accepted * PER) for each in even.curve]),
    ]
    marks = [mark for mark in marks if mark.y > 0]
    return Drawing(title, lines, marks, y_text=_dollars, logarithmic=True)


def _dollars(value: float) -> str:
    return f"${value:.2f}" if 0.1 <= value < 0.999 else f"${compact(value)}"
