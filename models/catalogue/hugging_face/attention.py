"""How each layer of a `config.json` mixes tokens: full, sliding, compressed or recurrent."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from models.catalogue.architecture import Architecture
from models.catalogue.hugging_face.config import ModelConfig, not_modelled
from models.catalogue.hugging_face.recurrent import recurrent_group
from models.catalogue.layer_groups import LayerGroup, attention_group

_COMPRESSED = ("compressed_sparse_attention", "heavily_compressed_attention")
_KINDS = {
    **dict.fromkeys(_COMPRESSED, "full"),
    **dict.fromkeys(
        ("full_attention", "attention", "indexed_attention", "deepseek_sparse_attention"), "full"
    ),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), "sliding"),
    **dict.fromkeys(("linear_attention", "mamba", "conv"), "recurrent"),
    **dict.fromkeys(("mlp", "moe"), "none"),
}
_MARKS = {
    "layer_types": _KINDS,
    "layers_block_type": _KINDS,
    "hybrid_layer_pattern": {"0": "full", "1": "sliding"},
    "attn_type_list": {"0": "recurrent", "1": "full"},
}
_LETTERS = {
    "hybrid_override_pattern": {"M": "recurrent", "*": "full", "-": "none", "E": "none"},
    "sliding_window_pattern": {"L": "sliding", "G": "full"},
}
_WINDOW = ("sliding_window", "attention_chunk_size", "sliding_window_size")


def layer_kinds(config: ModelConfig, layers: int) -> list[str]:
    """Return "full", "sliding", "recurrent" or "none" for each layer."""
    # Every source is read, so that one which repeats another is not refused as unknown.
    sources = (_listed_kinds(config, layers), _hybrid_kinds(config, layers), _sliding_kinds(config, layers))
    kinds = next(filter(None, sources))
    slides = config.size(*_WINDOW) and config.get("use_sliding_window") is not False
    return ["full" if kind == "sliding" and not slides else kind for kind in kinds]


def _listed_kinds(config: ModelConfig, layers: int) -> list[str]:
    found = [(key, config.per_layer(layers, key), meanings) for key, meanings in _MARKS.items()]
    for key, meanings in _LETTERS.items():
        if isinstance(letters := config.get(key), str):
            found.append((key, list((letters * layers)[:layers]), meanings))
    for key, marks, meanings in found:
        if unknown := set(marks) - meanings.keys():
            raise not_modelled(f"{min(unknown)!r} in {key}")
        if marks:
            return [meanings[mark] for mark in marks]
    return []


def _hybrid_kinds(config: ModelConfig, layers: int) -> list[str]:
    """Find the attention layers of a model whose other layers are recurrent."""
    full = {int(each) for each in config.listed("attn_layer_indices", "full_attn_idxs") if each.isdecimal()}
    if isinstance(linear := config.get("linear_attn_config"), Mapping):
        full |= {int(each) - 1 for each in ModelConfig(linear).listed("full_attn_layers") if each.isdecimal()}
    if interval := config.size("full_attention_interval"):
        full |= set(range(interval - 1, layers, interval))
    if period := config.size("attn_layer_period"):
        full |= set(range(config.size("attn_layer_offset"), layers, period))
    return ["full" if layer in full else "recurrent" for layer in range(layers)] if full else []


def _sliding_kinds(config: ModelConfig, layers: int) -> list[str]:
    lettered = isinstance(config.get("sliding_window_pattern"), str)
    period = 0 if lettered else config.size("sliding_window_pattern", "global_attn_every_n_layers")
    first = config.size("max_window_layers")
    config.get("order_of_interleaved_layers")
    if config.listed("layer_types"):
        config.get("prefix_dense_sliding_window_pattern")
    return [
        "sliding" if layer >= first and not (period and (layer + 1) % period == 0) else "full"
        for layer in range(layers)
    ]


def attention_fields(config: ModelConfig, kinds: list[str]) -> dict[str, Any]:
    """Return the keys of an `Architecture` that describe its usual attention layer."""
    heads, sliding = config.need("num_attention_heads"), kinds.count("sliding")
    one_kv_head = config.get("multi_query")
    fields = {
        "heads": heads,
        "kv_heads": config.size("num_key_value_heads", "num_kv_heads") or (1 if one_kv_head else heads),
        "head_dim": config.size("head_dim", "kv_channels") or config.need("hidden_size") // heads,
        "v_head_dim": config.size("v_head_dim"),
        "sliding_layers": sliding,
        "sliding_window": config.size(*_WINDOW) if sliding else 0,
    }
    if top_k := config.size("index_topk"):
        index_heads, index_head_dim = config.need("index_n_heads"), config.need("index_head_dim")
        fields |= {"index_top_k": top_k, "index_heads": index_heads, "index_head_dim": index_head_dim}
    if config.size("kv_lora_rank") or config.get("compress_ratios", "compress_rates"):
        fields |= {"q_lora_rank": config.size("q_lora_rank"), "qk_rope_dim": config.need("qk_rope_head_dim")}
    if rank := config.size("kv_lora_rank"):
        head_dim = fields["qk_rope_dim"] + config.need("qk_nope_head_dim")
        fields |= {"kv_lora_rank": rank, "head_dim": head_dim, "v_head_dim": config.need("v_head_dim")}
    return fields


def layer_groups(config: ModelConfig, model: Architecture, kinds: list[str]) -> tuple[LayerGroup, ...]:
    if ratios := _compression_ratios(config, model.layers):
        return _compressed_groups(config, model, ratios)
    counts, own = Counter(kinds), _full_layers_config(config, kinds)
    # Falcon-H1 runs attention and a state-space model side by side in every layer.
    recurrent = model.layers if config.family == "falcon_h1" else counts["recurrent"]
    groups = [
        _attention(config, own, model, counts[kind], kind) for kind in ("full", "sliding") if counts[kind]
    ]
    return (*groups, recurrent_group(config, model, recurrent)) if recurrent else tuple(groups)


def _compression_ratios(config: ModelConfig, layers: int) -> list[str]:
    """The tokens in a cache entry of each layer, as a list or as a rate for each type of layer."""
    types = config.per_layer(layers, "layer_types")
    if ratios := config.per_layer(layers, "compress_ratios"):
        return ratios
    if set(types).isdisjoint(_COMPRESSED):
        return []
    if not isinstance(rates := config.get("compress_rates"), Mapping):
        raise not_modelled("compressed layer_types without compress_rates")
    return [str(rates.get(each, 0)) for each in types]


def _full_layers_config(config: ModelConfig, kinds: list[str]) -> ModelConfig:
    """Read `per_layer_config`, where it gives the same heads to every full-attention layer and no other."""
    if not (by_layer := config.get("per_layer_config")):
        return ModelConfig({})
    if isinstance(by_layer, Mapping):
        full = {str(layer) for layer, kind in enumerate(kinds) if kind == "full"}
        first, *others = by_layer.values()
        alike = isinstance(first, Mapping) and all(each == first for each in others)
        listed = {str(layer).lstrip("0") or "0" for layer in by_layer}
        if alike and listed == full and first.keys() <= {"head_dim", "num_key_value_heads"}:
            return ModelConfig(first)
    raise not_modelled("per_layer_config")


def _attention(
    config: ModelConfig, full: ModelConfig, model: Architecture, layers: int, kind: str
) -> LayerGroup:
    window = model.sliding_window if kind == "sliding" else 0
    if kind == "sliding":
        heads, kv_heads = config.size("swa_num_attention_heads"), config.size("swa_num_key_value_heads")
        key, value = config.size("swa_head_dim"), config.size("swa_v_head_dim")
    else:
        kv_heads, key = config.size("num_global_key_value_heads"), config.size("global_head_dim")
        heads, kv_heads = 0, full.size("num_key_value_heads") or kv_heads
        key = value = full.size("head_dim") or key
    group = model.attention_layers(layers, window)
    if heads or kv_heads or key:
        key = key or model.head_dim
        shape = (heads or model.heads, kv_heads or model.kv_heads, key, value or model.v_head_dim or key)
        group = attention_group(layers, model.hidden, *shape, window)
    gate = model.hidden * model.heads * model.head_dim if config.get("attn_output_gate") else 0
    # Where one projection gives both keys and values, the engine still caches both.
    shared = 2 if config.get("attention_k_eq_v") and kind == "full" else 1
    return group.model_copy(update={"params": group.params + gate, "kv_params": group.kv_params // shared})


def _compressed_groups(config: ModelConfig, model: Architecture, ratios: list[str]) -> tuple[LayerGroup, ...]:
    """Describe DeepSeek-V4's attention: a short window of whole tokens, and a compressed cache before it."""
    hidden, width, queries = model.hidden, model.head_dim, model.heads * model.head_dim
    output = config.need("o_lora_rank") * (queries + config.need("o_groups") * hidden)
    index = model.index_heads * (model.q_lora_rank * model.index_head_dim + hidden)
    groups = [
        LayerGroup(
            layers=model.layers,
            params=model.q_lora_rank * queries + output,
            kv_params=hidden * (model.q_lora_rank + width),
            cache_width=width,
            window=config.need("sliding_window"),
        )
    ]
    if unknown := set(ratios) - {"0", "4", "128"}:
        raise not_modelled(f"{min(unknown)} in compress_ratios")
    # The lightly compressed layers have overlapping compressors, and an index that picks what is read.
    light = {"kv_params": index + 4 * hidden * (width + model.index_head_dim)}
    for ratio, own in (
        (4, light | {"index_width": model.index_head_dim}),
        (128, {"kv_params": 2 * hidden * width}),
    ):
        if layers := ratios.count(str(ratio)):
            groups.append(LayerGroup(layers=layers, cache_width=width, tokens_per_entry=ratio, **own))
    return tuple(groups)
