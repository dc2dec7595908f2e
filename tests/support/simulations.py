"""Experiments whose truth is known, watched as people watch them: again and again as they fill."""

from dataclasses import dataclass, replace

import numpy as np

from models.decision.options.capacities import size_deployments
from models.decision.options.costed import list_costed_options
from models.decision.options.workload import Workload
from models.decision.verdict.option_verdict import rule_on
from models.economics.demand import Demand
from models.evidence.experiment import CandidateEvidence, LabelCount, PairedSample
from models.evidence.judge import check_judge
from models.statistics.intervals import acceptance_difference
from models.statistics.sums import COLUMNS, PairSums
from tests.support.evidence import NVSWITCH, evidence, scenario, sweep

LOOKS = range(200, 5001, 50)
API_ACCEPTANCE, OWN_ACCEPTANCE = 0.85, 0.9


@dataclass
class Watched:
    """Shares of runs."""

    ratio_held: float
    difference_held: float
    justified: float
    """At any look, although owning only breaks even."""


def watch_break_even(runs, sigma, seed=0):
    """Conversations of one to several tasks share their hardness and their lognormal cost per task.

    Demand and capacity are given exactly, so that the intervals owe nothing to their ranges.
    """
    exact = sweep(low_requests_per_s=10, high_requests_per_s=10)
    demand = Demand(requests_per_day=3e6, peak_to_mean=1.5, spread=0)
    workload = Workload(evidence(sweeps=[exact]), scenario(demand=demand, deployments={"nvswitch": NVSWITCH}))
    owned = next(
        each
        for each in list_costed_options(workload, size_deployments(workload))
        if each.id == "nvswitch/owned"
    )
    own_usd = owned.costing.usd / owned.costing.tasks / owned.costing.fleet.in_time
    random, outcomes = np.random.default_rng(seed), []
    for _ in range(runs):
        table = _conversations(random, LOOKS[-1], own_usd * API_ACCEPTANCE / OWN_ACCEPTANCE, sigma)
        outcomes.append(_watch(owned, table))
    return Watched(*np.mean(outcomes, axis=0))


def _conversations(random, count, mean_usd, sigma):
    tasks = 1 + random.poisson(1, count)
    ease = random.uniform(-0.1, 0.1, count)
    api, own = (random.binomial(tasks, share + ease) for share in (API_ACCEPTANCE, OWN_ACCEPTANCE))
    usd = tasks * mean_usd * random.lognormal(-(sigma**2) / 2, sigma, count)
    columns = {
        "tasks": tasks,
        "baseline_accepted": api,
        "candidate_accepted": own,
        "baseline_in_time": api,
        "candidate_in_time": own,
        "baseline_usd": usd,
        "baseline_priced": tasks,
    }
    return np.array([columns.get(column, np.zeros(count)) for column in COLUMNS], dtype=float)


def _watch(owned, table):
    ratio_held = difference_held = True
    justified, totals, products, seen = False, 0, 0, 0
    for clusters in LOOKS:
        fresh, seen = table[:, seen:clusters], clusters
        totals, products = totals + fresh.sum(axis=1), products + fresh @ fresh.T
        sums = PairSums(clusters, totals, products)
        tasks = round(sums.tasks)
        now = replace(owned, pairs=replace(owned.pairs, sums=sums, tasks=tasks, content_checked=tasks))
        difference = acceptance_difference(sums, now.alpha)
        ratio_held &= now.ratio.low <= 1 <= now.ratio.high
        difference_held &= difference.low <= OWN_ACCEPTANCE - API_ACCEPTANCE <= difference.high
        justified = justified or (now.ratio.high < 1.02 and rule_on(now, None).verdict == "justified")
    return ratio_held, difference_held, justified


TRUE_DIFFERENCE = -0.05


def judged_sample(random, pairs, labels, *, flatters=0.5):
    """People accept 85% and 80%. The judge errs on 5%, and waves `flatters` of the candidate's through."""
    truth = random.random((2, pairs)) < [[0.85], [0.85 + TRUE_DIFFERENCE]]
    judged = truth ^ (random.random((2, pairs)) < 0.05)
    judged[1] |= random.random(pairs) < flatters
    kinds, counts = np.unique(np.vstack([judged, truth])[:, :labels], axis=1, return_counts=True)
    sums = PairSums.from_clusters(
        tasks=np.ones(pairs), baseline_accepted=judged[0], candidate_accepted=judged[1]
    )
    return CandidateEvidence(
        overall=PairedSample(sums=sums, tasks=pairs, judged=pairs, content_checked=pairs),
        labels=tuple(
            LabelCount(*map(bool, kind), int(count)) for kind, count in zip(kinds.T, counts, strict=True)
        ),
    )


def judge_coverage(runs, labels=300, pairs=3000, seed=0):
    """The share of runs in which the judge's own interval, and each corrected one, holds the truth."""
    random, held = np.random.default_rng(seed), []
    for _ in range(runs):
        sample = judged_sample(random, pairs, labels)
        check = check_judge(sample, 0.02, 0.05)
        intervals = acceptance_difference(sample.overall.sums, 0.05), check.corrected_once, check.corrected
        held.append([each.low <= TRUE_DIFFERENCE <= each.high for each in intervals])
    return dict(zip(("judge", "corrected_once", "corrected"), np.mean(held, axis=0), strict=True))
