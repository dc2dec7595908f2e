"""Whether a model fits, and how much room is left for the KV cache."""

from dataclasses import dataclass

from models.catalogue.architecture import Architecture
from models.catalogue.hardware import Gpu
from models.serving.deployment import Deployment
from models.serving.engine.precision import BYTES, dense_dtype
from models.serving.engine.shard import attention_ways, dense_params_per_gpu, kv_bytes_per_token

GIB = 2**30


@dataclass(frozen=True, slots=True)
class Memory:
    """Of one GPU."""

    total_bytes: float
    weight_bytes: float
    kv_token_bytes: float
    """What one more token in the replica's cache costs the average GPU."""

    def kv_tokens(self, usable_share: float) -> float:
        """Negative when the weights alone overrun what an engine can use."""
        return (self.total_bytes * usable_share - self.weight_bytes) / self.kv_token_bytes


def memory_of(model: Architecture, gpu: Gpu, deployment: Deployment) -> Memory:
    ways = attention_ways(deployment)
    dense = dense_params_per_gpu(model, deployment) * BYTES[dense_dtype(model, deployment.dtype)]
    experts = model.expert_params * BYTES[deployment.dtype] / deployment.tp
    embeddings = model.embedding_params * BYTES["bf16"] / ways
    return Memory(
        gpu.memory_gib * GIB,
        (dense + experts + embeddings) / deployment.pp,
        kv_bytes_per_token(model, deployment) * ways / deployment.gpus,
    )
