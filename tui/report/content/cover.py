"""Page one, for the person who signs. Its texts are clipped so that it fits; later pages give them whole."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import get_args

from models.decision.results.decision import Decision
from models.decision.results.options import Option
from models.provenance import Basis
from models.wording import counted, dollars
from tui.report.content import cells
from tui.report.content.cover_charts import cover_charts
from tui.report.document import Cover, Figure, Finding, KeyFigure, Mark, Share, clipped
from tui.terminal import figures

ANSWERS = {
    "justified": Mark("Yes", "good"),
    "not_justified": Mark("No", "bad"),
    "undecided": Mark("Not proven yet", "open"),
}
NO_PAYBACK = "not in term"

# Page one's room, in lines of its small type, on US Letter and in the widest font that a reader may have.
SPARE_LINES = 25
COLUMN_CHARS = 46


def cover_of(decision: Decision) -> Cover:
    sentence, next_step = clipped(decision.sentence, 400), clipped(decision.next_step, 260)
    notices = tuple(_notices(decision))
    room = SPARE_LINES - 1.4 * _lines(sentence, 80) - 1.2 * _lines(next_step, 90)
    room -= sum(0.9 + _lines(notice.text, 100) for notice in notices)
    reasons = _fitting([reason.text for reason in decision.reasons], room)
    reversals = _fitting(decision.reversals, room)
    return Cover(
        question="Should we own the GPUs?",
        verdict=decision.verdict,
        answer=ANSWERS[decision.verdict],
        sentence=sentence,
        next_step=next_step,
        notices=notices,
        figures=(_saving(decision), _cash(decision), _payback(decision), _volume(decision)),
        charts=cover_charts(decision),
        reasons=tuple(
            Finding(cells.status_mark(reason.status), text)
            for reason, text in zip(decision.reasons, reasons, strict=False)
        ),
        reversals=reversals,
        shares=tuple(_share(decision, basis) for basis in get_args(Basis) if _is_shown(decision, basis)),
        more=_more(decision, len(reasons), len(reversals)),
    )


def _lines(text: str, line_chars: int) -> int:
    return len(textwrap.wrap(text, line_chars))


def _fitting(texts: Sequence[str], room_lines: float) -> tuple[str, ...]:
    """Keep as many of the first texts as fit a column, and at least one."""
    short = [clipped(text, 200) for text in texts]
    ends = accumulate(_lines(text, COLUMN_CHARS) + 0.35 for text in short)
    return tuple(short[: max(1, sum(end <= room_lines for end in ends))])


def _notices(decision: Decision) -> Iterator[Finding]:
    if decision.emulated:
        text = "Some answers or capacities came from the emulator. Do not buy on these figures."
        yield Finding(cells.basis("emulated"), text)
    if decision.overrides:
        changes = clipped(", ".join(decision.overrides), 140)
        yield Finding(Mark("scenario", "open"), f"Not the config as it stands, but with {changes}.")
    if decision.if_judge_is_right:
        text = "A model graded the answers, and people's labels have not yet confirmed it."
        yield Finding(Mark("if the judge is right", "open"), text)


def _saving(decision: Decision) -> KeyFigure:
    own = decision.headline
    saving = own.monthly_saving_usd if own else None
    # Two digits, as in the sentence, unless they hide the range.
    digits = 3 if saving and dollars(saving.low) == dollars(saving.high) else 2
    rounded = partial(dollars, digits=digits)
    shown, label = cells.figure(saving, "USD", rounded), "Saving a month"
    if saving is None:
        shown = replace(shown, note=_why_unknown(decision))
    elif saving.value < 0:
        # The number stays the saving, below zero, as it is everywhere else.
        label = "Premium a month" if decision.rules.api_excluded else "Loss a month"
        worst, best = rounded(-saving.low), rounded(abs(saving.high))
        note = f"{best} to {worst}" if saving.high < 0 else f"from losing {worst} to saving {best}"
        shown = replace(shown, text=rounded(-saving.value), note=note)
    elif decision.verdict != "justified":
        label = "Saving, on paper only" if decision.verdict == "not_justified" else "Saving, if confirmed"
        shown = replace(shown, note=f"a month; {shown.note}")
    return KeyFigure("Saving a month", label, shown, cells.projected(decision))


def _cash(decision: Decision) -> KeyFigure:
    own = decision.headline
    note = _why_unknown(decision)
    if own and own.fleet:
        note = f"for {counted(own.fleet.nodes, 'node')}, {counted(own.fleet.gpus, 'GPU')} in all"
        note += ", shared with other experiments" if decision.demand.fleet_share < 1 else ""
    shown = replace(cells.usd(own.cash_committed_usd if own else None), note=note)
    return KeyFigure("Cash committed", "Cash committed", shown, cells.projected(decision))


def _payback(decision: Decision) -> KeyFigure:
    own = decision.headline
    shown = Figure(None, figures.UNKNOWN, note=_why_unknown(decision))
    if own and own.npv_usd is not None:
        shown = replace(payback(own), note=f"net present value {dollars(own.npv_usd)}")
    return KeyFigure("Payback in months", "Payback", shown, cells.projected(decision))


def payback(option: Option) -> Figure:
    months = option.payback_months
    return Figure(months, NO_PAYBACK if months is None else counted(months, "month"), "count")


def _volume(decision: Decision) -> KeyFigure:
    even = decision.break_even
    if even is None:
        shown = Figure(None, figures.UNKNOWN, note=_why_unknown(decision))
    elif even.requests_per_day is None:
        shown = Figure(None, "none", note="the API is cheaper at any volume")
    else:
        note = "requests a day"
        if even.today_requests_per_day:
            note += f"; now {figures.compact(even.today_requests_per_day)}"
        if len(even.crossings) > 1:
            lasting = even.always_above_requests_per_day
            note += f"; for good from {figures.compact(lasting)}" if lasting else "; it does not last"
        shown = replace(cells.figure(even.requests_per_day, "count", figures.compact), note=note)
    return KeyFigure("Break-even requests a day", "Break-even volume", shown, cells.projected(decision))


def _why_unknown(decision: Decision) -> str:
    if decision.break_even and decision.demand.requests_per_day is None:
        return "until the volume is known"
    return "see the next step"


def _is_shown(decision: Decision, basis: Basis) -> bool:
    """List every basis, even with no inputs, except "emulated" when nothing was emulated."""
    return basis != "emulated" or basis in decision.provenance


def _share(decision: Decision, basis: Basis) -> Share:
    kinds = dict.fromkeys(
        each.name.split(" of ")[0].lower() for each in decision.inputs if each.basis == basis
    )
    first = list(kinds)[:3]
    examples = ", ".join(first) + ("…" if len(kinds) > len(first) else "")
    return Share(basis, decision.provenance.get(basis, 0), clipped(examples, 80))


def _more(decision: Decision, reasons: int, reversals: int) -> str:
    left = (
        (len(decision.reasons) - reasons, "more condition"),
        (len(decision.reversals) - reversals, "more reversal"),
        (len(decision.warnings), "warning"),
    )
    parts = [counted(number, noun) for number, noun in left if number > 0]
    return f"Overleaf: {', '.join(parts)}." if parts else ""
