"""Workloads that share a fleet: their summed load, whole replicas for each model, and mixed lengths."""

from dataclasses import replace

import numpy as np
import pytest

from models.catalogue.catalogue import load_catalogue
from models.economics.case import CostedDemand, FleetCase, Job, Supply, Tenant
from models.economics.costing import cost_case
from models.economics.costs import Costs
from models.economics.offers import Offer
from models.economics.shape import bursty_shape, daily_curve
from models.economics.sharing.pooling import pack, strictest
from models.economics.sharing.summed_shape import Stream, summed_shape
from models.serving.engine.replica import resolve
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from tests.support.evidence import NVSWITCH, SLO

REPLICA = resolve(NVSWITCH, load_catalogue())
CHAT = RequestLengths.of([(1000, 250)])
FLAT = bursty_shape(np.ones(24), 1)
OFFICE = bursty_shape(np.repeat([0.0, 2.0], 12), 1)
OFFER = Offer(
    system="hgx-h100", tenure="owned", price_usd=250_000, gpus_per_node=8, costs=Costs(spare_nodes=0)
)


def tenant(requests_per_s, *, shape=FLAT, per_node=2, deployment=None, lengths=CHAT, slo=SLO, usd=0.01):
    """One replica serves 10 requests a second."""
    demand = CostedDemand(requests_per_s=requests_per_s, shape=shape, api_usd_per_task=usd)
    supply = Supply(requests_per_s=10, block_replicas=per_node)
    replica = replace(REPLICA, deployment=NVSWITCH.model_copy(update={"model": deployment or NVSWITCH.model}))
    return Tenant(demand, supply, Job(replica, lengths, slo))


def fleet_of(*tenants, overflow=False):
    demand, supply, pools, _ = pack(tenants, 4)
    case = FleetCase(workload=demand, supply=supply, pools=pools, offer=OFFER, overflow=overflow)
    return cost_case(case).fleet


def test_peaks_coincide_unless_a_clock_shows_that_they_do_not():
    other = replace(OFFICE)
    assert summed_shape([Stream(0.5, OFFICE, None), Stream(0.5, other, 43_200)]).peak == 2
    assert summed_shape([Stream(0.5, OFFICE, 0), Stream(0.5, other, 43_200)]).peak == 1
    assert summed_shape([Stream(0.5, OFFICE, 0), Stream(0.5, other, 86_400)]).peak == 2


@pytest.mark.parametrize(("deadline_hours", "peak"), [(24, 1), (6, 1.25)])
def test_batch_work_fills_the_night_as_far_as_its_deadline_allows(deadline_hours, peak):
    # Each load has half the mean. With 6 hours to wait, half of the day's batch must be served by day.
    batch = replace(FLAT, deadline_hours=deadline_hours)
    summed = summed_shape([Stream(0.5, OFFICE, 0), Stream(0.5, batch, 0)])
    assert summed.peak == pytest.approx(peak, rel=0.002)
    assert summed.overflow_share([0, summed.ceiling]) == pytest.approx([1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_the_overflow_of_a_sum_is_never_understated(seed):
    random = np.random.default_rng(seed)
    days = [np.roll(daily_curve(random.uniform(1, 4)), random.integers(24)) for _ in range(3)]
    shares = random.dirichlet(np.ones(3))
    summed = summed_shape([Stream(s, bursty_shape(day, 1), 0) for s, day in zip(shares, days, strict=True)])
    exact, levels = bursty_shape(shares @ np.array(days), 1), np.linspace(0, 4, 41)
    assert np.all(summed.overflow_share(levels) >= exact.overflow_share(levels) - 1e-9)
    assert summed.overflow_share(levels) == pytest.approx(exact.overflow_share(levels), abs=0.02)


def test_one_model_shares_replicas_and_different_models_share_only_nodes():
    assert fleet_of(*(tenant(3) for _ in range(5))).nodes == 1
    assert fleet_of(*(tenant(3, deployment=name) for name in "abcde")).nodes == 3
    small = [tenant(3, deployment=name, per_node=8) for name in "bcde"]
    assert fleet_of(tenant(3), *small).nodes == 1
    assert pack((tenant(3), small[0]), 4).shares == pytest.approx((0.8, 0.2))


def test_with_overflow_a_spare_replica_goes_to_the_model_that_saves_most():
    # One node has 4 replicas. The cheap model's third replica would save $260 a month.
    dear = tenant(30, deployment="a", per_node=4)
    cheap = tenant(30, deployment="b", per_node=4, usd=0.00001)
    fleet = fleet_of(dear, cheap, overflow=True)
    assert (fleet.nodes, fleet.overflow_share) == (1, pytest.approx(2 / 3 * 0.001 / 1.001))


def test_long_prompts_do_not_share_replicas_with_a_chat_that_they_would_make_late():
    documents = tenant(3, lengths=RequestLengths.of([(60_000, 250)]), slo=Slo(ttft_ms=60_000))
    assert len(pack((tenant(3), documents), 4).pools) == 2
    assert not pack((tenant(3), tenant(3, lengths=RequestLengths.of([(1100, 240)]))), 4).pools


def test_the_strictest_slo_has_every_tightest_limit():
    slos = [Slo(ttft_ms=500, tpot_ms=80), None, Slo(tpot_ms=40, attainment=0.999)]
    assert strictest(slos) == Slo(ttft_ms=500, tpot_ms=40, attainment=0.999)
