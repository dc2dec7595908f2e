import pytest

from models.catalogue.catalogue import load_catalogue
from models.planner.vllm import vllm_commands
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from tests.support.evidence import LLAMA

DEEPSEEK = "deepseek-ai/DeepSeek-R1-0528"


def commands(model=LLAMA, system="hgx-h200", **layout):
    replica = resolve(Deployment(model=model, system=system, **layout), load_catalogue())
    return vllm_commands(replica, replica.model.released_dtype)


@pytest.mark.parametrize(
    ("layout", "start"),
    [
        ({"dtype": "bf16"}, f"vllm serve {LLAMA} --tensor-parallel-size 8 "),
        ({"dtype": "fp8", "kv_dtype": "fp8"}, f"vllm serve {LLAMA} --quantization fp8 --kv-cache-dtype fp8 "),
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
    head, worker = commands(DEEPSEEK, dtype="fp8", tp=16, ep=16, attention_dp=True)
    assert "--tensor-parallel-size 1 --data-parallel-size 16 --enable-expert-parallel" in head
    assert "--max-num-seqs 64 " in head and "--headless" not in head and "start-rank" not in head
    assert "--data-parallel-size-local 8 --data-parallel-start-rank 8" in worker and "--headless" in worker


def test_a_replica_on_a_rack_has_a_command_for_each_tray():
    assert [len(commands(system="gb200-nvl72", tp=tp)) for tp in (2, 4, 8)] == [1, 1, 2]
