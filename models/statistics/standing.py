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
from models.statistics.intervals import acceptance_difference
from models.statistics.quality import proven_quality, quality_so_far
from models.statistics.sums import PairSums

State = Literal["withdrawn", "worse", "unproven", "proven"]

SHORTEST_STRETCH = 32
"""The fewest pairs that are tested. Each longer stretch doubles, and is retested when a quarter is new."""


@dataclass(frozen=True)
class Pairs:
    """A candidate's graded pairs, oldest first."""

    cluster: NDArray[np.uint64]
    baseline: NDArray[np.bool_]
    """Whether the baseline's answer was accepted."""
    candidate: NDArray[np.bool_]
    earlier: int = 0
    """How many pairs came before these, so that stretches keep their ends as old pairs are dropped."""

    def __len__(self) -> int:
        return len(self.cluster)

    def sums(self, start: int, end: int) -> PairSums:
        clusters = np.unique(self.cluster[start:end], return_inverse=True)[1]
        return PairSums.from_clusters(
            tasks=np.bincount(clusters),
            baseline_accepted=np.bincount(clusters, self.baseline[start:end]),
            candidate_accepted=np.bincount(clusters, self.candidate[start:end]),
        )


class Standing(NamedTuple):
    state: State
    difference: Interval | None
    """The acceptance difference over the pairs that still count."""
    first_pair: int
    """The first pair that still counts."""


def standing(pairs: Pairs, margin: float, alpha: float) -> Standing:
    first = 0
    state: State = "unproven"
    for start, end in falls(pairs, margin, alpha):
        was_proven = state == "withdrawn" or proven_quality(pairs.sums(first, start), margin, alpha) == "pass"
        first, state = end, "withdrawn" if was_proven else "worse"
    sums = pairs.sums(first, len(pairs))
    if proven_quality(sums, margin, alpha) == "pass":
        state = "proven"
    return Standing(state, acceptance_difference(sums, alpha), first)


def falls(pairs: Pairs, margin: float, alpha: float) -> Iterator[tuple[int, int]]:
    """Yield the stretches whose whole interval is below the margin. They do not overlap."""
    lead = np.append(0, np.cumsum(margin + pairs.candidate - pairs.baseline)).tolist()
    first, step = 0, SHORTEST_STRETCH // 4
    for end in range(-pairs.earlier % step, len(pairs) + 1, step):
        length = SHORTEST_STRETCH
        while end - length >= first and (pairs.earlier + end) % (length // 4) == 0:
            start = end - length
            behind = lead[end] < lead[start]
            if behind and quality_so_far(pairs.sums(start, end), margin, alpha) == "fail":
                yield start, end
                first = end
            length *= 2
