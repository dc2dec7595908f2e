"""A bill in the terminal: what was spent, on what, and when."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from models.wording import counted, dollars
from router.bills.summary import BillLine, BillPart, BillSummary, BillTotals
from tui.terminal.console import plain
from tui.terminal.figures import UNKNOWN, compact, percent, usd
from tui.terminal.tables import figures_table, labelled_lines

ROWS_SHOWN = 15
_BARS = " ▁▂▃▄▅▆▇█"


def render_bill(bill: BillSummary, *, everything: bool) -> RenderableType:
    parts: list[RenderableType] = [plain(_headline(bill), "bold")]
    most = None if everything else ROWS_SHOWN
    providers = list(map(_part, bill.providers)) if len(bill.providers) > 1 else []
    tables = [
        (
            ("Provider", "Model", "Requests", "Input", "Cached", "Output", "Spend"),
            list(map(_line, bill.lines)),
            2,
        ),
        (("Provider", "Cached", "Spend", "A month"), providers, 1),
        (("Project", "Cached", "Spend", "A month"), list(map(_project, bill.projects)), 1),
    ]
    for headers, rows, text_columns in tables:
        if rows:
            parts += [Text(), figures_table(headers, rows[:most], text_columns)]
        if hidden := len(rows) - len(rows[:most]):
            parts.append(plain(f"Add --all to see the other {counted(hidden, 'row')}.", "dim"))
    notes = [*_shape(bill), *_sources(bill), *(("Warning", warning) for warning in bill.warnings)]
    return Group(*parts, Text(), labelled_lines(notes))


def _headline(bill: BillSummary) -> str:
    if not bill.lines:
        return "These files hold no spend on models."
    period = f"From {bill.start} to {bill.end}" if bill.start != bill.end else f"On {bill.start}"
    if bill.usd is None or bill.monthly_usd is None:
        return f"{period} these models were used, but what they cost is unknown."
    least = "at least " if any(line.usd is None for line in bill.lines) else ""
    return (
        f"{period} you spent {least}{usd(bill.usd)}, which is about {dollars(bill.monthly_usd, 3)} a month."
    )


def _spend(totals: BillTotals) -> str:
    return f"{'~' if totals.usd_source in ('list', 'both') else ''}{usd(totals.usd)}"


def _line(line: BillLine) -> tuple[str, ...]:
    provider = line.provider or UNKNOWN
    if line.is_fee:
        return provider, "tools and other fees", "", "", "", "", _spend(line)
    batch = f" ({line.batch_share:.0%} batch)" if line.batch_share else ""
    counts = compact(line.requests), compact(line.input_tokens), percent(line.cached_share, 0)
    return (
        provider,
        f"{line.model or 'all models'}{batch}",
        *counts,
        compact(line.output_tokens),
        _spend(line),
    )


def _part(part: BillPart) -> tuple[str, ...]:
    return part.provider or UNKNOWN, percent(part.cached_share, 0), _spend(part), usd(part.monthly_usd)


def _project(part: BillPart) -> tuple[str, ...]:
    provider, *figures = _part(part)
    return f"{part.project or 'no project'} ({provider})", *figures


def _bars(values: Sequence[float]) -> str:
    most = max(values)
    return "".join(_BARS[max(1, round(value / most * 8))] if value > 0 else "·" for value in values)


def _shape(bill: BillSummary) -> Iterator[tuple[str, str]]:
    if len(bill.days) > 1 and (top := max(bill.days, key=lambda day: day.usd)).usd > 0:
        mean = sum(day.usd for day in bill.days) / len(bill.days)
        busiest = f"The mean day cost {usd(mean)}, and the costliest, {top.date}, {usd(top.usd)}."
        yield "By day", f"{_bars([day.usd for day in bill.days])}\n{busiest}"
    if hours := bill.hourly_load:
        busiest = (
            f"The busiest hour is {hours.index(max(hours)):02}:00 UTC, at {max(hours):.1f} times the mean."
        )
        yield "By hour", f"{_bars(hours)}\n{busiest}"


def _sources(bill: BillSummary) -> Iterator[tuple[str, str]]:
    if any(line.usd_source in ("list", "both") for line in bill.lines):
        yield (
            "~",
            "This is assumed from list prices, because the export gives no dollars. The rest is measured.",
        )
    yield from (("Files", note) for note in bill.notes)
    for each in bill.files:
        if left_out := ", ".join(f"{reason} ({count:,})" for reason, count in each.left_out.items()):
            yield "Left out", f"{each.file}: {left_out}."
