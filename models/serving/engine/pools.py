"""A prefill pool, a decode pool, and the link that carries each request's KV cache between them."""

from dataclasses import dataclass
from typing import NamedTuple

from models.arithmetic import larger
from models.catalogue.architecture import Architecture
from models.fabric.wiring.collectives import CollectiveTimer, Constants, collective_cost
from models.fabric.wiring.interconnect import Interconnect, Placement
from models.serving.deployment import Deployment
from models.serving.engine.cache import cache_size
from models.serving.engine.shard import attention_ways
from models.serving.engine.step import StepModel, held


@dataclass(frozen=True, slots=True)
class KvLink:
    alone: CollectiveTimer
    """One GPU's transfer while only its own request is on the wire."""
    crowded: CollectiveTimer
    """The same while every GPU of its node sends or receives."""
    token_bytes: float
    """What a token adds for the busiest GPU at either end."""
    pooled_token_bytes: float
    """The same when the requests are spread over all GPUs of the pool that has the more to carry."""


@dataclass(frozen=True, slots=True)
class Pools:
    prefill: StepModel
    prefill_workers: float
    decode: StepModel
    decode_workers: float
    link: KvLink


class Transfer(NamedTuple):
    duration_s: float
    busy_s: float
    """How long it takes up the links between the pools as a whole, which limits the rate of requests."""


def kv_transfer(pools: Pools, input_tokens: float) -> Transfer:
    """Time the move of one prompt's cache. All of it moves, also what the prefix cache supplied."""
    link, tokens = pools.link, held(pools.decode.shard, input_tokens)
    size_bytes = tokens * link.token_bytes
    busy_s = link.crowded.time_s(size_bytes) * link.pooled_token_bytes / link.token_bytes
    return Transfer(larger(link.alone.time_s(size_bytes), busy_s), busy_s)


def kv_link(
    model: Architecture, deployment: Deployment, wiring: Interconnect, nodes: int, constants: Constants
) -> KvLink:
    """The link between a deployment's pools: the fabric inside one node, and the network across nodes."""
    assert deployment.prefill
    senders, receivers = attention_ways(deployment.prefill_worker), attention_ways(deployment)
    # Each receiver needs its own part, even where that is a copy. The senders share the sending evenly.
    received = cache_size(model, deployment.kv_dtype, receivers).token_bytes / deployment.pp
    total = received * receivers * deployment.pp
    decode_gpus = deployment.decode_workers * deployment.decode_worker.gpus

    def timer(busy_gpus: int) -> CollectiveTimer:
        inside = Placement(deployment.gpus, 1, max(1, busy_gpus // 2))
        placement = Placement(2, 2, min(busy_gpus, wiring.gpus_per_node)) if nodes > 1 else inside
        return collective_cost("point_to_point", wiring, placement, constants=constants)

    return KvLink(
        alone=timer(max(senders, receivers)),
        crowded=timer(min(deployment.gpus, wiring.gpus_per_node)),
        token_bytes=max(received, total / senders),
        pooled_token_bytes=total / min(decode_gpus, deployment.gpus - decode_gpus),
    )
