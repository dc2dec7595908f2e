"""The quality gate, which the verdict and the routing policies share."""

import math
from typing import Literal

from models.interval import Interval
from models.statistics.intervals import LAG, LEAD, MIN_CLUSTERS
from models.statistics.sums import PairSums

Status = Literal["pass", "fail", "unsure"]


def quality_status(difference: Interval | None, margin: float) -> Status:
    """Say on which side of the margin an acceptance difference lies."""
    if difference is None:
        return "unsure"
    return "pass" if difference.low > -margin else "fail" if difference.high < -margin else "unsure"


def quality_so_far(sums: PairSums, margin: float, alpha: float) -> Status:
    """Test a sample of any size. A candidate with no accepted answer does not pass."""
    if sums.clusters < 2:
        return "unsure"
    if sums.candidate_accepted and sums.worst.bet(LEAD, "tasks").proves_above(1 - margin, alpha):
        return "pass"
    return "fail" if sums.best.bet(LAG, "tasks").proves_above(1 + margin, alpha) else "unsure"


def proven_quality(sums: PairSums, margin: float, alpha: float) -> Status:
    """Test a sample, and stay unsure while it is too small to trust."""
    return quality_so_far(sums, margin, alpha) if sums.clusters >= MIN_CLUSTERS else "unsure"


def clusters_to_settle(sums: PairSums, margin: float, alpha: float) -> int | None:
    """Estimate how many clusters like these would pass or fail the gate, or None if no number would."""
    passing = sums.worst.bet(LEAD, "tasks").growth_to_prove(1 - margin, alpha)
    growth = passing or sums.best.bet(LAG, "tasks").growth_to_prove(1 + margin, alpha)
    return math.ceil(growth * sums.clusters) if growth else None
