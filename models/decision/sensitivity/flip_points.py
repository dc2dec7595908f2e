"""Which inputs move the answer most, and the value of each at which it flips."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from models.decision.figures.options import API_ID
from models.decision.options.costed import CostedOption, comparable_case
from models.decision.results.money import Sensitivity
from models.decision.sensitivity.levers import Lever, levers, rent_lever
from models.economics.bisection import boundary
from models.economics.costing import cost_case

SCAN_STEPS = 8


def sensitivity_of(own: CostedOption, rivals: list[CostedOption]) -> tuple[Sensitivity, ...]:
    """How each input moves the cost of owning, strongest first. Pass `rivals` cheapest first."""
    case = comparable_case(own)
    if case is None or own.costing is None:
        return ()
    nearest = list({rival.kind: rival for rival in reversed(rivals) if rival.ratio}.values())
    rented = min((each for each in nearest if each.offer), key=lambda each: each.expense, default=None)
    watched = [each for each in nearest if each is rented or not each.offer]
    rows = [_row(lever, own, watched) for lever in levers(own, case)]
    rows += [_row(lever, own, [*watched, each]) for each in nearest if (lever := rent_lever(each))]
    return tuple(sorted(rows, key=lambda row: -abs(row.ratio_at_high - row.ratio_at_low)))


def _row(lever: Lever, own: CostedOption, rivals: list[CostedOption]) -> Sensitivity:
    rules = own.workload.scenario.rules
    api = [] if rules.api_excluded else [(1 - rules.required_saving, API_ID)]

    @cache
    def ratio(costed: CostedOption, value: float) -> float:
        assert costed.case is not None and costed.costing is not None
        case = lever.set(costed.case, value)
        return (costed.costing if case is costed.case else cost_case(case)).ratio

    def to_beat(value: float) -> tuple[float, str]:
        return min([*api, *((ratio(rival, value), rival.id) for rival in rivals)], default=(math.inf, ""))

    def owning_wins(value: float) -> bool:
        return all(ratio(own, value) < limit for limit, _ in api) and ratio(own, value) < to_beat(value)[0]

    flips = filter(None, (_first_flip(owning_wins, lever.value, end) for end in lever.reach))
    flip = min(flips, key=lambda value: abs(math.log(value / lever.value)), default=None)
    return Sensitivity(
        name=lever.name,
        key=lever.key,
        unit=lever.unit,
        value=lever.value,
        low=lever.plausible[0],
        high=lever.plausible[1],
        ratio_at_low=ratio(own, lever.plausible[0]),
        ratio_at_high=ratio(own, lever.plausible[1]),
        flips_at=flip,
        flips_with=to_beat(flip)[1] if flip else None,
    )


def _first_flip(holds: Callable[[float], bool], start: float, end: float) -> float | None:
    """The nearest value at which `holds` changes. Early steps are small, because whole nodes can flip the
    answer and flip it back."""
    before, at_start = start, holds(start)
    for value in (start * (end / start) ** (np.arange(1, SCAN_STEPS + 1) / SCAN_STEPS) ** 2).tolist():
        if holds(value) != at_start:
            return boundary(holds, before, value)
        before = value
    return None
