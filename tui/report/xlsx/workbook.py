"""A workbook: page one, the live model of ownership and cash, and then each section's figures."""

import datetime
import io

from xlsxwriter import Workbook

from models.decision.results.decision import Decision
from tui.report import palette
from tui.report.document import Report
from tui.report.xlsx.cash_flow import write_cash_flow
from tui.report.xlsx.inputs import write_inputs
from tui.report.xlsx.ownership import write_ownership
from tui.report.xlsx.sections import write_section, write_summary


def render_xlsx(report: Report, date: datetime.date, decision: Decision | None) -> bytes:
    """Write the workbook. Given one experiment's Decision, add the sheets of formulas."""
    output = io.BytesIO()
    look = {"font_name": "Arial", "font_size": 10, "font_color": palette.INK}
    with Workbook(output, {"in_memory": True, "default_format_properties": look}) as book:
        # Without a date of its own, the file would carry the clock's, and differ every time.
        book.set_properties({"created": datetime.datetime.combine(date, datetime.time())})
        finance = decision.finance if decision else None
        option = decision.option(finance.option) if decision and finance else None
        write_summary(book, report, has_model=option is not None)
        if finance and option:
            write_inputs(book, finance, option, emulated=report.emulated)
            write_ownership(book, finance, option, emulated=report.emulated)
            write_cash_flow(book, finance, option, emulated=report.emulated)
        for section in report.sections:
            write_section(book, section, emulated=report.emulated)
    return output.getvalue()
