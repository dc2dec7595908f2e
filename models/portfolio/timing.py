"""Buy now, rent first or wait, and the date on which to order."""

import datetime

from models.decision.options.api_bill import DAYS_PER_MONTH
from models.economics.costing import lead_time_months
from models.portfolio.costing import AssignmentCost, Coster, Stress
from models.portfolio.search import Choices, best_assignment
from models.portfolio.workloads import Portfolio, buys

GROWTH_DELAYS_MONTHS = (6, 12, 24)


def order_date(portfolio: Portfolio, cost: AssignmentCost) -> datetime.date:
    """Order today, unless a commitment would take the saving. Then have the hardware arrive as that ends."""
    dates = [portfolio.today]
    for fleet in (each for choice, each in cost.fleets.items() if choice.tenure == "owned"):
        costing, first = fleet.costing, fleet.costing.years[0]
        lead = lead_time_months(costing.case, costing.fleet)
        wasted_usd, ends = 0.0, []
        for name, _ in fleet.members:
            if name in cost.unused_commitment_usd and (usd := float(cost.unused_commitment_usd[name][0])):
                until = portfolio.commitments[portfolio.workloads[name].commitment or ""].until
                # The first year's figure is spread over all its months, of which the commitment may run few.
                wasted_usd += usd * first.months / min(first.months, _months_until(portfolio, until) - lead)
                ends.append(until)
        if ends and wasted_usd > first.api_usd - sum(first.bill.values()):
            dates.append(_shifted(max(ends), -lead))
    return max(dates)


def first_date_that_pays(portfolio: Portfolio, choices: Choices) -> datetime.date | None:
    """Look for a later date on which to buy, once a commitment has ended or the traffic has grown."""
    lead = portfolio.costs.lead_time_months
    delays = {_months_until(portfolio, each.until) - lead for each in portfolio.commitments.values()}
    if any(each.bill and each.bill.growth_per_year > 0 for each in portfolio.workloads.values()):
        delays.update(GROWTH_DELAYS_MONTHS)
    for months in sorted(each for each in delays if each > 0):
        if buys(best_assignment(Coster(portfolio, Stress(delay_months=months)), choices)):
            return _shifted(portfolio.today, months)
    return None


def _months_until(portfolio: Portfolio, day: datetime.date) -> float:
    return (day - portfolio.today).days / DAYS_PER_MONTH


def _shifted(day: datetime.date, months: float) -> datetime.date:
    return day + datetime.timedelta(days=round(months * DAYS_PER_MONTH))
