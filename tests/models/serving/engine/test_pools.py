"""Pools, wide experts and speculation, through the step time and the scheduler."""

from collections import Counter
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from models.errors import InputError
from models.serving.capacity.estimate import decode_rate, estimate_rate, prefill_rate, steady_of
from models.serving.capacity.search import capacity
from models.serving.capacity.simulation import simulate
from models.serving.deployment import Deployment
from models.serving.engine.pool_scheduler import scheduler_for
from models.serving.engine.pools import kv_transfer
from models.serving.engine.scheduler import ScheduledRequest
from models.serving.engine.step import Batch
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from tests.support.replicas import LLAMA_70B, R1, replica

CHAT = RequestLengths.of([(1000, 250)])
WIDE = {"tp": 32, "ep": 32, "attention_dp": True}
READERS = {"tp": 4, "ep": 4, "attention_dp": True}


def rack(readers=8, **keys):
    return replica(R1, "gb200-nvl72", "nvfp4", **WIDE, prefill=READERS | {"workers": readers}, **keys)


SMALL = [
    replica(R1, "hgx-b200", tp=8, draft_tokens=3, max_step_tokens=512),
    replica(
        R1, "hgx-b200", tp=8, draft_tokens=2, prefill={"tp": 8, "workers": 2}, decode_workers=2, max_batch=2
    ),
]


@given(
    st.sampled_from(SMALL),
    st.lists(st.tuples(st.integers(1, 3500), st.integers(1, 40)), max_size=8),
    st.integers(0, 60),
)
def test_every_request_gets_exactly_its_tokens_even_if_another_is_cancelled(copy, lengths, cancel_at):
    requests, scheduler = [ScheduledRequest(*each) for each in lengths], scheduler_for(copy)
    for request in requests:
        scheduler.add(request)
    tokens, steps = Counter(), 0
    while not scheduler.idle:
        tokens.update(scheduler.step().emitted)
        if (steps := steps + 1) == cancel_at:
            scheduler.cancel(requests[0])
    assert [tokens[each] for each in requests[1:]] == [each.output_tokens for each in requests[1:]]
    assert (scheduler.kv_share, scheduler.running, scheduler.waiting) == (0, 0, 0)


def test_a_given_acceptance_length_sets_the_tokens_of_a_step():
    def tpot_s(accepted):
        copy = replica(R1, "hgx-b200", tp=8, draft_tokens=3, acceptance_length=accepted)
        return fmean(each.tpot_s for each in simulate(copy, CHAT, 0.01, 101, 0))

    assert tpot_s(1.5) / tpot_s(3) == pytest.approx(2, rel=0.03)


def test_speculation_speeds_a_small_batch_as_measured_and_a_large_one_less():
    def gain(running):
        plain, drafting = (
            steady_of(replica(R1, "hgx-b200", tp=8, draft_tokens=k), CHAT, running) for k in (0, 3)
        )
        return drafting.requests_per_s / plain.requests_per_s

    assert 1.4 < gain(4) < 2 and gain(512) < 0.8 * gain(4)


def test_the_kv_transfer_by_hand():
    """Llama 70B caches 327,680 bytes a token. Eight 400 Gb/s ports carry 360 GB/s, and one TCP port 4.4."""

    def transfer_s(**keys):
        return kv_transfer(replica(tp=8, prefill={"tp": 8}, **keys).pools, 8000).duration_s

    assert transfer_s() == pytest.approx(8000 * 327_680 / 360e9, rel=0.02)
    assert transfer_s(network="ethernet-100g") == pytest.approx(8000 * 327_680 / 4.375e9, rel=0.02)


def test_a_slow_link_between_the_pools_caps_the_simulated_rate():
    copy = replica(tp=8, prefill={"tp": 8}, network="ethernet-25g")
    carried = 2.5e9 / (1000 * 327_680)
    assert estimate_rate(copy, CHAT) == pytest.approx(carried, rel=0.02)
    under, over = (simulate(copy, CHAT, share * carried, 200, 200)[-1].ttft_s for share in (0.5, 1.2))
    assert under < 1 < 5 < over


def test_wide_experts_are_quickest_in_a_rack_and_hopeless_over_tcp():
    wirings = [("gb200-nvl72", None), ("hgx-b200", "ib-ndr"), ("hgx-b200", "ethernet-100g")]
    in_rack, rdma, tcp = (
        replica(R1, system, network=network, **WIDE).step_time(Batch(32 * 128, 1000)).communication_s
        for system, network in wirings
    )
    # The kernels alone were measured at 4.6 ms in a rack and 24 ms over RDMA.
    assert 0.003 < in_rack < 0.007 and 0.024 < rdma < 0.09 and tcp > 1


def test_the_slower_pool_sets_the_rate():
    slo = Slo(tpot_ms=25)
    read, written = (
        prefill_rate(rack().prefill_worker, CHAT, slo),
        decode_rate(rack().decode_worker, CHAT, slo, 1),
    )
    assert 2 * read < written < 16 * read
    rates = [estimate_rate(rack(readers), CHAT, slo) for readers in (1, 2, 16)]
    assert rates == pytest.approx([read, 2 * read, written])


def test_the_formula_counts_on_small_workers_sharing_their_swings():
    copy = replica(R1, "hgx-b200", "nvfp4", tp=8, decode_workers=8, prefill=READERS | {"workers": 2})
    slo = Slo(tpot_ms=12)
    simulated = capacity(copy, CHAT, slo, drawn=False).requests_per_s
    assert estimate_rate(copy, CHAT, slo) == pytest.approx(simulated, rel=0.1)


@pytest.mark.parametrize("readers", [2, 8])
def test_the_formula_and_the_simulation_agree_on_pools(readers):
    copy, slo = rack(readers, draft_tokens=2), Slo(ttft_ms=1500, tpot_ms=14)
    assert capacity(copy, CHAT, slo, drawn=False).requests_per_s == pytest.approx(
        estimate_rate(copy, CHAT, slo), rel=0.2
    )


def test_a_run_that_begins_with_a_full_batch_measures_what_a_long_one_does():
    copy = rack(draft_tokens=1)
    rate = steady_of(copy, CHAT, 1100).requests_per_s
    quick, long = simulate(copy, CHAT, rate, 800, 200, under_way=1100), simulate(copy, CHAT, rate, 800, 4000)
    assert fmean(each.tpot_s for each in quick) == pytest.approx(
        fmean(each.tpot_s for each in long), rel=0.04
    )


def test_a_replica_is_all_of_its_workers():
    copy = SMALL[1]
    assert (copy.gpus, copy.nodes, copy.placement.nodes) == (32, 4, 1)
    assert copy.kv_tokens == 2 * copy.decode_worker.kv_tokens
    assert copy.deployment.layout == "prefill 2 x TP8, decode 2 x TP8, 2 drafts"


def test_a_sweep_of_one_set_up_does_not_stand_for_another():
    base = {"model": R1, "system": "hgx-b200", "tp": 8}
    changes = [{}, {"draft_tokens": 1}, {"prefill": {"tp": 8}}, {"prefill": {"tp": 8, "workers": 2}}]
    assert len({str(Deployment(**base, **each).serving_keys()) for each in changes}) == len(changes)
    assert Deployment(**base).serving_keys() == Deployment(**base, max_step_tokens=8192).serving_keys()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prefill": {"tp": 3}}, "deployments.big.prefill.tp = 3 does not divide"),
        ({"prefill": {"tp": 1}, "dtype": "bf16"}, "in the prefill pool"),
        ({"draft_tokens": 3}, "ships no draft layers"),
        ({"draft_tokens": 1, "acceptance_length": 2.5}, "Raise draft_tokens"),
        ({"decode_workers": 2}, "needs a prefill pool"),
    ],
)
def test_what_cannot_run_is_refused_by_its_key(keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        replica(LLAMA_70B, tp=8, **keys)
