import pytest

from models.errors import InputError
from models.serving.capacity.power import gpu_power_w
from models.serving.capacity.uncertainty import extrapolations, spread
from models.serving.deployment import Deployment
from models.serving.engine.step import Batch
from models.serving.studies.layout_search import SearchLimits, search_of
from tests.support.replicas import CATALOGUE, LLAMA_8B, LLAMA_70B, QWEN_MOE, replica


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"tp": 3},
            "deployments.big.tp = 3 does not divide the model's 64 attention heads. Use 1, 2, 4 or 8.",
        ),
        ({"tp": 2, "ep": 2}, "this model is dense"),
        ({"tp": 2, "attention_dp": True}, "run more replicas instead"),
        ({"model": QWEN_MOE, "tp": 4, "ep": 8}, "Use 1, 2 or 4."),
        ({"tp": 16, "nodes": 1}, "Use 2, 4, 8 or 16."),
        ({"pp": 81}, "80 layers"),
        ({"dtype": "bf16"}, "131 GiB of weights on each 80 GiB GPU"),
        ({"system": "hgx-h10"}, "Did you mean 'hgx-h100'?"),
        ({"network": "ethernet"}, "deployments.big.network = 'ethernet' is not in the catalogue"),
    ],
)
def test_an_impossible_deployment_names_the_key_and_the_remedy(keys, message):
    with pytest.raises(InputError) as refusal:
        replica(**keys)
    assert message in str(refusal.value)


def test_memory_by_hand():
    memory = replica(LLAMA_8B, dtype="bf16", tp=2).memory
    assert (memory.weight_bytes, memory.kv_token_bytes) == (8_029_995_008, 65_536)


def test_latent_attention_copies_its_cache_unless_attention_is_data_parallel():
    tensor, data = (
        replica("deepseek-ai/DeepSeek-R1-0528", "hgx-b200", tp=8, ep=8, attention_dp=on) for on in (0, 1)
    )
    assert (tensor.memory.kv_token_bytes, data.memory.kv_token_bytes) == (2 * 35_136, 2 * 35_136 / 8)


def test_stages_cross_nodes_before_a_tensor_group_does():
    assert replica(tp=8, pp=2).placement.nodes == 1
    assert replica(tp=16).placement.nodes == 2
    assert replica(tp=16, system="gb200-nvl72").nodes == 1


def test_a_model_split_over_ethernet_mostly_waits():
    inside, infiniband, ethernet = (
        replica(tp=4, **keys).step_time(Batch(64, 1000))
        for keys in ({}, {"nodes": 2}, {"nodes": 2, "network": "ethernet-100g"})
    )
    assert inside.total_s < infiniband.total_s < ethernet.total_s < 1.5 * ethernet.communication_s


@pytest.mark.parametrize(
    ("keys", "backed", "reason"),
    [
        ({"system": "pcie-8x-h100"}, {"system": "pcie-8x-a100"}, "H100-PCIe-80GB"),
        ({"nodes": 2}, {"fabric": "pcie5"}, "crosses nodes"),
        ({"fabric": "ualink"}, {}, "preliminary"),
    ],
)
def test_what_no_measurement_backs_is_extrapolated_with_a_wider_range(keys, backed, reason):
    guessed, known = replica(tp=4, **keys), replica(tp=4, **backed)
    assert reason in " ".join(extrapolations(guessed))
    assert extrapolations(known) == ()
    wide, narrow = spread(guessed, "throughput"), spread(known, "throughput")
    assert wide.low < narrow.low < 1 < narrow.high < wide.high


def test_layouts_are_those_that_fit():
    found = search_of(Deployment(model=LLAMA_70B, system="hgx-h100"), CATALOGUE, SearchLimits(4)).layouts
    assert {each.deployment.layout for each in found} == {"PP2", "PP4", "TP2", "TP2 PP2", "TP4"}


def test_power_rises_from_idle_through_decode_to_prefill_below_the_limit():
    copy = replica(tp=4)
    decode, prefill = copy.step_time(Batch(16, 1000)), copy.step_time(Batch(0, 0, 8192, 512, 8))
    assert 0 < gpu_power_w(copy, decode, 0) < gpu_power_w(copy, decode) < gpu_power_w(copy, prefill) < 4 * 700
