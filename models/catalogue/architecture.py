"""The dimensions of a decoder-only transformer, and the parameter counts that follow from them.

Counts leave out norms, biases, vision towers and draft layers, which are under 1% of the weights read.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.catalogue.hardware import Sourced

_TUNES = {"instruct", "chat", "it", "base", "hf", "meta"}
_PRECISIONS = re.compile(
    r"bf16|fp16|(nv|mx)?fp[48]|int[48]|[48]bit|w[48]a\d+|awq|gptq|bnb|quantized|dynamic|block|kv"
)


def family_of(name: str) -> tuple[str, ...]:
    """Return a model's name without its publisher, tune and precision, which do not change its shape."""
    words = re.split(r"[-_ ]|\.(?=[a-z])", name.lower().rpartition("/")[2])
    return tuple(word for word in words if word not in _TUNES and not _PRECISIONS.fullmatch(word))


Size = Annotated[int, Field(ge=1, le=10_000_000)]
SizeOrNone = Annotated[int, Field(ge=0, le=10_000_000)]


class Architecture(Sourced):
    layers: Size
    """Transformer layers."""
    hidden: Size
    """Width of the residual stream."""
    heads: Size
    """Attention heads."""
    kv_heads: Size
    """Key and value heads."""
    head_dim: Size
    """Width of one head."""
    intermediate: Size
    """Width of a dense layer's gated MLP."""
    vocab: Size
    """Tokens in the vocabulary."""
    tied_embeddings: bool = False
    """Whether the input and output embeddings are one matrix."""
    released_dtype: Literal["bf16", "fp8", "nvfp4", "mxfp4", "int4", "unknown"] = "bf16"
    """The precision of the published weights. `plan` tries that and narrower ones."""
    experts: SizeOrNone = 0
    """Routed experts in a layer; 0 for a dense model."""
    top_k: SizeOrNone = 0
    """Experts that a token visits."""
    moe_intermediate: SizeOrNone = 0
    """Width of one expert."""
    shared_experts: float = Field(default=0, ge=0)
    """Experts that every token visits, in units of `moe_intermediate`."""
    dense_layers: SizeOrNone = 0
    """Layers of a mixture of experts that have a dense MLP instead."""
    kv_lora_rank: SizeOrNone = 0
    """Width of the latent that MLA caches; 0 without MLA."""
    q_lora_rank: SizeOrNone = 0
    """Width of MLA's query latent."""
    qk_rope_dim: SizeOrNone = 0
    """The part of an MLA head that carries position."""
    v_head_dim: SizeOrNone = 0
    """Width of an MLA value head."""
    sliding_window: SizeOrNone = 0
    """Tokens that a sliding layer looks back."""
    sliding_layers: SizeOrNone = 0
    """Layers with a sliding window."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.experts and not (0 < self.top_k <= self.experts and self.moe_intermediate):
            raise ValueError("a model with experts needs moe_intermediate, and top_k from 1 to experts.")
        if max(self.dense_layers, self.sliding_layers) > self.layers:
            raise ValueError("dense_layers and sliding_layers must not exceed layers.")
        if self.sliding_layers and not self.sliding_window:
            raise ValueError("sliding_layers needs sliding_window.")
        if self.kv_lora_rank and not (self.v_head_dim and self.qk_rope_dim < self.head_dim):
            raise ValueError("kv_lora_rank needs v_head_dim, and qk_rope_dim below head_dim.")
        return self

    @property
    def moe_layers(self) -> int:
        return self.layers - self.dense_layers if self.experts else 0

    @property
    def attention_params(self) -> int:
        if not self.kv_lora_rank:
            return self.layers * 2 * self.hidden * self.head_dim * (self.heads + self.kv_heads)
        query_width = self.heads * self.head_dim
        query = (self.hidden + query_width) * self.q_lora_rank or self.hidden * query_width
        down = self.hidden * (self.kv_lora_rank + self.qk_rope_dim)
        up = self.kv_lora_rank * self.heads * (self.head_dim - self.qk_rope_dim + self.v_head_dim)
        return self.layers * (query + down + up + self.heads * self.v_head_dim * self.hidden)

    @property
    def mlp_params(self) -> float:
        """The MLP weights that every token passes through: dense MLPs, shared experts and routers."""
        dense = (self.layers - self.moe_layers) * 3 * self.intermediate
        shared = self.moe_layers * (3 * self.shared_experts * self.moe_intermediate + self.experts)
        return (dense + shared) * self.hidden

    @property
    def expert_params(self) -> int:
        return self.moe_layers * self.experts * 3 * self.hidden * self.moe_intermediate

    @property
    def embedding_params(self) -> int:
        return (1 if self.tied_embeddings else 2) * self.vocab * self.hidden

    @property
    def total_params(self) -> float:
        return self.attention_params + self.mlp_params + self.expert_params + self.embedding_params

    @property
    def kv_elements_per_token(self) -> int:
        if self.kv_lora_rank:
            return self.layers * (self.kv_lora_rank + self.qk_rope_dim)
        return self.layers * 2 * self.kv_heads * self.head_dim
