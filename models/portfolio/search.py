"""Find the assignment that gains most, by adding and dropping the members of fleets."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations, product

from models.portfolio.costing import Coster
from models.portfolio.workloads import STAY, Assignment, Destination, FleetChoice, WorkloadPlacement

MOST_ENUMERATED = 2000
"""Up to this many assignments, all are tried."""
FLEETS_REFINED = 3
MOST_PAIRS = 400
LEAST_GAIN_USD = 1e-3

Choices = Mapping[str, list[WorkloadPlacement]]


def choices_of(
    coster: Coster, allowed: Callable[[WorkloadPlacement, Destination], bool]
) -> dict[str, list[WorkloadPlacement]]:
    """List each workload's placements in a fixed order, so that the order of the config decides no tie."""
    return {
        name: [
            STAY,
            *sorted((at for at, each in workload.destinations.items() if allowed(at, each)), key=repr),
        ]
        for name, workload in sorted(coster.portfolio.workloads.items())
    }


def best_assignment(coster: Coster, choices: Choices) -> Assignment:
    if math.prod(map(len, choices.values())) <= MOST_ENUMERATED:
        return enumerated(coster, choices)
    return searched(coster, choices)


def enumerated(coster: Coster, choices: Choices) -> Assignment:
    every = (dict(zip(choices, placements, strict=True)) for placements in product(*choices.values()))
    return _AssignmentSearch(coster, choices).best(every)


def searched(coster: Coster, choices: Choices) -> Assignment:
    """Start from each fleet with every workload on it, and improve the most promising starts."""
    search = _AssignmentSearch(coster, choices)
    off_fleets = search.improved({name: placements[0] for name, placements in choices.items()}, ())
    starts = [search.best(search.openings(off_fleets, fleet)) for fleet in search.fleets]
    ranked = sorted(zip(starts, search.fleets, strict=True), key=lambda each: -search.gain_usd(each[0]))
    refined = [search.improved(start, (fleet,)) for start, fleet in ranked[:FLEETS_REFINED]]
    return search.regrouped(search.best([off_fleets, *refined]))


def best_on_fleet(coster: Coster, choices: Choices, fleet: FleetChoice) -> Assignment:
    """Find good members for one fleet, even if it loses money with them. The other workloads stay."""
    search = _AssignmentSearch(
        coster, {name: [STAY, *(at for at in each if at.fleet == fleet)] for name, each in choices.items()}
    )
    return search.best(search.openings(dict.fromkeys(choices, STAY), fleet))


class _AssignmentSearch:
    def __init__(self, coster: Coster, choices: Choices) -> None:
        self._coster, self._choices = coster, choices
        self._on: dict[FleetChoice, dict[str, list[WorkloadPlacement]]] = {}
        for name, placements in choices.items():
            for placement in placements:
                if placement.fleet:
                    self._on.setdefault(placement.fleet, {}).setdefault(name, []).append(placement)
        self.fleets = sorted(self._on)

    def gain_usd(self, assignment: Assignment) -> float:
        cost = self._coster.cost(assignment)
        return cost.gain_usd if cost.feasible else -math.inf

    def best(self, assignments: Iterable[Assignment]) -> Assignment:
        """Pick the one that gains most. A tie goes to the first."""
        best: Assignment = {}
        most_usd = -math.inf
        for each in assignments:
            if (usd := self.gain_usd(each)) > most_usd + LEAST_GAIN_USD or not best:
                best, most_usd = each, usd
        return best

    def openings(self, start: Assignment, fleet: FleetChoice) -> Iterator[Assignment]:
        """Move to a fleet everything that can run on it, then ever fewer of those that gain least from it."""
        on = self._on[fleet]
        lightest = {name: min(each, key=lambda at: self._nodes(name, at)) for name, each in on.items()}
        ranked = sorted(on, key=lambda name: -self._usd_per_node(name, lightest[name], start[name]))
        for count in sorted({math.ceil(len(ranked) * share) for share in (1, 0.75, 0.5, 0.25, 0.01)}):
            yield {**start, **{name: lightest[name] for name in ranked[:count]}}
        for server in sorted({at.server for each in on.values() for at in each}):
            placement = WorkloadPlacement(server, fleet)
            yield {**start, **{name: placement for name in on if placement in on[name]}}

    def improved(self, assignment: Assignment, fleets: Iterable[FleetChoice]) -> Assignment:
        """Move one workload at a time among these fleets, the hosts and the API, until no move gains."""
        open_fleets, before = {None, *fleets}, None
        while assignment != before:
            before = assignment
            for name, placements in self._choices.items():
                moves = ({**assignment, name: at} for at in placements if at.fleet in open_fleets)
                assignment = self.best([assignment, *moves])
        return assignment

    def regrouped(self, assignment: Assignment) -> Assignment:
        """Move whole groups too, since a fleet or a replica pays only once enough work has joined it."""
        before = None
        while assignment != before:
            before = assignment
            assignment = self.best([assignment, *self._group_moves(assignment)])
            assignment = self.improved(assignment, filter(None, (at.fleet for at in assignment.values())))
        return assignment

    def _group_moves(self, assignment: Assignment) -> Iterator[Assignment]:
        groups: dict[object, list[str]] = {}
        for name, at in assignment.items():
            for key in (at.fleet, at):
                groups.setdefault(key, []).append(name)
        for group in dict.fromkeys(map(tuple, groups.values())):
            yield {**assignment, **{name: self._choices[name][0] for name in group}}
            for fleet, on in self._on.items():
                able = [name for name in group if name in on]
                lightest = {name: min(on[name], key=lambda at: self._nodes(name, at)) for name in able}
                same = {name: WorkloadPlacement(assignment[name].server, fleet) for name in able}
                yield {**assignment, **lightest}
                yield {**assignment, **lightest, **{name: at for name, at in same.items() if at in on[name]}}
                for server in sorted({at.server for name in able for at in on[name]}):
                    placement = WorkloadPlacement(server, fleet)
                    yield {
                        **assignment,
                        **lightest,
                        **{name: placement for name in able if placement in on[name]},
                    }
        pairs = list(combinations(self._choices, 2))
        if sum(len(self._choices[a]) * len(self._choices[b]) for a, b in pairs) <= MOST_PAIRS:
            for a, b in pairs:
                yield from (
                    {**assignment, a: x, b: y} for x, y in product(self._choices[a], self._choices[b])
                )

    def _nodes(self, name: str, placement: WorkloadPlacement) -> float:
        return self._coster.busy_nodes(name, placement)

    def _usd_per_node(self, name: str, placement: WorkloadPlacement, now: WorkloadPlacement) -> float:
        """What a node of the fleet would take off this workload's bill."""
        gained_usd = self._coster.hosted(name, now)[1] if now.server and not now.fleet else 0
        return (self._coster.alone(name, placement).on_api.api_usd - gained_usd) / self._nodes(
            name, placement
        )
