"""The Decision's values as cells. A figure keeps its number beside its text, for spreadsheets."""

from collections.abc import Callable, Iterable, Sequence

from models.decision.results.decision import Decision
from models.interval import Interval
from models.portfolio.results import PortfolioDecision
from models.provenance import Basis
from models.wording import dollars, significant, without_trailing_zeros
from tui.report.document import Cell, Figure, Mark, Table, Tone, Unit, clipped
from tui.terminal import figures

Amount = float | Interval | None

MOST_CELL_CHARS = 600

_STATUS_TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "justified", "move", "settled", "accepted", "pays", "agrees"), "good"),
    **dict.fromkeys(("fail", "not_justified", "keep", "failed", "rejected", "does_not_pay"), "bad"),
    **dict.fromkeys(("contradicts", "never"), "bad"),
    **dict.fromkeys(("unsure", "undecided", "inconclusive", "open", "unchecked"), "open"),
}
_SHARE_UNITS = ("of ", "a year", "either way")
_STATUS_WORDS = figures.STATUS_WORDS | {"open": "to ask"}


def table(
    headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, names: int = 1, strong_row: int | None = None
) -> Table:
    """Make a table, leaving out any column with nothing in it."""
    full = [tuple(map(_bounded, row)) for row in rows]
    kept = [at for at in range(len(headers)) if at < names or any(row[at] != "" for row in full)]
    return Table(
        headers=tuple(headers[at] for at in kept),
        rows=tuple(tuple(row[at] for at in kept) for row in full),
        numeric=tuple(any(isinstance(row[at], Figure) for row in full) for at in kept),
        names=names,
        strong_row=strong_row,
    )


def _bounded(cell: Cell) -> Cell:
    """Clip a long text, since a row that is taller than a page cannot be printed."""
    return clipped(cell, MOST_CELL_CHARS) if isinstance(cell, str) else cell


def figure(amount: Amount, unit: Unit, words: Callable[[float], str]) -> Figure:
    if amount is None:
        return Figure(None, figures.UNKNOWN, unit)
    if isinstance(amount, Interval):
        span = f"{words(amount.low)} to {words(amount.high)}"
        return Figure(amount.value, words(amount.value), unit, amount.low, amount.high, span)
    return Figure(amount, words(amount), unit)


def usd(amount: Amount) -> Figure:
    return figure(amount, "USD", figures.usd)


def saving(amount: Amount) -> Figure:
    """Show a saving to three digits, as the terminal does, since its range is far wider than a dollar."""
    return figure(amount, "USD", lambda value: dollars(value, 3))


def usd_per_thousand(each: Interval | None) -> Figure:
    """Show a unit cost per thousand, since nobody can read $0.000539 at a glance."""
    return usd(each and Interval(value=each.value * 1000, low=each.low * 1000, high=each.high * 1000))


def count(amount: Amount) -> Figure:
    return figure(amount, "count", figures.count)


def share(amount: Amount) -> Figure:
    return figure(amount, "share", figures.percent)


def points(amount: Amount) -> Figure:
    return figure(amount, "points", lambda value: f"{value * 100:+z.1f}")


def ratio(amount: Amount) -> Figure:
    return figure(amount, "ratio", lambda value: significant(value, 2 if value < 1 else 3))


def duration(amount_ms: Amount) -> Figure:
    return figure(amount_ms, "ms", figures.duration)


def number(amount: Amount) -> Figure:
    return figure(amount, "number", lambda value: without_trailing_zeros(significant(value)))


def quantity(value: float | None, unit: str) -> Figure:
    """Show an input in its unit: dollars as dollars, and shares as percentages."""
    if unit.startswith("USD"):
        return usd(value)
    if unit.startswith(_SHARE_UNITS):
        return figure(value, "share", lambda each: f"{number(each * 100).text}%")
    return number(value)


def unit_words(unit: str) -> str:
    """Return the words of a unit that `quantity` does not already show as a sign."""
    return unit.removeprefix("USD").strip()


def status(word: str | None) -> Cell:
    return "" if word is None else status_mark(word)


def status_mark(word: str) -> Mark:
    return Mark(_STATUS_WORDS.get(word, word).replace("_", " "), _STATUS_TONES.get(word, "plain"))


def basis(word: Basis) -> Mark:
    return Mark(word, word)


def projected(decision: Decision | PortfolioDecision) -> Basis:
    """Return the basis of money that is yet to be spent or saved."""
    return "emulated" if decision.emulated else "modelled"


def basis_of_arm(decision: Decision, name: str) -> Basis:
    if arm := decision.arms.get(name):
        return arm.basis
    return "emulated" if decision.emulated else "measured"
