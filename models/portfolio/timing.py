"""Buy now, rent first or wait, and the date on which to order."""

import datetime

from models.decision.options.api_bill import DAYS_PER_MONTH
from models.decision.verdict.ordering import order_date
from models.portfolio.costing import AssignmentCost, Coster, Stress
from models.portfolio.search import Choices, best_assignment
from models.portfolio.workloads import Portfolio, buys

GROWTH_DELAYS_MONTHS = (6, 12, 24)


def plan_order_date(portfolio: Portfolio, cost: AssignmentCost) -> datetime.date:
    """Give the first day on which every fleet that the plan buys is worth ordering."""
    dates = [portfolio.today]
    for fleet in (each for choice, each in cost.fleets.items() if choice.tenure == "owned"):
        unused = [
            (float(by_year[0]), portfolio.commitments[portfolio.workloads[name].commitment or ""].until)
            for name, _ in fleet.members
            if (by_year := cost.unused_commitment_usd.get(name)) is not None
        ]
        dates.append(order_date(fleet.costing, unused, portfolio.today))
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
