"""How far a prediction may be off: the model's held-out error, widened where no measurement backs it."""

import math
from typing import Literal, NamedTuple

from models.catalogue.shipped import shipped_table
from models.serving.engine.replica import Replica

Metric = Literal["throughput", "tpot", "ttft"]

_WIDENING = 1.5
"""How much each reason to extrapolate widens a range, on a log scale. Holding out a GPU family does as
much."""


class Spread(NamedTuple):
    """Measured over predicted was between these on 80% of held-out rows of the same kind."""

    low: float
    high: float


def error_class(replica: Replica) -> str:
    """The kind of replica whose held-out errors apply to this one."""
    if replica.early_engine:
        return "early"
    if replica.nodes > 1 or (
        replica.deployment.tp > 1 and not replica.wiring.stays_on_links(replica.placement)
    ):
        return "pcie"
    return "moe" if replica.model.experts else "dense"


def extrapolations(replica: Replica) -> tuple[str, ...]:
    """Why no measurement backs this replica's figures. Empty where some do."""
    reasons = {
        "it crosses nodes": replica.nodes > 1,
        "the hardware is preliminary": replica.preliminary,
        f"no serving measurement covers {replica.system.gpu}": not replica.gpu.measured,
        "no measurement covers its fabric": replica.gpus > 1 and not _fabric_measured(replica),
        "no measurement covers a replica of more than 8 GPUs": replica.gpus > 8 and replica.nodes == 1,
    }
    return tuple(reason for reason, holds in reasons.items() if holds)


def _fabric_measured(replica: Replica) -> bool:
    return replica.wiring.fabric.measured or bool(replica.wiring.curves)


def spread(replica: Replica, metric: Metric) -> Spread:
    """The factors between which a measurement of this replica is likely to lie."""
    low, high = shipped_table("fitted", "ranges")[error_class(replica)][metric]
    # Independent doubts add in quadrature.
    widening = math.sqrt(1 + (_WIDENING**2 - 1) * len(extrapolations(replica)))
    return Spread(low**widening, high**widening)
