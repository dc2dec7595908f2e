"""One replica under rising load, and where the time of its steps goes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from models.decision.results.decision import Decision
from models.decision.results.engineering import DeploymentFigures
from models.evidence import sweep
from models.provenance import Basis
from models.serving.capacity import load_curve
from tui.report.charts.curves import Axis, Curve, curves
from tui.report.charts.rows import stacks
from tui.report.charts.spec import HALF_WIDTH
from tui.report.content import cells
from tui.report.document import Block, Cell, Chart, Charts, Key, Paragraph, Table, Topic, clipped
from tui.report.palette import ACCENT, API, PALE_ACCENT, SERIES

STEP_PARTS = {"Compute": ACCENT, "Memory": PALE_ACCENT, "Communication": SERIES[1], "Overhead": API}


class _Series(NamedTuple):
    deployment: str
    basis: Basis
    points: Sequence[sweep.SweptPoint | load_curve.ModelledPoint]
    colour: str


def load_topics(decision: Decision) -> Iterator[Topic]:
    named = decision.headline.deployment if decision.headline else None
    drawn = sorted(decision.deployments, key=lambda each: each.name != named)
    series = [one for each, colour in zip(drawn, SERIES, strict=False) for one in _series(each, colour)]
    if series:
        yield Topic("Load curve", tuple(_curves(series, decision)))
    if steps := _steps(decision):
        yield Topic("Where a step's time goes", (Charts((steps,)),), "modelled")


def _series(each: DeploymentFigures, colour: str) -> Iterator[_Series]:
    if each.sweep and each.sweep.curve:
        points = sorted(each.sweep.curve, key=lambda point: point.requests_per_s)
        yield _Series(each.name, "emulated" if each.sweep.emulated else "measured", points, colour)
    if each.modelled and each.modelled.curve:
        yield _Series(each.name, "modelled", each.modelled.curve, colour)


def _curves(series: list[_Series], decision: Decision) -> Iterator[Block]:
    yield Paragraph(
        "One replica under steady random arrivals. Its capacity is the highest load that meets the SLO."
    )
    slo = decision.slo
    first = _chart(
        "First token, p99 in ms", "ttft_p99_ms", slo.ttft_ms if slo else None, series, _points(series)
    )
    later = _chart("Per token, p99 in ms", "tpot_p99_ms", slo.tpot_ms if slo else None, series, None)
    legend = tuple(
        Key(f"{clipped(each.deployment, 30)}, {each.basis}", each.colour, each.basis == "modelled")
        for each in series
    )
    if charts := tuple(chart for chart in (first, later) if chart):
        yield Charts(charts, legend)
    remarks = [
        f"Sweep of {each.name}: {warning}"
        for each in decision.deployments
        if each.sweep
        for warning in each.sweep.warnings
    ]
    yield from (Paragraph(remark, aside=True) for remark in remarks)


def _chart(
    title: str, timing: str, limit_ms: float | None, series: list[_Series], data: Table | None
) -> Chart | None:
    drawn = [
        Curve(
            [(point.requests_per_s, time_ms) for point in each.points if (time_ms := getattr(point, timing))],
            each.colour,
            dashed=each.basis == "modelled",
            dotted=each.basis != "modelled",
        )
        for each in series
    ]
    if not any(curve.points for curve in drawn):
        return None
    time = Axis("number", log=True, marks=[(limit_ms, "SLO")] if limit_ms else [])
    return Chart(
        title, curves(drawn, Axis("number", "requests a second"), time, (HALF_WIDTH, 190)), data=data
    )


def _points(series: list[_Series]) -> Table:
    rows: Iterator[tuple[Cell, ...]] = (
        (
            each.deployment,
            cells.basis(each.basis),
            cells.number(point.requests_per_s),
            cells.share(point.attainment),
            *map(cells.duration, (point.ttft_p99_ms, point.tpot_p99_ms)),
        )
        for each in series
        for point in each.points
    )
    headers = (
        "Deployment",
        "Basis",
        "Requests a second",
        "Within the SLO",
        "First token, p99",
        "Per token, p99",
    )
    return cells.table(headers, rows, names=3)


def _steps(decision: Decision) -> Chart | None:
    rows = [
        (each.name, (step.compute_ms, step.memory_ms, step.communication_ms, step.overhead_ms))
        for each in decision.deployments
        if each.modelled and (step := each.modelled.step)
    ]
    if not rows:
        return None
    data = cells.table(
        ("Deployment", *STEP_PARTS), ((name, *map(cells.duration, parts)) for name, parts in rows)
    )
    legend = tuple(Key(*part) for part in STEP_PARTS.items())
    return Chart(
        "A mean step at capacity", stacks(rows, list(STEP_PARTS.values()), "milliseconds"), legend, data
    )
