"""The rules of the verdict, one by one."""

from dataclasses import replace

import numpy as np
import pytest

from models.decision.decide import decide
from models.economics.arrivals import Tokens
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.prices.price import Price
from models.evidence.experiment import Evidence, Spend
from models.evidence.rules import Rules
from models.evidence.scenario import EndpointTerms
from models.evidence.scope import Scope
from models.serving.slo import Slo
from models.statistics.sums import PairSums
from models.wording import dollars
from tests.support import evidence as build
from tests.support.evidence import DRILL, LLAMA, NVSWITCH, PCIE, arrivals, evidence, sweep, traffic


def decided(found=None, **changes):
    return decide(found or evidence(), build.scenario(**{"deployments": {"nvswitch": NVSWITCH}} | changes))


def held_up_by(decision):
    return [reason.topic for reason in decision.reasons if reason.status != "pass"]


def codes(decision):
    return {warning.code for warning in decision.warnings}


def with_overall(found, **changes):
    trial = found.candidates["trial"]
    return replace(found, candidates={"trial": replace(trial, overall=replace(trial.overall, **changes))})


def test_no_verdict_is_given_under_200_clusters():
    few, enough = (decided(evidence(clusters=count, candidate_accuracy=0.2)) for count in (199, 200))
    assert (few.verdict, enough.verdict) == ("undecided", "not_justified")
    assert "Collect at least 1 more sample, which takes about 1 minute" in few.next_step
    assert "few_samples" in codes(few)


def test_an_empty_ledger_is_undecided():
    empty = decided(Evidence())
    assert (empty.verdict, empty.progress.share, empty.arms["api"].cost_per_accepted_usd) == (
        "undecided",
        0,
        None,
    )


def test_the_samples_asked_for_settle_the_quality():
    found = evidence(clusters=300, seed=3)
    first = decided(found)
    assert held_up_by(first) == ["quality"]
    assert first.progress.more_hours == pytest.approx((first.progress.clusters_needed - 300) / 120)
    sums, times = found.candidates["trial"].overall.sums, first.progress.clusters_needed / 300
    for share, verdict in ((0.8, "undecided"), (1.01, "justified")):
        scale = times * share
        more = PairSums(sums.table, sums.counts * scale)
        assert decided(with_overall(found, sums=more)).verdict == verdict


def test_more_candidates_widen_each_interval():
    plan = build.scenario()
    two = decided(
        candidates=("trial", "other"), endpoints={**plan.endpoints, "other": EndpointTerms(model="o")}
    )
    assert two.arms["trial"].difference == decided(rules=Rules(alpha=0.025)).arms["trial"].difference
    assert two.arms["trial"].difference.low < decided().arms["trial"].difference.low


def test_a_required_saving_raises_the_bar():
    assert decided(rules=Rules(required_saving=0.9)).verdict == "not_justified"
    assert held_up_by(decided(rules=Rules(required_saving=0.8))) == ["cost"]


def test_justified_must_survive_counting_shed_tasks_as_rejections():
    def shedding(count):
        def sample(accepted, shed, **more):
            ones = [1, 1]
            columns = {"tasks": ones, "baseline_accepted": ones, "baseline_usd": [0.0025] * 2}
            return PairSums.from_clusters(
                counts=[6000, shed], candidate_accepted=[1, accepted], **columns, **more
            )

        sums = sample(0, 0, bounds=(sample(0, count), sample(1, count)))
        return decided(with_overall(evidence(), sums=sums, shed=count))

    assert shedding(10).verdict == "justified"
    assert (shedding(600).verdict, held_up_by(shedding(600))) == ("undecided", ["shed"])


def test_emulated_answers_can_refuse_but_justify_nothing():
    emulated = decided(evidence(emulated=True))
    assert (emulated.verdict, emulated.emulated, emulated.proven_option) == ("undecided", True, "api")
    assert {option.basis for option in emulated.options} == {"emulated"}
    assert decided(evidence(emulated=True, candidate_accuracy=0.5)).verdict == "not_justified"


@pytest.mark.parametrize(
    ("changes", "basis"),
    [
        ({"emulated": True}, "emulated"),
        ({"conclusive": False}, "modelled"),
        ({"deployment": NVSWITCH.model_copy(update={"tp": 8})}, "modelled"),
        ({"slo": Slo(ttft_ms=9000)}, "modelled"),
        ({"output_tokens": 50}, "modelled"),
    ],
)
def test_only_a_real_sweep_of_this_very_job_is_a_measurement(changes, basis):
    decision = decided(evidence(sweeps=[sweep(**changes)]))
    assert (decision.deployments[0].basis, held_up_by(decision)) == (basis, ["capacity"])


def test_a_sweep_on_shorter_prompts_is_scaled_down():
    assert decided(evidence(sweeps=[sweep(input_tokens=200)])).deployments[0].requests_per_s.value < 9


def test_a_sweep_replaces_the_model_and_rescales_its_neighbour():
    both = {"nvswitch": NVSWITCH, "pcie": PCIE}
    swept, neighbour = decided(evidence(sweeps=[sweep(5)]), deployments=both).deployments
    assert (swept.requests_per_s.value, swept.basis, neighbour.basis) == (5, "measured", "modelled")
    factor = 5 / swept.modelled.requests_per_s
    assert neighbour.requests_per_s.value == pytest.approx(neighbour.modelled.requests_per_s * factor)
    _, unmoved = decided(evidence(sweeps=[sweep(5, emulated=True)]), deployments=both).deployments
    assert unmoved.requests_per_s.value == unmoved.modelled.requests_per_s


def test_a_lone_replicas_sweep_is_cut_where_its_neighbours_will_share_pcie():
    on_pcie = PCIE.model_copy(update={"tp": 2})
    (found,) = decided(
        evidence(sweeps=[sweep(2, deployment=on_pcie)]), deployments={"nvswitch": on_pcie}
    ).deployments
    assert found.basis == "measured"
    assert found.requests_per_s.value < 1.9 < 2 < found.requests_per_s.high


def test_an_slo_that_no_size_meets_refuses():
    decision = decided(evidence(sweeps=()), slo=Slo(tpot_ms=1))
    assert (decision.verdict, held_up_by(decision)[0]) == ("not_justified", "slo")
    assert decision.headline.monthly_usd is None


def test_under_a_week_of_demand_holds_up_a_commitment():
    short, week = (
        decided(replace(evidence(), traffic=traffic(arrivals([350] * 8640 * days))), demand=None)
        for days in (2, 7)
    )
    assert (held_up_by(short), week.verdict) == (["demand"], "justified")
    assert "short_demand" in codes(short) - codes(week)
    assert week.demand.requests_per_day == pytest.approx(350 * 8640)


def test_with_no_demand_only_the_break_even_volume_is_given():
    decision = decided(demand=None)
    assert (decision.verdict, decision.finance, decision.arms["trial"].cost_per_accepted_usd) == (
        "undecided",
        None,
        None,
    )
    assert all(option.monthly_usd is None for option in decision.options)
    assert decision.break_even.requests_per_day == pytest.approx(
        decided().break_even.requests_per_day, rel=0.05
    )
    assert "would pay from about" in decision.sentence


def test_a_cheaper_listed_host_must_be_tried_or_ruled_out():
    cheap, dear = Price(input=0.1, output=0.3), Price(input=2, output=2)
    listed = {LLAMA: {"bargain": cheap, "premium": dear}}
    assert held_up_by(decided(listed_hosts=listed)) == ["hosted"]
    decision = decided(listed_hosts=listed)
    assert "bargain" in decision.next_step
    # The host charges $0.000175 for each of 3 million requests a day.
    less = dollars(decision.headline.monthly_usd - 0.000175 * 3e6 * 365 / 12)
    assert f"The host bargain, which is untried, would cost about {less} a month less." in decision.sentence
    assert decided(listed_hosts=listed, rules=Rules(ruled_out_hosts=("Bargain",))).verdict == "justified"


def test_quality_from_other_weights_or_precision_is_flagged():
    def borrowing(**changes):
        return decided(deployments={"nvswitch": NVSWITCH, "other": PCIE.model_copy(update=changes)})

    assert "borrowed_quality" not in codes(borrowing())
    assert "borrowed_quality" in codes(borrowing(dtype="int4"))
    smaller = borrowing(model="meta-llama/Llama-3.1-8B-Instruct", tp=1)
    assert "weights" in held_up_by(smaller.option("other/on_demand"))
    assert all(option.verdict != "justified" for option in smaller.options if option.deployment == "other")


def test_a_drill_without_recovery_holds_up_a_commitment():
    stuck = DRILL.model_copy(update={"recovered": False, "recovery_s": None})
    assert held_up_by(decided(replace(evidence(), drills=(stuck,)))) == ["fault"]


def test_where_the_api_is_excluded_the_premium_is_shown():
    decision = decided(rules=Rules(api_excluded=True), demand=Demand(requests_per_day=20_000))
    assert "a premium of" in decision.sentence
    assert (decision.verdict, decision.options[-1].id) == ("justified", "api")
    assert not any(option.overflow for option in decision.options)


def test_an_unpriced_api_is_unknown_and_not_free():
    ones = np.ones(500)
    decision = decided(
        with_overall(
            evidence(),
            sums=PairSums.from_clusters(tasks=ones, baseline_accepted=ones, candidate_accepted=ones),
        )
    )
    assert (decision.verdict, decision.arms["api"].cost_per_accepted_usd) == ("undecided", None)
    assert decision.headline.monthly_usd > 0
    assert (decision.headline.monthly_saving_usd, decision.headline.npv_usd) == (None, None)
    assert "`price`" in decision.next_step


def test_requests_that_cannot_be_mirrored_save_nothing():
    stuck = decided(replace(evidence(), spend=Spend(tasks=100, unmirrorable_tasks=25)))
    assert stuck.demand.requests_per_day == pytest.approx(2_250_000)
    assert stuck.option("api").monthly_usd == pytest.approx(0.75 * decided().option("api").monthly_usd)


def test_a_replayed_sample_is_repriced_to_the_lengths_of_the_demand():
    longer = traffic(tokens=Tokens(10, 20_000, 0, 5000))
    replayed = with_overall(evidence(sweeps=()), scope=Scope(from_sample=True))
    decision = decided(replace(replayed, traffic=longer, replayed_tasks=6000))
    assert decision.option("api").monthly_usd == pytest.approx(2 * decided().option("api").monthly_usd)
    assert "other_lengths" in codes(decision)


def test_sharing_a_fleet_can_make_a_small_workload_pay():
    small = Demand(requests_per_day=100_000, peak_to_mean=1.5)
    other = build.scenario(experiment="search", demand=Demand(requests_per_day=2_900_000, peak_to_mean=1.5))
    shared = decided(replace(evidence(), company={"search": evidence()}), demand=small, company=(other,))
    assert (decided(demand=small).verdict, shared.verdict) == ("not_justified", "justified")
    own, whole = dict(shared.headline.breakdown_usd), dict(decided().headline.breakdown_usd)
    # The overflow of a summed load is an upper bound, read from a table of quantiles.
    assert 1 <= 30 * own.pop("overflow") / whole.pop("overflow") < 1.1
    assert own == pytest.approx({line: usd / 30 for line, usd in whole.items()})


def test_quotes_are_ranked_side_by_side():
    quotes = {
        name: {"system": "hgx-h100", "purchase_usd": usd} for name, usd in (("dear", 3e5), ("keen", 2e5))
    }
    decision = decided(costs=Costs(quotes=quotes))
    owned = [option.quote for option in decision.options if option.kind == "owned" and not option.overflow]
    assert (owned, decision.headline.quote) == (["keen", "dear"], "keen")


def test_with_only_managed_candidates_nothing_can_be_owned():
    price = Price(input=0.2, output=0.6)
    endpoints = {**build.scenario().endpoints, "trial": EndpointTerms(model=LLAMA, price=price)}
    decision = decided(evidence(hosted_price=price), endpoints=endpoints, deployments={})
    assert (decision.verdict, decision.headline_option, decision.proven_option) == (
        "undecided",
        None,
        "trial/hosted",
    )
    worse = decided(evidence(hosted_price=price, candidate_accuracy=0.5), endpoints=endpoints, deployments={})
    assert worse.verdict == "not_justified"
