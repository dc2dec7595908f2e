"""Simulate the few screened layouts that could win, and cost them as the verdict would."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from models.decision.options.capacities import attainment_curve
from models.economics.case import FleetCase, supply_of
from models.economics.costing import Costing, cost_case
from models.economics.offers import offers_for
from models.planner.question import PlanQuestion
from models.planner.screen import ScreenedLayout, Way, is_worthwhile_fleet, way_of
from models.serving.capacity.search import Capacity, capacity

WAYS: tuple[Way, ...] = ("owned", "rented")
MOST_SIMULATED = 6
"""The most layouts to simulate. One simulation takes as long as screening several hundred."""
_TRIES = 2
_SYSTEMS_COMPARED = 3
_WORTH_A_TRY = 0.99


@dataclass(frozen=True, eq=False)
class Finalist:
    screened: ScreenedLayout
    capacity: Capacity
    costings: tuple[Costing, ...]
    """Every offer with and without overflow, cheapest first. It is empty if the simulation missed the SLO."""

    @cached_property
    def cheapest(self) -> dict[Way, Costing]:
        """The cheapest worthwhile fleet to own and to rent."""
        cheapest: dict[Way, Costing] = {}
        for costing in filter(is_worthwhile_fleet, self.costings):
            assert isinstance(costing.case, FleetCase)
            cheapest.setdefault(way_of(costing.case), costing)
        return cheapest

    def monthly_usd(self, way: Way) -> float:
        return self.cheapest[way].usd if way in self.cheapest else math.inf


def simulate_finalists(question: PlanQuestion, screened_layouts: list[ScreenedLayout]) -> list[Finalist]:
    """Simulate the cheapest layouts to own and to rent, a doubtful one if it is cheaper, and other
    systems."""
    finalists = _Finalists(question)
    backed = [each for each in screened_layouts if not each.doubts]
    doubtful = [each for each in screened_layouts if each.doubts]
    for way in WAYS:
        finalists.settle(backed, (way,), _TRIES)
    finalists.settle(doubtful, WAYS, 1 if finalists.answered else _TRIES)
    pool = backed or doubtful
    while (
        len(compared := {each.replica.deployment.system for each in pool if each in finalists.tried})
        < _SYSTEMS_COMPARED
    ):
        others = [each for each in pool if each.replica.deployment.system not in compared]
        if not finalists.try_cheapest(others, WAYS, math.inf):
            break
    return list(finalists.tried.values())


class _Finalists:
    def __init__(self, question: PlanQuestion) -> None:
        self._question = question
        self.tried: dict[ScreenedLayout, Finalist] = {}

    @property
    def answered(self) -> bool:
        return any(each.cheapest for each in self.tried.values())

    def settle(self, screened_layouts: list[ScreenedLayout], ways: tuple[Way, ...], tries: int) -> None:
        """Simulate layouts that might beat the best so far. The formula overstates capacity, so its cost
        is a floor."""
        for _ in range(tries):
            best = min(
                (each.monthly_usd(way) for each in self.tried.values() for way in ways), default=math.inf
            )
            self.try_cheapest(screened_layouts, ways, best * _WORTH_A_TRY)

    def try_cheapest(
        self, screened_layouts: list[ScreenedLayout], ways: tuple[Way, ...], below_usd: float
    ) -> bool:
        cost = _formula_usd(ways)
        left = [each for each in screened_layouts if each not in self.tried and cost(each) < below_usd]
        # If nothing has met the SLO yet, allow twice as many simulations, since any answer is better than
        # none.
        if not left or len(self.tried) >= MOST_SIMULATED * (1 if self.answered else 2):
            return False
        chosen = min(left, key=cost)
        self.tried[chosen] = simulate(self._question, chosen)
        return True


def _formula_usd(ways: tuple[Way, ...]) -> Callable[[ScreenedLayout], float]:
    return lambda screened: min(screened.monthly_usd.get(way, math.inf) for way in ways)


def simulate(question: PlanQuestion, screened: ScreenedLayout) -> Finalist:
    replica, slo = screened.replica, question.slo
    found = capacity(replica, question.mix, slo, drawn=False)
    if not (rate := found.requests_per_s):
        return Finalist(screened, found, ())
    curve = [(point.requests_per_s, point.attainment) for point in found.curve]
    supply = replace(supply_of(replica, rate), attainment=attainment_curve(curve, rate, slo))
    costings = (
        cost_case(FleetCase(workload=question.costed_demand, supply=supply, offer=offer, overflow=overflow))
        for offer in offers_for(replica, question.catalogue, question.costs)[0]
        for overflow in (False, True)
    )
    return Finalist(screened, found, tuple(sorted(costings, key=lambda each: each.usd)))
