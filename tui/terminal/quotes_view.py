"""The table that ranks vendors' quotes, for `plan` and `verdict`."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from models.decision.options.costed import TENURE_VERBS
from models.economics.quotes import QuoteRow
from models.wording import counted, dollars, listed
from tui.terminal.console import plain
from tui.terminal.figures import compact, usd
from tui.terminal.tables import figures_table

HEADERS = ("Quote", "Offer", "Fit", "Spare room", "Cash", "Net saving", "Walk away above")


def render_quotes(rows: Sequence[QuoteRow]) -> RenderableType:
    table = figures_table(HEADERS, map(quote_cells, rows), text_columns=2)
    return Group(table, *map(plain, quote_notes(rows)))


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


def quote_notes(rows: Sequence[QuoteRow]) -> list[str]:
    """Return the sentences that go under the table."""
    key = (
        "Fit is the share of the traffic that the hardware serves; the rest stays on the API. Spare room is "
        "how far the peak can grow. The net saving is a month's. Above its walk-away price, the quote "
        f"{rows[0].quote} saves less than {rows[0].alternative}."
    )
    if len({row.workloads for row in rows}) > 1:
        key += "".join(f" The quote {row.quote} would take {listed(row.workloads)}." for row in rows)
    resized = (
        f"Ask {row.quote} to quote for {counted(row.better_nodes, 'node')}, which at this price would save "
        f"{dollars(row.better_saving_usd, 3)} a month."
        for row in rows
        if row.better_nodes and row.better_saving_usd
    )
    return [key, *resized, *(row.premium for row in rows if row.premium)]


def _price(row: QuoteRow, price_usd: float) -> str:
    return f"${compact(price_usd)} a node" if row.tenure == "owned" else f"{usd(price_usd)}/GPU-h"
