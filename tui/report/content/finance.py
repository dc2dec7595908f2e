"""What owning costs, when the money comes back, and how that changes if the inputs are wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from models.decision.results.decision import Decision
from models.decision.results.money import BreakEven, Finance, Sensitivity
from models.decision.results.options import Option
from models.economics.cash import CashFlow
from models.portfolio.results import PortfolioDecision
from models.provenance import Basis
from models.wording import about, capitalised, clause, listed
from tui.report.charts.curves import Axis, Curve, curves
from tui.report.charts.rows import ChartRow, bars, tornado
from tui.report.charts.spec import FULL_WIDTH
from tui.report.content import cells
from tui.report.content.cover import cash_figures
from tui.report.content.spent import spent_topics
from tui.report.document import Block, Cell, Chart, Charts, Figure, Key, Paragraph, Table, Topic, Unit
from tui.report.palette import ACCENT, PALE_ACCENT
from tui.terminal import figures
from tui.terminal.quotes_view import HEADERS as QUOTE_HEADERS
from tui.terminal.quotes_view import quote_cells, quote_notes, quotes_caveat
from tui.terminal.summary import break_even_volume, flip_point, purchase_words, staying_usd

LINE_NAMES = {
    "setup": "Set-up",
    "startup": "Start-up lag",
    "overflow": "Overflow to the API",
    "api": "Stays on the APIs",
    "hosted_api": "Hosts",
}
SWINGS_DRAWN = 8
_QUOTE_UNITS: tuple[Unit, ...] = ("share", "share", "USD", "USD", "USD")


def finance_topics(decision: Decision) -> Iterator[Topic]:
    own, basis = decision.headline, cells.projected(decision)
    if own and decision.finance:
        yield Topic(
            "Cash flows", tuple(_cash_flows(own, decision.finance, staying_usd(decision, own))), basis
        )
    if own and own.breakdown_usd:
        yield Topic("Cost breakdown", tuple(_breakdown(own, staying_usd(decision, own))), basis)
    yield from quote_topics(decision, basis)
    if even := decision.shown_break_even:
        yield Topic("Break-even", tuple(_break_even(even, own, decision.finance)), basis)
    if decision.sensitivity and own and own.ratio:
        yield Topic("Sensitivity", tuple(_sensitivity(decision, own.ratio.value)), basis)
    if decision.scenarios:
        yield Topic("Scenarios", tuple(_scenarios(decision)), basis)
    yield from spent_topics(decision)


def line_name(line: str) -> str:
    return LINE_NAMES.get(line, capitalised(line.replace("_", " ")))


def _cash_flows(own: Option, finance: Finance, left_usd: float) -> Iterator[Block]:
    purchase = finance.purchase
    yield Paragraph(purchase_words(purchase))
    points = [(flow.month, flow.cumulative_usd) for flow in finance.cash_flows]
    marks: list[tuple[float, str]] = [(purchase.lead_time_months, "delivery")] * bool(
        purchase.lead_time_months
    )
    if purchase.payback_months:
        marks.append((purchase.lead_time_months + purchase.payback_months, "paid back"))
    months = Axis("number", "months from the order", marks=marks)
    spec = curves([Curve(points, ACCENT)], months, Axis("usd", marks=[(0, "")]), (FULL_WIDTH, 180))
    yield Charts((Chart("Cumulative cash saved against the API", spec, data=_flows(finance.cash_flows)),))
    yield cells.table(
        ("Option", "Cash up front", "Cash saved a month", "Payback from delivery", "Net present value"),
        [
            (
                own.label,
                cells.usd(own.cash_committed_usd),
                *(each.figure for each in cash_figures(purchase, "", "modelled")),
                cells.usd(own.npv_usd),
            )
        ],
    )
    yield _flows(_turning_points(finance.cash_flows))
    yield Paragraph(
        "Each row is one month: those in which the flows change, and the last. Capital below zero is the "
        "sale of the servers. The API serves, and is paid, until they are in service." + _without(left_usd),
        aside=True,
    )


def _without(left_usd: float) -> str:
    left = f" This leaves out the {figures.whole_usd(left_usd)} a month that stays on the API either way."
    return left if left_usd else ""


def _turning_points(flows: Sequence[CashFlow]) -> list[CashFlow]:
    return [
        flow
        for before, flow in zip((None, *flows), flows, strict=False)
        if not before
        or flow.year != before.year
        or flow.capital_usd
        or before.month == 0
        or flow is flows[-1]
    ]


def _flows(flows: Sequence[CashFlow]) -> Table:
    rows: Iterator[tuple[Cell, ...]] = (
        (
            f"Month {flow.month}",
            f"year {flow.year}" if flow.year else "awaiting delivery" if flow.month else "order",
            *map(cells.usd, (flow.api_only_usd, flow.capital_usd, flow.running_usd)),
            *map(cells.usd, (flow.saving_usd, flow.cumulative_usd)),
        )
        for flow in flows
    )
    return cells.table(("When", "Stage", "API only", "Capital", "Running", "Cash saved", "Cumulative"), rows)


def _breakdown(own: Option, left_usd: float) -> Iterator[Block]:
    yield Paragraph(
        f"It costs {figures.usd(own.monthly_usd)} a month to {clause(own.label)}. "
        "Purchases are spread over the term, with interest." + _without(left_usd)
    )
    yield breakdown_chart(own.breakdown_usd)


def breakdown_chart(breakdown_usd: Mapping[Any, float]) -> Charts:
    lines = sorted(breakdown_usd.items(), key=lambda each: -each[1])
    rows = [ChartRow(line_name(line), cells.usd(usd)) for line, usd in lines]
    data = cells.table(("Line", "A month"), [(row.label, row.figure) for row in rows])
    return Charts((Chart("Cost a month", bars(rows), data=data),))


def quote_topics(decision: Decision | PortfolioDecision, basis: Basis) -> Iterator[Topic]:
    if not (quotes := decision.quotes):
        return
    rows: list[tuple[Cell, ...]] = []
    for each in quotes:
        name, offer, *texts = quote_cells(each)
        values = (
            each.fit,
            each.spare_room,
            each.cash_committed_usd,
            each.monthly_saving_usd,
            each.walk_away_usd,
        )
        rows.append((name, offer, *map(Figure, values, texts, _QUOTE_UNITS)))
    key, *premiums = quote_notes(quotes, quotes_caveat(decision))
    blocks: tuple[Block, ...] = (
        cells.table(QUOTE_HEADERS, rows, names=2),
        Paragraph(key, aside=True),
        *map(Paragraph, premiums),
    )
    yield Topic("Quotes", blocks, basis)


def _break_even(even: BreakEven, own: Option | None, finance: Finance | None) -> Iterator[Block]:
    yield Paragraph("Where owning costs as much per accepted output as the API, with all else unchanged.")
    volume = break_even_volume(even)
    rows: list[tuple[Cell, ...]] = [
        (
            "Requests a day",
            "none" if volume is None else cells.figure(volume, "count", about),
            cells.count(even.today_requests_per_day),
        )
    ]
    if even.gpu_hour_usd is not None:
        price = cells.usd(even.gpu_hour_usd) if even.gpu_hour_usd > 0 else "it loses even if GPUs are free"
        rows.append(("Cost of a GPU-hour, without people", price, cells.usd(even.paid_gpu_hour_usd)))
    if even.utilisation is not None and own and own.fleet:
        rows.append(
            ("Utilisation of the fleet", cells.share(even.utilisation), cells.share(own.fleet.utilisation))
        )
    if finance and finance.hours_to_repay_rent:
        rows.append(
            ("Hours of use until a node beats renting it", cells.count(finance.hours_to_repay_rent), "")
        )
    yield cells.table(("Measure", "Break-even", "As planned"), rows)
    if len(even.crossings) > 1:
        volumes = listed(list(dict.fromkeys(about(each.requests_per_day) for each in even.crossings)))
        yield Paragraph(
            f"Nodes are added whole, so the costs cross more than once: at {volumes} requests a day. The "
            "break-even volume is the crossing that today's volume would meet next.",
            aside=True,
        )


def _sensitivity(decision: Decision, centre: float) -> Iterator[Block]:
    yield Paragraph(
        "Each input is moved alone. Owning is cheaper than the API while the ratio stays under 1."
    )
    swings = [(row.name, row.ratio_at_low, row.ratio_at_high) for row in decision.sensitivity[:SWINGS_DRAWN]]
    spec = tornado(swings, centre, "cost per accepted output, over the API's")
    legend = (Key("Input low", PALE_ACCENT), Key("Input high", ACCENT))
    yield Charts((Chart("The inputs that matter most", spec, legend),))
    headers = ("Input", "Now", "Low", "High", "Ratio at low", "Ratio at high", "Flips at", "Ties with")
    yield cells.table(headers, (_sensitivity_row(row, decision) for row in decision.sensitivity))


def _sensitivity_row(row: Sensitivity, decision: Decision) -> tuple[Cell, ...]:
    rival = decision.option(row.flips_with)
    return (
        f"{row.name}, {cells.unit_words(row.unit)}".removesuffix(", "),
        *(cells.quantity(value, row.unit) for value in (row.value, row.low, row.high)),
        *map(cells.ratio, (row.ratio_at_low, row.ratio_at_high)),
        replace(cells.quantity(flip_point(row), row.unit), value=row.flips_at) if row.flips_at else "never",
        rival.label if rival else "",
    )


def _scenarios(decision: Decision) -> Iterator[Block]:
    yield Paragraph(
        "This is what happens after the purchase if the future differs from the plan. Owning pays if an "
        "accepted output costs less than the API's, so better answers can make up for a slightly higher bill."
    )
    rows = (
        (
            each.name,
            cells.count(each.nodes),
            cells.share(each.overflow_share),
            cells.ratio(each.ratio),
            cells.saving(each.monthly_saving_usd),
            cells.status("pays" if each.pays else "does_not_pay"),
        )
        for each in decision.scenarios
    )
    yield cells.table(
        ("Scenario", "Nodes", "To the API", "Cost against the API's", "Net saving a month", "Result"), rows
    )
