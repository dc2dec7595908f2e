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
from models.statistics.intervals import acceptance_difference, anytime_z, api_cost_per_accepted
from models.statistics.sums import COLUMNS, PRODUCTS, PairSums
from tests.support.evidence import NVSWITCH, evidence, scenario, sweep
from tests.support.fleets import BARE

KNOWN = {
    "tasks": [1, 2, 1, 4],
    "baseline_accepted": [1, 2, 0, 3],
    "candidate_accepted": [1, 1, 1, 2],
    "baseline_usd": [0.002, 0.006, 0.001, 0.011],
}
SUMS = PairSums.from_clusters(**{column: values * 100 for column, values in KNOWN.items()})


def ends(interval):
    return interval.value, interval.low, interval.high


@pytest.mark.parametrize(("clusters", "expected"), [(200, 3.364), (1000, 3.035), (100_000, 3.562)])
def test_the_anytime_multiplier(clusters, expected):
    assert anytime_z(clusters, 0.05) == pytest.approx(expected, abs=5e-4)


def test_the_known_answer_through_a_costed_fleet():
    """One node that costs $1,000 a month serves a million tasks, so k is 0.001."""
    quote = {"system": "hgx-h100", "purchase_usd": 48_000}
    costs = Costs(**BARE, usd_per_kwh=0, space_usd_per_kw_month=0, quotes={"k": quote})
    demand = Demand(requests_per_day=1e6 / MONTH_S * DAY_S, spread=0)
    known = {"trial": CandidateEvidence(overall=PairedSample(sums=SUMS, tasks=800))}
    workload = Workload(
        replace(evidence(sweeps=[sweep(slo=None)]), candidates=known),
        scenario(demand=demand, costs=costs, slo=None, deployments={"nvswitch": NVSWITCH}),
    )
    own = next(
        each
        for each in list_costed_options(workload, size_deployments(workload))
        if each.id == "nvswitch/owned@k"
    )
    assert api_cost_per_accepted(SUMS, 0.05).value == pytest.approx(0.003333, abs=5e-7)
    assert own.cost_per_accepted.value == pytest.approx(0.0016)
    assert ends(own.ratio) == pytest.approx((0.48, 0.45678, 0.50440), abs=5e-6)
    assert ends(acceptance_difference(SUMS, 0.05)) == pytest.approx((-0.125, -0.18264, -0.06736), abs=5e-6)


def test_one_sql_aggregate_holds_the_same_sums():
    rows = {column: np.array(values * 100) for column, values in KNOWN.items()}
    rows |= {f"{arm}_in_time": rows[f"{arm}_accepted"] for arm in ("baseline", "candidate")}
    rows |= {"baseline_priced": rows["tasks"]}
    rows |= {"candidate_usd": np.zeros(400), "candidate_priced": np.zeros(400)}
    totals, products = [rows[name].sum() for name in COLUMNS], [rows[x] @ rows[y] for x, y in PRODUCTS]
    assert np.allclose(PairSums.from_aggregate(400, totals, products).products, SUMS.products)


def test_arms_that_always_agree_are_not_certain_to():
    same = PairSums.from_clusters(
        tasks=np.ones(200), baseline_accepted=np.ones(200), candidate_accepted=np.ones(200)
    )
    assert acceptance_difference(same, 0.05).low == pytest.approx(-3.364 * 2**0.5 / 200, rel=1e-3)


def test_repeats_within_a_cluster_do_not_narrow_the_interval():
    repeated = PairSums.from_clusters(
        **{column: np.array(values * 100) * 10 for column, values in KNOWN.items()}
    )
    assert ends(acceptance_difference(repeated, 0.05)) == pytest.approx(
        ends(acceptance_difference(SUMS, 0.05))
    )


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
