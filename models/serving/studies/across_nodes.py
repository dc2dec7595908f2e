"""The same deployment inside one node and across nodes."""

from models.fabric.acceptance.findings import Placed, PlacementComparison
from models.provenance import Basis, weakest
from models.serving.deployment import Deployment
from models.serving.engine.layout import layout_problem
from models.serving.engine.replica import Replica
from models.wording import brief


def other_placement(replica: Replica) -> Deployment | None:
    """The same deployment in one node if it spans several, or else over two. None if that cannot run."""
    if replica.deployment.prefill:
        return None
    other = replica.deployment.model_copy(update={"nodes": 2 if replica.nodes == 1 else 1})
    return None if layout_problem(replica.model, other, replica.system.gpus_per_node) else other


def differ_only_in_placement(one: Deployment, other: Deployment) -> bool:
    """Whether two deployments are the same but for their nodes and network."""
    return one.serving_keys("nodes", "network") == other.serving_keys("nodes", "network")


def placed(name: str, replica: Replica, requests_per_s: float, basis: Basis) -> Placed:
    system = replica.system
    on_links = replica.wiring.stays_on_links(replica.placement)
    link = system.network if replica.nodes > 1 else system.fabric if on_links else "PCIe"
    return Placed(deployment=name, nodes=replica.nodes, link=link, requests_per_s=requests_per_s, basis=basis)


def compare_placements(one: Placed, other: Placed) -> PlacementComparison:
    inside, across = sorted((one, other), key=lambda each: each.nodes)
    kept = across.requests_per_s / inside.requests_per_s if inside.requests_per_s else None
    spread = f"over {across.nodes} nodes on {across.link}"
    if kept is None:
        summary = (
            f"Inside one node no load meets the SLO; {spread} it serves {brief(across.requests_per_s)} req/s."
        )
    elif not kept:
        summary = f"Spread {spread}, no load meets the SLO. Keep each replica inside one node."
    else:
        summary = (
            f"Spread {spread}, a replica serves {kept:.0%} of what it does in one node on {inside.link}."
        )
    basis = weakest(inside.basis, across.basis)
    return PlacementComparison(inside=inside, across=across, kept_share=kept, basis=basis, summary=summary)
