"""Groups of layers that mix tokens in the same way, and so have the same weights and cache."""

from typing import Annotated

from pydantic import Field

from models.frozen import Frozen

Size = Annotated[int, Field(ge=1, le=10_000_000)]
SizeOrNone = Annotated[int, Field(ge=0, le=10_000_000)]
Count = Annotated[int, Field(ge=0, le=10**13)]


class LayerGroup(Frozen):
    """Attention or recurrent layers of one shape. Every figure but `layers` is for one layer."""

    layers: Size
    """How many layers have this shape."""
    params: Count = 0
    """The weights that tensor parallelism splits between GPUs."""
    kv_params: Count = 0
    """Further weights that are split at most `ways` ways, such as the key and value projections."""
    ways: Size = 1
    """The most GPUs that can split the cache or the state: the KV heads, or 1 for a latent cache."""
    cache_width: SizeOrNone = 0
    """How many numbers each entry of the KV cache holds."""
    tokens_per_entry: Size = 1
    """How many tokens are compressed into one entry."""
    window: SizeOrNone = 0
    """How many tokens the layer keeps, or 0 if it keeps them all."""
    index_width: SizeOrNone = 0
    """The width of the index key that sparse attention caches beside each entry."""
    state_bytes: Count = 0
    """The recurrent state that each request holds, whatever its length."""


def attention_group(
    layers: int, hidden: int, heads: int, kv_heads: int, head_dim: int, v_head_dim: int, window: int = 0
) -> LayerGroup:
    """Describe ordinary multi-head or grouped-query attention."""
    widths = head_dim + v_head_dim
    return LayerGroup(
        layers=layers,
        params=hidden * heads * widths,
        kv_params=hidden * kv_heads * widths,
        ways=kv_heads,
        cache_width=kv_heads * widths,
        window=window,
    )
