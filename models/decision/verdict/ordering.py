"""When and how to place the order, for one experiment and for the whole bill alike."""

import datetime
from collections.abc import Sequence

from models.decision.options.api_bill import DAYS_PER_MONTH
from models.decision.options.costed import CostedOption
from models.decision.results.steps import NextStep, running
from models.economics.costing import Costing, lead_time_months
from models.wording import clause

FIGURES_ARE_FOR_TODAY = "These figures are for an order placed today."


def order_date(
    costing: Costing, unused: Sequence[tuple[float, datetime.date]], today: datetime.date
) -> datetime.date:
    """Order today, unless commitments would take the saving. Then have the hardware arrive as they end.

    `unused` has each commitment's unused part, as a monthly mean over the first year, and its last day.
    """
    first = costing.years[0]
    lead = datetime.timedelta(days=round(lead_time_months(costing.case, costing.fleet) * DAYS_PER_MONTH))
    binding = [(usd, until - lead) for usd, until in unused if usd and until - lead > today]
    # The first year's figure is spread over all its months, of which a commitment may run few.
    wasted_usd = sum(usd * max(1, first.months * DAYS_PER_MONTH / (day - today).days) for usd, day in binding)
    saving_usd = first.api_usd - sum(usd for line, usd in first.bill.items() if line != "unused_commitment")
    return max(day for _, day in binding) if binding and wasted_usd > saving_usd else today


def wait_until(costed: CostedOption) -> datetime.date | None:
    """Give the day on which to order one option's hardware, if that is not today."""
    scenario, costing = costed.workload.scenario, costed.costing
    if not (costing and (commitment := scenario.costs.api_commitment)):
        return None
    unused_usd = costing.years[0].bill.get("unused_commitment", 0)
    day = order_date(costing, [(unused_usd, commitment.until)], scenario.today)
    return day if day > scenario.today else None


def signing_step(system: str, vendors: str | None, wait: datetime.date | None) -> NextStep:
    paper = f"Sign the quote from {vendors}" if vendors else "Get a written quote"
    if wait:
        paper = f"Wait until {wait}. Then {clause(paper)}"
    text = f"{paper}, and make passing `breakeven fabric verify` a condition of it."
    return running("fabric_script", text, system)
