"""One way to serve one workload: all that costing needs. It takes no paired evidence."""

from dataclasses import dataclass

import numpy as np

from models.economics.costs import Costs
from models.economics.offers import Offer
from models.economics.ownership import HOURS_PER_MONTH
from models.economics.shape import LoadShape
from models.serving.engine.replica import Replica

MONTH_S = HOURS_PER_MONTH * 3600


@dataclass(frozen=True, kw_only=True)
class CostedDemand:
    requests_per_s: float
    """Today's mean, of the requests that can move."""
    shape: LoadShape
    api_usd_per_task: float
    growth_per_year: float = 0
    output_tokens: float = 0
    """The mean per request, for egress."""
    api_accepted: float = 1
    """The share of tasks that the API answers acceptably and in time."""
    own_accepted: float = 1
    """The share that the alternative answers acceptably."""
    fleet_share: float = 1
    """This workload's part of the work on a shared fleet, and so of its cost."""
    unmovable_usd_per_task: float = 0
    """API spend that stays whatever happens, per task that can move. It counts towards a commitment."""
    commitment_months: float = 0
    """How long `costs.api_commitment` still runs."""
    commitment_share: float = 1
    """This workload's part of what is left owing, where others leave the API with it."""


@dataclass(frozen=True, kw_only=True)
class Supply:
    """A block is the least that can be added to a fleet: a node of replicas, or the nodes of one replica."""

    requests_per_s: float
    """One replica's capacity at the SLO. Above zero."""
    block_nodes: int = 1
    block_replicas: int = 1
    attainment: tuple[tuple[float, float], ...] = ((1.0, 1.0),)
    """The share of answers that are in time, by ascending share of capacity."""

    def in_time(self, load_share: float) -> float:
        if load_share >= self.attainment[-1][0]:
            return self.attainment[-1][1]
        loads, shares = zip(*self.attainment, strict=True)
        return float(np.interp(load_share, loads, shares))


def supply_of(replica: Replica, requests_per_s: float) -> Supply:
    return Supply(
        requests_per_s=requests_per_s, block_nodes=replica.nodes, block_replicas=replica.replicas_per_node
    )


@dataclass(frozen=True, kw_only=True)
class FleetCase:
    workload: CostedDemand
    supply: Supply
    offer: Offer
    overflow: bool = False
    """Serve the base load, and send the rest to the API."""
    least_nodes: int = 0
    """Nodes that are already committed to."""

    @property
    def costs(self) -> Costs:
        return self.offer.costs


@dataclass(frozen=True, kw_only=True)
class HostedCase:
    """Another managed API."""

    workload: CostedDemand
    usd_per_task: float
    costs: Costs


Case = FleetCase | HostedCase
