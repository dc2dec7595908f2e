"""Every option other than the API, costed at the centre and the corners of its ranges."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.workload import Workload
from models.decision.results.options import Kind
from models.economics.case import Case, CostedDemand, FleetCase, HostedCase
from models.economics.costing import Costing, cost_case
from models.economics.offers import Offer, offers_for
from models.evidence.experiment import PairedSample
from models.interval import Interval
from models.statistics.intervals import anytime_z, blend, log_interval, relative
from models.statistics.sums import Residual

Corner = tuple[int, int]
"""Demand and capacity: each -1 at its lowest, 0 at its centre and 1 at its highest."""
CORNERS: tuple[Corner, ...] = ((0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
# A range that reaches zero has no finite cost at its end. The SLO condition reports that instead.
LEAST_CAPACITY_SHARE = 0.1

_TENURES = {"owned": "own", "reserved": "reserve", "on_demand": "rent"}


@dataclass(frozen=True, kw_only=True, eq=False)
class CostedOption:
    workload: Workload
    arm: str
    pairs: PairedSample
    alpha: float
    sized: DeploymentCapacity | None = None
    offer: Offer | None = None
    overflow: bool = False
    traffic_share: float = 1
    """For one tag: its share of the requests,"""
    work_ratio: float = 1
    """the work of its requests over the mean,"""
    moved_work_share: float = 1
    """and the share of all work that the fleet is sized for."""

    @property
    def kind(self) -> Kind:
        return self.offer.tenure if self.offer else "hosted"

    @property
    def id(self) -> str:
        quote = f"@{self.offer.quote}" if self.offer and self.offer.quote else ""
        name = self.sized.name if self.sized else self.arm
        return f"{name}/{self.kind}{'+overflow' if self.overflow else ''}{quote}"

    @property
    def label(self) -> str:
        if self.offer is None or self.sized is None:
            return f"use {self.arm} (managed)"
        quote = f" from {self.offer.quote}" if self.offer.quote else ""
        return f"{_TENURES[self.kind]} {self.sized.name}{quote}{' + overflow' if self.overflow else ''}"

    @property
    def api_priced(self) -> bool:
        return self.pairs.sums["p"] > 0

    @cached_property
    def case(self) -> Case | None:
        """None without pairs, capacity or, where it needs one, a price."""
        workload, sums = self.workload, self.pairs.sums
        if sums.clusters < 2 or (self.overflow and not self.api_priced):
            return None
        demand = self._workload()
        if self.sized is None or self.offer is None:
            if (usd := sums.mean("h", per="q")) is None:
                return None
            in_time = replace(demand, own_accepted=sums["u"] / sums["m"])
            usd *= workload.length_factor(self.arm, self.arm)
            return HostedCase(workload=in_time, usd_per_task=usd, costs=workload.scenario.costs)
        if not self.sized.rate or not self.sized.rate.value:
            return None
        supply = self.sized.supply(self.sized.rate.value / self.work_ratio)
        return FleetCase(workload=demand, supply=supply, offer=self.offer, overflow=self.overflow)

    @cached_property
    def costing(self) -> Costing | None:
        """At the centre. None also where a fleet has no demand to be sized for."""
        if self.case is None or (self.sized and self.workload.requests_per_s is None):
            return None
        return cost_case(self.case)

    @cached_property
    def corners(self) -> dict[Corner, Costing]:
        if self.costing is None:
            return {}
        return {corner: self.at(corner) for corner in CORNERS}

    def at(self, corner: Corner) -> Costing:
        case, known = self.case, self.sized.rate if self.sized else None
        assert case is not None and self.costing is not None
        demand = 1 + corner[0] * self.workload.load.spread
        capacity = (known.low, known.value, known.high)[corner[1] + 1] / known.value if known else 1
        if demand == capacity == 1:
            return self.costing
        case = replace(
            case, workload=replace(case.workload, requests_per_s=case.workload.requests_per_s * demand)
        )
        if isinstance(case, FleetCase):
            rate = case.supply.requests_per_s * max(LEAST_CAPACITY_SHARE, capacity)
            case = replace(case, supply=replace(case.supply, requests_per_s=rate))
        return cost_case(case)

    @cached_property
    def cost_residual(self) -> Residual:
        """Of the logarithm of its cost per accepted output."""
        sums, costing = self.pairs.sums, self.costing
        if costing is None or not costing.usd or not costing.accepted:
            return {}
        own = costing.own_accepted / costing.accepted
        return blend(
            (costing.bill.get("overflow", 0) / costing.usd, relative(sums, "c", "p")),
            (costing.bill.get("hosted_api", 0) / costing.usd, relative(sums, "h", "q")),
            (-own, relative(sums, "s" if self.sized else "u", "m")),
            (own - 1, relative(sums, "t", "m")),
        )

    @property
    def ratio_residual(self) -> Residual:
        sums = self.pairs.sums
        return blend((1, self.cost_residual), (-1, relative(sums, "c", "p")), (1, relative(sums, "t", "m")))

    @cached_property
    def cost_per_accepted(self) -> Interval | None:
        return self._over_corners(
            [each.usd_per_accepted for each in self.corners.values()], self.cost_residual
        )

    @cached_property
    def ratio(self) -> Interval | None:
        if not self.pairs.sums["t"]:
            return None
        return self._over_corners([each.ratio for each in self.corners.values()], self.ratio_residual)

    @cached_property
    def saving(self) -> Interval | None:
        sums, centre = self.pairs.sums, self.costing
        if centre is None or not self.api_priced or self.workload.requests_per_s is None:
            return None
        lows, highs = [], []
        for each in self.corners.values():
            residual = blend(
                (each.api_usd - each.bill.get("overflow", 0), relative(sums, "c", "p")),
                (-each.bill.get("hosted_api", 0), relative(sums, "h", "q")),
            )
            half_width = anytime_z(sums.clusters, self.alpha) * sums.standard_error(residual)
            lows.append(each.saving_usd - half_width)
            highs.append(each.saving_usd + half_width)
        return Interval(value=centre.saving_usd, low=min(lows), high=max(highs))

    @property
    def expense(self) -> float:
        """What options are ranked by: relative to the API where it can be, as arms have their own pairs."""
        known = self.ratio or self.cost_per_accepted
        return known.value if known else math.inf

    def _over_corners(self, values: list[float], residual: Residual) -> Interval | None:
        if not values or not all(map(math.isfinite, values)):
            return None
        sampling = log_interval(1, self.pairs.sums, residual, self.alpha)
        return Interval(value=values[0], low=min(values) * sampling.low, high=max(values) * sampling.high)

    def _workload(self) -> CostedDemand:
        whole = self.workload.costed_demand(self.arm, self.pairs.sums)
        if self.traffic_share == self.work_ratio == self.moved_work_share == 1:
            return whole
        others = 1 / whole.fleet_share - 1
        # What the other tags spend counts towards a commitment only while they stay on the API.
        mean_usd = self.workload.costed_demand(
            self.arm, self.workload.comparison(self.arm).sums
        ).api_usd_per_task
        moving, own_usd = mean_usd * self.moved_work_share, whole.api_usd_per_task * self.traffic_share
        return replace(
            whole,
            requests_per_s=whole.requests_per_s * self.traffic_share,
            fleet_share=min(1, self.traffic_share * self.work_ratio / (self.moved_work_share + others)),
            unmovable_usd_per_task=(whole.unmovable_usd_per_task + mean_usd - moving) / self.traffic_share,
            commitment_share=min(1, own_usd / moving) if moving else 1,
        )


def list_costed_options(workload: Workload, deployments: list[DeploymentCapacity]) -> Iterator[CostedOption]:
    scenario = workload.scenario
    apis_allowed = not scenario.rules.api_excluded
    for arm in scenario.candidates:
        if scenario.endpoints[arm].price and apis_allowed:
            yield CostedOption(
                workload=workload, arm=arm, pairs=workload.comparison(arm), alpha=workload.alpha
            )
    for sized in deployments:
        blank = CostedOption(
            workload=workload, arm=sized.arm, pairs=workload.comparison(sized.arm), alpha=workload.alpha
        )
        for offer in offers_for(sized.replica, scenario.catalogue, scenario.costs)[0]:
            for overflow in (False, True) if apis_allowed else (False,):
                yield replace(blank, sized=sized, offer=offer, overflow=overflow)


def standalone_option(costed_options: list[CostedOption], deployment: str) -> CostedOption | None:
    """The deployment's cheapest with no overflow: an owned one, where there is any."""
    alone = (
        each for each in costed_options if each.sized and each.sized.name == deployment and not each.overflow
    )
    return min(alone, key=lambda each: (each.kind != "owned", each.expense), default=None)


def comparable_case(costed: CostedOption) -> FleetCase | None:
    """Its case, if both it and the API have a finite cost per accepted output that is above zero."""
    case, sums = costed.case, costed.pairs.sums
    return case if isinstance(case, FleetCase) and sums["c"] and sums["s"] and sums["t"] else None


def growing_case(costed: CostedOption) -> FleetCase | None:
    """The case to scale up until it pays. The counting noise of thin traffic would not grow with it."""
    case, shape = comparable_case(costed), costed.workload.load.grown_shape
    if case is None or shape is None:
        return case
    grown = replace(case, workload=replace(case.workload, shape=shape))
    return grown if min(cost_case(case).ratio, cost_case(grown).ratio) >= 1 else case
