"""The layout that gets the most from each GPU: screened by formula, settled by simulation."""

from typing import NamedTuple

from models.serving.capacity.search import Capacity, capacity
from models.serving.engine.replica import Replica
from models.serving.engine.step import Batch, steps_for
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.layout_search import AS_GOOD, LayoutSearch

_MOST_SIMULATED = 5


class Best(NamedTuple):
    replica: Replica
    capacity: Capacity

    @property
    def per_gpu(self) -> tuple[float, float, float]:
        """The low, expected and high requests a second for each GPU."""
        found = self.capacity
        low, expected, high = map(
            self.replica.per_gpu, (found.low_requests_per_s, found.requests_per_s, found.high_requests_per_s)
        )
        return low, expected, high


def best_layout(search: LayoutSearch, sample: RequestLengths, slo: Slo) -> Best | None:
    """Find the best layout, or None if nothing fits.

    If nothing meets the SLO it is the quickest layout, whose capacity says why.
    """
    rated = search.rated(sample, slo)
    rated.sort(key=lambda each: (-each.per_node, _lone_request_s(each.replica, sample)))
    tried: list[Best] = []
    most = 0.0
    for replica, rate in rated[:_MOST_SIMULATED]:
        # The formula errs high, so a layout that it puts well below one simulated cannot win.
        if replica.per_gpu(rate) < 0.8 * most:
            break
        tried.append(Best(replica, capacity(replica, sample, slo)))
        most = max(most, tried[-1].per_gpu[1])
    if not most:
        return min(tried, key=lambda each: _lone_request_s(each.replica, sample), default=None)
    close = [each for each in tried if each.per_gpu[1] >= AS_GOOD * most]
    return min(close, key=lambda each: (each.replica.gpus, -each.per_gpu[1]))


def _lone_request_s(replica: Replica, sample: RequestLengths) -> float:
    lengths = sample.lengths
    prefill = replica.prefill_worker.step_time(Batch(0, 0, lengths.fresh_tokens, lengths.prefill_context, 1))
    step = replica.step_time(Batch(1, lengths.decode_context))
    return prefill.total_s + steps_for(replica.step_model, lengths.output_tokens) * step.total_s
