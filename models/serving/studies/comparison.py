"""One model across systems, each at its best layout, and what the fabric is worth between two of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS, System
from models.fabric.wiring.collectives import collective_cost
from models.fabric.wiring.curve import Collective
from models.fabric.wiring.interconnect import Placement, interconnect_of
from models.frozen import Frozen
from models.provenance import Basis
from models.serving.capacity.search import Capacity
from models.serving.deployment import Deployment
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.best_layout import best_layout
from models.serving.studies.engine_commands import engine_commands
from models.serving.studies.frontier import Frontiers, PricedSystem, frontiers_of
from models.serving.studies.layout_search import SearchLimits, like_of, search_of
from models.serving.studies.worth import ComparedSystem, Worth, fabric_worth

_RACK_RANKS = 32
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
    commands: tuple[str, ...]
    """What starts one replica of that layout."""


class SystemComparison(Frozen):
    systems: tuple[Compared, ...]
    worth: tuple[Worth, ...]
    """The first system against each other one."""
    frontiers: Frontiers | None
    """At the catalogue's rents. Null unless two of the systems have a rent and can run the model."""
    basis: Basis = "modelled"


@dataclass(frozen=True)
class ComparisonQuestion:
    catalogue: Catalogue
    mix: RequestLengths
    slo: Slo
    limits: SearchLimits

    def side(self, base: Deployment) -> ComparedSystem:
        search = search_of(base, self.catalogue, self.limits)
        offline = search.best(self.mix, Slo())
        offline_rate = offline.replica.per_gpu(offline.requests_per_s) if offline else 0
        return ComparedSystem(_name(base), best_layout(search, self.mix, self.slo), offline_rate)


def compare_systems(bases: Sequence[Deployment], question: ComparisonQuestion) -> SystemComparison:
    """Compare deployments that differ in system or fabric, each at its best layout."""
    systems = [_system(base, question.catalogue) for base in bases]
    sides = {base: question.side(base) for base in bases}
    bests = [sides[base].best for base in bases]
    sizes = [system.gpus_per_node for system in systems]
    # A rack differs from servers only over more GPUs than a server holds.
    ranks = min(_RACK_RANKS, max(sizes)) if max(sizes) > MAX_SERVER_GPUS else min(8, *sizes)
    compared = tuple(
        Compared(
            name=_name(base),
            gpu=system.gpu,
            fabric=system.fabric,
            collectives=_collectives(system, ranks, question.catalogue),
            deployment=best.replica.deployment if best else None,
            capacity=best.capacity if best else None,
            requests_per_s_per_gpu=best.per_gpu if best else None,
            commands=engine_commands(best.replica) if best else (),
        )
        for base, system, best in zip(bases, systems, bests, strict=True)
    )
    worth = (_worth((bases[0], other), sides, question) for other in bases[1:])
    priced = [
        PricedSystem(
            _name(base), like_of(base, question.catalogue), question.limits, rent.value, "on-demand rent"
        )
        for base, system in zip(bases, systems, strict=True)
        if (rent := system.rent_usd_per_gpu_hour) and rent.value
    ]
    frontiers = frontiers_of(priced, question.mix, question.slo)
    return SystemComparison(systems=compared, worth=tuple(worth), frontiers=frontiers)


def _worth(
    pair: tuple[Deployment, Deployment],
    sides: Mapping[Deployment, ComparedSystem],
    question: ComparisonQuestion,
) -> Worth:
    """Put the GPUs of the faster fabric on the slower one. The reverse cannot be built: PCIe cards take no
    switch."""
    catalogue = question.catalogue
    fabrics = {base: interconnect_of(_system(base, catalogue), catalogue).fabric for base in pair}
    first, second = sorted(pair, key=lambda base: (-fabrics[base].gbyte_s, -fabrics[base].domain))
    system = _system(second, catalogue).model_copy(update={"gpu": _system(first, catalogue).gpu})
    rewired = search_of(second, replace(catalogue, systems={second.system: system}), question.limits)
    return fabric_worth(sides[first], sides[second], best_layout(rewired, question.mix, question.slo))


def _system(base: Deployment, catalogue: Catalogue) -> System:
    system = look_up(catalogue.systems, base.system, "system")
    return system.model_copy(update={"fabric": base.fabric or system.fabric})


def _name(base: Deployment) -> str:
    return f"{base.system}:{base.fabric}" if base.fabric else base.system


def _collectives(system: System, ranks: int, catalogue: Catalogue) -> tuple[CollectiveTimes, ...]:
    wiring, times = interconnect_of(system, catalogue), []
    placement = Placement(ranks, math.ceil(ranks / system.gpus_per_node))
    for collective, kernels in _KINDS:
        cost = collective_cost(collective, wiring, placement, engine_kernels=kernels)
        timed = {size: cost.time_s(size) * 1e6 for size in _SIZES_BYTES}
        times.append(
            CollectiveTimes(
                collective=collective, engine_kernels=kernels, ranks=ranks, time_us_by_bytes=timed
            )
        )
    return tuple(times)
