"""The cash flows as live formulas: models/economics/cash.py, cell by cell."""

from xlsxwriter import Workbook

from models.decision.results.money import Finance
from models.decision.results.options import Option
from models.economics.cash import payback_month
from tui.report import palette
from tui.report.xlsx.inputs import most_lead_months, years_laid_out
from tui.report.xlsx.sheet import ASIDE, DOLLARS, Sheet, Style
from tui.terminal.figures import NO_PAYBACK

_WHOLE: Style = {"num_format": "0"}
_END = "lead_time_months+SUM(yearly_months)"
_BOUGHT = "INDEX(yearly_bought,1)"
_PAYBACK = (
    f'IF(SUM(flow_saving_usd)<0,"{NO_PAYBACK}",SUMPRODUCT(MAX((flow_cumulative_usd<0)*(flow_month+1))))'
)
_COLUMNS = {
    "Year of service": f"IF(AND(A{{row}}>lead_time_months,A{{row}}<={_END}),"
    "ROUNDUP((A{row}-lead_time_months)/12,0),0)",
    "API only": f"IF(AND(A{{row}}>0,A{{row}}<={_END}),INDEX(yearly_api_only_usd,MAX(1,B{{row}})),0)",
    "Capital": "IF(AND(MOD(A{row},12)=0,A{row}<SUM(yearly_months)),INDEX(yearly_purchase_usd,A{row}/12+1),0)"
    f"-IF(A{{row}}={_END},resale_usd,0)",
    "Running": "IF(B{row}>0,INDEX(yearly_running_usd,B{row}),C{row})",
    "Saving": "C{row}-D{row}-E{row}",
    "Cumulative": "SUM(F${first}:F{row})",
}


def write_cash_flow(book: Workbook, finance: Finance, option: Option, *, emulated: bool) -> None:
    sheet = Sheet(book, "Cash flow", (24, *[15] * len(_COLUMNS), 3, 80), emulated=emulated)
    sheet.line("Month 0 is the day of the order. The API is paid until the fleet is in service.", ASIDE)
    sheet.down()
    sheet.headers(("", "By these formulas", "As reported"), (False, True, True))
    _results(sheet, finance, option)
    sheet.down()
    sheet.headers(("Month", *_COLUMNS), (False, *[True] * len(_COLUMNS)))
    first, months = sheet.row, most_lead_months(finance) + 12 * len(years_laid_out(finance)) + 1
    for name, column in (("flow_month", 0), ("flow_saving_usd", 5), ("flow_cumulative_usd", 6)):
        sheet.define(name, column, rows=months)
    for month in range(months):
        _month(sheet, finance, month, first)
    after_the_end = {"type": "formula", "criteria": f"=$A{first + 1}>{_END}"}
    faint = book.add_format({"font_color": palette.RULE})
    sheet.cells.conditional_format(first, 0, sheet.row - 1, len(_COLUMNS), after_the_end | {"format": faint})
    sheet.cells.freeze_panes(first, 0)
    _chart(sheet, first)


def _results(sheet: Sheet, finance: Finance, option: Option) -> None:
    months = payback_month(finance.cash_flows)
    payback = NO_PAYBACK if months is None else months
    for label, formula, reported, style in (
        (
            "Cash committed",
            f"{_BOUGHT}*node_outlay_usd+IF({_BOUGHT}>0,setup_usd,0)",
            option.cash_committed_usd,
            DOLLARS,
        ),
        (
            "Net present value",
            "SUMPRODUCT(flow_saving_usd/(1+discount_rate)^(flow_month/12))",
            option.npv_usd,
            DOLLARS,
        ),
        ("Payback in months", _PAYBACK, payback, _WHOLE),
    ):
        sheet.text(0, label)
        sheet.formula(1, formula, "" if reported is None else reported, style | {"bold": True})
        if isinstance(reported, int | float):
            sheet.number(2, reported, style | ASIDE)
        else:
            sheet.text(2, reported or "unknown", ASIDE | {"align": "right"})
        sheet.down()


def _month(sheet: Sheet, finance: Finance, month: int, first: int) -> None:
    results: tuple[float, ...] = (0, 0, 0, 0, 0, finance.cash_flows[-1].cumulative_usd)
    if month < len(finance.cash_flows):
        flow = finance.cash_flows[month]
        amounts = (
            flow.api_only_usd,
            flow.capital_usd,
            flow.running_usd,
            flow.saving_usd,
            flow.cumulative_usd,
        )
        results = (flow.year or 0, *amounts)
    sheet.number(0, month, {"align": "left"})
    for column, (formula, result) in enumerate(zip(_COLUMNS.values(), results, strict=True), 1):
        style = DOLLARS if column > 1 else {"num_format": "0;;"}
        sheet.formula(column, formula.format(row=sheet.row + 1, first=first + 1), result, style)
    sheet.down()


def _chart(sheet: Sheet, first: int) -> None:
    chart = sheet.book.add_chart({"type": "line"})
    months, cumulative = ([sheet.name, first, column, sheet.row - 1, column] for column in (0, 6))
    chart.add_series(
        {"categories": months, "values": cumulative, "line": {"color": palette.ACCENT, "width": 2}}
    )
    chart.set_title({"name": "Cumulative saving against the API", "name_font": {"size": 11}})
    chart.set_x_axis(
        {"name": "Months from the order", "interval_unit": 12, "interval_tick": 12, "label_position": "low"}
    )
    chart.set_y_axis(DOLLARS | {"major_gridlines": {"visible": True, "line": {"color": palette.RULE}}})
    chart.set_legend({"none": True})
    sheet.cells.insert_chart(first + 1, len(_COLUMNS) + 2, chart, {"x_scale": 1.15})
