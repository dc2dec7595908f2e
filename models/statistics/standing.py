"""Whether a candidate may serve today: proven as good as the baseline, and not found worse since.

A long good record would hide a fall in quality for a long time. So recent stretches of the sample are tested
too, and one that is worse strikes out everything up to its end: only later pairs can prove the candidate
again. The answer follows from the pairs alone, so every router reaches it, and a restart forgets nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.interval import Interval
from models.statistics.intervals import MIN_CLUSTERS, acceptance_difference
from models.statistics.sums import PairSums

State = Literal["withdrawn", "worse", "unproven", "proven"]

SHORTEST_STRETCH = 32
"""Pairs. Each longer stretch is twice the last, and is tested each time a quarter of it is new."""


@dataclass(frozen=True)
class Pairs:
    """In order of time."""

    cluster: NDArray[np.uint64]
    weight: NDArray[np.float64]
    baseline: NDArray[np.bool_]
    """Accepted."""
    candidate: NDArray[np.bool_]
    earlier: int = 0
    """How many came before these. Stretches then keep their ends as old pairs are dropped."""

    def __len__(self) -> int:
        return len(self.weight)

    def sums(self, start: int, end: int) -> PairSums:
        clusters, weight = np.unique(self.cluster[start:end], return_inverse=True)[1], self.weight[start:end]
        return PairSums.from_clusters(
            m=np.bincount(clusters, weight),
            a=np.bincount(clusters, weight * self.baseline[start:end]),
            s=np.bincount(clusters, weight * self.candidate[start:end]),
        )


class Standing(NamedTuple):
    state: State
    difference: Interval | None
    """In acceptance, over the pairs that count."""
    first_pair: int
    """Those before it are struck out."""


def standing(pairs: Pairs, margin: float, alpha: float) -> Standing:
    first = 0
    state: State = "unproven"
    for start, end in falls(pairs, margin, alpha):
        was_proven = state == "withdrawn" or _is_proven(pairs.sums(first, start), margin, alpha)
        first, state = end, "withdrawn" if was_proven else "worse"
    sums = pairs.sums(first, len(pairs))
    if _is_proven(sums, margin, alpha):
        state = "proven"
    return Standing(state, acceptance_difference(sums, alpha), first)


def _is_proven(sums: PairSums, margin: float, alpha: float) -> bool:
    enough = sums.clusters >= MIN_CLUSTERS and sums["s"] > 0
    return enough and quality_status(acceptance_difference(sums, alpha), margin) == "pass"


def falls(pairs: Pairs, margin: float, alpha: float) -> Iterator[tuple[int, int]]:
    """Stretches whose whole interval is below the margin. None reaches back into the one before."""
    lead = np.append(0, np.cumsum(pairs.weight * (margin + pairs.candidate - pairs.baseline))).tolist()
    first, step = 0, SHORTEST_STRETCH // 4
    for end in range(-pairs.earlier % step, len(pairs) + 1, step):
        length = SHORTEST_STRETCH
        while end - length >= first and (pairs.earlier + end) % (length // 4) == 0:
            start = end - length
            behind = lead[end] < lead[start]
            if (
                behind
                and quality_status(acceptance_difference(pairs.sums(start, end), alpha), margin) == "fail"
            ):
                yield start, end
                first = end
            length *= 2


Status = Literal["pass", "fail", "unsure"]


def quality_status(difference: Interval | None, margin: float) -> Status:
    if difference is None:
        return "unsure"
    return "pass" if difference.low > -margin else "fail" if difference.high < -margin else "unsure"
