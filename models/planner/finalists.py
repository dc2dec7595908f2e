"""Simulate the few screened layouts that could win, and cost them as the verdict would."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from models.decision.options.capacities import DeploymentCapacity, size_deployments
from models.decision.options.costed import CostedOption, list_costed_options
from models.economics.case import FleetCase
from models.planner.question import PlanQuestion
from models.planner.screen import ScreenedLayout, Way, is_worthwhile_fleet, way_of

WAYS: tuple[Way, ...] = ("owned", "rented")
MOST_SIMULATED = 6
"""The most layouts to simulate. One simulation takes as long as screening several hundred."""
_TRIES = 2
_SYSTEMS_COMPARED = 3
_WORTH_A_TRY = 0.99


@dataclass(frozen=True, eq=False)
class Finalist:
    screened: ScreenedLayout
    capacity: DeploymentCapacity
    cheapest: dict[Way, CostedOption]
    """The cheapest option to own and to rent. It is empty if the simulation missed the SLO."""

    def monthly_usd(self, way: Way) -> float:
        costing = self.cheapest[way].costing if way in self.cheapest else None
        return costing.usd if costing else math.inf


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
    workload = question.study_of(screened.replica.deployment)
    (capacity,) = size_deployments(workload)
    priced = [(each.costing, each) for each in list_costed_options(workload, [capacity]) if each.costing]
    cheapest: dict[Way, CostedOption] = {}
    for costing, costed in sorted(priced, key=lambda pair: pair[0].usd):
        if isinstance(costing.case, FleetCase) and is_worthwhile_fleet(costing):
            cheapest.setdefault(way_of(costing.case), costed)
    return Finalist(screened, capacity, cheapest)
