"""The figures around the verdict agree with each other, and with deciding again."""

import datetime
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.decision.decide import decide
from models.decision.options.bill_doubts import short_meter_doubt
from models.decision.results.decision import Decision
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.steady import steady_traffic
from models.evidence.experiment import CandidateEvidence, PairedSample, Spend
from models.evidence.rules import Rules
from models.interval import Interval
from models.statistics.sums import PairSums
from models.wording import dollars, points
from tests.support.evidence import (
    API_PRICE,
    LENGTHS,
    NVSWITCH,
    TODAY,
    arrivals,
    decision,
    evidence,
    justified,
    scenario,
    traffic,
)

ALONE = {"deployments": {"nvswitch": NVSWITCH}}


def at_volume(requests_per_day, **changes):
    demand = Demand(requests_per_day=requests_per_day, peak_to_mean=1.5)
    return decide(evidence(), scenario(demand=demand, **ALONE, **changes))


@pytest.mark.parametrize("case", ["justified", "not_justified", "undecided"])
def test_a_decision_survives_json(case):
    assert decision(case).verdict == case
    assert Decision.model_validate_json(decision(case).model_dump_json()) == decision(case)


def test_options_add_up_and_are_ranked():
    options = decision("justified").options
    api_usd = decision("justified").option("api").monthly_usd
    for option in options:
        assert sum(option.breakdown_usd.values()) == pytest.approx(option.monthly_usd)
        if option.kind != "api":
            assert option.monthly_saving_usd.value == pytest.approx(api_usd - option.monthly_usd)
            assert option.breakdown_usd["people"] > 0
    ratios = [option.ratio.value for option in options if option.verdict != "not_justified"]
    assert ratios == sorted(ratios)
    assert len(options) == 1 + 2 * 6


def test_cost_per_million_accepted_tokens():
    for arm in decision("justified").arms.values():
        assert arm.cost_per_million_accepted_tokens_usd == pytest.approx(
            arm.cost_per_accepted_usd / 250 * 1e6
        )


def test_deciding_again_at_the_break_even_volume_gives_a_tie():
    even = at_volume(3e6).break_even
    assert at_volume(even.requests_per_day).option(even.option).ratio.value == pytest.approx(1, abs=1e-3)


def test_deciding_again_at_a_flip_gives_a_tie_with_the_named_option():
    first = at_volume(3e6)
    rows = [row for row in first.sensitivity if row.flips_at and (row.key or "").startswith("costs.")]
    assert len(rows) >= 5
    for row in rows[:2] + rows[-1:]:
        again = at_volume(3e6, costs=Costs(**{row.key.removeprefix("costs."): row.flips_at}))
        tied = again.option(row.flips_with).ratio.value
        assert again.option(first.headline_option).ratio.value == pytest.approx(tied, rel=2e-3), row.name


def test_standard_scenarios_keep_the_fleet_that_was_bought():
    first = at_volume(3e6)
    halves, doubles, cheaper_api, node_down = first.scenarios
    assert halves.nodes == first.headline.fleet.nodes < doubles.nodes
    assert halves.ratio > at_volume(1.5e6).headline.ratio.value
    assert cheaper_api.monthly_saving_usd < first.headline.monthly_saving_usd.value / 2
    assert node_down.overflow_share > first.headline.fleet.overflow_share


def test_with_growth_the_sentence_says_that_its_figures_are_averages():
    growing = decide(evidence(), scenario(demand=Demand(requests_per_day=1e6, growth_per_year=0.5), **ALONE))
    assert f"growing to {growing.finance.years[-1].nodes})" in growing.sentence
    assert "on average over 4 years" in growing.sentence


def test_falling_api_prices_can_reverse_the_verdict():
    assert at_volume(400_000).verdict == "justified"
    assert at_volume(400_000, costs=Costs(api_price_change_per_year=-0.3)).verdict == "not_justified"


def test_the_realised_saving_bears_the_running_fleet():
    done = decision("justified").realised
    node_day = (8 * 4.68 * 730 / 0.98 + 100 + 100_000 / 12) * 24 / 730
    assert (done.api_only_usd, done.fixed_usd) == pytest.approx((3e6 * 0.0025, node_day))
    assert done.saving_usd == pytest.approx(7500 - 5450 - node_day)
    # One replica takes at most 10 of the 34.7 requests a second.
    assert done.predicted_self_hosted_share == pytest.approx(10 / 34.72, abs=0.005)


def test_a_canary_is_predicted_at_the_share_that_it_moved():
    done = decide(justified()[0], replace(justified()[1], policy="canary")).realised
    assert (done.predicted_self_hosted_share, done.predicted_cost_usd) == (None, pytest.approx(done.cost_usd))
    assert done.fleet == "1 replica of nvswitch on 1 node, on demand"


def test_canary_feedback_is_compared_between_arms():
    control, trial = decision("justified").canary
    assert (control.difference, trial.status) == (None, "unsure")
    assert trial.difference.value == pytest.approx(403 / 450 - 0.89)
    assert trial.difference.high - trial.difference.value > trial.acceptance.high - trial.acceptance.value


@pytest.mark.parametrize(
    ("metered", "words"), [(990, None), (500, "bypasses"), (1500, "flatters"), (None, "no cost")]
)
def test_an_invoice_is_reconciled(metered, words):
    costs = Costs(invoice={"total_usd": 1000, "start": TODAY, "end": TODAY})
    plan = scenario(costs=costs, demand=Demand(requests_per_day=400_000), **ALONE)
    found = decide(replace(evidence(), spend=Spend(invoice_period_usd=metered)), plan)
    warned = [warning.text for warning in found.warnings if warning.code == "invoice"]
    assert found.reconciliation.agrees == (words is None) == (not warned)
    assert words is None or words in warned[0]


def test_weak_evidence_is_warned_of():
    found, sizes = evidence(), np.append(np.ones(900), 100)
    heavy = PairSums.from_clusters(
        tasks=sizes, baseline_accepted=sizes, candidate_accepted=sizes, baseline_usd=sizes / 400
    )
    weak = replace(
        found,
        arms={
            **found.arms,
            "trial": found.arms["trial"].model_copy(update={"ungraded": 900, "estimated_usage": 5}),
        },
        candidates={"trial": CandidateEvidence(overall=PairedSample(sums=heavy, tasks=1000))},
        changed_settings=("endpoints.trial.model",),
        warnings=("A segment is damaged.",),
    )
    rubin = {"nvswitch": NVSWITCH.model_copy(update={"system": "vera-rubin-nvl72"})}
    later = scenario(
        deployments=rubin, today=TODAY + datetime.timedelta(200), costs=Costs(people_usd_per_year=0)
    )
    expected = {"ungraded", "estimated_usage", "dominant_clusters", "config_changed", "ledger", "preliminary"}
    expected |= {"stale_price", "no_price", "no_people", "sweep_unused"}
    assert expected <= {warning.code for warning in decide(weak, later).warnings}
    assert not expected & {warning.code for warning in decide(found, scenario(**ALONE)).warnings}


def test_every_input_names_its_basis_and_source():
    inputs = {each.name: each for each in at_volume(3e6, costs=Costs(pue=1.2)).inputs}
    assert (inputs["PUE"].source, inputs["People"].source) == ("config", "default")
    assert [inputs[name].basis for name in ("Capacity of nvswitch", "Price of hgx-h100")] == [
        "measured",
        "assumed",
    ]


def extremes(*values):
    return st.sampled_from(values)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    accepted=st.tuples(extremes(0, 0.5, 1), extremes(0, 0.5, 1), extremes(0, 1, 1)),
    clusters=extremes(1, 2, 300),
    usd=extremes(0, 1e-9, 0.002, 50),
    demand=st.builds(
        Demand,
        requests_per_day=extremes(None, 0.001, 3e6, 1e12),
        peak_to_mean=extremes(None, 1, 24),
        spread=extremes(0, 0.99),
        growth_per_year=extremes(0, 0, -0.99, 10),
        deadline_hours=extremes(None, 1, 720),
    ),
    costs=st.builds(
        Costs,
        term_years=extremes(0.25, 1.5),
        discount_rate=extremes(0, 1),
        residual_share=extremes(0, 1),
        people_usd_per_year=extremes(0, 1e12),
        spare_nodes=extremes(0, 3),
        owned_nodes=extremes({}, {"hgx-h100": 1000}),
        api_price_change_per_year=extremes(0, -0.99),
        api_commitment=extremes(None, {"usd_per_month": 1e9, "until": "2030-01-01"}),
    ),
    excluded=st.booleans(),
)
def test_any_evidence_and_any_allowed_setting_give_a_finite_decision(
    accepted, clusters, usd, demand, costs, excluded
):
    rank = np.arange(clusters) / clusters
    api, own = rank < accepted[0], rank < accepted[1]
    sums = PairSums.from_clusters(
        tasks=rank >= 0,
        baseline_accepted=api,
        candidate_accepted=own,
        baseline_in_time=api * accepted[2],
        baseline_usd=usd * (1 + rank),
    )
    pairs = PairedSample(sums=sums, tasks=clusters, content_checked=clusters)
    found = replace(evidence(), candidates={"trial": CandidateEvidence(overall=pairs, by_tag={"all": pairs})})
    result = decide(found, scenario(demand=demand, costs=costs, rules=Rules(api_excluded=excluded), **ALONE))
    assert json.dumps(result.model_dump(), allow_nan=False, default=str)
    assert result.sentence.endswith(".")
    assert result.next_step
    assert clusters >= 200 or result.verdict == "undecided"


def test_a_reservation_that_outlasts_the_term_is_pointed_out():
    codes = {each.code for each in at_volume(400_000, costs=Costs(reserved_years=5)).warnings}
    assert codes - {each.code for each in at_volume(400_000).warnings} == {"long_reservation"}


def test_cents_have_two_digits_and_zero_has_no_sign():
    assert [dollars(each) for each in (3.3, -0.5, 33, 0.033)] == ["$3.30", "-$0.50", "$33", "$0.033"]
    assert points(Interval(value=-1e-5, low=-0.005, high=0.004)) == "+0.0 points (-0.5 to +0.4)"


def test_a_burst_of_metered_calls_leaves_as_much_doubt_about_their_mean_cost_as_a_trickle():
    burst = replace(arrivals([250]), usd=np.array([0.625]))
    doubts = list(short_meter_doubt(steady_traffic(burst), traffic(burst), API_PRICE))
    costs = np.array([API_PRICE.cost_usd(*length) for length in LENGTHS])
    assert [each.high for each in doubts] == pytest.approx([1 + 3 * costs.std() / costs.mean() / 250**0.5])
