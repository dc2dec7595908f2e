"""The volume, GPU price and utilisation at which a fleet costs the same per accepted output as the API."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from models.economics.arrivals import DAY_S
from models.economics.bisection import boundary
from models.economics.case import MONTH_S, FleetCase
from models.economics.costing import Costing, cost_case
from models.economics.ownership import HOURS_PER_MONTH
from models.frozen import Frozen

MOST_BLOCKS = 5000
MOST_STEPS = 300
STEPS_DRAWN = 16


class CurvePoint(Frozen):
    """The cost of the fleet and of the API at one volume."""

    requests_per_day: float
    nodes: int
    usd_per_month: float
    api_usd_per_month: float
    usd_per_accepted: float
    api_usd_per_accepted: float


class Crossing(Frozen):
    """A volume at which the fleet and the API cost the same."""

    requests_per_day: float
    cheaper_above: bool
    """False where one more node makes the API the cheaper again."""


def volume_curve(case: FleetCase) -> tuple[tuple[CurvePoint, ...], tuple[Crossing, ...]]:
    """Cost against volume, and every break-even volume up to a fleet of 5,000 blocks. The case's ratio
    must be finite."""
    costed = {rate: _at(case, rate) for rate in _grid(case)}
    costed |= {rate: _at(case, rate) for rate in _step_edges(case, costed)}
    return tuple(_point(costed[rate]) for rate in sorted(costed)), tuple(_crossings(case, costed))


def first_volume(case: FleetCase) -> float | None:
    """The lowest daily volume at which the fleet pays: 0 if it always does, and None if it never does."""
    costed = {}
    for rate in sorted(_grid(case)):
        costed[rate] = _at(case, rate)
        if costed[rate].ratio < 1:
            break
    costed |= {rate: _at(case, rate) for rate in _step_edges(case, costed) if rate < max(costed)}
    if costed[min(costed)].ratio < 1:
        return 0
    return next((each.requests_per_day for each in _crossings(case, costed)), None)


def gpu_hour_prices_usd(costing: Costing) -> tuple[float, float] | None:
    """What a GPU-hour of this fleet costs without people, and the price at which it breaks even."""
    case = costing.case
    if not isinstance(case, FleetCase) or not math.isfinite(costing.api_usd_per_accepted):
        return None
    nodes = sum(year.weight * year.fleet.use.nodes for year in costing.years if year.fleet)
    gpu_hours = nodes * case.offer.gpus_per_node * HOURS_PER_MONTH * costing.share
    others = sum(costing.bill.get(line, 0) for line in ("people", "overflow", "unused_commitment"))
    affordable = costing.api_usd_per_accepted * costing.accepted - others
    return (costing.usd - others) / gpu_hours, affordable / gpu_hours


def utilisations(costing: Costing) -> tuple[float, float | None] | None:
    """The share of paid capacity that is used, spares included, and the share at which the fleet breaks
    even."""
    costing = costing.of_whole_fleet
    case = costing.case
    if not isinstance(case, FleetCase):
        return None
    supply, fleets = case.supply, [(year, year.fleet) for year in costing.years if year.fleet]
    node_tasks = supply.requests_per_s * supply.block_replicas / supply.block_nodes * MONTH_S
    capacity = node_tasks * sum(y.weight * fleet.use.nodes for y, fleet in fleets)
    used = sum(year.weight * year.tasks * (1 - fleet.overflow_share) for year, fleet in fleets) / capacity
    worth = costing.own_accepted * costing.api_usd_per_accepted if costing.own_accepted else 0
    fleet_usd = costing.usd - costing.bill.get("overflow", 0)
    return used, used * fleet_usd / worth if 0 < worth < math.inf else None


def _crossings(case: FleetCase, costed: dict[float, Costing]) -> Iterator[Crossing]:
    for below, above in pairwise(sorted(costed)):
        if (costed[below].ratio < 1) != (costed[above].ratio < 1):
            rate = boundary(lambda rate: _at(case, rate).ratio < 1, below, above)
            yield Crossing(requests_per_day=DAY_S * rate, cheaper_above=costed[above].ratio < 1)


def _at(case: FleetCase, rate: float) -> Costing:
    return cost_case(replace(case, workload=replace(case.workload, requests_per_s=rate)))


def _block_rate(case: FleetCase) -> float:
    """The mean rate, as of today, whose peak would fill one block when the term starts."""
    workload, supply = case.workload, case.supply
    growth = workload.growth_per_year
    peak: float = workload.shape.peak * (1 + growth) ** (case.costs.start_month(growth) / 12)
    return supply.requests_per_s * supply.block_replicas / peak


def _grid(case: FleetCase) -> list[float]:
    low = min(_block_rate(case) / 100, case.workload.requests_per_s / 4)
    while _at(case, low).ratio < 1 and low > 1e-9:
        low /= 10
    high = max(_block_rate(case) * MOST_BLOCKS, case.workload.requests_per_s * 4)
    points = round(8 * math.log10(high / low))
    return [case.workload.requests_per_s, *np.geomspace(low, high, points).tolist()]


def _step_edges(case: FleetCase, costed: dict[float, Costing]) -> list[float]:
    """The rates just below and above each volume that adds a block, where that step could cross the API's
    cost."""
    if case.overflow or case.company:
        return []
    growth, years = 1 + case.workload.growth_per_year, len(next(iter(costed.values())).years)
    tops = {max(growth**year, growth ** min(year + 1, case.costs.term_years)) for year in range(years)}
    spare = case.costs.spare_nodes / case.supply.block_replicas if case.offer.is_rack else 0
    step = _block_rate(case) / max(1, growth)
    edges = [(blocks - spare) * step for blocks in range(1, STEPS_DRAWN + 1) if blocks > spare]
    for below, above in pairwise(sorted(costed)):
        ratios = costed[below].ratio - 1, costed[above].ratio - 1
        for top in sorted(tops):
            first, last = (math.ceil(rate * top / _block_rate(case) + spare) for rate in (below, above))
            if ratios[0] * ratios[1] <= 0 or min(map(abs, ratios)) < 1.5 / first:
                edges += [(blocks - spare) * _block_rate(case) / top for blocks in range(first, last)]
    return [edge * side for edge in edges[:MOST_STEPS] for side in (1 - 1e-6, 1 + 1e-6)]


def _point(costing: Costing) -> CurvePoint:
    return CurvePoint(
        requests_per_day=costing.case.workload.requests_per_s * DAY_S,
        nodes=costing.fleet.nodes if costing.fleet else 0,
        usd_per_month=costing.usd,
        api_usd_per_month=costing.api_usd,
        usd_per_accepted=costing.usd_per_accepted,
        api_usd_per_accepted=costing.api_usd_per_accepted,
    )
