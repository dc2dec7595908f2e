"""The tests that a plan's fleets must pass, at the unfavourable end of every range."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from models.decision.options.costed import CORNERS, Corner
from models.decision.results.options import Reason, open_reason
from models.decision.results.steps import NextStep, running
from models.decision.verdict.support import Support
from models.economics.cash import cash_committed_usd
from models.economics.outlook import assumed_falls
from models.portfolio.costing import MUST_MOVE_USD, AssignmentCost, Coster, Stress
from models.portfolio.search import best_assignment, choices_of
from models.portfolio.sentences import alternative_in_words, falls_in_words
from models.portfolio.workloads import (
    STAY,
    Assignment,
    Destination,
    FleetChoice,
    Portfolio,
    WorkloadPlacement,
)
from models.wording import dollars

UNFAVOURABLE = tuple(corner._replace(bill=-1) for corner in CORNERS[1:])


@dataclass(frozen=True)
class Hurdles:
    portfolio: Portfolio
    plan: AssignmentCost
    _costers: dict[Stress, Coster] = field(default_factory=dict)

    def coster(self, stress: Stress) -> Coster:
        """Cost under a stress that comes after the order, so that the fleets can grow but not shrink."""
        if stress not in self._costers:
            self._costers[stress] = Coster(self.portfolio, stress, self._bought)
        return self._costers[stress]

    @property
    def passed(self) -> bool:
        return all(reason.status == "pass" for reason in self.reasons)

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        """Test the fleets together and each by itself, so that no fleet passes on another's saving."""
        fleets = list(self.plan.fleets)
        if not fleets:
            return ()
        groups = [fleets, *([each] for each in fleets if len(fleets) > 1)]
        lead_usd = min(self._lead_usd(self._without(group), falling=False) for group in groups)
        found = [self._on_cost(lead_usd)] if lead_usd < MUST_MOVE_USD / 2 else []
        committed = [group for group in groups if any(each.tenure != "on_demand" for each in group)]
        rivals = [(group, self._rival(group, falling=False)) for group in committed]
        if contested := [rival for group, rival in rivals if rival != self._without(group)]:
            found.append(self._on_rivals(contested))
        bought = [group for group in committed if any(map(self._needs_cash, group))]
        if bought and assumed_falls(self.portfolio.costs):
            others = [*map(self._without, bought), *(self._rival(each, falling=True) for each in bought)]
            found.append(self._on_falling_prices(others))
        return tuple(found)

    @cached_property
    def _bought(self) -> Mapping[FleetChoice, int]:
        return {
            choice: each.costing.fleet.nodes
            for choice, each in self.plan.fleets.items()
            if each.costing.fleet
        }

    def _needs_cash(self, fleet: FleetChoice) -> bool:
        return fleet.tenure == "owned" and cash_committed_usd(self.plan.fleets[fleet].costing) > 0

    def _without(self, fleets: Collection[FleetChoice]) -> Assignment:
        return {name: STAY if at.fleet in fleets else at for name, at in self.plan.assignment.items()}

    def _rival(self, fleets: Collection[FleetChoice], *, falling: bool) -> Assignment:
        """Find the best that these fleets' workloads could do without them. A host counts until it fails."""
        buying = any(each.tenure == "owned" for each in fleets)

        def competes(at: WorkloadPlacement, destination: Destination) -> bool:
            if at.fleet is None:
                return True
            rented = at.fleet.tenure != "owned" and at.fleet not in fleets
            return buying and rented and destination.support >= Support.LIKELY

        coster = self.coster(Stress(falling_prices=falling))
        choices, now = choices_of(coster, competes), self.plan.assignment
        return best_assignment(
            coster, {n: c if now[n].fleet in fleets else [now[n]] for n, c in choices.items()}
        )

    def _lead_usd(self, other: Assignment, *, falling: bool) -> float:
        """The least by which the plan beats another. Capacities err together only for one deployment."""
        own = self.plan.assignment
        apart = any(at.fleet and at.server != own[name].server for name, at in other.items())

        def gain_usd(assignment: Assignment, corner: Corner) -> float:
            return self.coster(Stress(corner, -1, falling)).cost(assignment).gain_usd

        return min(
            gain_usd(own, corner) - gain_usd(other, corner._replace(capacity=1) if apart else corner)
            for corner in UNFAVOURABLE
        )

    def _saves_usd(self, other: Assignment, *, falling: bool) -> float:
        """How much lower the plan's bill is than another's, at the central estimates."""
        coster = self.coster(Stress(falling_prices=falling))
        return coster.saving_usd(self.plan.assignment) - coster.saving_usd(other)

    def _on_rivals(self, rivals: list[Assignment]) -> Reason:
        lead_usd, rival = min(
            ((self._lead_usd(r, falling=False), r) for r in rivals), key=lambda each: each[0]
        )
        words = alternative_in_words(self.plan.assignment, rival)
        if lead_usd > 0:
            text = f"It costs at least {dollars(lead_usd)} a month less than to {words}."
            return Reason(topic="rival", status="pass", text=text)
        untested = [
            gap.step.about(self.portfolio.workloads[name].experiment)
            for name, at in rival.items()
            if at.server and not at.fleet
            for gap in self.portfolio.workloads[name].destinations[at].gaps
        ]
        step = (
            untested[0]
            if untested
            else NextStep("Get firm quotes for both: at these prices they are too close to call.")
        )
        if (saves_usd := self._saves_usd(rival, falling=False)) < 0:
            text = f"It would be about {dollars(-saves_usd)} a month cheaper to {words}."
        else:
            text = f"It may be cheaper to {words}. The estimates favour the fleet, but within their error."
        return open_reason("rival", text, step)

    def _on_falling_prices(self, others: list[Assignment]) -> Reason:
        lead_usd = min(self._lead_usd(each, falling=True) for each in others)
        falls = assumed_falls(self.portfolio.costs)
        if lead_usd > 0:
            return Reason(topic="outlook", status="pass", text=f"It still wins if {falls_in_words(falls)}.")
        keys = " and ".join(f"`costs.{key}`" for key in falls)
        saves_usd = min(self._saves_usd(each, falling=True) for each in others)
        more = f"would cost about {dollars(-saves_usd)} a month more" if saves_usd < 0 else "might cost more"
        text = f"If {falls_in_words(falls)}, owning {more} than the best alternative."
        step = f"State your own outlook for prices in {keys}, or ask for a lower price."
        return open_reason("outlook", text, running("try_outlook", step))

    def _on_cost(self, lead_usd: float) -> Reason:
        where = "At the unfavourable end of every range, and allowing for lost answers"
        if lead_usd > 0:
            text = f"{where}, the fleet still beats the APIs by {dollars(lead_usd, 3)} a month."
            return Reason(topic="cost", status="pass", text=text)
        members = (
            self.portfolio.workloads[name] for name, at in sorted(self.plan.assignment.items()) if at.fleet
        )
        usual = "Narrow the ranges with more traffic and a sweep, add a workload, or ask for a lower price."
        step = next((each.narrowing_step for each in members if each.narrowing_step), NextStep(usual))
        text = f"{where}, the fleet falls {dollars(-lead_usd)} a month short of paying."
        return open_reason("cost", text, step)
