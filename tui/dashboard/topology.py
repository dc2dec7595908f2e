"""The fourth tab: each deployment's fabric, where its time goes, what it can serve, and what was verified."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult

from models.decision.results.decision import Decision
from models.decision.results.engineering import DeploymentFigures
from models.evidence.sweep import SweptPoint
from models.fabric.acceptance.findings import FabricProof
from models.interval import Interval
from models.serving.capacity.load_curve import ModelledPoint
from models.serving.slo import Slo
from tui.dashboard.data import DashboardData
from tui.dashboard.page import Page, SideBySide
from tui.dashboard.widgets.bars import Bar, Bars
from tui.dashboard.widgets.chart import LineChart
from tui.dashboard.widgets.panel import Panel, spaced
from tui.dashboard.widgets.table import Cell, SortableTable, TableRow
from tui.terminal.console import plain
from tui.terminal.drawing import ChartLine, Drawing
from tui.terminal.figures import UNKNOWN, compact, duration, percent, usd
from tui.terminal.tables import figures_table

_HEADERS = ("Deployment", "System", "Layout", "Evidence", "Requests/s a replica")
_HIGHEST_OVER_SLO = 2


class TopologyPage(Page):
    TITLE = "Topology"
    EXPLANATIONS = {
        "Requests/s a replica": "The highest open-loop rate at which one replica meets the SLO, with its "
        "range: from a sweep if there is one, otherwise from the serving model and its held-out error.",
        "A step's time": "The mean engine step at capacity. Communication is what a better fabric shortens; "
        "overhead is launches, scheduling and pipeline bubbles.",
        "Load curve": "The 99th percentile against load. Values over twice the SLO are drawn at the top "
        "edge.",
        "Other fabrics": "The same GPUs at the same server price on better and plainer wiring, each at the "
        "layout that serves most on it.",
        "Verification": "What `fabric script` gathered, held against what was sold. ✓ pass, × fail, ? "
        "inconclusive.",
    }

    _drawn: tuple[str | None, ...] | None = None

    def compose(self) -> ComposeResult:
        yield SortableTable("Deployments", _HEADERS, id="deployments", text_columns=4)
        with SideBySide():
            yield Panel("Fabric", id="drawing")
            yield Panel("A step's time at capacity (modelled)", id="step")
        with SideBySide():
            yield LineChart(id="load")
            yield Panel("The same GPUs on other fabrics (modelled)", id="others")
        yield Panel("Verification", id="verification")

    def draw(self, data: DashboardData) -> None:
        named = data.decision.headline.deployment if data.decision.headline else None
        first_named = sorted(data.decision.deployments, key=lambda each: each.name != named)
        self.query_one(SortableTable).show([_row(each) for each in first_named])
        self._draw_chosen()

    def on_data_table_row_highlighted(self) -> None:
        if (row := self.query_one(SortableTable).chosen) and row.key != self._drawn:
            self._draw_chosen()

    def _draw_chosen(self) -> None:
        if self.data is None:
            return
        decision, row = self.data.decision, self.query_one(SortableTable).chosen
        self._drawn = row.key if row else None
        chosen = next((each for each in decision.deployments if row and row.key == (each.name,)), None)
        proof = next((each for each in decision.fabrics if chosen and each.deployment == chosen.name), None)
        drawing = self.query_one("#drawing", Panel)
        drawing.border_title = f"Fabric ({proof.drawing_basis})" if proof else "Fabric"
        lines = proof.drawing if proof else ["None to show. Add a [deployments.NAME] table to the config."]
        drawing.show(map(plain, lines))
        self.query_one("#step", Panel).show(self._step(chosen) if chosen else [])
        self.query_one(LineChart).show(_load_curve(chosen, decision.slo) if chosen else Drawing(""))
        self.query_one("#others", Panel).show(_other_fabrics(decision, chosen.name) if chosen else [])
        self.query_one("#verification", Panel).show(self._verification(proof) if proof else [])

    def _step(self, chosen: DeploymentFigures) -> Iterator[RenderableType]:
        modelled = chosen.modelled
        if modelled and (step := modelled.step):
            parts_ms = {name.removesuffix("_ms").capitalize(): part_ms for name, part_ms in step}
            yield Bars(
                [
                    Bar(
                        name,
                        Interval(value=part_ms, low=part_ms, high=part_ms) if part_ms else None,
                        duration(part_ms),
                        Text(f"{percent(part_ms / step.total_ms, 0):>4}"),
                        self.colour(name == "Communication"),
                    )
                    for name, part_ms in parts_ms.items()
                ]
            )
        if modelled and modelled.reason:
            yield plain(modelled.reason)
        if modelled and modelled.extrapolated:
            yield plain(f"Extrapolated: {'; '.join(modelled.extrapolated)}.", "dim")

    def _verification(self, proof: FabricProof) -> Iterator[RenderableType]:
        if verified := proof.verification:
            yield self.signed(
                (line.status, f"{line.check}: {line.found}, against {line.reference}. {line.cause}".strip())
                for line in verified.lines
            )
            if verified.shortfall:
                yield plain(verified.shortfall.summary)
        else:
            yield plain("Not verified. Run `breakeven fabric script` on the node, and set `fabric_evidence`.")
        if proof.placement:
            yield plain(proof.placement.summary)
        yield from (
            plain(f"Drill ({drill.basis}): {drill.summary}") for drill in proof.drills if drill.summary
        )


def _row(each: DeploymentFigures) -> TableRow:
    rate = each.requests_per_s
    capacity = f"{compact(rate.value)} ({compact(rate.low)}-{compact(rate.high)})" if rate else UNKNOWN
    texts = (each.name, each.deployment.system, each.layout, each.basis)
    return TableRow((each.name,), [*map(Cell, texts), Cell(capacity, rate.value if rate else None)])


def _load_curve(chosen: DeploymentFigures, slo: Slo | None) -> Drawing:
    by_token = bool(slo.tpot_ms if slo else None)
    limit_ms = slo and (slo.tpot_ms if by_token else slo.ttft_ms)
    sweep = chosen.sweep
    curves: dict[str, Sequence[ModelledPoint | SweptPoint]] = {
        "modelled": chosen.modelled.curve if chosen.modelled else (),
        "emulated" if sweep and sweep.emulated else "measured": sweep.curve if sweep else (),
    }
    lines = [
        ChartLine(
            basis,
            [
                (at.requests_per_s, ms)
                for at in curve
                if (ms := at.tpot_p99_ms if by_token else at.ttft_p99_ms)
            ],
        )
        for basis, curve in curves.items()
    ]
    if limit_ms and (rates := [rate for line in lines for rate, _ in line.points]):
        lines.append(ChartLine("SLO", [(min(rates), limit_ms), (max(rates), limit_ms)]))
    title = f"p99 ms {'per output token' if by_token else 'to the first token'}, by requests a second"
    return Drawing(title, lines, y_limit=(limit_ms or float("inf")) * _HIGHEST_OVER_SLO)


def _other_fabrics(decision: Decision, name: str) -> Iterator[RenderableType]:
    worths = [each for each in decision.fabric_worth if each.deployment == name]
    if not worths:
        return
    rows = dict.fromkeys(
        (
            side.wiring,
            side.layout,
            compact(side.requests_per_s_per_node),
            compact(side.nodes),
            usd(side.monthly_usd),
        )
        for worth in worths
        for side in (worth.better, worth.plainer)
    )
    yield spaced(
        figures_table(("Wiring", "Layout", "Requests/s a node", "Nodes", "A month"), rows, text_columns=2)
    )
    yield plain("Each fleet takes all the traffic, with no overflow to the API.", "dim")
    for worth in worths:
        yield plain(f"\n{worth.sentence}")
