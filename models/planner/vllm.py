"""The `vllm serve` commands that run a replica as it was modelled."""

import math
import shlex

from models.catalogue.hardware import MAX_SERVER_GPUS
from models.serving.deployment import Deployment, Dtype
from models.serving.engine.replica import Replica

_HEAD = "HEAD_NODE_IP"
_GPUS_PER_TRAY = 4


def vllm_commands(replica: Replica, released: Dtype) -> tuple[str, ...]:
    """Return the command for each host of a replica. Words in capitals are for the reader to fill in."""
    deployment = replica.deployment
    on_load = (released, deployment.dtype) == ("bf16", "fp8")
    as_released = deployment.dtype == released or (released, deployment.dtype) == ("bf16", "fp16")
    weights = deployment.model if on_load or as_released else f"{deployment.dtype.upper()}_CHECKPOINT"
    engines = deployment.tp if deployment.attention_dp else 1
    flags: dict[str, object] = {
        "--quantization": on_load and "fp8",
        "--dtype": deployment.dtype == "fp16" and "float16",
        "--kv-cache-dtype": deployment.kv_dtype == "fp8" and "fp8",
        "--tensor-parallel-size": deployment.tp // engines,
        "--pipeline-parallel-size": deployment.pp > 1 and deployment.pp,
        "--data-parallel-size": engines > 1 and engines,
        "--enable-expert-parallel": deployment.ep > 1,
        "--max-num-seqs": replica.max_batch // engines,
        "--max-num-batched-tokens": deployment.max_step_tokens,
        # The model leaves 91% of memory to weights and cache. vLLM's share also covers activations.
        "--gpu-memory-utilization": 0.95,
        # Otherwise vLLM refuses to start where the cache cannot hold the model's longest context.
        "--max-model-len": "auto",
        "--served-model-name": weights != deployment.model and deployment.model,
    }
    # A rack is one node to its fabric, but each of its trays is a host of its own.
    is_rack = replica.system.gpus_per_node > MAX_SERVER_GPUS
    hosts = math.ceil(replica.gpus / _GPUS_PER_TRAY) if is_rack else replica.nodes
    return tuple(_command(weights, flags | _host_flags(deployment, hosts, rank)) for rank in range(hosts))


def _host_flags(deployment: Deployment, nodes: int, rank: int) -> dict[str, object]:
    if nodes == 1:
        return {}
    if deployment.attention_dp and deployment.tp % nodes == 0:
        local = deployment.tp // nodes
        return {
            "--data-parallel-size-local": local,
            "--data-parallel-start-rank": rank * local,
            "--data-parallel-address": _HEAD,
            "--headless": rank > 0,
        }
    return {"--nnodes": nodes, "--node-rank": str(rank), "--master-addr": _HEAD, "--headless": rank > 0}


def _command(weights: str, flags: dict[str, object]) -> str:
    words = ["vllm", "serve", weights]
    for flag, value in flags.items():
        if value:
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)
