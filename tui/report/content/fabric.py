"""The wiring: what it is worth, what it looks like, and whether it is what was sold."""

from collections.abc import Iterator

from models.decision.results.decision import Decision
from models.decision.results.engineering import FabricWorth
from models.fabric.acceptance.findings import FabricProof, Verification
from models.serving.studies.frontier import Frontiers
from tui.report.charts.curves import Axis, Curve, curves
from tui.report.charts.spec import FULL_WIDTH
from tui.report.content import cells
from tui.report.document import Block, Bullets, Chart, Charts, Key, Listing, Paragraph, Topic, clipped
from tui.report.palette import SERIES
from tui.terminal.frontier_view import frontier_note


def fabric_topics(decision: Decision) -> Iterator[Topic]:
    if decision.fabric_worth:
        yield Topic("What the fabric is worth", tuple(_worth(decision.fabric_worth)))
    if decision.frontiers:
        yield Topic("Cost against speed", tuple(_frontiers(decision.frontiers)), decision.frontiers.basis)
    for proof in decision.fabrics:
        yield Topic(f"Fabric of {proof.deployment}", tuple(_proof(proof)))


def _worth(worths: tuple[FabricWorth, ...]) -> Iterator[Block]:
    yield Bullets(tuple(each.sentence for each in worths))
    rows = (
        (
            each.deployment,
            side.wiring,
            side.layout,
            cells.number(side.requests_per_s_per_node),
            cells.count(side.nodes) if side.requests_per_s_per_node else "",
            cells.usd(side.monthly_usd) if side.requests_per_s_per_node else "",
            cells.basis(each.basis),
        )
        for each in worths
        for side in (each.better, each.plainer)
    )
    headers = ("Deployment", "Wiring", "Layout", "Requests a second per node", "Nodes", "A month", "Basis")
    yield cells.table(headers, rows, names=3)
    yield Paragraph("The same GPUs at the same server price, with no overflow to the API.", aside=True)


def _frontiers(frontiers: Frontiers) -> Iterator[Block]:
    yield Paragraph(frontiers.sentence)
    coloured = list(zip(frontiers.systems, SERIES, strict=False))
    drawn = [
        Curve(
            [(point.user_tokens_per_s, point.usd_per_million_output_tokens) for point in each.points], colour
        )
        for each, colour in coloured
    ]
    rows = (
        (
            each.system,
            point.layout,
            cells.number(point.user_tokens_per_s),
            cells.number(point.output_tokens_per_s_per_gpu),
            cells.usd(point.usd_per_million_output_tokens),
        )
        for each in frontiers.systems
        for point in each.points
    )
    headers = ("System", "Best layout", "Tokens a second per user", "Per GPU", "A million output tokens")
    spec = curves(drawn, Axis("number", "tokens a second per user"), Axis("usd", log=True), (FULL_WIDTH, 220))
    legend = tuple(Key(clipped(each.system, 30), colour) for each, colour in coloured)
    yield Charts(
        (Chart("Cost per million output tokens", spec, legend, cells.table(headers, rows, names=2)),)
    )
    yield Paragraph(frontier_note(frontiers), aside=True)


def _proof(proof: FabricProof) -> Iterator[Block]:
    yield Listing(proof.system, "\n".join(proof.drawing), cells.basis(proof.drawing_basis))
    if proof.placement:
        yield Paragraph(f"{proof.placement.summary.removesuffix('.')} ({proof.placement.basis}).")
    if proof.verification:
        yield from _verification(proof.verification)
    else:
        yield Paragraph("Not verified: no evidence from the hardware was given.", aside=True)


def _verification(found: Verification) -> Iterator[Block]:
    outcome = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}[found.status]
    yield Paragraph(f"Measured on the hardware and held against {found.system}, it {outcome}.")
    rows = (
        (line.check, cells.status(line.status), line.found, line.reference, line.cause)
        for line in found.lines
    )
    yield cells.table(("Check", "Status", "Found", "Expected", "Likely cause"), rows)
    if found.shortfall:
        yield Paragraph(f"{found.shortfall.summary.removesuffix('.')} ({found.shortfall.basis}).")
    yield from (Paragraph(f"Not checked: {text}", aside=True) for text in found.not_checked)
