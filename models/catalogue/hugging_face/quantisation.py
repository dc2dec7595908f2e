"""What a checkpoint's weights take, from its `quantization_config`: the formats, and what they leave out."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from models.catalogue.architecture import Architecture, WeightBytes
from models.catalogue.hugging_face.config import ModelConfig

_IGNORED = ("ignore", "ignored_layers", "exclude", "exclude_modules", "modules_to_not_convert")
_PREFIXES = ("model", "language_model.model", "model.language_model", "backbone")
_MLP_BLOCKS = ("mlp", "block_sparse_moe", "feed_forward", "ffn")


class _WeightFormat(NamedTuple):
    dtype: str
    bytes_per_weight: float


_UNQUANTISED = _WeightFormat("unknown", 2)
_NAMED = {
    "fp8": _WeightFormat("fp8", 1),
    "nvfp4": _WeightFormat("nvfp4", 0.5625),
    "mxfp4": _WeightFormat("mxfp4", 0.53125),
}


class _Modules:
    """A list of modules, each given as a part of its dotted name, a glob, or a pattern after "re:"."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._names, patterns = set(), []
        for entry in entries:
            if entry.startswith("re:"):
                patterns.append(f"(?:{entry[3:]})")
            elif "*" in entry:
                patterns += [fnmatch.translate(entry), fnmatch.translate(f"{entry}.*")]
            else:
                self._names.add(entry)
        try:
            self._pattern = re.compile("|".join(patterns) or "(?!)")
        except re.error as error:
            raise ValueError(
                f"config.json: quantization_config has a bad pattern ({error}). Correct it."
            ) from None

    def hold(self, names: Iterable[str]) -> bool:
        """Whether any of these spellings of one module's name is on the list."""
        return "Linear" in self._names or any(
            self._pattern.match(name) or self._named(name) for name in names
        )

    def _named(self, name: str) -> bool:
        parts = name.split(".")
        spans = ((start, end) for end in range(1, len(parts) + 1) for start in range(end))
        return any(".".join(parts[start:end]) in self._names for start, end in spans)


def quantisation_fields(
    config: ModelConfig, model: Architecture, mixers: list[str], mlps: list[str]
) -> dict[str, Any]:
    """Return `released_dtype` and `released_bytes`."""
    given = config.get("quantization_config", "compression_config")
    if not isinstance(given, Mapping):
        return {}
    scheme = ModelConfig(given)
    rules = _rules(scheme)
    ignored = [entry for key in (*_IGNORED, "llm_int8_skip_modules") for entry in scheme.listed(key)]
    ignored += [f"re:{key[2:]}" for key in _table(scheme.get("dynamic")) if key.startswith("-:")]
    rules.insert(0, (_Modules(ignored), _UNQUANTISED))
    used: set[_WeightFormat] = set()

    def cost(layer: int, blocks: Iterable[str], *projections: str) -> float:
        names = [f"{top}.layers.{layer}.{b}.{p}" for top in _PREFIXES for b in blocks for p in projections]
        found = next((each for modules, each in rules if modules.hold(names)), _UNQUANTISED)
        used.add(found)
        return found.bytes_per_weight

    def mlp(layer: int, *within: str) -> float:
        blocks = [".".join(filter(None, (block, each))) for block in _MLP_BLOCKS for each in within]
        return fmean(
            cost(layer, blocks, *names)
            for names in (("gate_proj", "w1"), ("up_proj", "w3"), ("down_proj", "w2"))
        )

    def mixer(layer: int, kind: str) -> float:
        if kind == "recurrent":
            return cost(layer, ("linear_attn", "mamba", "mixer"), "in_proj_qkvz", "in_proj_qkv", "in_proj")
        projections = {("q_proj", "q_b_proj"): model.heads, ("o_proj",): model.heads}
        projections |= {(name,): model.kv_heads for name in ("k_proj", "v_proj") if not model.kv_lora_rank}
        return fmean(
            [cost(layer, ("self_attn", "attn"), *each) for each in projections], list(projections.values())
        )

    dense = [(mlp(at, ""), float(model.intermediate)) for at, kind in enumerate(mlps) if kind == "dense"]
    routed = [at for at, kind in enumerate(mlps) if kind == "moe"]
    if shared_width := model.shared_experts * model.moe_intermediate:
        dense += [(mlp(at, "shared_experts", "shared_expert"), shared_width) for at in routed]
    sizes = WeightBytes(
        attention=fmean([mixer(at, kind) for at, kind in enumerate(mixers) if kind != "none"]),
        mlp=fmean(*zip(*dense, strict=True)) if dense else 2,
        experts=fmean([mlp(at, "experts.0", "experts") for at in routed]) if routed else 2,
    )
    narrowest = min(used, key=lambda each: each.bytes_per_weight)
    if config.get("expert_dtype") == "fp4":
        narrowest = _NAMED["mxfp4"]
        sizes = sizes.model_copy(update={"experts": narrowest.bytes_per_weight})
    known = narrowest.dtype != "unknown"
    return {"released_dtype": narrowest.dtype, "released_bytes": sizes if known else None}


def _rules(scheme: ModelConfig) -> list[tuple[_Modules, _WeightFormat]]:
    """List which modules take which format. The first rule that holds a module applies."""
    if layers := _table(scheme.get("quantized_layers")):
        formats = {name: _format(ModelConfig(_table(each))) for name, each in layers.items()}
        return [
            (_Modules(name for name in formats if formats[name] == each), each)
            for each in set(formats.values())
        ]
    groups = [ModelConfig(_table(each)) for each in _table(scheme.get("config_groups")).values()]
    groups.sort(key=lambda group: "Linear" in group.listed("targets"))
    rules = [
        (_Modules(group.listed("targets") or ["Linear"]), _format(ModelConfig(_table(group.get("weights")))))
        for group in groups
    ]
    whole = _table(_table(scheme.get("global_quant_config")).get("weight")) or scheme.keys
    return rules or [(_Modules(["Linear"]), _format(ModelConfig(whole)))]


def _format(weights: ModelConfig) -> _WeightFormat:
    name = str(weights.get("quant_algo", "quant_method", "dtype")).lower()
    group = weights.get("group_size", "q_group_size")
    group = group if type(group) is int and group > 0 else None
    bits = weights.get("num_bits", "bits", "w_bit") or (4 if name == "fp4" or "w4a" in name else None)
    is_float = weights.get("type") == "float" or name == "fp4"
    if named := next((each for key, each in _NAMED.items() if key in name), None):
        return _WeightFormat("nvfp4", 0.5 + 1 / group) if named.dtype == "nvfp4" and group else named
    if bits == 8 and is_float:
        return _NAMED["fp8"]
    if bits == 4 and is_float:
        return _WeightFormat("mxfp4" if group == 32 else "nvfp4", 0.5 + 1 / (group or 16))
    if bits == 4:
        # Each group has a 16-bit scale and, unless it is symmetric, a 4-bit zero point.
        per_group = 2 if weights.get("symmetric") else 2.5
        return _WeightFormat("int4", 0.5 + (per_group / group if group else 0.02))
    return _UNQUANTISED


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
