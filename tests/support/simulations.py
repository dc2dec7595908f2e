"""Experiments whose truth is known, watched as people watch them: again and again as they fill."""

from typing import NamedTuple

import numpy as np

from models.evidence.experiment import CandidateEvidence, LabelCount, PairedSample
from models.evidence.judge import check_judge
from models.statistics.intervals import LAG, LEAD, acceptance_difference, yield_range
from models.statistics.sums import PairSums

LOOKS = range(200, 5001, 200)
ALPHA = 0.05
API_ACCEPTANCE, EASY, HARD = 0.85, 0.9, 0.4


class Watched(NamedTuple):
    """The shares of runs whose interval held at every look, and the median half width at the last."""

    ratio_held: float
    difference_held: float
    half_width: float


def watch(runs, draw, *, sizes, sigma, looks=LOOKS, seed=0):
    """Sample a population of conversations again and again. Long ones are more often hard for the candidate.

    A `live` sample draws tasks singly, and its bill is counted. A `replay` draws whole conversations, each
    with one lognormal cost per task, and claims only the top of the ratio.
    """
    random = np.random.default_rng(seed)
    tasks, share = _conversations(random, 500_000, sizes)
    own = np.average(share, weights=tasks)
    outcomes, ends = [], tasks.cumsum().astype(float)
    for _ in range(runs):
        drawn = random.integers(len(tasks), size=looks[-1])
        if draw == "live":
            drawn = np.searchsorted(ends, random.random(looks[-1]) * ends[-1])
        size = tasks[drawn] if draw == "replay" else np.ones(len(drawn), int)
        columns = {
            "tasks": size,
            "baseline_accepted": random.binomial(size, API_ACCEPTANCE),
            "candidate_accepted": random.binomial(size, share[drawn]),
            "baseline_usd": size * random.lognormal(-(sigma**2) / 2, sigma, len(drawn)),
        }
        samples = [
            PairSums.from_clusters(**{name: each[:n] for name, each in columns.items()}) for n in looks
        ]
        last = acceptance_difference(samples[-1], ALPHA)
        ratio_held = all(_ratio_holds(sums, own / API_ACCEPTANCE, draw) for sums in samples)
        difference_held = all(_difference_holds(sums, own - API_ACCEPTANCE) for sums in samples)
        outcomes.append((ratio_held, difference_held, (last.high - last.low) / 2))
    ratio_held, difference_held, widths = zip(*outcomes, strict=True)
    return Watched(np.mean(ratio_held), np.mean(difference_held), np.median(widths))


def _conversations(random, count, sizes):
    """Return each conversation's tasks, and the share of them that the candidate gets right."""
    light, heavy = 1 + random.poisson(1, count), np.minimum(2000, 1 + random.pareto(1.5, count)).astype(int)
    tasks = light if sizes == "light" else heavy
    return tasks, np.where(random.random(count) < np.where(tasks > 20, 0.4, 0.05), HARD, EASY)


def _difference_holds(sums, truth):
    above, below = sums.bet(LEAD, "tasks"), sums.bet(LAG, "tasks")
    return not (above.proves_above(1 + truth, ALPHA) or below.proves_above(1 - truth, ALPHA))


def _ratio_holds(sums, true_yield, draw):
    """The true cost of a task is 1, so the ratio is one over the yield times that cost."""
    estimate = sums.candidate_accepted / sums.baseline_in_time
    fewest, most = (estimate * each for each in yield_range(sums, "candidate_accepted", ALPHA))
    if draw == "live":
        return fewest <= true_yield <= most
    # The top is too low only if the cost is proven to be above what would make up for the yield's low end.
    return not sums.bet({"baseline_usd": 1}, "baseline_priced").proves_above(true_yield / fewest, ALPHA)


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
