"""The demand and the deployments, as a Decision shows them."""

from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.sweep_match import mean_lengths
from models.decision.options.workload import Workload
from models.decision.results.engineering import DeploymentFigures
from models.decision.results.notes import DemandFigures
from models.decision.results.options import Progress, Reason
from models.decision.verdict.bills import bill_today_usd
from models.economics.arrivals import DAY_S
from models.economics.shape import mean_day


def demand_figures(workload: Workload, fleet_share: float) -> DemandFigures:
    load, tokens, spend = workload.load, workload.tokens, workload.evidence.spend
    unmirrorable_usd = spend.unmirrorable_usd if spend.unmirrorable_tasks else 0
    known = spend.served_usd and unmirrorable_usd is not None
    return DemandFigures(
        requests_per_day=workload.requests_per_s * DAY_S if workload.requests_per_s else None,
        monthly_api_usd=bill_today_usd(workload),
        spread=load.spread,
        peak_to_mean=load.shape.peak,
        by_hour=tuple(mean_day(load.shape.hourly_mean).tolist()),
        growth_per_year=workload.demand.growth_per_year,
        deadline_hours=workload.demand.deadline_hours,
        input_tokens=tokens.input if tokens else None,
        output_tokens=tokens.output if tokens else None,
        days_seen=load.days_seen,
        unmirrorable_share=workload.unmirrorable_share,
        unmirrorable_spend_share=(unmirrorable_usd or 0) / (spend.served_usd or 1) if known else None,
        fleet_share=fleet_share,
        basis=load.volume_basis,
        shape_basis=load.shape_basis,
        shape_source=load.shape_source,
    )


def deployment_figures(capacity: DeploymentCapacity) -> DeploymentFigures:
    replica = capacity.replica
    reads, writes = mean_lengths(capacity.mix) if capacity.mix else (None, None)
    return DeploymentFigures(
        name=capacity.name,
        deployment=replica.deployment,
        layout=replica.deployment.layout,
        gpu=replica.system.gpu,
        fabric=replica.system.fabric,
        network=replica.system.network,
        nodes_per_replica=replica.nodes,
        replicas_per_node=replica.replicas_per_node,
        quality_from=capacity.arm,
        input_tokens=reads,
        output_tokens=writes,
        requests_per_s=capacity.rate,
        basis=capacity.basis,
        source=capacity.source,
        modelled=capacity.modelled,
        sweep=capacity.sweep,
    )


def progress_of(workload: Workload, clusters: int, reasons: tuple[Reason, ...]) -> Progress:
    """How far the sample is from settling the verdict, and how long that will take at today's pace."""
    refused = any(reason.status == "fail" for reason in reasons)
    doubts = [] if refused else [reason for reason in reasons if reason.status == "unsure"]
    wanted = [reason.more_clusters for reason in doubts if reason.more_clusters]
    stuck = not wanted and any(reason.topic in ("quality", "cost") for reason in doubts)
    more, pace = max(wanted, default=0), workload.evidence.paired_clusters_per_hour
    return Progress(
        clusters=clusters,
        clusters_needed=None if stuck else clusters + more,
        share=None if stuck else clusters / max(1, clusters + more),
        more_hours=more / pace if pace and not stuck else None,
        conditions_met=sum(reason.status == "pass" for reason in reasons),
        conditions=len(reasons),
    )
