"""One way to serve one workload, with everything that costing it needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from models.economics.costs import Costs
from models.economics.offers import Offer
from models.economics.ownership import HOURS_PER_MONTH
from models.economics.price_over_time import PriceChanges
from models.economics.shape import LoadShape
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

MONTH_S = HOURS_PER_MONTH * 3600


@dataclass(frozen=True, kw_only=True)
class CostedDemand:
    """The traffic to be served, and what the API charges for it."""

    requests_per_s: float
    """Today's mean rate of the requests that can leave the API."""
    shape: LoadShape
    api_usd_per_task: float
    api_price_changes: PriceChanges = ()
    growth_per_year: float = 0
    output_tokens: float = 0
    """The mean length of an answer, which sets the egress charge."""
    api_accepted: float = 1
    """The share of tasks that the API answers acceptably and in time."""
    own_accepted: float = 1
    """The share that the alternative answers acceptably."""
    unmovable_usd_per_task: float = 0
    """API spend that stays whatever happens, per task that can move. It counts towards a commitment."""
    commitment_months: float = 0
    """How long `costs.api_commitment` still runs."""

    @property
    def usd_per_s(self) -> float:
        return self.requests_per_s * self.api_usd_per_task

    @property
    def usd_per_month(self) -> float:
        return self.usd_per_s * MONTH_S

    @property
    def relative_acceptance(self) -> float:
        """The alternative's accepted outputs for each of the API's."""
        return self.own_accepted / self.api_accepted if self.api_accepted else 1


@dataclass(frozen=True, kw_only=True)
class Supply:
    """What a deployment can serve. A fleet grows in blocks: one node of replicas, or the nodes of one
    replica."""

    requests_per_s: float
    """One replica's capacity at the SLO, which must be above zero."""
    block_nodes: int = 1
    block_replicas: int = 1
    attainment: tuple[tuple[float, float], ...] = ((1.0, 1.0),)
    """Pairs of a load, as a share of capacity, and the share of answers in time at it. Loads ascend."""

    def in_time(self, load_share: float) -> float:
        if load_share >= self.attainment[-1][0]:
            return self.attainment[-1][1]
        loads, shares = zip(*self.attainment, strict=True)
        return float(np.interp(load_share, loads, shares))


def supply_of(replica: Replica, requests_per_s: float) -> Supply:
    return Supply(
        requests_per_s=requests_per_s, block_nodes=replica.nodes, block_replicas=replica.replicas_per_node
    )


@dataclass(frozen=True, eq=False)
class Job:
    """What decides whether a workload can share replicas with another."""

    replica: Replica
    lengths: RequestLengths
    slo: Slo | None
    start_s: float | None = None
    """When the first hour of its load's shape began, if that load was observed."""

    @cached_property
    def served_by(self) -> str:
        """A key that is equal for jobs whose replicas are alike, whatever their deployments are called."""
        return repr(self.replica.deployment.serving_keys())


class Tenant(NamedTuple):
    """A workload on a fleet that it shares."""

    demand: CostedDemand
    supply: Supply
    job: Job


class FleetPool(NamedTuple):
    """The replicas that serve one deployment, on a fleet that runs several."""

    load_share: float
    usd_share: float
    """Its share of what the API would charge."""
    replica_slots: float
    """The size of one of its replicas, in the fleet's smallest."""
    shape: LoadShape


@dataclass(frozen=True, kw_only=True)
class FleetCase:
    """Serving the traffic on rented or owned GPUs."""

    workload: CostedDemand
    supply: Supply
    offer: Offer
    overflow: bool = False
    """Whether the fleet serves only the base load, and the API takes the rest."""
    least_nodes: int = 0
    """Nodes that are already committed to."""
    pools: tuple[FleetPool, ...] = ()
    """The parts of a load that cannot share replicas, and so need whole replicas each."""
    job: Job | None = None
    company: tuple["Case", ...] = ()
    """The other workloads on the fleet, each as it would run by itself. They all need a `job`."""

    @property
    def tenant(self) -> Tenant:
        assert self.job
        return Tenant(self.workload, self.supply, self.job)

    def __post_init__(self) -> None:
        # A slice holds fewer replicas than the whole node that the supply was worked out for.
        if (replicas := self.offer.slice_replicas) and replicas != self.supply.block_replicas:
            object.__setattr__(self, "supply", replace(self.supply, block_replicas=replicas))

    @property
    def costs(self) -> Costs:
        return self.offer.costs


@dataclass(frozen=True, kw_only=True)
class HostedCase:
    """Serving the traffic on another managed API."""

    workload: CostedDemand
    usd_per_task: float
    costs: Costs
    company: tuple["Case", ...] = ()
    """The other workloads that leave the API with it, and so share what it leaves of a commitment."""
    price_changes: PriceChanges = ()


Case = FleetCase | HostedCase
