"""Everything that is known of one deployment's fabric, put together for the Decision."""

from collections.abc import Sequence

from models.decision.fabrics.job import FabricJob
from models.decision.fabrics.placement import placement_of
from models.decision.fabrics.shortfall import shortfall_of
from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.faults import drills_of
from models.decision.options.workload import Workload
from models.evidence.sweep import SweepResult
from models.fabric.acceptance.advice import WorkloadKind
from models.fabric.acceptance.checklist import PendingPurchase, checklist_for
from models.fabric.acceptance.findings import DrillResult, FabricProof, Verification
from models.fabric.acceptance.verify import verify_fabric
from models.fabric.readers.drawing import draw_matrix
from models.fabric.readers.gathered import Gathered
from models.serving.engine.measured_replica import sold_for
from models.serving.engine.replica import Replica, lay_out
from models.serving.studies.across_nodes import differ_only_in_placement


def fabric_proofs(
    workload: Workload, deployments: list[DeploymentCapacity], *, api_first: bool
) -> tuple[FabricProof, ...]:
    scenario, evidence = workload.scenario, workload.evidence
    return tuple(
        prove_fabric(
            FabricJob(
                name=capacity.name,
                deployment=capacity.replica.deployment,
                catalogue=scenario.catalogue,
                mix=capacity.mix,
                slo=scenario.sizing_slo,
                load=workload.load,
                costs=scenario.costs,
                simulate=scenario.simulate,
            ),
            evidence.fabrics.get(capacity.name),
            sweeps=evidence.sweeps,
            drills=drills_of(workload, capacity.name),
            api_first=api_first,
        )
        for capacity in deployments
        if capacity.mix
    )


def prove_fabric(
    job: FabricJob,
    gathered: Gathered | None,
    *,
    sweeps: Sequence[SweepResult] = (),
    drills: Sequence[DrillResult] = (),
    api_first: bool = False,
    across_nodes: bool = False,
) -> FabricProof:
    """Gather what is known of a deployment's fabric, and the checklist that follows from it.

    `sweeps` are all of the experiment's, and `drills` only those of this deployment's endpoints.
    `api_first` says that the verdict is against self-hosting. `across_nodes` asks for the network to be
    proven whatever the layout.
    """
    sold, replica = sold_for(job.deployment, job.catalogue), lay_out(job.deployment, job.catalogue)
    across_nodes = across_nodes or replica.nodes > 1
    verification = _verified(job, gathered, across_nodes) if gathered else None
    matrix = gathered.weakest_matrix if gathered else None
    purchase = PendingPurchase(
        sold=sold,
        kind="api_first" if api_first else _kind(job, replica),
        group=replica.placement,
        gathered=gathered or Gathered(),
        verification=verification,
        drills=drills,
        swept_requests_per_s=_swept_rate(job, sweeps),
    )
    return FabricProof(
        deployment=job.name,
        system=sold.name,
        drawing=draw_matrix(matrix) if matrix else sold.draw(replica.nodes),
        drawing_basis="measured" if matrix else "assumed",
        verification=verification,
        placement=placement_of(job, gathered, sweeps),
        drills=tuple(drills),
        checklist=checklist_for(purchase),
    )


def _verified(job: FabricJob, gathered: Gathered, across_nodes: bool) -> Verification:
    verification = verify_fabric(gathered, sold_for(job.deployment, job.catalogue), across_nodes=across_nodes)
    shortfall = shortfall_of(job, gathered) if verification.status == "fail" else None
    return verification.model_copy(update={"shortfall": shortfall})


def _kind(job: FabricJob, replica: Replica) -> WorkloadKind:
    if replica.gpus == 1:
        return "one_gpu"
    if job.load.shape.deadline_hours is not None:
        return "batch"
    if job.deployment.ep > 1:
        return "expert_parallel"
    return "across_nodes" if replica.nodes > 1 else "tensor_parallel"


def _swept_rate(job: FabricJob, sweeps: Sequence[SweepResult]) -> float | None:
    real = [
        sweep
        for sweep in sweeps
        if sweep.deployment_name == job.name and sweep.conclusive and not sweep.emulated
        if sweep.deployment and sweep.deployment.nodes == job.deployment.nodes
        if differ_only_in_placement(sweep.deployment, job.deployment)
    ]
    return max(real, key=lambda sweep: sweep.measured_at).low_requests_per_s if real else None
