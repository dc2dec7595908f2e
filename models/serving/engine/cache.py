"""What a request's tokens take in the KV cache of one GPU, and how much of that attention reads."""

from dataclasses import dataclass

from models.catalogue.architecture import Architecture
from models.catalogue.layer_groups import LayerGroup
from models.serving.deployment import KvDtype
from models.serving.engine.precision import BYTES

# vLLM keeps an index key in 8 bits with a 32-bit scale, whatever the cache's precision.
_INDEX_SCALE_BYTES = 4
# Its 8-bit cache for sparse attention has a 32-bit scale for every 128 numbers.
_SPARSE_SCALE_BYTES = 4 / 128


@dataclass(frozen=True, slots=True)
class CacheSize:
    """Summed over all layers, on one of the GPUs that share a request's attention."""

    token_bytes: float
    """What one more token takes, while every layer still keeps it."""
    state_bytes: float
    """The recurrent state of one request."""
    sliding_share: float
    """The share of `token_bytes` that is dropped once a token is `sliding_window` tokens old."""
    sliding_window: float
    sparse_share: float
    """The share of `token_bytes` that is kept, but read for at most `sparse_tokens` tokens."""
    sparse_tokens: float


def cache_size(model: Architecture, kv_dtype: KvDtype, attention_ways: int) -> CacheSize:
    """Work out the sizes when `attention_ways` GPUs split the heads. GPUs beyond the KV heads hold copies."""
    total = state = sliding = sparse = window = sparse_tokens = 0.0
    for group in model.groups:
        split = min(attention_ways, group.ways)
        entries = group.layers / group.tokens_per_entry
        cached = entries * _entry_bytes(model, group, kv_dtype) / split
        total += cached + entries * (group.index_width and group.index_width + _INDEX_SCALE_BYTES)
        state += group.layers * group.state_bytes / split
        if group.window:
            sliding, window = sliding + cached, max(window, group.window)
        elif group.index_width and model.index_top_k:
            sparse, sparse_tokens = sparse + cached, model.index_top_k * group.tokens_per_entry
    return CacheSize(total, state, sliding / total, window, sparse / total, sparse_tokens)


def _entry_bytes(model: Architecture, group: LayerGroup, kv_dtype: KvDtype) -> float:
    if kv_dtype == "fp8" and model.index_top_k and model.qk_rope_dim:
        # The part of the entry that carries position stays in 16 bits.
        return (group.cache_width - model.qk_rope_dim) * (1 + _SPARSE_SCALE_BYTES) + 2 * model.qk_rope_dim
    return group.cache_width * BYTES[kv_dtype]
