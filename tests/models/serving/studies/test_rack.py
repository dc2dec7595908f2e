"""A GB200 NVL72 against B200 servers for DeepSeek R1, with every layout searched on both."""

from functools import cache

import pytest

from models.serving.deployment import Deployment
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.frontier import PricedSystem, frontiers_of
from models.serving.studies.layout_search import SearchLimits, like_of, search_of
from tests.support.replicas import CATALOGUE, LLAMA_70B, R1

SYSTEMS = ("gb200-nvl72", "hgx-b200")
EVEN = RequestLengths.of([(922, 922)])


def base(system, engine="trtllm", dtype="nvfp4"):
    return Deployment(model=R1, system=system, engine=engine, dtype=dtype, kv_dtype="fp8")


@cache
def search(deployment, **limits):
    return search_of(deployment, CATALOGUE, SearchLimits(**limits))


def gain(tpot_ms, lengths=EVEN, **keys):
    found = (search(base(each, **keys)).best(lengths, Slo(tpot_ms=tpot_ms)) for each in SYSTEMS)
    rack, servers = (each.replica.per_gpu(each.requests_per_s) for each in found)
    return rack / servers


@pytest.mark.parametrize("engine", ["trtllm", "sglang", "vllm"])
def test_the_rack_gains_little_at_40_ms_and_twice_or_more_at_8(engine):
    assert 1 < gain(40, engine=engine) < 1.3
    assert gain(8, engine=engine) > 2


def test_with_long_prompts_in_fp8_the_gain_is_a_hump():
    tight, middle, loose = (gain(ms, RequestLengths.of([(7373, 922)]), dtype="fp8") for ms in (6.5, 12, 40))
    assert middle > 2 and max(tight, loose) < 1.4


def test_both_systems_get_pools_and_drafts_and_only_the_rack_wide_experts():
    rack, servers = (search(base(each)).best(EVEN, Slo(tpot_ms=12)).replica.deployment for each in SYSTEMS)
    assert all(each.prefill and each.draft_tokens for each in (rack, servers))
    assert rack.attention_dp and rack.ep >= 16 > servers.ep


def test_longer_prompts_get_a_larger_share_of_the_gpus():
    def prefill_share(prompt):
        found = search(base(SYSTEMS[0])).best(RequestLengths.of([(prompt, 922)]), Slo(tpot_ms=20)).replica
        return found.deployment.prefill.workers * found.deployment.prefill.tp / found.gpus

    assert prefill_share(922) < 0.5 < prefill_share(7373)


def test_the_limits_bound_the_search():
    def tried(**limits):
        return [
            each.replica.deployment
            for each in search(base(SYSTEMS[0]), **limits).rated(EVEN, Slo(tpot_ms=20))
        ]

    assert {each.draft_tokens for each in tried(draft_tokens=0)} == {0}
    assert {(each.draft_tokens, each.acceptance_length) for each in tried(acceptance_length=2.9)} == {
        (3, 2.9)
    }
    assert max(each.gpus for each in tried(max_gpus=12)) == 12
    dense = search(Deployment(model=LLAMA_70B, system="hgx-b200")).rated(EVEN, Slo(tpot_ms=20))
    assert not any(each.replica.deployment.prefill or each.replica.deployment.draft_tokens for each in dense)


@pytest.mark.parametrize("premium", [1.44, 20])
def test_the_sentence_gives_the_speeds_at_which_the_racks_tokens_are_cheaper(premium):
    priced = [
        PricedSystem(name, like_of(base(name), CATALOGUE), SearchLimits(), usd, "a quote")
        for name, usd in zip(SYSTEMS, (5 * premium, 5), strict=True)
    ]
    found = frontiers_of(priced, EVEN, Slo())
    rack, servers = (
        {p.user_tokens_per_s: p.usd_per_million_output_tokens for p in each.points} for each in found.systems
    )
    first = found.systems[1].points[0]
    assert servers[15] == pytest.approx(5 / 3600 / first.output_tokens_per_s_per_gpu * 1e6)
    cheaper = [speed for speed in rack if rack[speed] < servers.get(speed, float("inf")) / 1.03]
    assert bool(cheaper) == (premium < 2) and 15 not in cheaper
    assert (f"from {cheaper[0]:g} to {cheaper[-1]:g} tokens" if cheaper else "at no speed") in found.sentence
