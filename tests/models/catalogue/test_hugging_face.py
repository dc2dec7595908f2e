import pytest
from pydantic import ValidationError

from models.catalogue.overrides import CatalogueOverrides
from tests.support.replicas import CATALOGUE, LLAMA_8B

DENSE = {
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 14336,
    "vocab_size": 128256,
    "head_dim": None,
}
MIXTRAL = DENSE | {
    "vocab_size": 32000,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
    "sliding_window": None,
}
DEEPSEEK = {
    "hidden_size": 7168,
    "num_hidden_layers": 61,
    "num_attention_heads": 128,
    "intermediate_size": 18432,
    "vocab_size": 129280,
    "moe_intermediate_size": 2048,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "first_k_dense_replace": 3,
    "moe_layer_freq": 1,
    "kv_lora_rank": 512,
    "q_lora_rank": 1536,
    "qk_rope_head_dim": 64,
    "qk_nope_head_dim": 128,
    "v_head_dim": 128,
}


def architecture(config):
    return CatalogueOverrides.model_validate({"models": {"mine": {"hf_config": config}}}).models["mine"]


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (DENSE, LLAMA_8B),
        ({"text_config": DENSE, "vision_config": None}, LLAMA_8B),
        (DENSE | {"sliding_window": 4096, "use_sliding_window": False}, LLAMA_8B),
        (DENSE | {"vocab_size": 32000, "sliding_window": 4096}, "mistralai/Mistral-7B-v0.1"),
        (MIXTRAL, "mistralai/Mixtral-8x7B-v0.1"),
        (
            DEEPSEEK | {"first_k_dense_replace": None, "moe_layer_freq": [0] * 3 + [1] * 58},
            "deepseek-ai/DeepSeek-R1-0528",
        ),
        (DEEPSEEK, "deepseek-ai/DeepSeek-R1-0528"),
    ],
)
def test_a_config_gives_the_catalogues_dimensions(config, name):
    origin = {"source", "date", "released_dtype", "context_tokens", "takes_tools", "draft_layers"}
    assert architecture(config).model_dump(exclude=origin) == CATALOGUE.models[name].model_dump(
        exclude=origin
    )


@pytest.mark.parametrize(
    ("keys", "sliding"),
    [
        ({"layer_types": ["sliding_attention", "full_attention"] * 16}, 16),
        ({"model_type": "gemma3_text"}, 27),
        ({"model_type": "llama4_text"}, 24),
        ({"sliding_window_pattern": "LLLG"}, 24),
        ({"model_type": "qwen2", "max_window_layers": 8}, 0),
        ({"hybrid_layer_pattern": [0, 1, 1, 1] * 8}, 24),
    ],
)
def test_only_some_layers_may_slide(keys, sliding):
    assert architecture(DENSE | {"sliding_window": 128} | keys).sliding_layers == sliding


def test_a_dense_mlp_beside_the_experts_counts_as_shared():
    keys = {"enable_moe_block": True, "num_experts": 128, "top_k_experts": 8, "moe_intermediate_size": 3584}
    assert architecture(DENSE | keys).shared_experts == 4


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (DENSE | {"hidden_size": None}, "has no hidden_size"),
        (DENSE | {"vocab_size": "many"}, "vocab_size must be one whole number"),
        (DENSE | {"hidden_size": "4096"}, 'not the text "4096". Remove the quotation marks'),
        (DENSE | {"layer_types": ["linear_attention"] * 32}, "not modelled"),
        (DENSE | {"layer_types": ["full_attention"] * 3}, "3 items for 32 layers"),
        (DENSE | {"layer_types": ["folded_attention"] * 32}, "'folded_attention' in layer_types"),
        (DENSE | {"zero_expert_num": 256}, "has zero_expert_num"),
        (DENSE | {"block_configs": [{"ffn": 2}]}, "has block_configs"),
        (DENSE | {"per_layer_config": {"05": {"head_dim": 512}}}, "has per_layer_config"),
        (DENSE | {"layer_types": ["heavily_compressed_attention"] * 32}, "without compress_rates"),
        (MIXTRAL | {"model_type": "jetmoe"}, "attention has experts"),
        (DENSE | {"num_hidden_layers": 10**9}, "over the limit"),
        (DENSE | {"moe_intermediate_size": 512, "expert_count": 8}, "describes experts"),
        (MIXTRAL | {"num_experts_per_tok": 9}, "top_k from 1 to experts"),
        ([1, 2], "one JSON object"),
    ],
)
def test_a_config_that_cannot_be_modelled_says_why(config, message):
    with pytest.raises(ValidationError, match=message):
        architecture(config)


@pytest.mark.parametrize(
    ("keys", "tied"),
    [
        ({"model_type": "gemma2"}, True),
        ({"model_type": "cohere2"}, True),
        ({"model_type": "cohere2", "tie_word_embeddings": False}, False),
        ({"model_type": "llama"}, False),
    ],
)
def test_embeddings_are_tied_as_transformers_ties_them(keys, tied):
    assert architecture(DENSE | keys).tied_embeddings == tied


@pytest.mark.parametrize(
    ("keys", "moe_layers"),
    [
        ({"mlp_layer_types": ["dense"] * 5 + ["sparse"] * 27}, 27),
        ({"interleave_moe_layer_step": 2}, 16),
        ({"mlp_only_layers": [0, 1]}, 30),
        ({"moe_layer_start_index": 3, "moe_layer_end_index": 9}, 7),
        ({"expert_layer_period": 4, "expert_layer_offset": 1}, 8),
    ],
)
def test_only_some_layers_may_have_experts(keys, moe_layers):
    assert architecture(MIXTRAL | keys).moe_layers == moe_layers


def test_a_hybrid_of_mamba_attention_and_experts_has_its_published_size():
    nemotron_3_nano = {
        "hidden_size": 2688,
        "num_hidden_layers": 52,
        "hybrid_override_pattern": "MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME",
        "num_attention_heads": 32,
        "num_key_value_heads": 2,
        "head_dim": 128,
        "vocab_size": 131072,
        "intermediate_size": 1856,
        "mlp_hidden_act": "relu2",
        "n_routed_experts": 128,
        "num_experts_per_tok": 6,
        "moe_shared_expert_intermediate_size": 3712,
        "mamba_num_heads": 64,
        "mamba_head_dim": 64,
        "ssm_state_size": 128,
        "n_groups": 8,
        "conv_kernel": 4,
    }
    model = architecture(nemotron_3_nano)
    assert model.total_params == pytest.approx(31.6e9, rel=0.002)
    assert [(group.layers, group.cache_width) for group in model.groups] == [(6, 512), (23, 0)]


ALTERNATING = DENSE | {"layer_types": ["sliding_attention", "full_attention"] * 16, "sliding_window": 512}
LINEAR = DENSE | {"layer_types": ["linear_attention", "full_attention"] * 16}
COMPRESSED = MIXTRAL | {"o_lora_rank": 1024, "o_groups": 8, "qk_rope_head_dim": 64, "sliding_window": 128}


@pytest.mark.parametrize(
    ("published", "saved"),
    [
        (
            ALTERNATING | {"global_head_dim": 512, "num_global_key_value_heads": 2},
            ALTERNATING
            | {
                "per_layer_config": {
                    f"{layer:02}": {"head_dim": 512, "num_key_value_heads": 2} for layer in range(1, 32, 2)
                }
            },
        ),
        (
            LINEAR | {"linear_attn_config": {"num_heads": 32, "head_dim": 128, "short_conv_kernel_size": 4}},
            LINEAR | {"linear_num_heads": 32, "linear_head_dim": 128, "linear_conv_kernel_dim": 4},
        ),
        (
            COMPRESSED | {"compress_ratios": [4, 128] * 16},
            COMPRESSED
            | {
                "layer_types": ["compressed_sparse_attention", "heavily_compressed_attention"] * 16,
                "compress_rates": {"compressed_sparse_attention": 4, "heavily_compressed_attention": 128},
            },
        ),
    ],
)
def test_a_config_that_transformers_saved_again_has_the_same_layers(published, saved):
    assert architecture(saved).layer_groups == architecture(published).layer_groups != ()


def four_bit(**weights):
    return {"config_groups": {"all": {"targets": ["Linear"], "weights": {"num_bits": 4, **weights}}}}


@pytest.mark.parametrize(
    ("quantisation", "dtype", "sizes"),
    [
        ({"quant_method": "fp8", "modules_to_not_convert": ["mlp.gate", "lm_head"]}, "fp8", (1, 1, 1)),
        ({"quant_method": "awq", "bits": 4, "group_size": 32}, "int4", (0.578125,) * 3),
        (
            {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn"]},
            "mxfp4",
            (2, 0.53125, 0.53125),
        ),
        (
            four_bit(type="int", group_size=32, symmetric=True)
            | {"ignore": ["re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|down)_proj.*"]},
            "int4",
            (2, 2, 0.5625),
        ),
        (
            four_bit(type="float", group_size=16) | {"ignore": ["re:.*o_proj"]},
            "nvfp4",
            ((2 + 0.5625) / 2, 0.5625, 0.5625),
        ),
    ],
)
def test_a_checkpoint_takes_what_its_formats_and_its_ignore_list_say(quantisation, dtype, sizes):
    model = architecture(DEEPSEEK | {"quantization_config": quantisation})
    assert model.released_dtype == dtype
    assert tuple(dict(model.released_bytes).values()) == pytest.approx(sizes)
