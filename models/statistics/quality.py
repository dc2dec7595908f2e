"""The quality gate, which the verdict and the routing policies share."""

from typing import Literal

from models.interval import Interval
from models.statistics.intervals import MIN_CLUSTERS, acceptance_difference
from models.statistics.sums import PairSums

Status = Literal["pass", "fail", "unsure"]


def quality_status(difference: Interval | None, margin: float) -> Status:
    """Say on which side of the margin an acceptance difference lies."""
    if difference is None:
        return "unsure"
    return "pass" if difference.low > -margin else "fail" if difference.high < -margin else "unsure"


def quality_so_far(sums: PairSums, margin: float, alpha: float) -> Status:
    """Test a sample of any size. A candidate with no accepted answer does not pass."""
    status = quality_status(acceptance_difference(sums, alpha), margin)
    return "unsure" if status == "pass" and not sums.candidate_accepted else status


def proven_quality(sums: PairSums, margin: float, alpha: float) -> Status:
    """Test a sample, and stay unsure while it is too small to trust."""
    return quality_so_far(sums, margin, alpha) if sums.clusters >= MIN_CLUSTERS else "unsure"
