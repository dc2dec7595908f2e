"""Deployments, their capacity, and what their fabrics buy."""

from typing import Literal

from models.evidence.sweep import SweepResult
from models.frozen import Frozen
from models.interval import Interval
from models.provenance import Basis
from models.serving.capacity.search import Capacity
from models.serving.deployment import Deployment


class DeploymentFigures(Frozen):
    name: str
    deployment: Deployment
    layout: str
    gpu: str
    fabric: str
    network: str
    nodes_per_replica: int
    replicas_per_node: int
    quality_from: str
    input_tokens: float | None
    """The mean input length that the deployment is sized for."""
    output_tokens: float | None
    requests_per_s: Interval | None
    """The capacity of one replica that the costs use. Null until some lengths are known."""
    basis: Basis
    source: str
    modelled: Capacity | None
    """The serving model's own figures, with its load curve and the split of a step."""
    sweep: SweepResult | None
    """The latest sweep, with the measured load curve."""


class FabricSide(Frozen):
    wiring: str
    layout: str
    requests_per_s_per_node: float
    """Zero where no layout meets the SLO."""
    nodes: int | None
    monthly_usd: float | None
    """The cost of the fleet alone, with no overflow to the API."""


class FabricWorth(Frozen):
    """The same GPUs at the same server price, on better and on plainer wiring."""

    deployment: str
    kind: Literal["scale_up", "scale_out"]
    same_layout_ratio: float | None
    """Capacity with the better wiring over that without, at the deployment's own layout."""
    better: FabricSide
    """The better wiring. Inside a node, each side uses the layout that serves the most on it."""
    plainer: FabricSide
    capacity_ratio: float | None
    """The capacity of `better` over that of `plainer`. Null if the latter misses the SLO at any load."""
    monthly_usd: float | None
    """What the better wiring saves."""
    tie_price_share: float | None
    """The plainer server's price, as a share of the better one's, at which the two fleets cost the same."""
    clear: bool
    """False where the difference is within the model's error."""
    basis: Basis
    sentence: str
