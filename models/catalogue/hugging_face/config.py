"""The keys of a `config.json`, with their family's defaults and a record of which ones were understood."""

import re
from collections.abc import Mapping
from typing import Any, Self

_TIED = {"tie_word_embeddings": True}
_GEMMA = _TIED | {"head_dim": 256, "vocab_size": 256_000}
_NO_WINDOW = {"use_sliding_window": False}
_HYBRID = {"full_attention_interval": 4, "attn_output_gate": True}
_FAMILY_DEFAULTS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("cohere", "cohere2_moe", "ernie4_5", "granite_swa", "lfm2", "lfm2_moe"), _TIED),
    **dict.fromkeys(("minicpm3", "smollm3", "starcoder2", "vaultgemma", "youtu"), _TIED),
    **dict.fromkeys(("qwen3_next", "qwen3_5", "qwen3_5_moe"), _HYBRID),
    **dict.fromkeys(("qwen2", "qwen2_moe", "qwen3", "qwen3_moe"), _NO_WINDOW),
    "afmoe": {"attn_output_gate": True},
    "cohere2": _TIED | {"sliding_window_pattern": 4, "sliding_window": 4096},
    "ernie4_5_moe": _TIED | {"moe_num_shared_experts": 2, "moe_layer_start_index": 1},
    "gemma": _GEMMA,
    "gemma2": _GEMMA | {"sliding_window_pattern": 2, "sliding_window": 4096},
    "gemma3": _GEMMA
    | {"sliding_window_pattern": 6, "sliding_window": 4096, "vocab_size": 262_208}
    | {"num_attention_heads": 8, "num_key_value_heads": 4, "max_position_embeddings": 131_072},
    "gemma4": _GEMMA | {"sliding_window_pattern": 6, "global_head_dim": 512, "vocab_size": 262_144},
    "gpt_oss": {"sliding_window_pattern": 2},
    "llama4": {"sliding_window_pattern": 4, "n_shared_experts": 1},
    "olmo3": {"sliding_window_pattern": 4},
}
"""What transformers assumes for a family when its config leaves a key out."""

_STRUCTURAL = re.compile(
    r"expert|moe|layer|head|dim|size|rank|mamba|ssm|linear|att(e)?n|kv|window|index|conv|ffn|mlp|latent|block"
    r"|recurr|loop|compress|sparse|hybrid|shared|state|ngram"
)
_CHANGES_NO_SIZE = re.compile(
    # Tokens, positions, normalisation, scaling and training.
    r"token|drop|eps|rope|rotary|position|norm|bias|init|loss|jitter|scal(e|ing|ar)|multiplier|factor|softcap"
    r"|limit|alpha|sink|temperature|_act$|activation|dtype|fp32|^output_|^_|implementation|batch|^use_cache$"
    r"|kernel(s)?$|^(mamba_)?chunk_size$|^block_size$|^(pad|unpadded|org)_|^ep_size$|^tp_size$|^auto_map$"
    r"|^dim_model_base$"
    # How tokens are routed to experts.
    r"|^(moe_)?rout(er|ing)|group$|^num_expert_groups$|^moe_(gate|capacity|use_aux|random|renorm)|overlap$"
    r"|selection|strategy|^num_hash_layers$|^moe_every_n|^use_(mixed_mlp_)?moe$"
    # Encoders for other media, which are counted apart, and draft layers.
    r"|vision|image|video|audio|patch|pixel|^mm_|spatial|projector|mtp"
    # Layers that share a cache or an index. Counting each one's own errs toward less room.
    r"|^num_kv_shared_layers$|^indexer_types$|^index_(topk_|skip_|share_)|^use_bidirectional_attention$"
    r"|^qk_head_dim$|^attention_head_dim$|^lm_head|^mlp_type$|^linear_(a_log|dt|allow)|^conv_dim|^block_"
    r"(dim|use|mlp|out|auto|multiple)"
)


class ModelConfig:
    """Each getter takes the names that different families give to one figure, and uses the first one set."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        self.keys = keys
        self.family = str(keys.get("model_type")).removesuffix("_text")
        self._read: set[str] = set()

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        """Take the language model's keys, which a multimodal config nests."""
        nested = (document.get(key) for key in ("text_config", "llm_config", "language_config"))
        own = cls({**document, **next((each for each in nested if isinstance(each, Mapping)), {})})
        return cls({**_FAMILY_DEFAULTS.get(own.family, {}), **own.keys})

    def get(self, *names: str) -> Any:
        self._read.update(names)
        return next((self.keys[name] for name in names if self.keys.get(name) is not None), None)

    def size(self, *names: str) -> int:
        """Return a whole number, or 0 if none is set. Some families repeat it once for each layer."""
        self._read.update(names)
        for name in names:
            value = self.keys.get(name)
            if isinstance(value, list) and value and all(each == value[0] for each in value):
                value = value[0]
            if value not in (None, "auto") and (type(value) is not int or value < 0):
                raise ValueError(f"config.json: {name} must be one whole number, not {_instead(value)}.")
            if value and value != "auto":
                return int(value)
        return 0

    def need(self, *names: str) -> int:
        if size := self.size(*names):
            return size
        raise ValueError(
            f"config.json has no {names[0]}. Add it there, or give the model's dimensions instead."
        )

    def listed(self, *names: str) -> list[str]:
        value = self.get(*names)
        return [str(each) for each in value] if isinstance(value, list) else []

    def per_layer(self, layers: int, *names: str) -> list[str]:
        """Return a list with an item for each layer. Items past the last layer describe draft layers."""
        items = self.listed(*names)
        if 0 < len(items) < layers:
            name = next(name for name in names if self.keys.get(name))
            raise ValueError(f"config.json: {name} has {len(items)} items for {layers} layers. Correct it.")
        return items[:layers]

    def refuse_unread_keys(self) -> None:
        """Refuse a key that seems to shape the model and was not used, since memory would be wrong."""
        for key, value in self.keys.items():
            unread = value and key not in self._read
            if unread and _STRUCTURAL.search(key) and not _CHANGES_NO_SIZE.search(key):
                raise not_modelled(key)


def not_modelled(what: str) -> ValueError:
    return ValueError(
        f"config.json has {what[:80]}, which may change the model's size and is not modelled. Give the "
        "model's dimensions under [catalogue.models], or remove the key if it changes no weights or cache."
    )


def _instead(value: object) -> str:
    shown = str(value)[:40]
    if isinstance(value, str) and value.strip().isdecimal():
        return f'the text "{shown}". Remove the quotation marks'
    return shown
