"""Which collectives a layout runs, and over which wires."""

import math

from models.catalogue.architecture import Architecture
from models.catalogue.hardware import Gpu
from models.fabric.wiring.collectives import Constants, collective_cost
from models.fabric.wiring.curve import Collective
from models.fabric.wiring.interconnect import Interconnect, Placement
from models.serving.deployment import Deployment
from models.serving.engine.precision import precision_on
from models.serving.engine.shard import ACTIVATION_BYTES
from models.serving.engine.step import StepCollectives


def tensor_placement(deployment: Deployment, nodes: int, replicas_per_node: int) -> Placement:
    """Where one tensor group sits. Pipeline stages are spread over nodes first, so it crosses them only if
    it must."""
    gpus_here = deployment.gpus // nodes
    groups = replicas_per_node * max(1, gpus_here // deployment.tp)
    return Placement(deployment.tp, math.ceil(deployment.tp / gpus_here), groups)


def traffic_of(
    model: Architecture,
    gpu: Gpu,
    deployment: Deployment,
    wiring: Interconnect,
    nodes: int,
    replicas_per_node: int,
    constants: Constants,
) -> StepCollectives:
    """The collectives of one step, each timed on the wires that it crosses."""
    outward, back, copies = _exchanges(model, deployment)
    placement = tensor_placement(deployment, nodes, replicas_per_node)
    node_handoffs = min(nodes, deployment.pp) - 1
    # Neighbouring stages share links only if two stages fit in one domain.
    linked = wiring.stays_on_links(Placement(min(2 * deployment.tp, deployment.gpus)))
    next_stage = Placement(2 if linked else wiring.fabric.domain + 1)
    token_bytes = model.hidden * ACTIVATION_BYTES
    # Tokens go out already quantised for the experts, and come back in 16 bits.
    narrowed = {"fp8": 0.5, "fp4": 0.28}.get(precision_on(gpu, deployment.dtype).arithmetic, 1)
    return StepCollectives(
        exchanges=model.moe_layers if deployment.attention_dp else model.layers,
        dispatch=collective_cost(outward, wiring, placement, engine_kernels=True, constants=constants),
        dispatch_token_bytes=token_bytes * copies * (narrowed if deployment.attention_dp else 1),
        combine=collective_cost(back, wiring, placement, engine_kernels=True, constants=constants),
        combine_token_bytes=token_bytes * copies,
        on_network=placement.nodes > 1,
        handoff=collective_cost("point_to_point", wiring, next_stage, constants=constants),
        handoffs=deployment.pp - 1 - node_handoffs,
        node_handoff=collective_cost("point_to_point", wiring, Placement(2, 2), constants=constants),
        node_handoffs=node_handoffs,
    )


def _exchanges(model: Architecture, deployment: Deployment) -> tuple[Collective, Collective, float]:
    """A layer's two collectives, and their buffers in copies of the step's activations."""
    if not deployment.attention_dp:
        return "all_reduce", "all_reduce", 1
    # Tokens go to the experts that they chose, or to every GPU when that is no more traffic.
    if model.top_k < deployment.ep:
        return "all_to_all", "all_to_all", model.top_k / deployment.ep
    return "all_gather", "reduce_scatter", 1
