"""The betting intervals, against answers that were worked out independently."""

from dataclasses import replace

import numpy as np
import pytest

from models.decision.options.capacities import size_deployments
from models.decision.options.costed import list_costed_options
from models.decision.options.workload import Workload
from models.economics.arrivals import DAY_S
from models.economics.case import MONTH_S
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.evidence.experiment import CandidateEvidence, PairedSample
from models.evidence.scope import Scope
from models.statistics.intervals import (
    acceptance_difference,
    anytime_z,
    api_cost_per_accepted,
    api_cost_range,
    yield_range,
)
from models.statistics.quality import clusters_to_settle, quality_so_far
from models.statistics.sums import PairSums
from tests.support.evidence import NVSWITCH, evidence, scenario, sweep
from tests.support.fleets import BARE
from tests.support.simulations import watch

KNOWN = {"tasks": [1] * 4, "baseline_accepted": [1, 1, 0, 0], "candidate_accepted": [1, 0, 1, 0]}
COUNTS = [800, 50, 60, 90]
SUMS = PairSums.from_clusters(counts=COUNTS, baseline_usd=[0.25] * 4, **KNOWN)


def agreeing(count):
    return PairSums.from_clusters(counts=[count], tasks=[1], baseline_accepted=[1], candidate_accepted=[1])


def ends(interval):
    return interval.value, interval.low, interval.high


@pytest.mark.parametrize(("clusters", "expected"), [(200, 3.364), (1000, 3.035), (100_000, 3.562)])
def test_the_anytime_multiplier(clusters, expected):
    assert anytime_z(clusters, 0.05) == pytest.approx(expected, abs=5e-4)


def test_the_known_difference_and_yield():
    assert ends(acceptance_difference(SUMS, 0.05)) == pytest.approx((0.01, -0.0261, 0.0466), abs=5e-5)
    fewest, most = yield_range(SUMS, "candidate_accepted", 0.05)
    assert (850 / 860 / most, 850 / 860 / fewest) == pytest.approx((0.9466, 1.0312), abs=5e-5)


def test_the_known_ratio_of_a_fleet_where_some_of_the_bill_must_stay():
    """One node costs $50,000 a month, and $30,000 of a $100,000 bill stays on the API."""
    quote = {"system": "hgx-h100", "purchase_usd": 50_000 * 48}
    costs = Costs(**BARE, usd_per_kwh=0, space_usd_per_kw_month=0, quotes={"k": quote})
    scope = Scope(task_share=0.5, usd_share=0.7)
    known = {"trial": CandidateEvidence(overall=PairedSample(sums=SUMS, tasks=1000, scope=scope))}
    found = replace(evidence(sweeps=[sweep(slo=None)]), candidates=known)
    plan = scenario(costs=costs, slo=None, sizes_at_saturation=True, deployments={"nvswitch": NVSWITCH})
    workload = Workload(found, replace(plan, demand=Demand(monthly_spend_usd=100_000, spread=0)))
    assert workload.requests_per_s * DAY_S == pytest.approx(100_000 / 0.25 / MONTH_S * DAY_S)
    options = list_costed_options(workload, size_deployments(workload))
    own = next(each for each in options if each.id == "nvswitch/owned@k")
    assert ends(own.ratio) == pytest.approx((0.706, 0.676, 0.737), abs=5e-4)


def test_arms_that_always_agree_are_not_certain_to():
    assert ends(acceptance_difference(agreeing(400), 0.05)) == pytest.approx((0, -0.0156, 0.0156), abs=5e-5)
    assert [quality_so_far(agreeing(count), 0.02, 0.05) for count in (311, 312)] == ["unsure", "pass"]
    assert clusters_to_settle(agreeing(100), 0.02, 0.05) == pytest.approx(312, abs=4)


def test_a_few_dear_tasks_hardly_raise_the_low_end_of_the_cost():
    ones = [1, 1]
    sums = PairSums.from_clusters(
        counts=[990, 10], tasks=ones, baseline_accepted=ones, candidate_accepted=ones, baseline_usd=[1, 101]
    )
    assert 2 * api_cost_range(sums, 0.05)[0] == pytest.approx(1.293, abs=5e-4)


def test_repeats_within_a_cluster_do_not_narrow_the_interval():
    repeated = PairSums.from_clusters(
        counts=COUNTS, **{name: np.array(each) * 10 for name, each in KNOWN.items()}
    )
    assert ends(acceptance_difference(repeated, 0.05)) == pytest.approx(
        ends(acceptance_difference(SUMS, 0.05))
    )


@pytest.mark.parametrize("draw", ["live", "replay"])
def test_the_intervals_hold_at_every_look_under_heavy_tails(draw):
    watched = watch(20, draw, sizes="heavy", sigma=2.5, looks=range(200, 3001, 400))
    assert min(watched.ratio_held, watched.difference_held) >= 0.95


def test_an_unknown_cost_is_not_zero():
    half_known = PairSums.from_clusters(
        tasks=[1, 1] * 50,
        baseline_accepted=[1, 1] * 50,
        candidate_accepted=[1, 1] * 50,
        baseline_usd=[0.01, 0] * 50,
        baseline_priced=[1, 0] * 50,
    )
    assert api_cost_per_accepted(half_known, 0.05).value == pytest.approx(0.01)


def test_with_nothing_accepted_the_cost_is_undefined():
    assert (
        api_cost_per_accepted(
            PairSums.from_clusters(
                tasks=[1, 1], baseline_accepted=[0, 0], candidate_accepted=[1, 1], baseline_usd=[1, 1]
            ),
            0.05,
        )
        is None
    )
