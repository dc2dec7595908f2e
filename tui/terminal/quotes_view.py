"""The table that ranks vendors' quotes, for `plan` and `verdict`."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from models.catalogue.hardware import node_noun
from models.decision.options.costed import TENURE_VERBS
from models.decision.results.decision import Decision
from models.economics.quotes import QuoteRow
from models.portfolio.results import PortfolioDecision
from models.wording import counted, dollars, listed
from tui.terminal.console import plain
from tui.terminal.figures import compact, usd
from tui.terminal.tables import figures_table

HEADERS = ("Quote", "Offer", "Fit", "Spare room", "Cash", "Net saving", "Walk away above")


def render_quotes(rows: Sequence[QuoteRow], caveat: str = "") -> RenderableType:
    table = figures_table(HEADERS, map(quote_cells, rows), text_columns=2)
    return Group(table, *map(plain, quote_notes(rows, caveat)))


def quotes_caveat(decision: Decision | PortfolioDecision) -> str:
    """Say what the table's figures, which weigh only money, leave out of this decision."""
    if isinstance(decision, PortfolioDecision):
        unused = decision.leading.breakdown_usd.get("unused_commitment", 0) >= 1
        return "These figures leave out the API commitment that would go unused." * unused
    failed = {each.topic for each in decision.reasons if each.status == "fail"}
    if failed & {"quality", "slo"}:
        what = "the model's quality is too low" if "quality" in failed else "the SLO is missed"
        return f"These figures are on paper: {what}, and no price would change that."
    return ""


def quote_cells(row: QuoteRow) -> tuple[str, ...]:
    """Return a row's text under each of `HEADERS`."""
    offer = [f"{TENURE_VERBS[row.tenure]} {row.gpus:,} GPUs of {row.system} at {_price(row, row.price_usd)}"]
    offer += [f"{row.term_years:g}-year term"] if row.term_years else []
    offer += [f"ready in {counted(row.lead_time_months, 'month')}"] if row.lead_time_months else []
    return (
        row.quote,
        ", ".join(offer),
        "all" if row.fit == 1 else f"{min(row.fit, 0.99):.0%}",
        f"{row.spare_room:.0%}" if row.spare_room > 0 else "none",
        f"${compact(row.cash_committed_usd)}",
        dollars(row.monthly_saving_usd, 3),
        "no price wins" if row.walk_away_usd is None else _price(row, row.walk_away_usd),
    )


def quote_notes(rows: Sequence[QuoteRow], caveat: str) -> list[str]:
    """Return the sentences that go under the table."""
    key = (
        "Fit is the share that the hardware serves, of the requests that can move. Spare room is how far "
        "the peak can grow. The net saving is a month's. "
    )
    price = "At any price" if rows[0].walk_away_usd is None else "Above its walk-away price"
    key += f"{price}, the quote {rows[0].quote} saves less than {rows[0].alternative}."
    if len({row.workloads for row in rows}) > 1:
        key += "".join(f" The quote {row.quote} would take {listed(row.workloads)}." for row in rows)
    resized = (
        f"Ask {row.quote} to quote for {counted(row.better_nodes, _unit(row))}, which at this price would "
        f"save {dollars(row.better_saving_usd, 3)} a month."
        for row in rows
        if row.better_nodes and row.better_saving_usd
    )
    return [key, *filter(None, [caveat]), *resized, *(row.premium for row in rows if row.premium)]


def _unit(row: QuoteRow) -> str:
    return node_noun(row.gpus // row.nodes)


def _price(row: QuoteRow, price_usd: float) -> str:
    return f"${compact(price_usd)} a {_unit(row)}" if row.tenure == "owned" else f"{usd(price_usd)}/GPU-h"
