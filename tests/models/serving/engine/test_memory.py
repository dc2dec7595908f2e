import json
from pathlib import Path

import pytest

from models.catalogue.catalogue import load_catalogue
from models.catalogue.overrides import CatalogueOverrides
from models.errors import InputError
from models.serving.deployment import Deployment
from models.serving.engine.memory import GIB
from models.serving.engine.replica import lay_out, resolve
from models.serving.engine.step import attended, held
from tests.support.cli import run
from tests.support.replicas import CATALOGUE, LLAMA_70B

CONFIGS = Path(__file__).parents[3] / "fixtures" / "model-configs"


def from_config(name, system="hgx-h100", place=resolve, **keys):
    config = json.loads((CONFIGS / f"{name}.json").read_text())
    catalogue = load_catalogue(CatalogueOverrides.model_validate({"models": {name: {"hf_config": config}}}))
    return place(Deployment(model=name, system=system, **keys), catalogue)


def test_experts_under_another_name_do_not_fit_one_gpu():
    assert from_config("experts-read-as-dense", tp=8).model.expert_params == pytest.approx(184e9, rel=0.005)
    with pytest.raises(InputError, match="no room for the KV cache"):
        from_config("experts-read-as-dense", dtype="fp8")


def test_linear_attention_keeps_a_state_and_no_cache():
    hybrid = from_config("linear-attention-not-refused")
    assert hybrid.memory.kv_token_bytes == 10 * 2 * 8 * 128 * 2
    assert hybrid.max_request_tokens > 500_000
    state_bytes = held(hybrid.step_model.shard, 0) * hybrid.memory.kv_token_bytes
    assert state_bytes == pytest.approx(30 * (32 * 128 * 128 * 4 + 3 * 8192 * 2))


@pytest.mark.parametrize("dtype", ["nvfp4", "int4"])
def test_ignored_layers_stay_in_16_bits(dtype):
    memory = from_config("unquantised-layers", place=lay_out, dtype=dtype).memory
    assert memory.weight_bytes / GIB == pytest.approx(24.7, abs=0.05)


@pytest.mark.parametrize(("kv_dtype", "layer_bytes"), [("fp8", 788), ("bf16", 1284)])
def test_sparse_attention_reads_less_but_keeps_more(kv_dtype, layer_bytes):
    sparse = from_config("sparse-attention-cache", kv_dtype=kv_dtype)
    assert sparse.memory.kv_token_bytes == 40 * layer_bytes
    assert held(sparse.step_model.shard, 100_000) == 100_000 > 5 * attended(sparse.step_model.shard, 100_000)


@pytest.mark.parametrize(
    ("model", "system", "dtype", "tp", "weights_gib", "cache_gib"),
    [
        (LLAMA_70B, "hgx-h200", "fp8", 4, 16.96, 106.17),
        ("deepseek-ai/DeepSeek-R1-0528", "hgx-h200", "fp8", 8, 79.74, 41.60),
        ("Qwen/Qwen3-235B-A22B", "hgx-h100", "fp8", 4, None, 8.11),
        ("openai/gpt-oss-120b", "hgx-h100", "mxfp4", 1, 65.97, 1.71),
    ],
)
def test_the_room_is_a_little_under_what_vllm_logs(model, system, dtype, tp, weights_gib, cache_gib):
    replica = resolve(Deployment(model=model, system=system, dtype=dtype, tp=tp), CATALOGUE)
    assert 0.85 < replica.kv_tokens * replica.memory.kv_token_bytes / GIB / cache_gib <= 1
    if weights_gib:
        assert replica.memory.weight_bytes / GIB == pytest.approx(weights_gib, rel=0.01)


@pytest.mark.parametrize(
    ("model", "checkpoint_gb"), [("moonshotai/Kimi-K2.5", 595), ("openai/gpt-oss-20b", 13.8)]
)
def test_a_quantised_model_is_at_least_as_large_as_its_checkpoint(model, checkpoint_gb):
    dtype = CATALOGUE.models[model].released_dtype
    memory = lay_out(Deployment(model=model, system="hgx-h100", dtype=dtype), CATALOGUE).memory
    assert 0.998 < memory.weight_bytes / 1e9 / checkpoint_gb < 1.07


def test_a_request_too_long_for_the_model_and_the_cache_is_refused_with_both_sizes(tmp_path):
    cases = tmp_path / "cases.csv"
    cases.write_text(
        "model,gpu,input_tokens,output_tokens,concurrency\nQwen/Qwen3-32B,H100-SXM-80GB,900000,10,1\n"
    )
    message = " ".join(run("predict", cases).output.split())
    assert "overruns a KV cache of 77," in message
    assert "context limit of 40,960" in message
