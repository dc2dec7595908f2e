"""Simulate the few prospects that could win, and cost them as the verdict would."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from models.decision.options.capacities import DeploymentCapacity, size_deployments
from models.decision.options.costed import CostedOption, list_costed_options
from models.economics.case import FleetCase
from models.planner.question import PlanQuestion
from models.planner.screen import ScreenedLayout, Way, is_a_fleet, way_of

WAYS: tuple[Way, ...] = ("owned", "rented")
MOST_SIMULATED = 6
"""A simulation takes as long as screening several hundred layouts."""
_TRIES = 2
_SYSTEMS_COMPARED = 3
_WORTH_A_TRY = 0.99


@dataclass(frozen=True, eq=False)
class Finalist:
    screened: ScreenedLayout
    sized: DeploymentCapacity
    cheapest: dict[Way, CostedOption]
    """Empty where the simulation missed the SLO."""

    def monthly_usd(self, way: Way) -> float:
        costing = self.cheapest[way].costing if way in self.cheapest else None
        return costing.usd if costing else math.inf


def simulate_finalists(question: PlanQuestion, screened_layouts: list[ScreenedLayout]) -> list[Finalist]:
    """The cheapest to own and to rent, then a doubtful one if it is cheaper still, then other systems."""
    final = _Final(question)
    backed = [each for each in screened_layouts if not each.doubts]
    doubtful = [each for each in screened_layouts if each.doubts]
    for way in WAYS:
        final.settle(backed, (way,), _TRIES)
    final.settle(doubtful, WAYS, 1 if final.answered else _TRIES)
    pool = backed or doubtful
    while (
        len(compared := {each.replica.deployment.system for each in pool if each in final.tried})
        < _SYSTEMS_COMPARED
    ):
        others = [each for each in pool if each.replica.deployment.system not in compared]
        if not final.try_cheapest(others, WAYS, math.inf):
            break
    return list(final.tried.values())


class _Final:
    def __init__(self, question: PlanQuestion) -> None:
        self._question = question
        self.tried: dict[ScreenedLayout, Finalist] = {}

    @property
    def answered(self) -> bool:
        return any(each.cheapest for each in self.tried.values())

    def settle(self, screened_layouts: list[ScreenedLayout], ways: tuple[Way, ...], tries: int) -> None:
        """The formula errs high on capacity, so what it puts above a simulated cost is not tried."""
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
        # Where nothing has met the SLO yet, an answer is worth more than the time.
        if not left or len(self.tried) >= MOST_SIMULATED * (1 if self.answered else 2):
            return False
        chosen = min(left, key=cost)
        self.tried[chosen] = simulate(self._question, chosen)
        return True


def _formula_usd(ways: tuple[Way, ...]) -> Callable[[ScreenedLayout], float]:
    return lambda screened: min(screened.monthly_usd.get(way, math.inf) for way in ways)


def simulate(question: PlanQuestion, screened: ScreenedLayout) -> Finalist:
    workload = question.study_of(screened.replica.deployment)
    (sized,) = size_deployments(workload)
    priced = [(each.costing, each) for each in list_costed_options(workload, [sized]) if each.costing]
    cheapest: dict[Way, CostedOption] = {}
    for costing, costed in sorted(priced, key=lambda pair: pair[0].usd):
        if isinstance(costing.case, FleetCase) and is_a_fleet(costing):
            cheapest.setdefault(way_of(costing.case), costed)
    return Finalist(screened, sized, cheapest)
