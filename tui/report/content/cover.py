"""Page one, for the person who signs. Its texts are clipped so that it fits; later pages give them whole."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import get_args

from models.catalogue.hardware import node_noun
from models.decision.results.decision import Decision
from models.decision.results.notes import Input
from models.decision.results.options import Option, Reason, Verdict
from models.economics.cash import Purchase
from models.portfolio.results import PortfolioDecision
from models.provenance import Basis
from models.wording import about, counted, dollars
from tui.report.content import cells
from tui.report.content.cover_charts import cover_charts
from tui.report.document import Cover, Figure, Finding, KeyFigure, Mark, Share, clipped
from tui.terminal import figures
from tui.terminal.next_command import next_command
from tui.terminal.summary import break_even_volume, plan_facts, risks, saves_evenly

QUESTION = "Should we own GPUs?"
_ANSWERS = {
    "justified": Mark("Yes", "good"),
    "not_justified": Mark("No", "bad"),
    "undecided": Mark("Undecided", "open"),
}
_LEANINGS = {
    "yes": Mark("Leaning yes", "open"),
    "no": Mark("Leaning no", "open"),
    "almost_surely_no": Mark("Almost surely no", "bad"),
}

# Page one's room, in lines of its small type, on US Letter and in the widest font that a reader may have.
SPARE_LINES = 32
COLUMN_CHARS = 46
CHART_LINES = 12
SIGNATURE_LINES = 3
LEAST_LINES = 7


def cover_of(decision: Decision) -> Cover:
    notices = tuple(notices_of(decision, judged=decision.if_judge_is_right))
    tiles, exported = _key_figures(decision)
    cover = Cover(
        question=QUESTION,
        verdict=decision.verdict,
        answer=_LEANINGS[decision.leaning]
        if decision.leaning
        else answer_of(decision.verdict, waits=bool(decision.wait_until)),
        notices=notices,
        figures=tiles,
        exported=exported,
        facts=tuple(each for each in plan_facts(decision) if each[0] != "Cash"),
        charts=cover_charts(decision),
        shares=shares_of(decision.inputs),
    )
    return completed(cover, decision, risks(decision), SPARE_LINES)


def answer_of(verdict: Verdict, *, waits: bool) -> Mark:
    return Mark("Yes, but not yet", "good") if verdict == "justified" and waits else _ANSWERS[verdict]


def completed(
    cover: Cover, decision: Decision | PortfolioDecision, doubts: Sequence[str], room_lines: float
) -> Cover:
    """Add the sentence and the next step, and then as many conditions and risks as there is room for."""
    sentence, next_step = clipped(decision.sentence, 480), clipped(decision.next_step, 260)
    command, facts = next_command(decision), tuple((label, clipped(text, 240)) for label, text in cover.facts)
    next_step += f" {command.purpose}"
    room_lines -= 1.4 * _lines(sentence, 80) + 1.2 * (_lines(next_step, 90) + _lines(command.line, 80))
    room_lines -= sum(0.9 + _lines(notice.text, 100) for notice in cover.notices)
    room_lines -= sum(_lines(text, 105) + 0.15 for _, text in facts)
    room_lines -= SIGNATURE_LINES * (decision.verdict == "justified")
    if cover.charts and room_lines < LEAST_LINES:  # Later pages have their figures.
        cover, room_lines = replace(cover, charts=()), room_lines + CHART_LINES
    reasons: Sequence[Reason] = decision.reasons
    texts, shown = _fitting([each.text for each in reasons], room_lines), _fitting(doubts, room_lines)
    left = ((len(reasons) - len(texts), "more condition"), (len(doubts) - len(shown), "more risk"))
    more = " and ".join(counted(number, noun) for number, noun in left if number)
    return replace(
        cover,
        sentence=sentence,
        next_step=next_step,
        command=command.line,
        facts=facts,
        reasons=tuple(
            Finding(cells.status_mark(each.status), text) for each, text in zip(reasons, texts, strict=False)
        ),
        reversals=shown,
        more=f"The next pages give {more}." if more else "",
    )


def _lines(text: str, line_chars: int) -> int:
    return len(textwrap.wrap(text, line_chars))


def _fitting(texts: Sequence[str], room_lines: float) -> tuple[str, ...]:
    """Keep as many of the first texts as fit a column, and at least one."""
    short = [clipped(text, 280) for text in texts]
    ends = accumulate(_lines(text, COLUMN_CHARS) + 0.35 for text in short)
    return tuple(short[: max(1, sum(end <= room_lines for end in ends))])


def notices_of(decision: Decision | PortfolioDecision, *, judged: bool) -> Iterator[Finding]:
    if decision.emulated:
        text = "Some answers or capacities came from the emulator. Do not buy on these figures."
        yield Finding(cells.basis("emulated"), text)
    if whole := decision.verdict_on_all_tasks:
        text = f"This covers only some of the tasks. On all of them the verdict is {whole.replace('_', ' ')}."
        yield Finding(Mark("window", "open" if whole == decision.verdict else "bad"), text)
    if decision.overrides:
        changes = clipped(", ".join(decision.overrides), 140)
        yield Finding(Mark("scenario", "open"), f"Not the config as it stands, but with {changes}.")
    if judged:
        text = "A model graded the answers, and people's labels have not yet confirmed it."
        yield Finding(Mark("if the judge is right", "open"), text)


def _key_figures(decision: Decision) -> tuple[tuple[KeyFigure, ...], tuple[KeyFigure, ...]]:
    """Pick the figures to show, and those only to export. Beside a payback, the saving shown is in cash."""
    saving, cash, payback, volume = (each(decision) for each in (_saving, _cash, _payback, _volume))
    purchase = decision.finance.purchase if decision.finance else None
    if purchase is None or not purchase.cash_usd:
        return (saving, cash, payback, volume), ()
    note = "after running costs" + (", for the whole fleet" if decision.demand.fleet_share < 1 else "")
    saved, back = cash_figures(purchase, note, saving.basis)
    if purchase.payback_months is None:
        return (saving, cash, back, volume), (payback,)
    if decision.verdict != "justified":
        label = "Cash saved, on paper" if decision.verdict == "not_justified" else "Cash saved, if confirmed"
        saved = replace(
            saved, label=label, figure=replace(saved.figure, note=f"a month, {saved.figure.note}")
        )
    return (saved, cash, back, volume), (saving, payback)


def cash_figures(purchase: Purchase, note: str, basis: Basis) -> tuple[KeyFigure, KeyFigure]:
    """Give the cash saved each month and the payback, which is the cash committed divided by it."""
    note = note if saves_evenly(purchase) else ", ".join(filter(None, (note, "on average until the payback")))
    saved = replace(cells.saving(purchase.monthly_cash_saving_usd), note=note)
    lead = purchase.lead_time_months
    wait = f"from delivery, which takes {counted(lead, 'month')}" if lead else "from the order"
    back = Figure(purchase.payback_months, figures.months(purchase.payback_months), note=wait)
    if purchase.payback_months is None:
        back = Figure(None, "none", note="the cash is not back within the term")
    return (
        KeyFigure("Cash saved a month", "Cash saved a month", saved, basis),
        KeyFigure("Payback in months of service", "Payback", back, basis),
    )


def _saving(decision: Decision) -> KeyFigure:
    own = decision.headline
    saving = own.monthly_saving_usd if own else None
    rounded = partial(dollars, digits=3)
    shown, label = cells.figure(saving, "USD", rounded), "Net saving a month"
    if saving is None:
        shown = replace(shown, note=_why_unknown(decision))
    elif saving.value < 0:
        # The number stays the saving, below zero, as it is everywhere else.
        label = "Premium a month" if decision.rules.api_excluded else "Net loss a month"
        worst, best = rounded(-saving.low), rounded(abs(saving.high))
        note = f"{best} to {worst}" if saving.high < 0 else f"from losing {worst} to saving {best}"
        shown = replace(shown, text=rounded(-saving.value), note=note)
    elif decision.verdict != "justified":
        label = f"Net saving, {'on paper' if decision.verdict == 'not_justified' else 'if confirmed'}"
        shown = replace(shown, note=f"a month; {shown.note}")
    return KeyFigure("Saving a month", label, shown, cells.projected(decision))


def _cash(decision: Decision) -> KeyFigure:
    own = decision.headline
    note = _why_unknown(decision)
    if own and own.fleet:
        unit = node_noun(own.fleet.gpus // own.fleet.nodes)
        note = f"for {counted(own.fleet.nodes, unit)} ({counted(own.fleet.gpus, 'GPU')})"
        note += ", installed" if own.kind == "owned" else ""
        note += ", shared with other experiments" if decision.demand.fleet_share < 1 else ""
    shown = replace(cells.usd(own.cash_committed_usd if own else None), note=note)
    return KeyFigure("Cash committed", "Cash up front", shown, cells.projected(decision))


def _payback(decision: Decision) -> KeyFigure:
    own = decision.headline
    shown = Figure(None, figures.UNKNOWN, note=_why_unknown(decision))
    if own and own.npv_usd is not None:
        shown = replace(payback(own), note=f"net present value {dollars(own.npv_usd)}")
    return KeyFigure("Payback in months", "Payback from the order", shown, cells.projected(decision))


def payback(option: Option) -> Figure:
    months = option.payback_months
    return Figure(months, figures.months(months), "count")


def _volume(decision: Decision) -> KeyFigure:
    even = decision.shown_break_even
    if even is None:
        shown = Figure(None, figures.UNKNOWN, note=_why_unknown(decision))
    elif (volume := break_even_volume(even)) is None:
        which = "any" if even.requests_per_day is None else "any higher"
        shown = Figure(None, "none", note=f"the API is cheaper at {which} volume")
    else:
        today = f"; you have {about(even.today_requests_per_day)}" if even.today_requests_per_day else ""
        shown = replace(cells.figure(volume, "count", about), note=f"requests a day{today}")
    return KeyFigure("Break-even requests a day", "Break-even volume", shown, cells.projected(decision))


def _why_unknown(decision: Decision) -> str:
    if decision.break_even and decision.demand.requests_per_day is None:
        return "until the volume is known"
    return "see the next step"


def shares_of(inputs: Sequence[Input]) -> tuple[Share, ...]:
    """Count the known inputs of each basis. "Emulated" is listed only if something was."""
    known = [each.basis for each in inputs if each.value is not None]
    shares = (Share(basis, known.count(basis)) for basis in get_args(Basis))
    return tuple(each for each in shares if each.inputs or each.basis != "emulated")
