"""Which parallel layouts an engine can run. Each refusal names the key and the values that would work."""

import math
from collections.abc import Iterable

from models.catalogue.architecture import Architecture
from models.errors import InputError
from models.serving.deployment import Deployment
from models.wording import listed


def check_layout(model: Architecture, deployment: Deployment, gpus_per_node: int, place: str) -> None:
    if problem := layout_problem(model, deployment, gpus_per_node):
        raise InputError(f"{place}.{problem}" if place else problem)


def layout_problem(model: Architecture, deployment: Deployment, gpus_per_node: int) -> str | None:
    """Why an engine cannot run this layout, or None if it can."""
    if deployment.prefill:
        prefill = layout_problem(model, deployment.prefill_worker, gpus_per_node)
        return layout_problem(model, deployment.decode_worker, gpus_per_node) or (
            prefill and f"prefill.{prefill}"
        )
    return (
        _tensor_problem(model, deployment, gpus_per_node)
        or _expert_problem(model, deployment)
        or _node_problem(deployment, gpus_per_node)
    )


def nodes_of(deployment: Deployment, gpus_per_node: int) -> int:
    """The nodes that a replica spans: as given, or else the fewest that share its GPUs evenly."""
    fewest = math.ceil(deployment.gpus / gpus_per_node)
    if deployment.prefill:
        pools = (
            (deployment.prefill.workers, deployment.prefill_worker),
            (deployment.decode_workers, deployment.decode_worker),
        )
        return math.ceil(sum(count * _node_share(worker, gpus_per_node) for count, worker in pools) - 1e-9)
    return deployment.nodes or next(n for n in range(fewest, deployment.gpus + 1) if deployment.gpus % n == 0)


def _node_share(worker: Deployment, gpus_per_node: int) -> float:
    """The nodes that one worker of a pool takes up. A worker that fits in a node is never split."""
    if worker.gpus > gpus_per_node:
        return nodes_of(worker, gpus_per_node)
    return worker.gpus / gpus_per_node


def _splits_heads(model: Architecture, tp: int) -> bool:
    return model.heads % tp == 0 and (model.kv_heads % tp == 0 or tp % model.kv_heads == 0)


def _tensor_problem(model: Architecture, deployment: Deployment, gpus_per_node: int) -> str | None:
    tp = deployment.tp
    if deployment.pp > model.layers:
        return f"pp = {deployment.pp} is more than the model's {model.layers} layers. Use fewer stages."
    if deployment.attention_dp or _splits_heads(model, tp):
        return None
    heads = f"{model.heads} attention heads" if model.heads % tp else f"{model.kv_heads} KV heads"
    valid = (ways for ways in range(1, max(tp, gpus_per_node) + 1) if _splits_heads(model, ways))
    return f"tp = {tp} does not divide the model's {heads}. Use {_either(valid)}."


def _expert_problem(model: Architecture, deployment: Deployment) -> str | None:
    ep, tp = deployment.ep, deployment.tp
    if not model.experts and ep > 1:
        return f"ep = {ep} needs a mixture of experts, and this model is dense. Remove it."
    if not model.experts and deployment.attention_dp and tp > 1:
        return "attention_dp needs a mixture of experts. For a dense model, run more replicas instead."
    if tp % ep or ep > max(1, model.experts):
        valid = (ways for ways in range(1, min(tp, model.experts) + 1) if tp % ways == 0)
        return f"ep = {ep} must divide tp = {tp} and not exceed the experts. Use {_either(valid)}."
    return None


def _node_problem(deployment: Deployment, gpus_per_node: int) -> str | None:
    gpus, nodes = deployment.gpus, nodes_of(deployment, gpus_per_node)
    valid = [n for n in range(1, gpus + 1) if gpus % n == 0 and gpus // n <= gpus_per_node]
    if nodes in valid:
        return None
    return f"nodes = {nodes} cannot share {gpus} GPUs evenly, {gpus_per_node} at most. Use {_either(valid)}."


def _either(choices: Iterable[int]) -> str:
    return listed([str(each) for each in choices], "or")
