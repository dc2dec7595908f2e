"""How far a prediction may be off: the model's held-out error, widened where no measurement backs it."""

import math
from typing import Literal, NamedTuple

from models.catalogue.shipped import shipped_table
from models.serving.engine.replica import Replica

Metric = Literal["throughput", "tpot", "ttft"]

_RECENT_MONTHS = 6
_WIDENING = 1.5
"""How much each reason to extrapolate widens a range, on a log scale. Holding out a GPU family does as
much."""


class Spread(NamedTuple):
    """Measured over predicted was between these on 80% of held-out rows of the same kind."""

    low: float
    high: float


def error_class(replica: Replica, load: str = "") -> str:
    """The kind of run whose held-out errors apply to this replica, under a benchmark's `load` if any."""
    if load == "burst":
        return "burst"
    if replica.early_engine:
        return "early"
    if replica.deployment.prefill:
        return "pools"
    if replica.nodes > 1 or (replica.deployment.tp > 1 and not replica.on_links):
        return "pcie"
    if not replica.model.experts:
        return "dense"
    return "moe" if replica.engine_months < _RECENT_MONTHS else "older_moe"


def extrapolations(replica: Replica) -> tuple[str, ...]:
    """Why no measurement backs this replica's figures. Empty where some do."""
    model, deployment = replica.model, replica.deployment
    widest = max(replica.prefill_worker, replica.decode_worker, key=lambda worker: worker.gpus)
    # Wide experts were measured in racks. Few workers spanned nodes, and all pools met over RDMA.
    reasons = {
        "it crosses nodes": widest.nodes > 1 or (replica.nodes > 1 and not replica.wiring.network.rdma),
        "no measurement covers pools for a dense model": bool(deployment.prefill) and not model.experts,
        "no measurement covers this kind of draft model": deployment.draft_tokens > 0
        and not model.draft_layers,
        "few measurements cover sparse or linear attention": bool(model.index_top_k)
        or replica.stack.recurrent_layers,
        "the hardware is preliminary": replica.preliminary,
        f"no serving measurement covers {replica.system.gpu}": not replica.gpu.measured,
        "no measurement covers its fabric": replica.gpus > 1 and not _fabric_measured(replica),
        "no measurement covers tensor or pipeline parallelism over more than 8 GPUs": widest.gpus > 8
        and widest.nodes == 1
        and not widest.deployment.attention_dp,
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def _fabric_measured(replica: Replica) -> bool:
    return replica.wiring.fabric.measured or bool(replica.wiring.curves)


def spread(replica: Replica, metric: Metric, load: str = "") -> Spread:
    """The factors between which a measurement of this replica is likely to lie."""
    low, high = shipped_table("fitted", "ranges")[error_class(replica, load)][metric]
    # Independent doubts add in quadrature.
    widening = math.sqrt(1 + (_WIDENING**2 - 1) * len(extrapolations(replica)))
    return Spread(low**widening, high**widening)
