import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.serving.engine.cache import cache_size
from models.serving.engine.precision import BYTES
from models.serving.engine.step import Batch
from tests.support.replicas import LLAMA_8B, QWEN_MOE, any_replica, replica


@st.composite
def batches(draw):
    decodes, prefill = draw(st.integers(0, 512)), draw(st.integers(0, 16_384))
    prompts = min(prefill, draw(st.integers(1, 16)))
    return Batch(decodes or int(not prefill), draw(st.integers(1, 32_768)), prefill, prefill / 2, prompts)


def faster(part, times):
    return part.model_copy(update={"bandwidth": f"{part.gbyte_s * times:.4f} GB/s per direction"})


@given(any_replica, batches(), st.floats(1.01, 8), st.sampled_from(["fabric", "pcie", "network", "memory"]))
def test_more_bandwidth_never_slows_a_step(slow, batch, times, part):
    if part == "memory":
        fast = replace(
            slow, gpu=slow.gpu.model_copy(update={"memory_gbyte_s": slow.gpu.memory_gbyte_s * times})
        )
    else:
        fast = replace(slow, wiring=replace(slow.wiring, **{part: faster(getattr(slow.wiring, part), times)}))
    assert fast.step_time(batch).total_s <= slow.step_time(batch).total_s * (1 + 1e-12)


@given(any_replica, batches())
def test_nothing_beats_the_roofline(copy, batch):
    model, gpu = copy.model, copy.gpu
    active = (
        model.attention_params + model.mlp_params + model.expert_params * model.top_k / (model.experts or 1)
    )
    peak_flops = 1e12 * max(gpu.bf16_tflops, gpu.fp8_tflops or 0, gpu.fp4_tflops or 0)
    compute_s = 2 * active * (batch.decodes + batch.prefill_tokens) / (peak_flops * copy.gpus)
    cache = cache_size(model, copy.deployment.kv_dtype, 1)
    kept = min(batch.decode_context, cache.sliding_window or math.inf, cache.sparse_tokens or math.inf)
    kv_bytes = batch.decodes * kept * cache.token_bytes
    memory_s = (active * BYTES[copy.deployment.dtype] + kv_bytes) / (gpu.memory_gbyte_s * 1e9 * copy.gpus)
    step = copy.step_time(batch)
    assert min(step) >= 0
    assert step.compute_s + step.memory_s >= max(compute_s, memory_s)


@given(any_replica, batches())
def test_only_one_gpu_pays_for_no_communication(copy, batch):
    assert (copy.step_time(batch).communication_s == 0) == (copy.gpus == 1)


@given(any_replica, batches())
def test_a_longer_context_never_shortens_a_step(copy, batch):
    longer = batch._replace(decode_context=2 * batch.decode_context)
    assert copy.step_time(longer).total_s >= copy.step_time(batch).total_s * (1 - 1e-12)


def test_a_gpus_share_of_the_work_by_hand():
    """Llama 8B: 32 layers of 218,103,808 weights; 128 KiB of KV a token; H100 at 3,350 GB/s, 989 TFLOPS."""
    shard = replica(LLAMA_8B, dtype="bf16", tp=2).step_model.shard
    assert shard.dense_read_s == pytest.approx(32 * 218_103_808 * 2 / 2 / 3350e9)
    assert shard.dense_token_s == pytest.approx(32 * 218_103_808 * 2 / 2 / 989e12)
    assert shard.kv_read_s == pytest.approx(131_072 / 2 / 3350e9)


def test_nvlink_matters_to_tensor_parallelism_and_hardly_to_a_pipeline():
    def slowdown(copy):
        batch = Batch(256, 500, 4096, 128, 16)
        return copy.without_links().step_time(batch).total_s / copy.step_time(batch).total_s

    assert slowdown(replica(tp=8)) > 4
    assert 1 <= slowdown(replica(pp=8)) < 1.1


def test_data_parallel_attention_sends_less_than_tensor_parallelism():
    tensor, data = (replica(QWEN_MOE, "pcie-8x-h100", tp=8, ep=8, attention_dp=on) for on in (False, True))
    batch = Batch(512, 1000)
    assert data.step_time(batch).communication_s < tensor.step_time(batch).communication_s / 2


def test_sparse_attentions_index_still_grows_with_the_square_of_a_prompt():
    """V3.2 scores each pair with 64 heads of 128 numbers in 61 layers, on every GPU of a tensor group."""
    sparse = replica("deepseek-ai/DeepSeek-V3.2", "hgx-h200", tp=8)
    near, far = (sparse.step_time(Batch(0, 0, 8192, context, 1)).compute_s for context in (10_000, 110_000))
    at_peak_s = 8192 * 100_000 * 2 * 61 * 64 * 128 / (sparse.gpu.fp8_tflops * 1e12)
    assert at_peak_s < far - near < 20 * at_peak_s
