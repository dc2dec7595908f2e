"""Whether a model fits, and how much room is left for the KV cache."""

import math
from dataclasses import dataclass

from models.catalogue.architecture import Architecture
from models.catalogue.hardware import Gpu
from models.serving.deployment import Deployment
from models.serving.engine.cache import cache_size
from models.serving.engine.precision import BYTES, weight_bytes
from models.serving.engine.shard import attention_ways

GIB = 2**30
# The next four figures give a little less room than vLLM logs; docs/model-accuracy.md has the comparison.
ENGINE_SHARE = 0.9
DENSE_WORKSPACE_GIB, EXPERT_WORKSPACE_GIB = 6, 9
MAX_WORKSPACE_SHARE = 0.14


@dataclass(frozen=True, slots=True)
class Memory:
    """The memory of one GPU of a replica."""

    total_bytes: float
    weight_bytes: float
    kv_token_bytes: float
    """What one more token in the replica's cache costs the average GPU."""
    workspace_bytes: float
    """What the engine keeps for activations, sampling, CUDA graphs and communication buffers."""

    def kv_tokens(self, usable_share: float) -> float:
        """The tokens that fit if this share holds only weights and cache, as in a tuned benchmark."""
        return (self.total_bytes * usable_share - self.weight_bytes) / self.kv_token_bytes

    @property
    def planned_kv_tokens(self) -> float:
        """The tokens that fit with the engine's usual settings. It is negative if the weights do not fit."""
        free = self.total_bytes * ENGINE_SHARE - self.weight_bytes
        # Where the weights barely fit, operators shrink the batch until some cache is left.
        return max(free - self.workspace_bytes, min(free, free / 4)) / self.kv_token_bytes


def memory_of(model: Architecture, gpu: Gpu, deployment: Deployment) -> Memory:
    ways, sizes, wide = attention_ways(deployment), weight_bytes(model, deployment.dtype), BYTES["bf16"]
    attention = sum(
        group.layers * (group.params / ways + group.kv_params / min(ways, group.ways))
        for group in model.groups
    )
    mlp = (model.mlp_params - model.router_params) / ways
    experts = model.expert_params / deployment.tp * _expert_padding(model, deployment)
    unquantised = (model.embedding_params + model.other_params) / ways + model.router_params
    weights = attention * sizes.attention + mlp * sizes.mlp + experts * sizes.experts + unquantised * wide
    # Draft layers are loaded, and keep a cache, only when speculation is on.
    drafting = 1 + bool(deployment.draft_tokens) * max(1, model.draft_layers) / model.layers
    workspace_gib = EXPERT_WORKSPACE_GIB if model.experts else DENSE_WORKSPACE_GIB
    return Memory(
        gpu.memory_gib * GIB,
        weights * drafting / deployment.pp,
        cache_size(model, deployment.kv_dtype, ways).token_bytes * drafting * ways / deployment.gpus,
        min(workspace_gib, gpu.memory_gib * MAX_WORKSPACE_SHARE) * GIB,
    )


def _expert_padding(model: Architecture, deployment: Deployment) -> float:
    """How much the experts grow when mxfp4 kernels pad each GPU's slice of them to whole tiles."""
    if deployment.dtype != "mxfp4" or not model.experts:
        return 1
    sides = ((model.hidden, 256), (model.moe_intermediate * deployment.ep / deployment.tp, 128))
    return math.prod(math.ceil(side / tile) * tile / side for side, tile in sides)
