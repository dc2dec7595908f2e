import json
import shlex

import pytest

from models.catalogue.catalogue import load_catalogue
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from models.serving.studies.engine_commands import engine_commands
from tests.support.evidence import LLAMA

DEEPSEEK = "deepseek-ai/DeepSeek-R1-0528"


def commands(model=LLAMA, system="hgx-h200", **layout):
    replica = resolve(Deployment(model=model, system=system, **layout), load_catalogue())
    return engine_commands(replica)


@pytest.mark.parametrize(
    ("layout", "start"),
    [
        ({"dtype": "bf16"}, f"vllm serve {LLAMA} --tensor-parallel-size 8 "),
        (
            {"dtype": "fp8", "kv_dtype": "fp8"},
            f"vllm serve {LLAMA} --quantization fp8_per_tensor --kv-cache-dtype fp8 ",
        ),
        ({"dtype": "int4"}, "vllm serve INT4_CHECKPOINT --tensor-parallel-size 8 "),
        ({"dtype": "fp8", "model": DEEPSEEK}, f"vllm serve {DEEPSEEK} --tensor-parallel-size 8 "),
    ],
)
def test_only_fp8_is_made_from_16_bit_weights_on_loading(layout, start):
    (command,) = commands(tp=8, **layout)
    assert command.startswith(start)


def test_a_pipeline_over_two_nodes_has_a_command_for_each():
    head, worker = commands(tp=8, pp=2)
    assert "--tensor-parallel-size 8 --pipeline-parallel-size 2" in head
    assert head.endswith("--nnodes 2 --node-rank 0 --master-addr HEAD_NODE_IP")
    assert worker.endswith("--nnodes 2 --node-rank 1 --master-addr HEAD_NODE_IP --headless")


def test_data_parallel_attention_shares_the_batch_between_its_engines():
    head, worker = commands(DEEPSEEK, dtype="fp8", tp=16, ep=16, attention_dp=True, max_batch=1024)
    assert "--tensor-parallel-size 1 --data-parallel-size 16 --enable-expert-parallel" in head
    assert "--max-num-seqs 64 " in head and "--headless" not in head and "start-rank" not in head
    assert "--data-parallel-size-local 8 --data-parallel-start-rank 8" in worker and "--headless" in worker


def test_a_replica_on_a_rack_has_a_command_for_each_tray():
    assert [len(commands(system="gb200-nvl72", tp=tp)) for tp in (2, 4, 8)] == [1, 1, 2]


def value_of(command, flag):
    words = shlex.split(command)
    return words[words.index(flag) + 1]


@pytest.mark.parametrize(
    ("system", "limits"),
    [
        ("hgx-b200", ["1024", "16384"]),
        ("hgx-h100", ["1024", "8192"]),
        ("hgx-a100", ["256", "2048"]),
        ("pcie-8x-l40s", ["256", "2048"]),
    ],
)
def test_the_batch_limits_are_vllms_own_for_the_gpu(system, limits):
    (command,) = commands(system=system, tp=8)
    assert [value_of(command, flag) for flag in ("--max-num-seqs", "--max-num-batched-tokens")] == limits


POOLS = {
    "model": DEEPSEEK,
    "system": "hgx-b200",
    "dtype": "fp8",
    "tp": 16,
    "ep": 16,
    "attention_dp": True,
    "prefill": {"tp": 8},
    "draft_tokens": 2,
}


def test_vllm_pools_send_and_receive_the_cache_and_both_load_the_drafts():
    prefill, head, worker = commands(**POOLS)
    roles = [
        json.loads(value_of(each, "--kv-transfer-config"))["kv_role"] for each in (prefill, head, worker)
    ]
    assert roles == ["kv_producer", "kv_consumer", "kv_consumer"]
    for each in (prefill, head):
        assert json.loads(value_of(each, "--speculative-config")) == {
            "method": "mtp",
            "num_speculative_tokens": 2,
        }
    assert value_of(head, "--all2all-backend") == "deepep_low_latency" and "--enable-eplb" in head
    assert value_of(prefill, "--tensor-parallel-size") == "8" and "--all2all-backend" not in prefill


def test_other_engines_get_their_own_flags():
    prefill, head, _ = commands(**POOLS, engine="sglang")
    assert [value_of(each, "--disaggregation-mode") for each in (prefill, head)] == ["prefill", "decode"]
    assert "--tp-size 16 --attn-dp-size 16 --ep-size 16" in head
    assert "--speculative-num-steps 2 --speculative-eagle-topk 1 --speculative-num-draft-tokens 3" in head
    _, decode = commands(**POOLS, engine="trtllm")
    config = json.loads(value_of(decode, "echo"))
    assert config["enable_attention_dp"] and config["speculative_config"]["max_draft_len"] == 2
    assert value_of(decode, "--config") == value_of(decode, ">")
