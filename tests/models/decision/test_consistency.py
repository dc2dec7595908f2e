"""No sentence may say more, or other, than the evidence and the figures beside it."""

from dataclasses import replace

import numpy as np
import pytest

from models.decision.decide import decide
from models.economics.arrivals import Tokens
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.prices.price import Price
from models.evidence.experiment import CandidateEvidence, Evidence
from models.evidence.rules import Rules
from models.evidence.scenario import EndpointTerms
from models.serving.slo import Slo
from models.statistics.sums import PairSums
from tests.support import evidence as build
from tests.support.evidence import LLAMA, NOW, NVSWITCH, arrivals, evidence, sweep, traffic

TASKS = np.arange(2000)


def decided(found=None, **changes):
    return decide(found or evidence(), build.scenario(deployments={"nvswitch": NVSWITCH}, **changes))


def compared(**columns):
    sums = PairSums.from_clusters(
        tasks=np.ones(len(TASKS)), baseline_usd=np.full(len(TASKS), 0.0025), **columns
    )
    return CandidateEvidence(overall=replace(build.pairs(len(TASKS)).overall, sums=sums))


def codes(decision):
    return {warning.code for warning in decision.warnings}


@pytest.mark.parametrize(
    "what_if",
    [{"slo": Slo(tpot_ms=20)}, {"output_tokens": 50}, {"deployment": NVSWITCH.model_copy(update={"tp": 8})}],
)
def test_a_later_sweep_of_another_job_does_not_displace_the_sweep_of_this_one(what_if):
    (capacity,) = decided(evidence(sweeps=[sweep(), sweep(3, measured_at=NOW, **what_if)])).deployments
    assert (capacity.basis, capacity.requests_per_s.value) == ("measured", pytest.approx(10))


def test_a_sweep_that_no_load_passed_is_not_forgotten_under_a_tighter_slo():
    tighter = decided(evidence(sweeps=[sweep(0, curve=())]), slo=Slo(ttft_ms=1400, tpot_ms=45))
    assert tighter.proven_option == "api"
    assert "sweep_unused" in codes(tighter)


def test_a_sweep_that_never_reached_its_limit_refuses_nothing_on_cost():
    assert decided(evidence(sweeps=[sweep(0.5)])).verdict == "not_justified"
    assert decided(evidence(sweeps=[sweep(0.5, lower_bound=True)])).verdict == "undecided"


def test_thin_traffic_breaks_even_where_declaring_that_volume_would():
    thin = arrivals(np.random.default_rng(0).poisson(2000 / 8640, 8 * 8640))
    found = replace(evidence(), traffic=traffic(thin))
    today = decided(found, demand=None)
    volume = today.break_even.requests_per_day
    grown = decided(
        found, demand=Demand(requests_per_day=volume), overrides=(f"demand.requests_per_day={volume}",)
    )
    assert grown.option(today.headline_option).ratio.value == pytest.approx(1, abs=1e-3)
    flip = next(row.flips_at for row in today.sensitivity if row.name == "Volume")
    assert flip == pytest.approx(volume, rel=1e-3)


def test_two_arms_that_fail_everything_prove_no_quality():
    none = decided(
        replace(
            evidence(),
            candidates={"trial": compared(baseline_accepted=TASKS < 0, candidate_accepted=TASKS < 0)},
        )
    )
    assert (none.verdict, none.arms["trial"].quality, none.reversals) == ("undecided", "unsure", ())
    assert "pass" not in {reason.status for reason in none.reasons if reason.topic == "quality"}
    assert "but give no accepted answer" in none.sentence
    assert "low_acceptance" in codes(none)


@pytest.mark.parametrize(("api_in_time", "verdict"), [(90, "not_justified"), (100, "justified")])
def test_a_cheaper_host_that_is_late_is_a_rival_unless_the_api_does_better(api_in_time, verdict):
    right = {
        "baseline_accepted": TASKS >= 0,
        "candidate_accepted": TASKS >= 0,
        "baseline_in_time": api_in_time > TASKS % 100,
    }
    host = compared(**right, candidate_in_time=TASKS % 100 < 95, candidate_usd=np.full(len(TASKS), 1e-4))
    terms = EndpointTerms(model=LLAMA, price=Price(input=0.05, output=0.2))
    decision = decided(
        replace(evidence(), candidates={"trial": compared(**right), "host": host}),
        candidates=("trial", "host"),
        endpoints={**build.scenario().endpoints, "host": terms},
    )
    assert decision.verdict == verdict


def test_overflow_to_a_late_api_is_not_said_to_be_in_time():
    late = decided(evidence(api_late=0.4)).option("nvswitch/owned+overflow")
    assert "only as often as the API" in next(each.text for each in late.reasons if each.topic == "slo")


def test_a_saving_that_is_too_small_is_still_called_a_saving():
    short = decided(rules=Rules(required_saving=0.95))
    assert "in place of" in short.sentence
    assert "short of the required 95%" in short.sentence


def test_the_next_step_does_not_stay_on_the_api_when_renting_is_better():
    dear = decided(costs=Costs(usd_per_kwh=20))
    assert (dear.verdict, dear.option(dear.best_option).kind) == ("not_justified", "reserved")
    assert "option to reserve" in dear.next_step


def test_hardware_that_is_already_owned_needs_no_quote():
    sunk = decided(costs=Costs(owned_nodes={"hgx-h100": 20}))
    assert (sunk.verdict, sunk.headline.cash_committed_usd) == ("justified", 0)
    assert "canary" in sunk.next_step


def test_without_tasks_capacity_is_unknown():
    assert "The capacity of nvswitch is unknown, because no request's lengths are known yet." in {
        each.text for each in decided(Evidence()).reasons
    }


@pytest.mark.parametrize(("errors", "warned"), [(120, False), (121, True)])
def test_an_api_that_often_fails_may_hide_a_worse_model(errors, warned):
    found = evidence()
    arms = {**found.arms, "api": found.arms["api"].model_copy(update={"errors": errors})}
    assert ("baseline_errors" in codes(decided(replace(found, arms=arms)))) == warned


def test_an_arm_costs_what_its_option_does_where_the_sample_was_replayed():
    longer = traffic(tokens=Tokens(1, 2000, 0, 500))
    found = decided(replace(evidence(), replayed_tasks=6000, traffic=longer))
    api, same_work = found.arms["api"], build.decision("justified").arms["api"]
    assert api.cost_per_accepted_usd == pytest.approx(found.option("api").cost_per_accepted_usd.value)
    assert api.cost_per_accepted_usd == pytest.approx(2 * same_work.cost_per_accepted_usd)
    assert api.cost_per_million_accepted_tokens_usd == pytest.approx(
        same_work.cost_per_million_accepted_tokens_usd
    )


def test_a_fall_in_quality_does_not_reverse_what_already_loses():
    losing = decided(evidence(clusters=100, candidate_accuracy=0.95), demand=Demand(requests_per_day=20_000))
    assert (losing.verdict, losing.next_step[:37]) == ("undecided", "Plan not to buy. Collect at least 100")
    assert not [text for text in losing.reversals if "acceptance" in text]
