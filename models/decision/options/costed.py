"""Every option other than the API, costed at the centre and the corners of its ranges."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.sampling import Range, SamplingError, sampling_error
from models.decision.options.workload import Workload
from models.decision.results.options import Kind
from models.economics.case import Case, CostedDemand, FleetCase, HostedCase
from models.economics.costing import Costing, cost_case
from models.economics.offers import Offer, offers_for
from models.evidence.experiment import PairedSample
from models.interval import Interval


class Corner(NamedTuple):
    """A point in the ranges of the inputs. Each is -1 at its low end, 0 at its centre and 1 at its top."""

    demand: int = 0
    capacity: int = 0
    bill: int = 0


CORNERS = (Corner(), Corner(-1, -1), Corner(-1, 1), Corner(1, -1), Corner(1, 1))
# A capacity of zero has no finite cost, so it is floored here and the SLO condition reports it.
LEAST_CAPACITY_SHARE = 0.1

TENURE_VERBS = {"owned": "own", "reserved": "reserve", "on_demand": "rent"}


@dataclass(frozen=True, kw_only=True, eq=False)
class CostedOption:
    """One way to serve a workload: a managed host, or a deployment on an offer."""

    workload: Workload
    arm: str
    pairs: PairedSample
    alpha: float
    capacity: DeploymentCapacity | None = None
    offer: Offer | None = None
    overflow: bool = False
    least_nodes: int = 0
    """The nodes that are taken to have been bought already."""
    traffic_share: float = 1
    """The share of the requests that carry the tag, if this option is for one tag."""
    work_ratio: float = 1
    """The work of the tag's requests, relative to the mean request."""
    company: tuple["CostedOption", ...] = ()
    """The other experiments and tags that move with it, and share its fleet if it has one."""

    @property
    def kind(self) -> Kind:
        return self.offer.tenure if self.offer else "hosted"

    @property
    def id(self) -> str:
        quote = f"@{self.offer.quote}" if self.offer and self.offer.quote else ""
        name = self.capacity.name if self.capacity else self.arm
        return f"{name}/{self.kind}{'+overflow' if self.overflow else ''}{quote}"

    @property
    def label(self) -> str:
        """What to do, naming the deployment only where another one has the same system."""
        if self.offer is None or self.capacity is None:
            return f"use the host {self.arm}"
        system, deployments = self.offer.system, self.workload.scenario.deployments.values()
        alike = sum(each.system.lower() == system.lower() for each in deployments)
        which = f" ({self.capacity.name})" if alike > 1 and self.capacity.name != system else ""
        quote = f" from {self.offer.quote}" if self.offer.quote else ""
        return f"{TENURE_VERBS[self.kind]} {system}{which}{quote}{' + overflow' if self.overflow else ''}"

    @property
    def api_priced(self) -> bool:
        return self.workload.api_bill.usd_per_task is not None

    @cached_property
    def case(self) -> Case | None:
        """The inputs of the costing. It is None without pairs, a capacity or a price that it needs."""
        workload, sums = self.workload, self.pairs.sums
        if sums.clusters < 2 or (self.overflow and not self.api_priced):
            return None
        demand, company = self._workload(), tuple(each.case for each in self.company if each.case)
        if self.capacity is None or self.offer is None:
            if (usd := sums.mean("candidate_usd", per="candidate_priced")) is None:
                return None
            in_time = replace(demand, own_accepted=sums.candidate_in_time / sums.tasks)
            usd *= workload.length_factor(self.arm, self.arm)
            return HostedCase(
                workload=in_time,
                usd_per_task=usd,
                costs=workload.scenario.costs,
                price_changes=workload.price_changes(self.arm),
                company=company,
            )
        if not self.capacity.rate or not self.capacity.rate.value:
            return None
        supply = self.capacity.supply(self.capacity.rate.value / self.work_ratio)
        return FleetCase(
            workload=demand,
            supply=supply,
            offer=self.offer,
            overflow=self.overflow,
            least_nodes=self.least_nodes,
            job=workload.job(self.capacity.replica, self.capacity.mix),
            company=company,
        )

    @cached_property
    def costing(self) -> Costing | None:
        """The cost at the central estimates. It is None without a case, or a demand to size for."""
        if self.case is None or (self.capacity and self.workload.requests_per_s is None):
            return None
        return cost_case(self.case)

    @cached_property
    def corners(self) -> dict[Corner, Costing]:
        if self.costing is None:
            return {}
        ends = (-1, 1) if any(each.workload.api_bill.doubts for each in (self, *self.company)) else (0,)
        corners = [CORNERS[0], *(corner._replace(bill=end) for corner in CORNERS[1:] for end in ends)]
        return {corner: self.at(corner) for corner in corners}

    def at(self, corner: Corner) -> Costing:
        """Cost the option at one corner of the ranges of demand, capacity and the API's bill."""
        case = self.case_at(corner)
        return self.costing if self.costing and case is self.case else cost_case(case)

    def case_at(self, corner: Corner) -> Case:
        case, known = self.case, self.capacity.rate if self.capacity else None
        assert case is not None
        price, volume = self.workload.api_bill.at(corner.bill)
        volume *= self.workload.load.volumes[corner.demand + 1]
        speed = (known.low, known.value, known.high)[corner.capacity + 1] / known.value if known else 1
        if volume == speed == price == 1 and not self.company:
            return case
        demand = replace(
            case.workload,
            requests_per_s=case.workload.requests_per_s * volume,
            api_usd_per_task=case.workload.api_usd_per_task * price,
        )
        case = replace(
            case, workload=demand, company=tuple(each.case_at(corner) for each in self.company if each.case)
        )
        if isinstance(case, FleetCase):
            rate = case.supply.requests_per_s * max(LEAST_CAPACITY_SHARE, speed)
            case = replace(case, supply=replace(case.supply, requests_per_s=rate))
        return case

    @cached_property
    def sampling(self) -> SamplingError:
        """How far the paired sample may be off. The option must have a costing."""
        assert self.costing is not None
        counted = self.workload.api_bill.counted
        return sampling_error(self.pairs.sums, self.costing, self.alpha, bill_is_counted=counted)

    @cached_property
    def cost_per_accepted(self) -> Interval | None:
        values = [each.usd_per_accepted for each in self.corners.values()]
        return _over_corners(values, self.sampling.unit_cost) if values else None

    @cached_property
    def ratio(self) -> Interval | None:
        """The cost per accepted output, over the API's."""
        if not self.pairs.sums.baseline_in_time or not self.corners:
            return None
        return _over_corners([each.ratio for each in self.corners.values()], self.sampling.ratio)

    @cached_property
    def saving(self) -> Interval | None:
        """The API's monthly bill for the requests that would move, less this option's, in dollars."""
        if self.costing is None or not self.api_priced or self.workload.requests_per_s is None:
            return None
        lows, highs = zip(*map(self.sampling.saving_usd, self.corners.values()), strict=True)
        return Interval(value=self.costing.saving_usd, low=min(lows), high=max(highs))

    @property
    def expense(self) -> float:
        """The figure that ranks options: the ratio if it is known, since arms have different pairs."""
        known = self.ratio or self.cost_per_accepted
        return known.value if known else math.inf

    def _workload(self) -> CostedDemand:
        whole = self.workload.costed_demand(self.arm, self.pairs)
        if self.traffic_share == 1:
            return whole
        # What the other tags spend counts towards a commitment for as long as they stay on the API.
        mean_usd = self.workload.costed_demand(self.arm, self.workload.comparison(self.arm)).api_usd_per_task
        return replace(
            whole,
            requests_per_s=whole.requests_per_s * self.traffic_share,
            unmovable_usd_per_task=(whole.unmovable_usd_per_task + mean_usd) / self.traffic_share
            - whole.api_usd_per_task,
        )


def _over_corners(values: list[float], sampling: Range) -> Interval | None:
    if not all(map(math.isfinite, values)):
        return None
    return Interval(value=values[0], low=min(values) * sampling[0], high=max(values) * sampling[1])


def list_costed_options(workload: Workload, deployments: list[DeploymentCapacity]) -> Iterator[CostedOption]:
    scenario = workload.scenario
    apis_allowed = not scenario.rules.api_excluded
    for arm in scenario.candidates:
        if scenario.endpoints[arm].price and apis_allowed:
            yield CostedOption(
                workload=workload, arm=arm, pairs=workload.comparison(arm), alpha=workload.alpha
            )
    for capacity in deployments:
        blank = CostedOption(
            workload=workload, arm=capacity.arm, pairs=workload.comparison(capacity.arm), alpha=workload.alpha
        )
        for offer in offers_for(capacity.replica, scenario.catalogue, scenario.costs)[0]:
            for overflow in (False, True) if apis_allowed else (False,):
                option = replace(blank, capacity=capacity, offer=offer, overflow=overflow)
                if not offer.quantity or option.costing is None or option.costing.as_offered:
                    yield option


def standalone_option(costed_options: list[CostedOption], deployment: str) -> CostedOption | None:
    """Pick the deployment's cheapest option without overflow, preferring one that is owned."""
    alone = (
        each
        for each in costed_options
        if each.capacity and each.capacity.name == deployment and not each.overflow
    )
    return min(alone, key=lambda each: (each.kind != "owned", each.expense), default=None)


def comparable_case(costed: CostedOption) -> FleetCase | None:
    """Return the option's case if it and the API both have a finite, positive unit cost."""
    case, sums = costed.case, costed.pairs.sums
    return (
        case
        if isinstance(case, FleetCase)
        and sums.baseline_usd
        and sums.candidate_timely
        and sums.baseline_in_time
        else None
    )


def growing_case(costed: CostedOption) -> FleetCase | None:
    """Return the case to scale up until it pays, without the counting noise of thin traffic."""
    case, shape = comparable_case(costed), costed.workload.load.grown_shape
    if case is None or shape is None:
        return case
    grown = replace(case, workload=replace(case.workload, shape=shape))
    return grown if min(cost_case(case).ratio, cost_case(grown).ratio) >= 1 else case
