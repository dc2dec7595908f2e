"""Two candidates compared with each other, on the tasks that both answered."""

from models.frozen import Frozen
from models.interval import Interval


class ComparedCandidate(Frozen):
    endpoint: str
    model: str
    acceptance: float
    only_accepted: int
    """The tasks on which it was accepted and the other was not."""
    median_latency_ms: float | None
    """On the paired sample, where a trial endpoint is nearly idle."""
    option: str | None
    """The label of the cheapest option that has its quality."""
    monthly_usd: float | None
    cost_per_accepted_usd: float | None


class HeadToHead(Frozen):
    experiment: str
    tasks: int
    first: ComparedCandidate
    second: ComparedCandidate
    difference: Interval
    """The first's acceptance less the second's."""
    better: str | None
    """The one whose acceptance is surely higher, if either."""
    sentence: str
    emulated: bool
