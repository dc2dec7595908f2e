"""The layout that gets the most from each GPU: screened by formula, settled by simulation."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from models.catalogue.catalogue import Catalogue, look_up
from models.serving.capacity.estimate import estimate_rate
from models.serving.capacity.search import Capacity, capacity
from models.serving.deployment import Deployment
from models.serving.engine.layout import layout_problem
from models.serving.engine.replica import MIN_KV_TOKENS, Replica, lay_out
from models.serving.engine.step import Batch
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

_WAYS = (1, 2, 4, 8, 16, 32, 64)
_MAX_STAGES = 8


def layouts(base: Deployment, catalogue: Catalogue, max_gpus: int = 16) -> Iterator[Replica]:
    """Yield `base` at each layout, in powers of two, that divides the model and fits in memory."""
    model = catalogue.architecture(base.model, "model")
    system = look_up(catalogue.systems, base.system, "system")
    for tp, pp in product(_WAYS, _WAYS):
        if tp * pp > max_gpus or pp > _MAX_STAGES:
            continue
        expert_splits = [(1, False), (tp, False), (tp, True)] if model.experts and tp > 1 else [(1, False)]
        for ep, attention_dp in expert_splits:
            layout = {"tp": tp, "pp": pp, "ep": ep, "attention_dp": attention_dp, "nodes": None}
            deployment = base.model_copy(update=layout)
            if layout_problem(model, deployment, system.gpus_per_node) is None:
                replica = lay_out(deployment, catalogue)
                if replica.kv_tokens >= MIN_KV_TOKENS:
                    yield replica


_MOST_SIMULATED = 5
AS_GOOD = 0.95
"""A smaller replica this close to the best is chosen instead: the gap is well inside the model's error."""


class Best(NamedTuple):
    replica: Replica
    capacity: Capacity

    @property
    def per_gpu(self) -> tuple[float, float, float]:
        """The low, expected and high requests a second for each GPU."""
        found, gpus = self.capacity, self.replica.gpus
        return found.low_requests_per_s / gpus, found.requests_per_s / gpus, found.high_requests_per_s / gpus


def best_layout(
    base: Deployment,
    catalogue: Catalogue,
    sample: RequestLengths,
    slo: Slo,
    max_gpus: int,
    tp: int | None = None,
) -> Best | None:
    """Find the best layout, or None if nothing fits.

    If nothing meets the SLO it is the quickest layout, whose capacity says why.
    """
    replicas = [each for each in layouts(base, catalogue, max_gpus) if tp in (None, each.deployment.tp)]
    estimates = {replica: estimate_rate(replica, sample, slo) / replica.gpus for replica in replicas}
    replicas.sort(key=lambda replica: (-estimates[replica], _lone_request_s(replica, sample)))
    tried: list[Best] = []
    most = 0.0
    for replica in replicas[:_MOST_SIMULATED]:
        # The formula errs high, so a layout that it puts well below one simulated cannot win.
        if estimates[replica] < 0.8 * most:
            break
        tried.append(Best(replica, capacity(replica, sample, slo)))
        most = max(most, tried[-1].per_gpu[1])
    if not most:
        return min(tried, key=lambda each: _lone_request_s(each.replica, sample), default=None)
    close = [each for each in tried if each.per_gpu[1] >= AS_GOOD * most]
    return min(close, key=lambda each: (each.replica.gpus, -each.per_gpu[1]))


def _lone_request_s(replica: Replica, sample: RequestLengths) -> float:
    lengths = sample.lengths
    prefill = replica.step_time(Batch(0, 0, lengths.fresh_tokens, lengths.prefill_context, 1))
    return (
        prefill.total_s + lengths.output_tokens * replica.step_time(Batch(1, lengths.decode_context)).total_s
    )
