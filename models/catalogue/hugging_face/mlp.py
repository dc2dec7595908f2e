"""The dense MLPs and experts of a `config.json`, under each family's names for them."""

import math
from typing import Any

from models.catalogue.hugging_face.config import ModelConfig, not_modelled

_EXPERTS = ("n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts", "num_routed_experts")
_TOP_K = ("num_experts_per_tok", "num_experts_per_token", "experts_per_token", "top_k_experts")
_TOP_K_ELSEWHERE = ("moe_k", "moe_topk", "moe_top_k")
_SHARED = ("n_shared_experts", "num_shared_experts", "moe_num_shared_experts", "num_shared_expert")
_SHARED_WIDTH = (
    "shared_expert_intermediate_size",
    "moe_shared_expert_intermediate_size",
    "shared_experts_intermediate_size",
    "shared_intermediate_size",
    "share_expert_dim",
)
_DENSE_WIDTH = ("intermediate_size_mlp", "dense_intermediate_size", "prefix_dense_intermediate_size")
_UNGATED_FAMILIES = ("gpt_neox", "phi", "starcoder2")
_KINDS = {"dense": "dense", "sparse": "moe", "moe": "moe", "hash_moe": "moe", "0": "dense", "1": "moe"}


def mlp_kinds(config: ModelConfig, layers: int) -> list[str]:
    """Return "dense", "moe" or "none" for each layer."""
    if isinstance(letters := config.get("hybrid_override_pattern"), str):
        return [{"-": "dense", "E": "moe"}.get(letter, "none") for letter in (letters * layers)[:layers]]
    if {"mlp", "moe"} & set(blocks := config.per_layer(layers, "layer_types", "layers_block_type")):
        return [{"mlp": "dense", "moe": "moe"}.get(block, "none") for block in blocks]
    by_rule = _moe_layers(config, layers)
    if config.size(*_EXPERTS) <= 1:
        return ["dense"] * layers
    marks = config.per_layer(layers, "mlp_layer_types") or config.per_layer(layers, "moe_layer_freq")
    if unknown := set(marks) - _KINDS.keys():
        raise not_modelled(f"{min(unknown)!r} in mlp_layer_types")
    if marks:
        return [_KINDS[mark] for mark in marks]
    return ["moe" if layer in by_rule else "dense" for layer in range(layers)]


def _moe_layers(config: ModelConfig, layers: int) -> set[int]:
    first = config.size("first_k_dense_replace", "moe_layer_start_index", "num_dense_layers")
    last = config.get("moe_layer_end_index")
    chosen = set(range(first, min(layers, last + 1) if type(last) is int and last >= 0 else layers))
    step = config.size("interleave_moe_layer_step", "decoder_sparse_step", "moe_layer_interval") or 1
    frequency = 0 if config.listed("moe_layer_freq") else config.size("moe_layer_freq")
    period = frequency or config.size("expert_layer_period") or 1
    offset, only, never = (
        config.size("expert_layer_offset"),
        config.listed("moe_layers"),
        config.listed("mlp_only_layers"),
    )
    if only:
        return {layer for layer in range(layers) if str(layer) in only}
    return {
        each
        for each in chosen
        if not (each + 1) % step and each % period == offset and str(each) not in never
    }


def mlp_fields(config: ModelConfig, kinds: list[str]) -> dict[str, Any]:
    """Return the keys of an `Architecture` that describe its MLPs and experts."""
    usual = config.size("intermediate_size", "ffn_hidden_size", "block_ff_dim")
    width = config.size("moe_intermediate_size", "expert_intermediate_size") or usual
    activation = config.get("mlp_hidden_act", "hidden_act")
    shared_width, shared = config.size(*_SHARED_WIDTH), config.size(*_SHARED)
    experts, top_k = config.size(*_EXPERTS), config.size(*_TOP_K, *_TOP_K_ELSEWHERE)
    dense = config.size(*_DENSE_WIDTH) or usual or ("dense" not in kinds and width)
    fields: dict[str, Any] = {
        "intermediate": dense or config.need("intermediate_size"),
        "gated_mlp": config.family == "bitnet"
        or (activation not in ("relu2", "xielu") and config.family not in _UNGATED_FAMILIES),
        "layers_without_mlp": kinds.count("none"),
    }
    if "moe" not in kinds:
        if width != usual or top_k > 1:
            raise ValueError(f"config.json describes experts, but has no {_EXPERTS[2]}. Add it there.")
        return fields
    if config.get("enable_moe_block"):
        # Gemma runs its dense MLP beside the experts.
        shared_width = usual
    shared_width = shared_width or shared * width
    if latent := config.size("moe_latent_size"):
        # Experts that work in a narrower space are as large as narrower experts in the full one.
        width, shared_width = math.ceil(width * latent / config.need("hidden_size")), shared_width + latent
    return fields | {
        "experts": experts,
        "top_k": top_k or config.need(*_TOP_K),
        "moe_intermediate": width,
        "shared_experts": shared_width / width,
        "dense_layers": kinds.count("dense"),
    }
