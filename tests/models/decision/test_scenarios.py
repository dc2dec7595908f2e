"""Situations whose right answer can be reasoned out beforehand."""

from dataclasses import replace

import numpy as np
import pytest

from models.decision.decide import decide
from models.economics.arrivals import Tokens
from models.economics.demand import Demand
from models.economics.prices.price import Price
from models.evidence.scenario import EndpointTerms
from models.serving.deployment import Deployment
from models.serving.slo import Slo
from tests.support.evidence import (
    API_PRICE,
    LLAMA,
    NVSWITCH,
    arrivals,
    counts,
    decision,
    evidence,
    pairs,
    scenario,
    traffic,
)

LLAMA_405B = "meta-llama/Llama-3.1-405B-Instruct"
ALONE = {"deployments": {"nvswitch": NVSWITCH}}


def topics(judged, status):
    return [reason.topic for reason in judged.reasons if reason.status == status]


def on_nvswitch(model, tp, found=None, **changes):
    endpoints = {
        "api": EndpointTerms(model="x", price=API_PRICE),
        "trial": EndpointTerms(model=model, deployment="own"),
    }
    deployments = {"own": Deployment(model=model, system="hgx-h100", dtype="fp8", tp=tp)}
    return decide(
        found or evidence(sweeps=()), scenario(endpoints=endpoints, deployments=deployments, **changes)
    )


def with_host(price):
    found, hosted = evidence(), pairs(hosted_price=price)
    found = replace(
        found,
        candidates={**found.candidates, "host": hosted},
        arms={**found.arms, "host": counts(hosted, "candidate_accepted")},
    )
    plan = scenario(candidates=("trial", "host"), **ALONE)
    return decide(
        found, replace(plan, endpoints={**plan.endpoints, "host": EndpointTerms(model=LLAMA, price=price)})
    )


def test_low_volume_stays_on_the_api():
    low = decide(evidence(), scenario(demand=Demand(requests_per_day=20_000), **ALONE))
    assert (low.verdict, low.best_option, topics(low, "fail")) == ("not_justified", "api", ["cost"])
    assert all(option.verdict == "not_justified" for option in low.options[1:])
    assert low.headline.monthly_saving_usd.high < 0
    assert low.headline.payback_months is None
    assert low.break_even.requests_per_day > 200_000
    assert "requests a day" in low.next_step


def test_where_nothing_pays_the_headline_is_what_would_pay_soonest():
    low = decide(evidence(), scenario(demand=Demand(requests_per_day=20_000)))
    assert low.option("pcie/owned+overflow").monthly_usd < low.headline.monthly_usd
    assert low.headline.deployment == "nvswitch"


def test_steady_high_volume_with_a_measured_sweep_justifies_owning():
    steady = decision("justified")
    assert (steady.verdict, steady.headline.kind, steady.headline.basis) == ("justified", "owned", "measured")
    assert steady.best_option == steady.proven_option == steady.headline_option
    assert steady.headline.monthly_saving_usd.low > 0
    assert steady.headline.npv_usd > 0


def test_the_same_with_modelled_capacity_justifies_only_a_trial():
    modelled = decide(evidence(sweeps=()), scenario())
    assert (modelled.verdict, topics(modelled, "unsure")) == ("undecided", ["capacity"])
    assert {option.kind for option in modelled.options if option.verdict == "justified"} == {"on_demand"}
    assert "in place of the $228,000" in modelled.sentence
    assert "rented trial" in modelled.next_step


def test_spiky_traffic_picks_overflow():
    quiet = np.full(8 * 8640, 150)
    quiet.reshape(-1, 360)[:, :6] = 6000
    spiky = decide(replace(evidence(), traffic=traffic(arrivals(quiet))), scenario(demand=None, **ALONE))
    assert (spiky.verdict, spiky.headline_option) == ("justified", "nvswitch/owned+overflow")
    assert spiky.option("nvswitch/owned").verdict == "not_justified"
    assert spiky.headline.fleet.nodes == 1
    assert spiky.headline.fleet.overflow_share == pytest.approx(6 * 5800 / (6 * 6000 + 354 * 150))


@pytest.mark.parametrize("tp", [1, 2])
def test_an_8b_model_gains_nothing_from_nvswitch(tp):
    (worth,) = on_nvswitch("meta-llama/Llama-3.1-8B-Instruct", tp).fabric_worth
    assert "buys nothing" in worth.sentence
    assert worth.monthly_usd == 0


def test_a_405b_model_under_a_tight_slo_needs_nvswitch():
    (worth,) = on_nvswitch(LLAMA_405B, 8, slo=Slo(ttft_ms=1500, tpot_ms=35)).fabric_worth
    assert worth.better.requests_per_s_per_node > 0 == worth.plainer.requests_per_s_per_node
    assert "is needed" in worth.sentence


def test_offline_batch_work_may_do_as_well_with_a_pipeline_over_pcie():
    """Long prompts and short answers keep every stage busy. Long answers would starve for KV cache."""
    reading = replace(evidence(sweeps=()), traffic=traffic(tokens=Tokens(1, 2000, 0, 10)))
    batch = Demand(requests_per_day=3e6, deadline_hours=24)
    (worth,) = on_nvswitch(LLAMA_405B, 8, reading, slo=None, demand=batch).fabric_worth
    assert worth.plainer.layout == "PP8"
    assert worth.capacity_ratio < 1.15 < 2 < worth.same_layout_ratio
    assert not worth.clear


def test_infiniband_is_valued_where_a_replica_crosses_nodes():
    spread = {"nvswitch": NVSWITCH.model_copy(update={"tp": 8, "nodes": 2})}
    batch = Demand(requests_per_day=3e6, deadline_hours=12)
    worths = decide(evidence(sweeps=()), scenario(deployments=spread, slo=None, demand=batch)).fabric_worth
    plain, roce = (each for each in worths if each.kind == "scale_out")
    assert (plain.better.wiring, plain.plainer.wiring) == ("ib-ndr", "ethernet-100g")
    assert plain.capacity_ratio > 2 > roce.capacity_ratio >= 1
    assert plain.monthly_usd > 0


@pytest.mark.parametrize("api_late", [0, 0.4])
def test_a_cheaper_but_worse_model_is_refused_even_when_the_api_is_often_late(api_late):
    worse = decide(evidence(candidate_accuracy=0.8, api_late=api_late), scenario(**ALONE))
    assert (worse.verdict, topics(worse, "fail"), worse.best_option) == ("not_justified", ["quality"], "api")
    assert worse.headline.ratio.high < 1
    in_time = 0.9 * (1 - api_late)
    assert worse.arms["api"].cost_per_accepted_usd == pytest.approx(0.0025 / in_time, rel=0.03)
    assert worse.arms["trial"].difference.value == pytest.approx(-0.1, abs=0.015)


def test_a_schema_check_alone_justifies_nothing():
    unread = decide(evidence(content=False), scenario(**ALONE))
    assert (unread.verdict, topics(unread, "unsure"), unread.proven_option) == (
        "undecided",
        ["content"],
        "api",
    )
    assert {tag.action for tag in unread.tags} == {"undecided"}


def test_owning_loses_to_a_cheaper_hosted_copy_of_the_same_model():
    lost = with_host(Price(input=0.14, output=0.4))
    assert (lost.verdict, topics(lost, "fail"), lost.best_option) == (
        "not_justified",
        ["rival"],
        "host/hosted",
    )
    assert lost.option(lost.headline_option).verdict == "justified"
    assert lost.arms["host"].cost_per_accepted_usd == pytest.approx(0.00024 / 0.9, rel=0.02)
    assert with_host(Price(input=0.01, output=0.01)).reversals == (
        "No price or volume reverses it alone, over the ranges that were tried.",
    )
    assert with_host(Price(input=0.9, output=0.9)).verdict == "justified"


def test_a_wordier_candidate_needs_a_larger_fleet():
    terse, wordy = (decide(evidence(sweeps=(), wordiness=times), scenario(**ALONE)) for times in (1, 5))
    assert wordy.arms["trial"].output_token_ratio == pytest.approx(5)
    assert wordy.deployments[0].output_tokens == pytest.approx(1250, rel=0.02)
    assert wordy.option("nvswitch/owned").fleet.nodes > terse.option("nvswitch/owned").fleet.nodes


def test_workloads_move_one_by_one():
    mixed = decision("not_justified")
    assert {tag.tag: tag.action for tag in mixed.tags} == {
        "billing": "keep",
        "search": "keep",
        "triage": "move",
    }
    triage = next(tag for tag in mixed.tags if tag.tag == "triage")
    # Alone it bears the people, so it saves less than a third of what all three would.
    assert 0 < triage.monthly_saving_usd.value < mixed.headline.monthly_saving_usd.value / 3
    assert "Move only the requests tagged triage" in mixed.next_step
