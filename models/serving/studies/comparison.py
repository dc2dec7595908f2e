"""One model across systems, each at its best layout, and what the fabric is worth between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import System
from models.fabric.wiring.collectives import collective_cost
from models.fabric.wiring.curve import Collective
from models.fabric.wiring.interconnect import Placement, interconnect_of
from models.frozen import Frozen
from models.provenance import Basis
from models.serving.capacity.estimate import estimate_rate
from models.serving.capacity.search import Capacity
from models.serving.deployment import Deployment
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.best_layout import Best, best_layout, layouts
from models.serving.studies.worth import ComparedSystem, Worth, fabric_worth

_SIZES_BYTES = (16 * 2**10, 2**20, 128 * 2**20)
_KINDS: list[tuple[Collective, bool]] = [
    ("all_reduce", True),
    *((each, False) for each in get_args(Collective)),
]


class CollectiveTimes(Frozen):
    collective: Collective
    engine_kernels: bool
    ranks: int
    time_us_by_bytes: dict[int, float]


class Compared(Frozen):
    name: str
    gpu: str
    fabric: str
    collectives: tuple[CollectiveTimes, ...]
    deployment: Deployment | None
    """Its best layout. None where the model fits no layout."""
    capacity: Capacity | None
    """The capacity of one replica."""
    requests_per_s_per_gpu: tuple[float, float, float] | None
    """The low, expected and high figures."""


class SystemComparison(Frozen):
    systems: tuple[Compared, ...]
    worth: tuple[Worth, ...]
    """The first system against each other one."""
    basis: Basis = "modelled"


@dataclass(frozen=True)
class ComparisonQuestion:
    catalogue: Catalogue
    mix: RequestLengths
    slo: Slo
    max_gpus: int
    tp: int | None = None
    """If set, only layouts with this tensor parallelism are tried."""

    def best(self, base: Deployment) -> Best | None:
        return best_layout(base, self.catalogue, self.mix, self.slo, self.max_gpus, self.tp)

    def side(self, base: Deployment) -> ComparedSystem:
        replicas = layouts(base, self.catalogue, self.max_gpus)
        allowed = (each for each in replicas if self.tp in (None, each.deployment.tp))
        offline = max((estimate_rate(each, self.mix, Slo()) / each.gpus for each in allowed), default=0)
        return ComparedSystem(_name(base), self.best(base), offline)


def compare_systems(bases: Sequence[Deployment], question: ComparisonQuestion) -> SystemComparison:
    """Compare deployments that differ in system or fabric, each at its best layout."""
    systems = [_system(base, question.catalogue) for base in bases]
    bests = [question.best(base) for base in bases]
    ranks = min(8, *(system.gpus_per_node for system in systems))
    compared = tuple(
        Compared(
            name=_name(base),
            gpu=system.gpu,
            fabric=system.fabric,
            collectives=_collectives(system, ranks, question.catalogue),
            deployment=best.replica.deployment if best else None,
            capacity=best.capacity if best else None,
            requests_per_s_per_gpu=best.per_gpu if best else None,
        )
        for base, system, best in zip(bases, systems, bests, strict=True)
    )
    worth = (_worth((bases[0], other), question) for other in bases[1:])
    return SystemComparison(systems=compared, worth=tuple(worth))


def _worth(pair: tuple[Deployment, Deployment], question: ComparisonQuestion) -> Worth:
    """Put the GPUs of the faster fabric on the slower one. The reverse cannot be built: PCIe cards take no
    switch."""
    catalogue = question.catalogue
    first, second = sorted(
        pair, key=lambda base: -interconnect_of(_system(base, catalogue), catalogue).fabric.gbyte_s
    )
    system = _system(second, catalogue).model_copy(update={"gpu": _system(first, catalogue).gpu})
    rewired = replace(question, catalogue=replace(catalogue, systems={second.system: system}))
    return fabric_worth(question.side(first), question.side(second), rewired.best(second))


def _system(base: Deployment, catalogue: Catalogue) -> System:
    system = look_up(catalogue.systems, base.system, "system")
    return system.model_copy(update={"fabric": base.fabric or system.fabric})


def _name(base: Deployment) -> str:
    return f"{base.system}:{base.fabric}" if base.fabric else base.system


def _collectives(system: System, ranks: int, catalogue: Catalogue) -> tuple[CollectiveTimes, ...]:
    wiring, times = interconnect_of(system, catalogue), []
    for collective, kernels in _KINDS:
        cost = collective_cost(collective, wiring, Placement(ranks), engine_kernels=kernels)
        timed = {size: cost.time_s(size) * 1e6 for size in _SIZES_BYTES}
        times.append(
            CollectiveTimes(
                collective=collective, engine_kernels=kernels, ranks=ranks, time_us_by_bytes=timed
            )
        )
    return tuple(times)
