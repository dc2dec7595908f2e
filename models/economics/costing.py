"""What a case costs in each year, and on average over the term."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from models.economics.arrivals import Floats
from models.economics.bill import Bill, fleet_bill
from models.economics.case import MONTH_S, Case, CostedDemand, FleetCase, HostedCase
from models.economics.costs import Costs
from models.economics.fleet import Fleet, Outlook, size_fleet
from models.economics.ownership import annuity_usd
from models.economics.price_over_time import PriceChanges, mean_factor
from models.economics.sharing.pooling import pack


class Year(NamedTuple):
    """Up to twelve months of service with one fleet. Every amount is per month."""

    months: int
    weight: float
    """Its share of the term's discounted months."""
    tasks: float
    api_usd: float
    """What the API alone would charge for these tasks."""
    bill: Bill
    own_accepted: float
    overflow_accepted: float
    fleet: Fleet | None


class _CommitmentLeft(NamedTuple):
    """The monthly part of an API commitment that the spend staying on the API does not cover."""

    usd: float
    months: float
    """How long the commitment still runs from the start of this year of service, ignoring lead time."""

    def unused_usd(self, year: Year, spent_usd: Floats, lead_months: int) -> Floats:
        """The commitment that moving would leave unused, beyond what goes unused today."""
        unused = np.maximum(0, self.usd - spent_usd) - max(0, self.usd - year.api_usd)
        return unused * min(1, max(0, self.months - lead_months) / year.months)


@dataclass(frozen=True)
class Costing:
    """The cost of a case. Amounts are per month, averaged over the term with discounting."""

    case: Case
    years: tuple[Year, ...]
    share: float = 1
    """The case's share of a shared fleet's GPU time, and so of its cost."""
    shared: "Costing | None" = None

    @property
    def of_whole_fleet(self) -> "Costing":
        return self.shared or self

    @cached_property
    def bill(self) -> Bill:
        return {line: sum(y.weight * y.bill[line] for y in self.years) for line in self.years[0].bill}

    @cached_property
    def usd(self) -> float:
        return sum(year.weight * sum(year.bill.values()) for year in self.years)

    @cached_property
    def api_usd(self) -> float:
        return sum(year.weight * year.api_usd for year in self.years)

    @property
    def saving_usd(self) -> float:
        return self.api_usd - self.usd

    @property
    def tasks(self) -> float:
        return sum(year.weight * year.tasks for year in self.years)

    @property
    def own_accepted(self) -> float:
        return sum(year.weight * year.own_accepted for year in self.years)

    @cached_property
    def accepted(self) -> float:
        return sum(year.weight * (year.own_accepted + year.overflow_accepted) for year in self.years)

    @property
    def usd_per_accepted(self) -> float:
        """The cost of one accepted output, which is infinite if none is accepted."""
        return self.usd / self.accepted if self.accepted else math.inf

    @property
    def api_usd_per_accepted(self) -> float:
        accepted = self.tasks * self.case.workload.api_accepted
        return self.api_usd / accepted if accepted else math.inf

    @cached_property
    def ratio(self) -> float:
        """The cost per accepted output as a multiple of the API's."""
        return self.usd_per_accepted / self.api_usd_per_accepted if self.api_usd else math.inf

    @property
    def fleet(self) -> Fleet | None:
        """The fleet of the first year."""
        return self.years[0].fleet

    @property
    def as_offered(self) -> bool:
        """Whether the first year's fleet is within the quoted quantity. Without overflow it may need more."""
        return not (isinstance(self.case, FleetCase) and self.fleet) or self.case.offer.covers(
            self.fleet.nodes
        )


class _UncostedYear(NamedTuple):
    """A year's demand and API prices, before a fleet is sized for it."""

    year: Year
    start_month: int
    middle: float
    """The middle of this year of service, in years from today."""
    owed: _CommitmentLeft | None


def cost_case(case: Case) -> Costing:
    """Cost a case over the months in which hardware ordered today would serve, so that all options
    compare."""
    if isinstance(case, FleetCase) and case.company:
        return _cost_in_company(case)
    workload, costs = case.workload, case.costs
    spans = _spans(costs.term_years, costs.discount_rate)
    moving = workload.growth_per_year or costs.api_price_change_per_year or costs.rent_change_per_year
    moving = moving or bool(
        workload.api_price_changes or (isinstance(case, HostedCase) and case.price_changes)
    )
    ahead = [
        _uncosted_year(case, *span) for span in (spans if moving or workload.commitment_months else spans[:1])
    ]
    years: list[Year] = []
    for index, (year, start_month, _, owed) in enumerate(ahead):
        if isinstance(case, HostedCase):
            prices = _prices(costs, case.price_changes, start_month, year.months)
            bill: Bill = {"hosted_api": year.tasks * case.usd_per_task * prices}
            year = year._replace(bill=bill, own_accepted=year.tasks * workload.own_accepted)
        else:
            year = _with_fleet(case, ahead[index:], years)
        _charge_commitment(case, year, owed, (years[0] if years else year).fleet)
        years.append(year)
    alike = (Year(months, weight, *years[0][2:]) for _, months, weight in spans[len(years) :])
    return Costing(case, (*years, *alike))


def cost_together(
    members: Sequence[FleetCase], alone: Sequence[Costing], *, overflow: bool, least_nodes: int
) -> tuple[Costing, tuple[float, ...]]:
    """Cost one fleet for all the members, and give each one's share of its GPU time.

    `alone` has each member's own API bill by year, since their traffic and prices may move differently.
    Unused commitments are left for the caller to charge.
    """
    # A replica that crosses nodes needs a network, which every node then gets.
    offer = replace(
        max((each.offer for each in members), key=lambda each: each.network_usd), slice_replicas=None
    )
    demand, supply, pools, shares = pack(tuple(each.tenant for each in members), offer.costs.term_years)
    whole = cost_case(
        FleetCase(
            workload=_with_commitment(demand, members),
            supply=supply,
            pools=pools,
            offer=offer,
            overflow=overflow,
            least_nodes=least_nodes,
        )
    )
    years = []
    for index, year in enumerate(whole.years):
        api_usd = sum(each.years[index].api_usd for each in alone)
        peaks: Bill = {"overflow": year.fleet.overflow_share * api_usd} if overflow and year.fleet else {}
        bill = {line: usd for line, usd in year.bill.items() if line != "unused_commitment"}
        years.append(year._replace(api_usd=api_usd, bill=bill | peaks))
    return Costing(whole.case, tuple(years)), shares


def _with_commitment(pooled: CostedDemand, members: Sequence[FleetCase]) -> CostedDemand:
    """Size for a commitment that all the members have, since overflow that it covers costs nothing more."""
    first = members[0].workload
    if any(each.costs.api_commitment != members[0].costs.api_commitment for each in members):
        return pooled
    staying_usd = first.unmovable_usd_per_task * first.requests_per_s + first.usd_per_s - pooled.usd_per_s
    unmovable_usd = max(0, staying_usd) / pooled.requests_per_s
    return replace(pooled, commitment_months=first.commitment_months, unmovable_usd_per_task=unmovable_usd)


def cost_on_api(demand: CostedDemand, costs: Costs) -> Costing:
    """Work out what the API would charge for a demand over the term."""
    return cost_case(HostedCase(workload=replace(demand, commitment_months=0), usd_per_task=0, costs=costs))


def _cost_in_company(case: FleetCase) -> Costing:
    """Cost the whole fleet once, on this case's terms, and then take this case's share of it."""
    members = [case]
    for each in case.company:
        assert isinstance(each, FleetCase)
        costs = case.costs.model_copy(update={"api_commitment": each.costs.api_commitment})
        members.append(replace(each, offer=replace(each.offer, price_usd=case.offer.price_usd, costs=costs)))
    alone = [cost_on_api(each.workload, case.costs) for each in members]
    whole, shares = cost_together(members, alone, overflow=case.overflow, least_nodes=case.least_nodes)
    parts = [
        _part(replace(each, company=(*members[:at], *members[at + 1 :])), whole, shares[at])
        for at, each in enumerate(members)
        if at == 0 or each.workload.commitment_months
    ]
    for year, *own in zip(whole.years, *parts, strict=True):
        if unused_usd := sum(each.bill.get("unused_commitment", 0) for each in own):
            year.bill["unused_commitment"] = unused_usd
    return Costing(case, parts[0], shares[0], whole)


def _part(case: FleetCase, whole: Costing, share: float) -> tuple[Year, ...]:
    years = []
    for span, shared in zip(
        _spans(case.costs.term_years, case.costs.discount_rate), whole.years, strict=True
    ):
        assert shared.fleet
        ahead = _uncosted_year(case, *span)
        years.append(
            _served(case, ahead.year, shared.fleet, {line: usd * share for line, usd in shared.bill.items()})
        )
        _charge_commitment(case, years[-1], ahead.owed, whole.fleet)
    return tuple(years)


def _charge_commitment(case: Case, year: Year, owed: _CommitmentLeft | None, first: Fleet | None) -> None:
    if case.workload.commitment_months:
        spent, lead = np.asarray(year.bill.get("overflow", 0.0)), lead_time_months(case, first)
        year.bill["unused_commitment"] = float(owed.unused_usd(year, spent, lead)) if owed else 0


def lead_time_months(case: Case, fleet: Fleet | None) -> int:
    """The months until the fleet serves, which is zero unless nodes must be bought."""
    if isinstance(case, HostedCase) or case.offer.tenure != "owned":
        return 0
    return case.costs.lead_time_months if fleet and fleet.nodes > case.offer.sunk_nodes else 0


@lru_cache(maxsize=64)
def _spans(term_years: float, discount_rate: float) -> tuple[tuple[int, int, float], ...]:
    """Each year's first month, its length, and its share of the term's discounted months."""
    months = round(term_years * 12)
    spans = [(start, min(12, months - start)) for start in range(0, months, 12)]
    weights = [length * (1 + discount_rate) ** (-(start + length / 2) / 12) for start, length in spans]
    return tuple((*span, weight / sum(weights)) for span, weight in zip(spans, weights, strict=True))


def _uncosted_year(case: Case, start_month: int, months: int, weight: float) -> _UncostedYear:
    workload, costs = case.workload, case.costs
    middle = (costs.start_month(workload.growth_per_year) + start_month + months / 2) / 12
    tasks = workload.requests_per_s * MONTH_S * (1 + workload.growth_per_year) ** middle
    prices = _prices(costs, workload.api_price_changes, start_month, months)
    year = Year(months, weight, tasks, tasks * workload.api_usd_per_task * prices, {}, 0, 0, None)
    return _UncostedYear(year, start_month, middle, _owed(case, year, start_month, prices))


def _prices(costs: Costs, announced: PriceChanges, start_month: int, months: int) -> float:
    """An API's mean price in some months of the term, as a multiple of today's."""
    first = costs.start_month(costs.api_price_change_per_year)
    start, end = ((first + month) / 12 for month in (start_month, start_month + months))
    trend: float = (1 + costs.api_price_change_per_year) ** ((start + end) / 2)
    return trend * mean_factor(announced, start, end)


def _signed_month(case: FleetCase, start_month: int) -> int:
    """The month in which a year's nodes were committed to. Bought nodes stay for the term, and reserved
    ones until renewal."""
    if case.offer.tenure == "owned":
        return 0
    term_months = round(case.costs.reserved_years * 12) if case.offer.tenure == "reserved" else 1
    return start_month // term_months * term_months


def _at_later_rent(case: FleetCase, now: _UncostedYear) -> FleetCase:
    offer, costs = case.offer, case.costs
    if offer.tenure == "owned" or not costs.rent_change_per_year:
        return case
    signed = (costs.lead_time_months + _signed_month(case, now.start_month)) / 12
    years = now.middle if offer.tenure == "on_demand" else signed
    price_usd = offer.price_usd * (1 + costs.rent_change_per_year) ** years
    return replace(case, offer=replace(offer, price_usd=price_usd))


def _rent_for_each_month_served(case: FleetCase) -> float:
    """The months of rent paid for each month of the term. A reservation that outlasts it is owed in full."""
    costs = case.costs
    if case.offer.tenure != "reserved" or costs.reserved_years <= costs.term_years:
        return 1
    term, whole = (
        annuity_usd(1, 0, costs.discount_rate, each) for each in (costs.term_years, costs.reserved_years)
    )
    return term / whole


def _nodes_held(case: FleetCase, start_month: int, earlier: list[Year]) -> int:
    if case.offer.tenure == "on_demand":
        return 0
    if not earlier or not earlier[-1].fleet:
        return case.least_nodes
    renewed = _signed_month(case, start_month) > _signed_month(case, start_month - 12)
    return 0 if renewed else earlier[-1].fleet.nodes


def _with_fleet(case: FleetCase, ahead: list[_UncostedYear], earlier: list[Year]) -> Year:
    """Size and cost the fleet for the first year in `ahead`."""
    workload, now, year = case.workload, ahead[0], ahead[0].year
    growth, signed = 1 + workload.growth_per_year, _signed_month(case, now.start_month)
    # Later years matter only if volume or API prices fall, which can leave a node idle.
    falling = growth < 1 or case.costs.api_price_change_per_year < 0 or bool(workload.api_price_changes)
    bound = [each for each in ahead if _signed_month(case, each.start_month) == signed] if falling else [now]
    case, outlooks = _at_later_rent(case, now), [_outlook(case, each) for each in bound]
    top_rate = outlooks[0].rate * max(growth, 1 / growth) ** (year.months / 24)
    fleet = size_fleet(case, outlooks, top_rate, _nodes_held(case, now.start_month, earlier))
    bill = fleet_bill(case.offer, fleet.use)
    if "rent" in bill:
        bill["rent"] *= _rent_for_each_month_served(case)
    return _served(case, year, fleet, bill)


def _served(case: FleetCase, year: Year, fleet: Fleet, bill: Bill) -> Year:
    workload = case.workload
    if case.overflow:
        bill["overflow"] = fleet.overflow_share * year.api_usd
    return year._replace(
        bill=bill,
        fleet=fleet,
        own_accepted=year.tasks * (1 - fleet.overflow_share) * workload.own_accepted * fleet.in_time,
        overflow_accepted=year.tasks * fleet.overflow_share * workload.api_accepted,
    )


def _outlook(case: FleetCase, ahead: _UncostedYear) -> Outlook:
    year, owed = ahead.year, ahead.owed
    likely_lead = (
        case.costs.lead_time_months if case.offer.tenure == "owned" and not case.offer.sunk_nodes else 0
    )

    def api_usd(overflow: Floats) -> Floats:
        spent = overflow * year.api_usd
        return spent + owed.unused_usd(year, spent, likely_lead) if owed else spent

    return Outlook(year.weight, year.tasks / MONTH_S, api_usd)


def _owed(case: Case, year: Year, start_month: int, prices: float) -> _CommitmentLeft | None:
    workload, commitment = case.workload, case.costs.api_commitment
    if commitment is None or workload.commitment_months <= start_month:
        return None
    # Workloads that leave together bear the commitment in proportion to their spend.
    others = sum(each.workload.usd_per_s for each in case.company if each.costs.api_commitment == commitment)
    staying_usd = max(0, workload.unmovable_usd_per_task - others / workload.requests_per_s)
    usd = commitment.usd_per_month - year.tasks * staying_usd * prices
    share = workload.usd_per_s / (workload.usd_per_s + others) if others else 1
    return _CommitmentLeft(usd * share, workload.commitment_months - start_month)
