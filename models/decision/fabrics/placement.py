"""A deployment inside one node against across nodes: from two sweeps where there are two, else modelled."""

import math
from collections.abc import Sequence

from models.decision.fabrics.job import FabricJob
from models.evidence.sweep import SweepResult
from models.fabric.acceptance.findings import Placed, PlacementComparison
from models.fabric.readers.gathered import Gathered
from models.serving.engine.measured_replica import resolve_found
from models.serving.engine.replica import lay_out
from models.serving.studies.across_nodes import (
    compare_placements,
    differ_only_in_placement,
    other_placement,
    placed,
)

_LENGTH_TOLERANCE = 0.15


def placement_of(
    job: FabricJob, gathered: Gathered | None, sweeps: Sequence[SweepResult] = ()
) -> PlacementComparison | None:
    """Compare one node with several. None if the replica has one GPU, or more than a node holds."""
    return _swept(job, sweeps) or _modelled(job, gathered)


def _modelled(job: FabricJob, gathered: Gathered | None) -> PlacementComparison | None:
    replica = resolve_found(job.deployment, job.catalogue, gathered)
    if not (other := other_placement(replica)):
        return None
    one, two = (
        placed(job.name, each, job.requests_per_s(each), "modelled")
        for each in (replica, resolve_found(other, job.catalogue, gathered))
    )
    return compare_placements(one, two)


def _swept(job: FabricJob, sweeps: Sequence[SweepResult]) -> PlacementComparison | None:
    inside: list[tuple[SweepResult, Placed]] = []
    across: list[tuple[SweepResult, Placed]] = []
    for sweep in sorted(sweeps, key=lambda each: (each.emulated, -each.measured_at)):
        if (found := _placed(job, sweep)) is not None:
            (inside if found.nodes == 1 else across).append((sweep, found))
    pairs = (
        compare_placements(one, other)
        for first, one in inside
        for second, other in across
        if _same_load(first, second)
    )
    return next(pairs, None)


def _placed(job: FabricJob, sweep: SweepResult) -> Placed | None:
    exact = sweep.conclusive and not sweep.lower_bound
    if not (exact and sweep.deployment and differ_only_in_placement(sweep.deployment, job.deployment)):
        return None
    if sweep.deployment.network and sweep.deployment.network.lower() not in map(
        str.lower, job.catalogue.networks
    ):
        return None
    name, replica = sweep.deployment_name or sweep.endpoint, lay_out(sweep.deployment, job.catalogue)
    return placed(name, replica, sweep.requests_per_s, "emulated" if sweep.emulated else "measured")


def _same_load(one: SweepResult, other: SweepResult) -> bool:
    lengths = ((one.input_tokens, other.input_tokens), (one.output_tokens, other.output_tokens))
    alike = all(math.isclose(*pair, rel_tol=_LENGTH_TOLERANCE) for pair in lengths)
    return alike and (one.slo, one.emulated) == (other.slo, other.emulated)
