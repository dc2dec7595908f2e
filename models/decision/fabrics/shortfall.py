"""What a fabric's failed acceptance lines cost, in capacity and in dollars a month."""

import math
from dataclasses import replace

from models.decision.fabrics.job import FabricJob
from models.decision.fabrics.node_price import likeliest_offer, node_usd_per_month
from models.economics.case import CostedDemand, FleetCase, supply_of
from models.economics.costing import Costing, cost_case
from models.economics.offers import Offer, offers_for
from models.fabric.acceptance.findings import Shortfall
from models.fabric.acceptance.gpus import compare_gpu, found_gpus, gpu_count
from models.fabric.acceptance.measured import only_failures
from models.fabric.readers.gathered import Gathered
from models.serving.engine.measured_replica import resolve_found, sold_for
from models.serving.engine.replica import MIN_KV_TOKENS, Replica, resolve
from models.wording import brief, dollars


def shortfall_of(job: FabricJob, gathered: Gathered) -> Shortfall:
    """Run the deployment as sold and as found, and price the difference."""
    sold, found = resolve(job.deployment, job.catalogue), _as_found(job, gathered)
    sold_rate = job.requests_per_s(sold)
    runs = found.replicas_per_node and min(found.prefill_worker.kv_tokens, found.kv_tokens) >= MIN_KV_TOKENS
    found_rate = job.requests_per_s(found) if runs else 0.0
    per_node = sold.per_node(sold_rate)
    found_per_node = min(per_node, found.per_node(found_rate))
    offer = likeliest_offer(offers_for(sold, job.catalogue, job.costs)[0])
    lost_usd = extra_usd = None
    sentences = [_capacity_sentence(job, per_node, found_per_node)]
    if offer and per_node:
        lost_usd = (1 - found_per_node / per_node) * node_usd_per_month(offer)
    if offer and lost_usd:
        price = f"{offer.tenure.replace('_', ' ')}; {offer.source}"
        sentences.append(f"Of each node's price, about {dollars(lost_usd)} a month buys nothing ({price}).")
    if offer and found_per_node and job.load.requests_per_s:
        before = _fleet(job, offer, sold, sold_rate)
        after = _fleet(job, offer, found, found_rate) if lost_usd else before
        extra_usd = after.usd - before.usd
        sentences += _fleet_sentences(before, after) if lost_usd else []
    return Shortfall(
        deployment=job.name,
        sold_requests_per_s=per_node,
        found_requests_per_s=found_per_node,
        lost_usd_per_node_month=lost_usd,
        extra_usd_per_month=extra_usd,
        summary=" ".join(sentences),
    )


def _as_found(job: FabricJob, gathered: Gathered) -> Replica:
    """The replica with the wiring's faults, and with the kind and number of GPUs that were found."""
    sold = sold_for(job.deployment, job.catalogue)
    replica = resolve_found(job.deployment, job.catalogue, only_failures(gathered, sold))
    for gpu in found_gpus(gathered):
        if compare_gpu(gpu, sold.system.gpu, sold.gpu.memory_gib)[0] == "fail":
            fitting = [
                known
                for name, known in job.catalogue.gpus.items()
                if compare_gpu(gpu, name, known.memory_gib)[0] == "pass"
            ]
            replica = replace(
                replica, gpu=max(fitting, key=lambda each: each.memory_gib, default=replica.gpu)
            )
    seen = min((count for node in gathered.nodes if (count := gpu_count(node))), default=None)
    if seen and not sold.is_rack:
        fit = seen // math.ceil(replica.gpus / replica.nodes)
        replica = replace(replica, replicas_per_node=min(replica.replicas_per_node, fit))
    return replica


def _fleet(job: FabricJob, offer: Offer, replica: Replica, requests_per_s: float) -> Costing:
    workload = CostedDemand(
        requests_per_s=job.load.requests_per_s or 0, shape=job.load.shape, api_usd_per_task=0
    )
    return cost_case(FleetCase(workload=workload, supply=supply_of(replica, requests_per_s), offer=offer))


def _capacity_sentence(job: FabricJob, sold: float, found: float) -> str:
    running = job.deployment.in_words
    if not sold:
        return f"Even as sold, {running} misses the SLO at any load, so the faults cannot be priced."
    if not found:
        return f"As sold, a node serves {brief(sold)} req/s of {running}. As found it cannot, within the SLO."
    if found == sold:
        return (
            f"The model finds no loss for {running}, at {brief(sold)} req/s a node. Another layout may lose."
        )
    return f"A node serves {brief(found)} req/s of {running}, not {brief(sold)}: {1 - found / sold:.0%} less."


def _fleet_sentences(before: Costing, after: Costing) -> list[str]:
    if not (before.fleet and after.fleet):
        return []
    nodes = f"{after.fleet.nodes:,} nodes instead of {before.fleet.nodes:,}"
    if after.usd == before.usd:
        return [f"The demand still fits in {after.fleet.nodes:,} nodes, with less headroom."]
    return [f"The demand needs {nodes}, at about {dollars(after.usd - before.usd)} more a month."]
