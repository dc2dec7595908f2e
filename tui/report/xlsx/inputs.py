"""The named cells that the workbook's formulas read. Their names are those of the JSON."""

from xlsxwriter import Workbook

from models.decision.results.money import Finance, ServiceYear
from models.decision.results.options import Option
from tui.report.document import cleaned
from tui.report.xlsx.sheet import ASIDE, DOLLARS, INDENTED, INPUT, PERCENT, Sheet, Style

LEAST_YEARS = 6
LEAST_LEAD_MONTHS = 12

_PLAIN: Style = {"num_format": "General"}
_INPUTS: dict[str, tuple[str, Style]] = {
    "node_price_usd": ("Price of a node", DOLLARS),
    "network_usd_per_node": ("Network, a node", DOLLARS),
    "storage_usd_per_node": ("Extra storage, a node", DOLLARS),
    "setup_usd": ("Set-up, once", DOLLARS),
    "residual_share": ("Residual value, of the price", PERCENT),
    "discount_rate": ("Cost of capital, a year", PERCENT),
    "term_years": ("Term, in years", _PLAIN),
    "lead_time_months": ("Lead time, in months", _PLAIN),
    "node_power_kw": ("Rated power of a node, kW", _PLAIN),
    "power_draw_share": ("Power drawn, of rated", PERCENT),
    "pue": ("Power usage effectiveness", _PLAIN),
    "usd_per_kwh": ("Electricity, a kWh", {"num_format": "$0.000"}),
    "space_usd_per_kw_month": ("Space, a kW-month", DOLLARS),
    "maintenance_share": ("Maintenance, of the price a year", PERCENT),
    "gpus_per_node": ("GPUs in a node", _PLAIN),
    "licences_usd_per_gpu_year": ("Licences, a GPU-year", DOLLARS),
    "people_usd_per_year": ("People, a year", DOLLARS),
    "sunk_nodes": ("Nodes already owned", _PLAIN),
    "fleet_share": ("This experiment's share of the fleet", PERCENT),
}
_YEARLY: dict[str, tuple[str, Style]] = {
    "nodes": ("Nodes", _PLAIN),
    "api_only_usd": ("The API alone, a month", DOLLARS),
    "overflow_usd": ("Overflow to the API, a month", DOLLARS),
    "unused_commitment_usd": ("Unused API commitment, a month", DOLLARS),
}


def years_laid_out(finance: Finance) -> list[ServiceYear]:
    """List the term's years, and spare ones that repeat the last, so that the term can be lengthened."""
    spare = finance.years[-1].model_copy(update={"months": 0, "weight": 0.0})
    return [*finance.years, *[spare] * (LEAST_YEARS - len(finance.years))]


def most_lead_months(finance: Finance) -> int:
    return max(LEAST_LEAD_MONTHS, finance.inputs.lead_time_months)


def year_headers(sheet: Sheet, first: str, years: int, *last: str) -> None:
    headers = (first, *(f"Year {number}" for number in range(1, years + 1)), *last)
    sheet.headers(headers, (False, *[True] * (len(headers) - 1)))


def write_inputs(book: Workbook, finance: Finance, option: Option, *, emulated: bool) -> None:
    years = years_laid_out(finance)
    sheet = Sheet(book, "Inputs", (36, *[14] * len(years)), emulated=emulated)
    sheet.line(f"{cleaned(option.label)}. Type over any blue cell: Ownership and Cash flow follow.", ASIDE)
    sheet.heading("Prices and terms (assumed)")
    limits = {
        "term_years": {"validate": "decimal", "minimum": 0.25, "maximum": len(years)},
        "lead_time_months": {"validate": "integer", "minimum": 0, "maximum": most_lead_months(finance)},
    }
    for name, value in finance.inputs:
        label, style = _INPUTS[name]
        sheet.text(0, label)
        sheet.number(1, value, INPUT | style)
        sheet.text(2, name, ASIDE | INDENTED, span=3)
        sheet.define(name, 1)
        if limit := limits.get(name):
            message = (
                f"These sheets have room for {limit['minimum']} to {limit['maximum']}. For more, use --set."
            )
            sheet.cells.data_validation(
                sheet.row, 1, sheet.row, 1, limit | {"criteria": "between", "error_message": message}
            )
        sheet.down()
    sheet.heading(f"Fleet and traffic ({'emulated' if emulated else 'modelled'})")
    year_headers(sheet, "", len(years))
    for name, (label, style) in _YEARLY.items():
        sheet.text(0, label)
        for column, year in enumerate(years, 1):
            sheet.number(column, getattr(year, name), INPUT | style)
        sheet.define(f"yearly_{name}", 1, columns=len(years))
        sheet.down()
    sheet.line(
        "Years after the term repeat the last, and count only if you lengthen it. The fleet was "
        "sized on the traffic, which a sheet cannot redo: for another volume, SLO or system, "
        "run breakeven report --set KEY=VALUE.",
        ASIDE,
    )
