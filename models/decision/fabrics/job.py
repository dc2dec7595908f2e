"""The work that a fabric is judged on."""

from collections.abc import Callable
from dataclasses import dataclass

from models.catalogue.catalogue import Catalogue
from models.economics.costs import Costs
from models.economics.load import Load
from models.serving.capacity.search import Capacity, capacity
from models.serving.deployment import Deployment
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo


@dataclass(frozen=True, kw_only=True)
class FabricJob:
    """A deployment with the workload, SLO and costs that it is bought for."""

    name: str
    deployment: Deployment
    catalogue: Catalogue
    mix: RequestLengths
    slo: Slo | None
    load: Load
    costs: Costs
    simulate: Callable[[Replica, RequestLengths, Slo | None], Capacity] = capacity

    def requests_per_s(self, replica: Replica) -> float:
        return self.simulate(replica, self.mix, self.slo).requests_per_s
