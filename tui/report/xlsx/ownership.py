"""The cost of owning as live formulas: models/economics/{ownership,bill,costing}.py, cell by cell."""

from collections.abc import Sequence
from itertools import accumulate

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from models.decision.results.money import Finance, ServiceYear
from models.decision.results.options import Option
from models.economics.bill import CAPITAL_LINES, Line
from models.economics.costs import Costs
from models.economics.ownership import annuity_usd, node_year
from tui.report.content.finance import line_name
from tui.report.xlsx.inputs import year_headers, years_laid_out
from tui.report.xlsx.sheet import ASIDE, DOLLARS, PERCENT, TOTAL, Sheet, Style

_NODES = "INDEX(yearly_nodes,{year})"
_BOUGHT = f"MAX(0,{_NODES}-sunk_nodes)"
_SETUP = f"IF({_BOUGHT}>0,setup_usd,0)"
_WAITING = "((1+discount_rate)^(lead_time_months/12)-1)"
_FLEET_YEAR: dict[Line, str] = {
    "servers": f"{_BOUGHT}*node_annuity_usd",
    "network": f"{_BOUGHT}*network_usd_per_node*annuity_per_dollar",
    "storage": f"{_BOUGHT}*storage_usd_per_node*annuity_per_dollar",
    "setup": f"({_SETUP}+({_SETUP}+{_BOUGHT}*node_outlay_usd)*{_WAITING})*annuity_per_dollar",
    "power": f"{_NODES}*node_power_usd",
    "space": f"{_NODES}*node_space_usd",
    "maintenance": f"{_NODES}*node_maintenance_usd",
    "licences": f"{_NODES}*gpus_per_node*licences_usd_per_gpu_year",
    "people": "people_usd_per_year",
}
_MONTH: dict[Line, str] = {line: f"fleet_share*{year}/12" for line, year in _FLEET_YEAR.items()} | {
    "overflow": "INDEX(yearly_overflow_usd,{year})",
    "unused_commitment": "INDEX(yearly_unused_commitment_usd,{year})",
}
_DISCOUNTED_MONTHS = "{months}*(1+discount_rate)^(-({year}-1+{months}/24))"
_WHOLE: Style = {"num_format": "0"}


def write_ownership(book: Workbook, finance: Finance, option: Option, *, emulated: bool) -> None:
    years = years_laid_out(finance)
    sheet = Sheet(book, "Ownership", (36, *[14] * (len(years) + 2)), emulated=emulated)
    sheet.line("Every figure here is a formula on Inputs, but for the column of those reported.", ASIDE)
    _one_node(sheet, finance)
    sheet.heading("The fleet")
    year_headers(sheet, "", len(years))
    _fleet(sheet, finance, years)
    sheet.heading("Cost a month")
    year_headers(sheet, "", len(years), "Over the term", "As reported")
    _bill(sheet, years, option)
    sheet.line("Set-up includes the interest on capital while the hardware is on its way.", ASIDE)


def _one_node(sheet: Sheet, finance: Finance) -> None:
    given = finance.inputs
    costs = Costs.model_validate({name: value for name, value in given if name in Costs.model_fields})
    node = node_year(given.node_price_usd, given.node_power_kw, costs)
    outlay = given.node_price_usd + given.network_usd_per_node + given.storage_usd_per_node
    sheet.heading("One node")
    for name, label, formula, result, style in (
        (
            "node_outlay_usd",
            "Paid up front",
            "node_price_usd+network_usd_per_node+storage_usd_per_node",
            outlay,
            DOLLARS,
        ),
        (
            "annuity_per_dollar",
            "Yearly payment on each dollar",
            "-PMT(discount_rate,term_years,1)",
            annuity_usd(1, 0, given.discount_rate, given.term_years),
            {"num_format": "0.0000"},
        ),
        (
            "node_annuity_usd",
            "Server less its resale, a year",
            "-PMT(discount_rate,term_years,node_price_usd,-node_price_usd*residual_share)",
            node.annuity_usd,
            DOLLARS,
        ),
        (
            "node_power_usd",
            "Power, a year",
            "node_power_kw*power_draw_share*pue*usd_per_kwh*8760",
            node.power_usd,
            DOLLARS,
        ),
        (
            "node_space_usd",
            "Space, a year",
            "node_power_kw*space_usd_per_kw_month*12",
            node.space_usd,
            DOLLARS,
        ),
        (
            "node_maintenance_usd",
            "Maintenance, a year",
            "node_price_usd*maintenance_share",
            node.maintenance_usd,
            DOLLARS,
        ),
    ):
        sheet.text(0, label)
        sheet.formula(1, formula, result, style)
        sheet.define(name, 1)
        sheet.down()


def _fleet(sheet: Sheet, finance: Finance, years: Sequence[ServiceYear]) -> None:
    numbers = range(1, len(years) + 1)
    months = "MAX(0,MIN(12,ROUND(term_years*12,0)-12*({year}-1)))"
    _row(sheet, "Months in service", months, [year.months for year in years], _WHOLE, "yearly_months")
    every_year = "{{" + ",".join(map(str, numbers)) + "}}"
    own = _DISCOUNTED_MONTHS.replace("{months}", "INDEX(yearly_months,{year})")
    all_years = _DISCOUNTED_MONTHS.format(months="yearly_months", year=every_year)
    weights = [year.weight for year in years]
    _row(
        sheet,
        "Weight, after discounting",
        f"{own}/SUMPRODUCT({all_years})",
        weights,
        PERCENT,
        "yearly_weight",
    )
    held = list(accumulate((year.nodes for year in years), max, initial=finance.inputs.sunk_nodes))
    earlier = f"SUM($A{sheet.row + 1}:{{before}}{sheet.row + 1})"
    added = f"IF(INDEX(yearly_months,{{year}})>0,MAX(0,{_NODES}-sunk_nodes-{earlier}),0)"
    _row(sheet, "Nodes bought", added, [held[at] - held[at - 1] for at in numbers], _WHOLE, "yearly_bought")
    bought = "INDEX(yearly_bought,{year})"
    first = f"IF(AND({bought}>0,{earlier}=0),setup_usd,0)"
    paid = [finance.cash_flows[12 * at].capital_usd if year.months else 0 for at, year in enumerate(years)]
    _row(
        sheet,
        "Paid for them",
        f"fleet_share*({bought}*node_outlay_usd+{first})",
        paid,
        DOLLARS,
        "yearly_purchase_usd",
    )
    used = f"(1-12*({every_year.format()}-1)/SUM(yearly_months))"
    sheet.text(0, "Sold for, at the end")
    resale = f"fleet_share*node_price_usd*SUMPRODUCT(yearly_bought*(1-{used}*(1-residual_share)))"
    sheet.formula(1, resale, -finance.cash_flows[-1].capital_usd, DOLLARS)
    sheet.define("resale_usd", 1)
    sheet.down()


def _bill(sheet: Sheet, years: Sequence[ServiceYear], option: Option) -> None:
    rows = {line: sheet.row + at for at, line in enumerate(_MONTH, 1)}
    for line, formula in _MONTH.items():
        results = [year.breakdown_usd.get(line, 0) for year in years]
        _row(sheet, line_name(line), formula, results, DOLLARS, term=option.breakdown_usd.get(line, 0))
    total = f"SUM({{column}}{rows['servers']}:{{column}}{rows['unused_commitment']})"
    totals = [year.total_usd for year in years]
    _row(sheet, "Total", total, totals, DOLLARS | TOTAL, "yearly_total_usd", option.monthly_usd)
    running = f"SUM({{column}}{rows['power']}:{{column}}{rows['unused_commitment']})"
    paid = [
        sum(usd for line, usd in year.breakdown_usd.items() if line not in CAPITAL_LINES) for year in years
    ]
    _row(sheet, "Of which paid month by month", running, paid, DOLLARS | ASIDE, "yearly_running_usd")
    saving = "INDEX(yearly_api_only_usd,{year})-INDEX(yearly_total_usd,{year})"
    savings = [year.api_only_usd - year.total_usd for year in years]
    reported = option.monthly_saving_usd.value if option.monthly_saving_usd else None
    _row(sheet, "Saving against the API", saving, savings, DOLLARS | TOTAL, term=reported)


def _row(
    sheet: Sheet,
    label: str,
    formula: str,
    results: Sequence[float],
    style: Style,
    name: str | None = None,
    term: float | None = None,
) -> None:
    """Write a formula for each year. Given `term`, also write their weighted mean beside that reported
    figure."""
    sheet.text(0, label, style)
    for year, result in enumerate(results, 1):
        places = {"year": year, "column": xl_col_to_name(year), "before": xl_col_to_name(year - 1)}
        sheet.formula(year, formula.format(**places), result, style)
    if name:
        sheet.define(name, 1, columns=len(results))
    if term is not None:
        across = f"B{sheet.row + 1}:{xl_col_to_name(len(results))}{sheet.row + 1}"
        sheet.formula(len(results) + 1, f"SUMPRODUCT(yearly_weight,{across})", term, style | {"bold": True})
        sheet.number(len(results) + 2, term, style | ASIDE)
    sheet.down()
