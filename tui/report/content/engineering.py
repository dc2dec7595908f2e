"""What exactly would run, how much load it takes, and how it fails."""

from collections.abc import Iterator
from dataclasses import replace

from models.catalogue.hardware import node_noun
from models.decision.results.decision import Decision
from models.decision.results.engineering import DeploymentFigures
from models.decision.results.options import Option
from models.evidence.experiment import Percentiles
from models.fabric.acceptance.findings import DrillResult
from models.wording import counted, significant
from tui.report.content import cells
from tui.report.content.fabric import fabric_topics
from tui.report.content.load import load_topics
from tui.report.document import Block, Bullets, Cell, Paragraph, Topic
from tui.terminal import figures

DEPLOYMENTS_ABREAST = 3


def engineering_topics(decision: Decision) -> Iterator[Topic]:
    if decision.deployments:
        yield Topic("Deployments", tuple(_deployments(decision)))
    yield from load_topics(decision)
    if any(arm.latency for arm in decision.arms.values()):
        yield Topic("Latency", tuple(_latency(decision)))
    yield from fabric_topics(decision)
    if decision.deployments or decision.drills:
        yield Topic("Failure drills", tuple(_drills(decision.drills)))


def _deployments(decision: Decision) -> Iterator[Block]:
    if (own := decision.headline) and own.fleet:
        yield Paragraph(_fleet(own))
    for start in range(0, len(decision.deployments), DEPLOYMENTS_ABREAST):
        abreast = decision.deployments[start : start + DEPLOYMENTS_ABREAST]
        columns = [_facts(each) for each in abreast]
        rows = ((fact, *(column[fact] for column in columns)) for fact in columns[0])
        table = cells.table(("Deployment", *(each.name for each in abreast)), rows)
        yield replace(table, numeric=(False,) * len(table.headers))


def _fleet(own: Option) -> str:
    assert own.fleet
    unit = node_noun(own.fleet.gpus // own.fleet.nodes)
    spares = f", {own.fleet.spare_nodes} of them spare" if own.fleet.spare_nodes else ""
    share = figures.percent(own.fleet.overflow_share)
    overflow = f" The API serves {share} of tasks in the first year." if own.overflow else ""
    return (
        f"The verdict is about {counted(own.fleet.replicas, 'replica')} of {own.deployment} on "
        f"{counted(own.fleet.nodes, unit)}{spares}, at {figures.usd(own.price_usd)} a {unit}.{overflow}"
    )


def _facts(each: DeploymentFigures) -> dict[str, Cell]:
    setup = each.deployment
    batch = f"{setup.max_batch:,} requests" if setup.max_batch else "default batch"
    step = f"; {setup.max_step_tokens:,} tokens a step" if setup.max_step_tokens else ""
    return {
        "Model": setup.model,
        "Precision": f"{setup.dtype} weights, {setup.kv_dtype} KV cache",
        "Engine": f"{setup.engine}; {batch}{step}",
        "System": f"{setup.system} ({each.gpu})",
        "Fabric and network": f"{each.fabric}; {each.network}",
        "Layout": f"{each.layout}, over {each.nodes_per_replica} nodes"
        if each.nodes_per_replica > 1
        else f"{each.layout}, {counted(each.replicas_per_node, 'replica')} a node",
        "Quality from": each.quality_from,
        "Mean tokens": f"{figures.count(each.input_tokens)} in, {figures.count(each.output_tokens)} out",
        "Requests a second per replica": cells.number(each.requests_per_s),
        "Basis": cells.basis(each.basis),
        "Source": each.source,
    }


def _latency(decision: Decision) -> Iterator[Block]:
    yield Paragraph(
        "On the paired sample. A trial endpoint is nearly idle there, so this says nothing of capacity."
    )
    rows = (
        (
            name,
            *_percentiles(arm.ttft),
            *_percentiles(arm.tpot),
            *_percentiles(arm.latency),
            cells.count(arm.late) if decision.slo else "",
            cells.basis(arm.basis),
        )
        for name, arm in decision.arms.items()
        if arm.latency
    )
    timings = (
        f"{what}, {which}" for what in ("First token", "Per token", "Reply") for which in ("p50", "p99")
    )
    yield cells.table(("Endpoint", *timings, "Late tasks", "Basis"), rows)


def _percentiles(timing: Percentiles | None) -> tuple[Cell, Cell]:
    median, tail = (timing.p50_ms, timing.p99_ms) if timing else (None, None)
    return cells.duration(median), cells.duration(tail)


def _drills(drills: tuple[DrillResult, ...]) -> Iterator[Block]:
    if not drills:
        yield Paragraph("None was run. `breakeven drill` shows what a failure does to requests under load.")
        return
    rows = (
        (
            each.endpoint,
            each.fault,
            *map(cells.count, (each.requests, each.errors, each.late, each.overflowed, each.lost)),
            cells.usd(each.overflow_cost_usd),
            _recovery(each),
            cells.basis(each.basis),
        )
        for each in drills
    )
    counts = ("Requests", "Failed", "Late", "Sent on", "Lost")
    yield cells.table(("Endpoint", "Fault", *counts, "Cost of overflow", "Recovery", "Basis"), rows, names=2)
    if notes := [text for each in drills for text in (each.summary, *each.warnings) if text]:
        yield Bullets(tuple(notes))


def _recovery(drill: DrillResult) -> Cell:
    if not drill.disturbed:
        return "undisturbed"
    if not drill.recovered:
        return cells.status("never")
    return cells.figure(drill.recovery_s, "number", lambda seconds: f"{significant(seconds, 2)} s")
