"""Cost against speed per user on each system that a verdict compares, at the prices that would be paid."""

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS
from models.decision.fabrics.node_price import likeliest_offer, node_usd_per_month
from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.workload import Workload
from models.economics.case import MONTH_S
from models.economics.offers import offers_for
from models.serving.engine.replica import Replica
from models.serving.slo import Slo
from models.serving.studies.frontier import Frontiers, PricedSystem, frontiers_of
from models.serving.studies.layout_search import like_of, limits_of

MOST_SYSTEMS = 4


def system_frontiers(
    workload: Workload, deployments: list[DeploymentCapacity], lead: str | None
) -> Frontiers | None:
    """Run the model of the deployment `lead` on every deployment's system, and a rack's on servers too."""
    sized = [each for each in deployments if each.mix]
    first = next((each for each in sized if each.name == lead), sized[0] if sized else None)
    if first is None or first.mix is None:
        return None
    catalogue, replicas = workload.scenario.catalogue, [each.replica for each in (first, *sized)]
    names = {each.deployment.system.lower(): each.deployment for each in reversed(replicas)}
    wirings = [
        {"system": name, "fabric": names[name].fabric, "network": names[name].network}
        for name in dict.fromkeys(each.deployment.system.lower() for each in replicas)
    ]
    servers = {_servers_like(each, catalogue) for each in replicas} - {None, *names}
    wirings += [{"system": name, "fabric": None, "network": None} for name in sorted(map(str, servers))]
    priced, tenure = [], None
    for wiring in wirings[:MOST_SYSTEMS] if len(wirings) > 1 else ():
        like = like_of(first.replica.deployment.model_copy(update=wiring), catalogue)
        offers = offers_for(like, catalogue, workload.scenario.costs)[0]
        # All systems are paid for in the same way, where they can be.
        if offer := likeliest_offer([each for each in offers if each.tenure == tenure] or offers):
            tenure = tenure or offer.tenure
            usd = node_usd_per_month(offer) / offer.gpus_per_node / (MONTH_S / 3600)
            source = f"{offer.tenure.replace('_', ' ')}, {offer.source}"
            limits = limits_of(first.replica.deployment, offer.slice_of_gpus and offer.gpus_per_node)
            priced += [PricedSystem(offer.system, like, limits, usd, source)] * (usd > 0)
    return frontiers_of(priced, first.mix, workload.scenario.slo or Slo())


def _servers_like(replica: Replica, catalogue: Catalogue) -> str | None:
    """For a rack, the server whose GPUs are nearest to its own."""
    if replica.system.gpus_per_node <= MAX_SERVER_GPUS:
        return None
    gaps = {
        name.lower(): abs(gpu.memory_gib - replica.gpu.memory_gib)
        for name, system in catalogue.systems.items()
        if system.gpus_per_node <= MAX_SERVER_GPUS
        and (gpu := look_up(catalogue.gpus, system.gpu, "gpu")).family == replica.gpu.family
    }
    return min(gaps, key=gaps.__getitem__, default=None)
