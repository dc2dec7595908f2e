"""What verifying a fabric, or drilling an endpoint, found wrong with a deployment."""

from models.decision.options.workload import Workload
from models.fabric.acceptance.findings import DrillResult
from models.fabric.acceptance.verify import verify_fabric
from models.serving.engine.measured_replica import sold_for


def fault_of(workload: Workload, deployment: str, nodes: int) -> str | None:
    """Describe a failed fabric check or drill of the deployment, if there was one."""
    if gathered := workload.evidence.fabrics.get(deployment):
        sold = sold_for(workload.scenario.deployments[deployment], workload.scenario.catalogue)
        lines = verify_fabric(gathered, sold, across_nodes=nodes > 1).lines
        if failed := [line.check for line in lines if line.status == "fail"]:
            return f"The fabric of {deployment} failed verification: {', '.join(dict.fromkeys(failed))}."
    latest = max(drills_of(workload, deployment), key=lambda drill: drill.started_at, default=None)
    if latest and latest.basis == "measured" and not latest.recovered:
        return f"In its latest drill, {latest.endpoint} never recovered."
    return None


def drills_of(workload: Workload, deployment: str) -> list[DrillResult]:
    running = {name for name, terms in workload.scenario.endpoints.items() if terms.deployment == deployment}
    return [drill for drill in workload.evidence.drills if drill.endpoint in running]
