"""Cash flows of an option: when money is paid, its present value, and the month in which it is paid back."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from models.economics.bill import CAPITAL_LINES, node_outlay_usd
from models.economics.case import FleetCase
from models.economics.costing import Costing, lead_time_months
from models.economics.ownership import HOURS_PER_YEAR, rent_usd
from models.frozen import Frozen


class CashFlow(Frozen):
    """One month's payments, beside what staying on the API would have cost."""

    month: int
    """Month 0 is the day of the order. Every other flow falls at its month's end."""
    year: int | None
    """The year of service, from 1. Null before service starts."""
    api_only_usd: float
    """What the API would have charged."""
    capital_usd: float
    """Purchases and set-up, less the sale at the end."""
    running_usd: float
    """Everything else, the API included while it still serves."""
    saving_usd: float
    """What the API would have charged, less capital and running costs."""
    cumulative_usd: float


class Purchase(Frozen):
    """The cash return on the hardware that is bought, for the whole fleet even if it is shared."""

    cash_usd: float
    """What is paid up front."""
    installation_usd: float
    """The part of `cash_usd` that pays for set-up, network and storage, and not for the nodes."""
    later_cash_usd: float
    """What is paid for more nodes later in the term, as the traffic grows."""
    monthly_cash_saving_usd: float
    """What leaves the API's bill less the cost of running the hardware, on average until the cash is back."""
    payback_months: float | None
    """The cash over that saving, counted from delivery. Null if it is not back within the term."""
    lead_time_months: int
    cumulative_usd: tuple[float, ...]
    """The cash saved so far less the purchase, at each month from the order, without the final sale."""


def cash_flows(costing: Costing) -> tuple[CashFlow, ...]:
    lead = lead_time_months(costing.case, costing.fleet)
    owned = isinstance(costing.case, FleetCase) and costing.case.offer.tenure == "owned"
    api_today = costing.years[0].api_usd
    months: list[tuple[int | None, float, float]] = [(None, 0, 0), *[(None, api_today, api_today)] * lead]
    for number, year in enumerate(costing.years, 1):
        running = sum(usd for line, usd in year.bill.items() if not (owned and line in CAPITAL_LINES))
        months += [(number, year.api_usd, running)] * year.months
    capital, flows, cumulative = _capital_by_month(costing, lead), [], 0.0
    for month, (service_year, api_usd, running_usd) in enumerate(months):
        saving = api_usd - capital.get(month, 0) - running_usd
        cumulative += saving
        flows.append(
            CashFlow(
                month=month,
                year=service_year,
                api_only_usd=api_usd,
                capital_usd=capital.get(month, 0),
                running_usd=running_usd,
                saving_usd=saving,
                cumulative_usd=cumulative,
            )
        )
    return tuple(flows)


def net_present_value_usd(flows: Sequence[CashFlow], yearly_rate: float) -> float:
    return float(sum(flow.saving_usd / (1 + yearly_rate) ** (flow.month / 12) for flow in flows))


def payback_month(flows: Sequence[CashFlow]) -> int | None:
    """The month from which the cumulative saving stays at zero or above. None if it ends below."""
    behind = [flow.month for flow in flows if flow.cumulative_usd < 0]
    if behind and behind[-1] == flows[-1].month:
        return None
    return behind[-1] + 1 if behind else 0


def purchase_of(fleets: Sequence[Costing], other_savings_usd: ArrayLike = 0) -> Purchase:
    """Work out the return on buying whole fleets. `other_savings_usd` is added to each month of service."""
    flows = [cash_flows(each) for each in fleets]
    savings_usd = np.array([sum(each) for each in zip(*map(_savings_in_service, flows), strict=False)])
    savings_usd = savings_usd + np.resize(other_savings_usd, len(savings_usd))
    cash_usd = sum(map(cash_committed_usd, fleets))
    lead_months = max(lead_time_months(each.case, each.fleet) for each in fleets)
    balance_usd = np.append(0, np.cumsum(savings_usd)) - cash_usd
    monthly_usd, months = float(np.mean(savings_usd)), None if cash_usd else 0.0
    if cash_usd and balance_usd[-1] >= 0:
        last = int(np.flatnonzero(balance_usd < 0)[-1])
        months = last - float(balance_usd[last]) / float(savings_usd[last])
        monthly_usd = cash_usd / months
    return Purchase(
        cash_usd=cash_usd,
        installation_usd=sum(map(_installation_usd, fleets)),
        later_cash_usd=sum(max(0, flow.capital_usd) for each in flows for flow in each[1:]),
        monthly_cash_saving_usd=monthly_usd,
        payback_months=months,
        lead_time_months=lead_months,
        cumulative_usd=(*[-cash_usd] * lead_months, *balance_usd.tolist()),
    )


def _savings_in_service(flows: Sequence[CashFlow]) -> list[float]:
    """The cash saved in each month of service, after later purchases but without the final sale."""
    return [flow.saving_usd + min(0, flow.capital_usd) for flow in flows if flow.year]


def cash_committed_usd(costing: Costing) -> float:
    """The cash that is committed on the first day, for the whole fleet even if it is shared."""
    case, fleet = costing.case, costing.fleet
    if not isinstance(case, FleetCase) or fleet is None or case.offer.tenure == "on_demand":
        return 0
    if case.offer.tenure == "reserved":
        hours = case.costs.reserved_years * HOURS_PER_YEAR
        return rent_usd(fleet.nodes, case.offer.gpus_per_node, hours, case.offer.price_usd)
    bought = max(0, fleet.nodes - case.offer.sunk_nodes)
    return bought * node_outlay_usd(case.offer) + (case.costs.setup_usd if bought else 0)


def _installation_usd(costing: Costing) -> float:
    case, fleet = costing.case, costing.fleet
    if not isinstance(case, FleetCase) or fleet is None or case.offer.tenure != "owned":
        return 0
    return cash_committed_usd(costing) - max(0, fleet.nodes - case.offer.sunk_nodes) * case.offer.price_usd


def _capital_by_month(costing: Costing, lead: int) -> dict[int, float]:
    """Purchases and the final sale, by month. New nodes are paid for one lead time ahead, and are sold at
    their straight-line value."""
    case = costing.case
    if not isinstance(case, FleetCase) or case.offer.tenure != "owned":
        return {}
    offer, term = case.offer, sum(year.months for year in costing.years)
    capital, held, sale = {}, offer.sunk_nodes, 0.0
    for index, year in enumerate(costing.years):
        bought = max(0, year.fleet.nodes - held) if year.fleet else 0
        setup = case.costs.setup_usd if bought and held == offer.sunk_nodes else 0
        capital[12 * index] = bought * node_outlay_usd(offer) + setup
        used = 1 - 12 * index / term
        sale += bought * offer.price_usd * (1 - used * (1 - case.costs.residual_share))
        held += bought
    capital[lead + term] = -sale
    return {month: usd * costing.share for month, usd in capital.items()}
