"""What to have in writing before signing."""

from collections.abc import Iterator

from models.decision.results.decision import Decision
from tui.report.content import cells
from tui.report.document import Paragraph, Topic


def procurement_topics(decision: Decision, deployment: str | None = None) -> Iterator[Topic]:
    """Give the checklist of this deployment or the one that the verdict is about, or else of each."""
    named = deployment or (decision.headline.deployment if decision.headline else None)
    for proof in [each for each in decision.fabrics if each.deployment == named] or decision.fabrics:
        checklist = proof.checklist
        rows = (
            (item.topic, cells.status(item.state), item.known, cells.basis(item.basis), item.question)
            for item in checklist.items
        )
        table = cells.table(("Point", "State", "What is known", "Basis", "Ask the vendor"), rows)
        blocks = (Paragraph(checklist.advice), table, Paragraph(checklist.limits, aside=True))
        yield Topic(f"Before signing for {checklist.system} ({proof.deployment})", blocks)
