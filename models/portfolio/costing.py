"""What an assignment costs: each fleet is sized once, people are paid once, and commitments count by
provider."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from models.decision.options.api_bill import DAYS_PER_MONTH
from models.decision.options.costed import Corner
from models.economics.arrivals import Floats
from models.economics.case import Case, CostedDemand, FleetCase
from models.economics.costing import Costing, cost_case, cost_on_api, cost_together, lead_time_months
from models.economics.costs import Costs
from models.economics.outlook import with_falling_prices
from models.portfolio.workloads import STAY, Assignment, FleetChoice, Portfolio, WorkloadPlacement

MUST_MOVE_USD = 1e9
"""What moving is worth where the API is excluded, so that it outweighs any cost."""

Members = tuple[tuple[str, WorkloadPlacement], ...]


class Stress(NamedTuple):
    """The assumptions to cost under. The default is every estimate at its centre, at the stated prices."""

    corner: Corner = Corner()
    sample: int = 0
    """-1 takes sampling error against fleets and for hosts, and 1 the other way."""
    falling_prices: bool = False
    delay_months: float = 0
    """Decide this much later, when demand has grown and commitments have less time to run."""


class _Alone(NamedTuple):
    case: Case
    on_api: Costing
    """The part that moves, left on the API over the same months."""
    worth_share: float
    """What its answers are worth as a share of the API's charge, which better quality does not raise."""


@dataclass(frozen=True)
class FleetCosting:
    members: Members
    costing: Costing
    shares: tuple[float, ...]
    """Each member's share of the GPU time."""
    api_usd: tuple[float, ...]
    """What the API would charge each member."""
    gain_usd: float
    """The worth of the fleet's answers less its cost, people apart."""

    @cached_property
    def overflow_share(self) -> float:
        return self.costing.bill.get("overflow", 0) / (self.costing.api_usd or 1)


@dataclass(frozen=True)
class AssignmentCost:
    """Amounts are per month, averaged over the term."""

    assignment: Assignment
    fleets: Mapping[FleetChoice, FleetCosting]
    people_usd: float
    unused_commitment_usd: Mapping[str, Floats]
    """By workload, for each year of the term."""
    gain_usd: float
    """The saving against the APIs, less any lost answers and required saving. The search maximises it."""

    @property
    def feasible(self) -> bool:
        """Whether every fleet is within its quote, and no quote or node already owned is counted twice."""
        distinct = {(fleet.system, fleet.tenure) for fleet in self.fleets}
        return len(distinct) == len(self.fleets) and all(f.costing.as_offered for f in self.fleets.values())


@dataclass
class _Costed:
    """What has been costed under one stress. Several plans and their rivals try the same fleets."""

    alone: dict[tuple[str, WorkloadPlacement], _Alone] = field(default_factory=dict)
    hosted: dict[tuple[str, WorkloadPlacement], tuple[Costing, float]] = field(default_factory=dict)
    fleets: dict[tuple[Members, int], FleetCosting] = field(default_factory=dict)
    """By their members, and the nodes that are taken to have been bought."""


_COSTED: WeakKeyDictionary[Portfolio, dict[Stress, _Costed]] = WeakKeyDictionary()


class Coster:
    """Costs assignments under one stress, and remembers each fleet and workload that it has costed."""

    def __init__(self, portfolio: Portfolio, stress: Stress, bought: Mapping[FleetChoice, int] | None = None):
        self.portfolio, self.stress, self._bought = portfolio, stress, bought or {}
        costed = _COSTED.setdefault(portfolio, {}).setdefault(stress, _Costed())
        self._alone, self._hosted, self._fleets = costed.alone, costed.hosted, costed.fleets

    def cost(self, assignment: Assignment) -> AssignmentCost:
        members, gain_usd = defaultdict(list), 0.0
        for name, placement in sorted(assignment.items()):
            if placement.fleet:
                members[placement.fleet].append((name, placement))
            elif placement.server:
                gain_usd += self.hosted(name, placement)[1]
        fleets = {fleet: self._fleet(fleet, tuple(placed)) for fleet, placed in members.items()}
        people_usd = max((each.costing.bill["people"] for each in fleets.values()), default=0)
        unused = self._unused_commitments(assignment, fleets)
        gain_usd += sum(each.gain_usd for each in fleets.values()) - people_usd
        gain_usd -= sum(float(self.year_weights @ usd) for usd in unused.values())
        return AssignmentCost(assignment, fleets, people_usd, unused, gain_usd)

    def saving_usd(self, assignment: Assignment) -> float:
        """What an assignment takes off the monthly bill, in cash and without regard to quality."""
        cost = self.cost(assignment)
        hosted = (self.hosted(name, at)[0] for name, at in assignment.items() if at.server and not at.fleet)
        shared = (each.costing.saving_usd + each.costing.bill["people"] for each in cost.fleets.values())
        unused_usd = sum(self.unused_usd(cost, name) for name in assignment)
        return sum(each.saving_usd for each in hosted) + sum(shared) - cost.people_usd - unused_usd

    def unused_usd(self, cost: AssignmentCost, name: str) -> float:
        """The commitment that a workload leaves unused, as a monthly mean over the term."""
        by_year = cost.unused_commitment_usd.get(name)
        return 0 if by_year is None else float(self.year_weights @ by_year)

    @cached_property
    def bills(self) -> dict[str, Costing]:
        """Each workload's whole bill if it stays, where that is known."""
        costs = self._costs(self.portfolio.costs)
        return {
            name: cost_on_api(self._demand(each.bill, each.volumes[self.stress.corner.demand + 1]), costs)
            for name, each in self.portfolio.workloads.items()
            if each.bill
        }

    @cached_property
    def year_weights(self) -> Floats:
        return np.array([year.weight for bill in list(self.bills.values())[:1] for year in bill.years])

    def moved_share(self, name: str, placement: WorkloadPlacement) -> float:
        """The share of a workload's bill that a placement takes on, before any overflow."""
        bill = self.bills[name].case.workload.usd_per_s if name in self.bills else 0
        return min(1, self.alone(name, placement).case.workload.usd_per_s / bill) if bill else 1

    def alone(self, name: str, placement: WorkloadPlacement) -> _Alone:
        if (name, placement) not in self._alone:
            destination = self.portfolio.workloads[name].destinations[placement]
            case = destination.case_at(self.stress.corner)
            demand, costs = self._demand(case.workload), self._costs(case.costs)
            if isinstance(case, FleetCase):
                case = self._with_commitment(
                    name, replace(case, workload=demand, offer=replace(case.offer, costs=costs))
                )
            else:
                case = replace(case, workload=demand, costs=costs)
            lean = self.stress.sample if placement.fleet else -self.stress.sample
            doubt = (destination.doubt[0], 1, destination.doubt[1])[lean + 1]
            self._alone[name, placement] = _Alone(
                case, cost_on_api(demand, costs), demand.relative_acceptance * doubt
            )
        return self._alone[name, placement]

    def busy_nodes(self, name: str, placement: WorkloadPlacement) -> float:
        """The nodes of a fleet that a workload's mean load would keep busy."""
        case = self.alone(name, placement).case
        assert isinstance(case, FleetCase)
        supply = case.supply
        return (
            case.workload.requests_per_s / supply.requests_per_s * supply.block_nodes / supply.block_replicas
        )

    def hosted(self, name: str, placement: WorkloadPlacement) -> tuple[Costing, float]:
        """A workload's cost on a host, and what that gains."""
        if (name, placement) not in self._hosted:
            alone = self.alone(name, placement)
            costing = cost_case(alone.case)
            self._hosted[name, placement] = costing, self._worth_usd(name, alone, 0, 1) - costing.usd
        return self._hosted[name, placement]

    def _fleet(self, fleet: FleetChoice, members: Members) -> FleetCosting:
        bought = self._bought.get(fleet, 0)
        if (members, bought) not in self._fleets:
            alone = [self.alone(*member) for member in members]
            cases = [each.case for each in alone if isinstance(each.case, FleetCase)]
            on_api = [each.on_api for each in alone]
            costing, shares = cost_together(cases, on_api, overflow=fleet.overflow, least_nodes=bought)
            overflow = costing.bill.get("overflow", 0) / (costing.api_usd or 1)
            in_time = costing.fleet.in_time if costing.fleet else 1
            worth_usd = sum(
                self._worth_usd(name, each, overflow, in_time)
                for (name, _), each in zip(members, alone, strict=True)
            )
            people_usd = costing.bill["people"]
            gain_usd = (worth_usd - costing.usd) * self._on_common_term(members, costing) + people_usd
            self._fleets[members, bought] = FleetCosting(
                members,
                costing,
                shares,
                tuple(each.on_api.api_usd for each in alone),
                gain_usd,
            )
        return self._fleets[members, bought]

    def _on_common_term(self, members: Members, costing: Costing) -> float:
        """Scale down the gain of a quote with a longer term, which would be credited with more growth."""
        if costing.case.costs.term_years <= self.portfolio.costs.term_years or not costing.api_usd:
            return 1
        if any(name not in self.bills or self.portfolio.workloads[name].api_excluded for name, _ in members):
            return 1
        common_usd = sum(self.bills[name].api_usd * self.moved_share(name, at) for name, at in members)
        return min(1, common_usd / costing.api_usd)

    def _with_commitment(self, name: str, case: FleetCase) -> FleetCase:
        """Tell a case of its provider's commitment, so that a fleet with overflow is sized to use it."""
        key, demand = self.portfolio.workloads[name].commitment, case.workload
        if key is None or key not in self._commitments:
            return case
        _, months, spend, _ = self._commitments[key]
        staying_usd = sum(self.bills[each].case.workload.usd_per_s for each in spend) - demand.usd_per_s
        demand = replace(
            demand,
            commitment_months=months,
            unmovable_usd_per_task=max(0, staying_usd) / demand.requests_per_s,
        )
        costs = case.costs.model_copy(update={"api_commitment": self.portfolio.commitments[key]})
        return replace(case, workload=demand, offer=replace(case.offer, costs=costs))

    def _worth_usd(self, name: str, alone: _Alone, overflow: float, in_time: float) -> float:
        workload = self.portfolio.workloads[name]
        if workload.api_excluded:
            return MUST_MOVE_USD
        accepted = overflow + (1 - overflow) * min(1, alone.worth_share * in_time)
        return alone.on_api.api_usd * accepted * (1 - workload.required_saving)

    def _unused_commitments(
        self, assignment: Assignment, fleets: Mapping[FleetChoice, FleetCosting]
    ) -> dict[str, Floats]:
        """Charge the workloads that leave a provider for the commitment that they leave unused."""
        unused: dict[str, Floats] = {}
        for owed_usd, months, spend, lengths in self._commitments.values():
            leaving, lead = {}, math.inf
            for name in spend:
                if (placement := assignment.get(name, STAY)) != STAY:
                    fleet = fleets[placement.fleet] if placement.fleet else None
                    share = self.moved_share(name, placement) * (1 - fleet.overflow_share if fleet else 1)
                    leaving[name] = spend[name] * share
                    lead = min(
                        lead, lead_time_months(fleet.costing.case, fleet.costing.fleet) if fleet else 0
                    )
            if not leaving:
                continue
            before, left = sum(spend.values()), sum(leaving.values())
            short = np.maximum(0, owed_usd - before + left) - np.maximum(0, owed_usd - before)
            short *= np.clip((months - lead - 12 * np.arange(len(lengths))) / lengths, 0, 1)
            unused |= {name: short * usd / np.maximum(left, 1e-12) for name, usd in leaving.items()}
        return unused

    @cached_property
    def _commitments(self) -> dict[str, tuple[float, float, dict[str, Floats], Floats]]:
        """Each running commitment's amount, months left and workloads' spend, and each year's months."""
        found = {}
        for key, commitment in sorted(self.portfolio.commitments.items()):
            months = (
                commitment.until - self.portfolio.today
            ).days / DAYS_PER_MONTH - self.stress.delay_months
            names = sorted(name for name in self.bills if self.portfolio.workloads[name].commitment == key)
            if months > 0 and names:
                spend = {name: np.array([year.api_usd for year in self.bills[name].years]) for name in names}
                lengths = np.array([year.months for year in self.bills[names[0]].years], dtype=float)
                found[key] = commitment.usd_per_month, months, spend, lengths
        return found

    def _demand(self, demand: CostedDemand, volume: float = 1) -> CostedDemand:
        volume *= (1 + demand.growth_per_year) ** (self.stress.delay_months / 12)
        return replace(demand, requests_per_s=demand.requests_per_s * volume, commitment_months=0)

    def _costs(self, costs: Costs) -> Costs:
        return with_falling_prices(costs) if self.stress.falling_prices else costs
