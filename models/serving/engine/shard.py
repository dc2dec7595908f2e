"""One GPU's share of a model's work, in seconds at data-sheet peaks. Nothing here is fitted."""

from dataclasses import dataclass

from models.catalogue.architecture import Architecture
from models.catalogue.hardware import Gpu
from models.serving.deployment import Deployment
from models.serving.engine.cache import cache_size
from models.serving.engine.defaults import default_limits
from models.serving.engine.precision import dense_dtype, precision_on

ACTIVATION_BYTES = 2


@dataclass(frozen=True, slots=True)
class Shard:
    """Summed over all layers, so over every pipeline stage in turn."""

    stages: float
    attention_ranks: float
    """GPUs that each run attention for requests of their own: 1 under tensor parallelism."""
    expert_groups: float
    max_step_tokens: float
    layers: float
    moe_layers: float
    dense_read_s: float
    dense_token_s: float
    head_read_s: float
    head_token_s: float
    expert_read_s: float
    expert_token_s: float
    expert_width: float
    group_experts: float
    """The experts of one layer in each expert group."""
    routed_share: float
    """The share of the experts that one token visits."""
    kv_read_s: float
    """For each token of context."""
    decode_pair_s: float
    prefill_pair_s: float
    """For each pair of a query and a key."""
    index_pair_s: float
    """Sparse attention's index scores every pair, and tensor parallelism does not split that work."""
    sliding_share: float
    sliding_window: float
    sparse_share: float
    sparse_tokens: float
    state_tokens: float
    """A request's recurrent state, as the tokens of cache that are as large."""
    residual_token_s: float
    """Reading one token's residual stream once in every layer."""
    token_bytes: float
    draft_tokens: float
    acceptance_length: float
    """As the deployment gives it, or 0 if it does not."""


def attention_ways(deployment: Deployment) -> int:
    return 1 if deployment.attention_dp else deployment.tp


def shard_of(model: Architecture, gpu: Gpu, deployment: Deployment) -> Shard:
    ways, bytes_s, bf16_flops = attention_ways(deployment), gpu.memory_gbyte_s * 1e9, gpu.bf16_tflops * 1e12
    dense = precision_on(gpu, dense_dtype(model, deployment.dtype))
    expert = precision_on(gpu, deployment.dtype)
    dense_params = (model.attention_params + model.mlp_params) / ways
    head_params, cache = model.vocab * model.hidden / ways, cache_size(model, deployment.kv_dtype, ways)
    expert_params = model.expert_params / deployment.tp
    routed_share = model.top_k / model.experts if model.experts else 0
    caching_layers = sum(group.layers / group.tokens_per_entry for group in model.groups if group.cache_width)
    head_passes = caching_layers * model.heads / ways
    prefill_width = model.head_dim + (model.v_head_dim or model.head_dim)
    # MLA decodes against the cached latent itself, which is wider than a head.
    decode_width = 2 * model.kv_lora_rank + model.qk_rope_dim if model.kv_lora_rank else prefill_width
    if model.index_top_k:
        # Sparse attention reads prompts against the latent too.
        prefill_width = decode_width
    index_width = sum(group.layers * group.index_width / group.tokens_per_entry for group in model.groups)
    return Shard(
        stages=deployment.pp,
        attention_ranks=deployment.tp // ways,
        expert_groups=deployment.ep,
        max_step_tokens=deployment.max_step_tokens or default_limits(deployment.engine, gpu).step_tokens,
        layers=model.layers,
        moe_layers=model.moe_layers,
        dense_read_s=dense_params * dense.bytes_per_weight / bytes_s,
        dense_token_s=2 * dense_params / dense.peak_flops,
        head_read_s=2 * head_params / bytes_s,
        head_token_s=2 * head_params / bf16_flops,
        expert_read_s=expert_params * expert.bytes_per_weight / bytes_s,
        expert_token_s=2 * expert_params * routed_share / expert.peak_flops,
        expert_width=max(1, model.moe_intermediate * deployment.ep / deployment.tp),
        group_experts=max(1, model.experts / deployment.ep),
        routed_share=routed_share,
        kv_read_s=cache.token_bytes / bytes_s,
        decode_pair_s=2 * head_passes * decode_width / bf16_flops,
        prefill_pair_s=2 * head_passes * prefill_width / bf16_flops,
        index_pair_s=2 * model.index_heads * index_width / precision_on(gpu, "fp8").peak_flops,
        sliding_share=cache.sliding_share,
        sliding_window=cache.sliding_window,
        sparse_share=cache.sparse_share,
        sparse_tokens=cache.sparse_tokens,
        state_tokens=cache.state_bytes / cache.token_bytes,
        residual_token_s=model.layers * model.hidden * ACTIVATION_BYTES / bytes_s,
        token_bytes=model.hidden * ACTIVATION_BYTES,
        draft_tokens=deployment.draft_tokens,
        acceptance_length=deployment.acceptance_length or 0,
    )
