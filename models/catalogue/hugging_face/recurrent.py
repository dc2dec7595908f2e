"""The weights and state of layers that keep no KV cache: linear attention, Mamba and short convolutions."""

from collections.abc import Mapping

from models.catalogue.architecture import Architecture
from models.catalogue.hugging_face.config import ModelConfig, not_modelled
from models.catalogue.layer_groups import LayerGroup

# Engines keep the recurrent state in 32 bits, and the convolution's last inputs in 16.
_STATE_BYTES, _INPUT_BYTES = 4, 2


def _delta_attention(config: ModelConfig) -> ModelConfig | None:
    """The sizes of Kimi's linear attention, which its own configs nest and transformers does not."""
    if isinstance(nested := config.get("linear_attn_config"), Mapping):
        return ModelConfig(nested)
    if not (heads := config.size("linear_num_heads")):
        return None
    width, taps = config.need("linear_head_dim"), config.size("linear_conv_kernel_dim")
    return ModelConfig({"num_heads": heads, "head_dim": width, "short_conv_kernel_size": taps})


def recurrent_group(config: ModelConfig, model: Architecture, layers: int) -> LayerGroup:
    hidden = model.hidden
    if heads := config.size("linear_num_value_heads"):
        ways, key_dim = config.need("linear_num_key_heads"), config.need("linear_key_head_dim")
        values = heads * config.need("linear_value_head_dim")
        convolved, taps = 2 * ways * key_dim + values, config.size("linear_conv_kernel_dim")
        params, state = hidden * (convolved + 2 * values + 2 * heads), values * key_dim
    elif linear := _delta_attention(config):
        ways, width = linear.need("num_heads"), linear.need("head_dim")
        convolved, taps = 3 * ways * width, linear.size("short_conv_kernel_size")
        params, state = hidden * 4 * ways * width + 2 * width * (hidden + ways * width), ways * width**2
    elif state_size := config.size("mamba_d_state", "ssm_state_size"):
        heads = config.size("mamba_n_heads", "mamba_num_heads")
        stated, by_heads = config.size("mamba_d_ssm"), heads * config.size("mamba_d_head", "mamba_head_dim")
        expanded = (config.size("mamba_expand", "expand") or 2) * hidden
        inner = stated or by_heads or expanded
        ways = heads or model.heads
        convolved = inner + 2 * (config.size("mamba_n_groups", "n_groups") or 1) * state_size
        taps, step_rank = config.size("mamba_d_conv", "conv_kernel"), config.size("mamba_dt_rank")
        params, state = hidden * (convolved + 2 * inner + heads) + 2 * inner * step_rank, inner * state_size
    elif taps := config.size("conv_L_cache"):
        ways, convolved, params, state = model.heads, hidden, 4 * hidden**2, 0
    elif config.family.startswith("minimax"):
        ways, convolved = model.heads, 0
        params, state = 5 * hidden * ways * model.head_dim, ways * model.head_dim**2
    else:
        raise not_modelled("linear_attention or mamba layers of no known kind")
    state_bytes = state * _STATE_BYTES + convolved * max(0, taps - 1) * _INPUT_BYTES
    return LayerGroup(layers=layers, params=params, ways=ways, state_bytes=state_bytes)
