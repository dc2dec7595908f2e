"""The dimensions of a decoder-only transformer, and the parameter counts that follow from them.

The counts leave out norms and biases, which are tiny. Vision towers and draft layers are counted apart.
"""

import re
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from models.catalogue.hardware import Sourced
from models.catalogue.layer_groups import Count, LayerGroup, Size, SizeOrNone, attention_group
from models.frozen import Frozen

_TUNES = {"instruct", "chat", "it", "base", "hf", "meta"}
_PRECISIONS = re.compile(
    r"bf16|fp16|(nv|mx)?fp[48]|int[48]|[48]bit|w[48]a\d+|awq|gptq|bnb|quantized|dynamic|block|kv"
)


def family_of(name: str) -> tuple[str, ...]:
    """Return a model's name without its publisher, tune and precision, which do not change its shape."""
    words = re.split(r"[-_ ]|\.(?=[a-z])", name.lower().rpartition("/")[2])
    return tuple(word for word in words if word not in _TUNES and not _PRECISIONS.fullmatch(word))


class WeightBytes(Frozen):
    """The mean bytes that a weight takes in each part of a quantised checkpoint, scales included."""

    attention: PositiveFloat
    """In the attention and recurrent layers."""
    mlp: PositiveFloat
    """In the dense MLPs and shared experts."""
    experts: PositiveFloat
    """In the routed experts."""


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
    """Width of a dense layer's MLP."""
    gated_mlp: bool = True
    """Whether each MLP has a gate, and so three matrices and not two."""
    vocab: Size
    """Tokens in the vocabulary."""
    tied_embeddings: bool = False
    """Whether the input and output embeddings are one matrix."""
    released_dtype: Literal["bf16", "fp8", "nvfp4", "mxfp4", "int4", "unknown"] = "bf16"
    """The precision of the published weights. `plan` tries that and narrower ones."""
    released_bytes: WeightBytes | None = None
    """What the published weights take, if they are quantised. The default is usual for their precision."""
    context_tokens: Count | None = None
    """The model's own limit on a prompt plus its answer."""
    takes_tools: bool | None = None
    """Whether the model was trained to call tools."""
    takes_images: bool | None = None
    """Whether the model reads images."""
    draft_layers: SizeOrNone = 0
    """Multi-token prediction layers that ship with the model, for speculative decoding."""
    other_params: Count = 0
    """16-bit weights that take memory but little time, such as a vision tower."""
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
    layers_without_mlp: SizeOrNone = 0
    """Layers that have neither a dense MLP nor experts."""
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
    index_top_k: SizeOrNone = 0
    """The most cache entries that sparse attention reads for a token; 0 if attention is dense."""
    index_heads: SizeOrNone = 0
    """Heads of the index that picks those entries."""
    index_head_dim: SizeOrNone = 0
    """Width of one index head."""
    layer_groups: tuple[LayerGroup, ...] = ()
    """The weights and cache of each kind of layer, if the keys above cannot describe them all."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.experts and not (0 < self.top_k <= self.experts and self.moe_intermediate):
            raise ValueError("a model with experts needs moe_intermediate, and top_k from 1 to experts.")
        if max(self.dense_layers + self.layers_without_mlp, self.sliding_layers) > self.layers:
            raise ValueError("dense_layers and sliding_layers must not exceed layers.")
        if self.sliding_layers and not self.sliding_window:
            raise ValueError("sliding_layers needs sliding_window.")
        if self.kv_lora_rank and not (self.v_head_dim and self.qk_rope_dim < self.head_dim):
            raise ValueError("kv_lora_rank needs v_head_dim, and qk_rope_dim below head_dim.")
        if not any(group.cache_width for group in self.groups):
            raise ValueError("no layer keeps a KV cache. Purely recurrent models are not modelled.")
        return self

    @property
    def groups(self) -> tuple[LayerGroup, ...]:
        """The layers, grouped by how they mix tokens."""
        if self.layer_groups:
            return self.layer_groups
        kinds = ((self.layers - self.sliding_layers, 0), (self.sliding_layers, self.sliding_window))
        return tuple(self.attention_layers(layers, window) for layers, window in kinds if layers)

    def attention_layers(self, layers: int, window: int = 0) -> LayerGroup:
        """Describe this many layers that have the model's own kind of attention."""
        hidden, heads, value = self.hidden, self.heads, self.v_head_dim or self.head_dim
        index_queries = (self.q_lora_rank or hidden) * self.index_heads * self.index_head_dim
        index = index_queries + hidden * (self.index_head_dim + self.index_heads)
        if not self.kv_lora_rank:
            group = attention_group(layers, hidden, heads, self.kv_heads, self.head_dim, value, window)
            return group.model_copy(
                update={"params": group.params + index, "index_width": self.index_head_dim}
            )
        latent = self.kv_lora_rank + self.qk_rope_dim
        queries = (self.q_lora_rank or hidden) * self.head_dim
        keys_and_values = self.kv_lora_rank * (self.head_dim - self.qk_rope_dim + value)
        return LayerGroup(
            layers=layers,
            params=heads * (queries + keys_and_values + value * hidden),
            # Every GPU holds its own copy of the projections down to the latents, and of the index.
            kv_params=hidden * (self.q_lora_rank + latent) + index,
            cache_width=latent,
            window=window,
            index_width=self.index_head_dim,
        )

    @property
    def moe_layers(self) -> int:
        return self.layers - self.dense_layers - self.layers_without_mlp if self.experts else 0

    @property
    def attention_params(self) -> int:
        return sum(group.layers * (group.params + group.kv_params) for group in self.groups)

    @property
    def mlp_params(self) -> float:
        """The MLP weights that every token passes through: dense MLPs, shared experts and routers."""
        dense = (self.layers - self.moe_layers - self.layers_without_mlp) * self.intermediate
        shared = self.moe_layers * self.shared_experts * self.moe_intermediate
        return (dense + shared) * self._mlp_matrices * self.hidden + self.router_params

    @property
    def router_params(self) -> int:
        return self.moe_layers * self.experts * self.hidden

    @property
    def expert_params(self) -> int:
        return self.moe_layers * self.experts * self._mlp_matrices * self.hidden * self.moe_intermediate

    @property
    def embedding_params(self) -> int:
        return (1 if self.tied_embeddings else 2) * self.vocab * self.hidden

    @property
    def total_params(self) -> float:
        return self.attention_params + self.mlp_params + self.expert_params + self.embedding_params

    @property
    def _mlp_matrices(self) -> int:
        return 3 if self.gated_mlp else 2
