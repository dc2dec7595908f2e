import random

import pytest

from models.errors import InputError
from models.serving.capacity.estimate import estimate_rate
from models.serving.capacity.search import capacity
from models.serving.capacity.simulation import simulate
from models.serving.engine.scheduler import ScheduledRequest, Scheduler
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from tests.support.replicas import replica

_draw = random.Random(1)
CHAT = RequestLengths.of((_draw.lognormvariate(6.7, 0.7), _draw.lognormvariate(5.3, 0.6)) for _ in range(200))
SLO = Slo(ttft_ms=1500, tpot_ms=50)
NVSWITCH = replica(tp=4)


def test_capacity_holds_in_a_longer_run_with_other_arrivals_and_more_load_does_not():
    def attainment(rate):
        latencies = simulate(NVSWITCH, CHAT, rate, requests=6000, warm_up=400, seed=7)
        return sum(each.ttft_s <= 1.5 and each.tpot_s <= 0.05 for each in latencies) / len(latencies)

    rate = capacity(NVSWITCH, CHAT, SLO).requests_per_s
    assert attainment(0.9 * rate) >= 0.99 > attainment(1.2 * rate)


@pytest.mark.parametrize("layout", [{"tp": 2}, {"pp": 2}, {"tp": 4, "engine": "trtllm", "max_batch": 64}])
def test_with_no_slo_capacity_is_what_the_scheduler_clears_from_a_backlog(layout):
    copy = replica(**layout)
    scheduler, now, finishes = Scheduler(copy), 0, []
    for lengths in CHAT.requests * 20:
        scheduler.add(ScheduledRequest(*lengths))
    while len(finishes) < 3000:
        progress = scheduler.advance(1e9)
        now += progress.duration_s
        finishes += [now] * len(progress.finished)
    assert capacity(copy, CHAT).requests_per_s == pytest.approx(
        2000 / (finishes[2999] - finishes[999]), rel=0.08
    )


def test_a_capacity_has_a_range_and_a_curve_that_crosses_the_slo():
    found = capacity(NVSWITCH, CHAT, SLO)
    assert 0 < found.low_requests_per_s < found.requests_per_s < found.high_requests_per_s
    assert found.requests_per_s < found.saturation_requests_per_s
    light, heavy = found.curve[0], found.curve[-1]
    assert light.attainment > 0.99 > heavy.attainment
    assert light.tpot_p50_ms < heavy.tpot_p50_ms < heavy.tpot_p99_ms


def test_the_simulation_is_seeded():
    assert capacity.__wrapped__(NVSWITCH, CHAT, SLO) == capacity(replica(tp=4), CHAT, SLO)


def test_a_prefix_cache_adds_capacity_and_a_tighter_slo_or_pcie_takes_it():
    rate = capacity(NVSWITCH, CHAT, SLO).requests_per_s
    assert (
        capacity(NVSWITCH, RequestLengths(CHAT.requests, cached_share=0.8), SLO).requests_per_s > 1.3 * rate
    )
    assert capacity(NVSWITCH, CHAT, Slo(tpot_ms=25)).requests_per_s < 0.7 * rate
    assert capacity(NVSWITCH.without_links(), CHAT, SLO).requests_per_s < 0.3 * rate


def test_the_formula_screens_near_the_simulation():
    assert estimate_rate(NVSWITCH, CHAT, SLO) == pytest.approx(
        capacity(NVSWITCH, CHAT, SLO).requests_per_s, rel=0.3
    )


def test_an_slo_that_an_idle_replica_misses_gives_zero_and_the_reason():
    found = capacity(NVSWITCH, CHAT, Slo(tpot_ms=2))
    assert (
        found.requests_per_s
        == found.high_requests_per_s
        == estimate_rate(NVSWITCH, CHAT, Slo(tpot_ms=2))
        == 0
    )
    assert "time per output token" in found.reason


def test_requests_too_long_for_the_cache_count_as_late():
    mix = RequestLengths((*CHAT.requests[:19], (10**7, 10)))
    assert "5.0% of requests overrun" in capacity(NVSWITCH, mix, SLO).reason
    lenient = capacity(NVSWITCH, mix, Slo(tpot_ms=50, attainment=0.9))
    assert lenient.requests_per_s > 0
    assert max(point.attainment for point in lenient.curve) == pytest.approx(0.95)


@pytest.mark.parametrize("lengths", [(1, 1), (200_000, 1), (1, 20_000)])
def test_extreme_lengths_have_a_capacity(lengths):
    assert capacity(NVSWITCH, RequestLengths.of([lengths], 1.0), Slo(tpot_ms=50)).requests_per_s > 0


def test_an_empty_mix_is_refused():
    with pytest.raises(InputError, match="needs a request"):
        RequestLengths.of([])


def test_the_formula_allows_for_long_prompts_that_stall_short_answers():
    copy, slo = replica(system="hgx-b200", tp=8), Slo(ttft_ms=60_000, tpot_ms=50)
    long_prompts = RequestLengths.of([(60_000, 300)])
    simulated = capacity(copy, long_prompts, slo, drawn=False).requests_per_s
    assert estimate_rate(copy, long_prompts, slo) == pytest.approx(simulated, rel=0.2)
