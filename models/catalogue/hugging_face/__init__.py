"""Read an architecture from a model's Hugging Face `config.json`."""

from collections.abc import Mapping
from typing import Any

from models.catalogue.architecture import Architecture
from models.catalogue.hugging_face.attention import attention_fields, layer_groups, layer_kinds
from models.catalogue.hugging_face.config import ModelConfig, not_modelled
from models.catalogue.hugging_face.mlp import mlp_fields, mlp_kinds
from models.catalogue.hugging_face.quantisation import quantisation_fields

MAX_LAYERS = 1000
_TOWERS = ("vision_config", "audio_config")


def architecture_fields(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of an `Architecture`. A ValueError names what is missing or cannot be modelled."""
    config = ModelConfig.of(document)
    if config.family == "jetmoe":
        raise not_modelled("a model_type whose attention has experts")
    hidden = config.need("hidden_size")
    layers = config.size("num_hidden_layers") or len(config.listed("layers_block_type"))
    layers = layers or config.need("num_hidden_layers")
    if layers > MAX_LAYERS:
        raise ValueError(f"config.json: num_hidden_layers is over the limit of {MAX_LAYERS}. Check the file.")
    vocab = config.need("vocab_size")
    per_layer_embeddings = config.size("hidden_size_per_layer_input") * layers
    mixers, mlps = layer_kinds(config, layers), mlp_kinds(config, layers)
    fields = {
        "source": "its config.json",
        "layers": layers,
        "hidden": hidden,
        "vocab": vocab,
        "tied_embeddings": bool(config.get("tie_word_embeddings", "tie_embedding")),
        "context_tokens": _context_tokens(config),
        "takes_images": config.get("vision_config") is not None,
        "draft_layers": config.size("num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_layers"),
        "other_params": sum(_tower_params(config.get(key), hidden) for key in _TOWERS)
        + per_layer_embeddings * ((config.size("vocab_size_per_layer_input") or vocab) + 3 * hidden),
        **attention_fields(config, mixers),
        **mlp_fields(config, mlps),
    }
    uniform = Architecture(**fields)
    if set(groups := layer_groups(config, uniform, mixers)) != set(uniform.groups):
        fields["layer_groups"] = groups
    fields |= quantisation_fields(config, Architecture(**fields), mixers, mlps)
    config.refuse_unread_keys()
    return fields


def _context_tokens(config: ModelConfig) -> int | None:
    stated = config.size("max_position_embeddings", "model_max_length", "seq_length")
    rope = config.get("rope_scaling", "rope_parameters")
    if isinstance(rope, Mapping) and "yarn" in (rope.get("rope_type"), rope.get("type")):
        factor = rope.get("factor")
        original = ModelConfig(rope).size("original_max_position_embeddings") or stated
        if isinstance(factor, int | float) and 1 < factor < 1e4:
            return max(stated, int(original * factor))
    return stated or None


def _tower_params(tower: object, text_hidden: int) -> int:
    """Estimate a vision or audio encoder as a plain transformer with a projector to the text model."""
    if not isinstance(tower, Mapping):
        return 0
    sizes = ModelConfig({key: value for key, value in tower.items() if type(value) is int})
    width = sizes.size("vt_hidden_size", "embed_dim", "hidden_size", "d_model")
    layers = sizes.size("vt_num_hidden_layers", "depth", "num_hidden_layers", "encoder_layers")
    inner = sizes.size("vt_intermediate_size", "intermediate_size") or 4 * width
    return layers * width * (4 * width + 3 * inner) + 4 * width * text_hidden
