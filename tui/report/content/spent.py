"""Money that has already moved: what routing has saved, the invoice, and what the experiment cost."""

from collections.abc import Iterator

from models.decision.results.arms import Realised
from models.decision.results.decision import Decision
from models.provenance import Basis
from models.wording import counted, span
from tui.report.content import cells
from tui.report.document import Block, Cell, Paragraph, Topic
from tui.terminal import figures


def spent_topics(decision: Decision) -> Iterator[Topic]:
    metered: Basis = "emulated" if any(arm.emulated for arm in decision.arms.values()) else "measured"
    if done := decision.realised:
        yield Topic(
            "Realised saving", tuple(_realised(done)), "emulated" if decision.emulated else done.basis
        )
    if invoice := decision.reconciliation:
        amounts = (invoice.invoice_usd, invoice.metered_usd, invoice.unexplained_usd)
        table = cells.table(("Invoiced", "Metered", "Unexplained"), [tuple(map(cells.usd, amounts))], names=0)
        yield Topic("The invoice", (Paragraph(invoice.sentence), table), metered)
    spend = decision.spend
    if spend.shadow_usd or spend.judge_usd or spend.unpriced_calls:
        calls, judge = figures.usd(spend.shadow_usd), figures.usd(spend.judge_usd)
        text = f"Trial calls cost {calls}, and the judge {judge}. "
        if spend.unpriced_calls:
            text += f"The cost of {counted(spend.unpriced_calls, 'more call')} is unknown. "
        yield Topic(
            "What the experiment cost", (Paragraph(f"{text}None of this is in any option's cost."),), metered
        )


def _realised(done: Realised) -> Iterator[Block]:
    yield Paragraph(
        f"Routing has served {counted(done.tasks, 'task')} in {span(done.hours)} with {done.fleet}; "
        f"{figures.count(done.fallbacks)} fell back to the API. "
        "The prediction is for that same fleet and traffic."
    )
    planned = done.predicted_self_hosted_share
    rows: list[tuple[Cell, ...]] = [
        (
            "Served self-hosted",
            cells.share(done.self_hosted_share),
            "" if planned is None else cells.share(planned),
        ),
        ("The API alone would have cost", cells.usd(done.api_only_usd), ""),
        ("Paid to APIs", cells.usd(done.api_usd), ""),
        ("Fixed costs, people included", cells.usd(done.fixed_usd), ""),
        ("Total cost", cells.usd(done.cost_usd), cells.usd(done.predicted_cost_usd)),
        ("Saving", cells.usd(done.saving_usd), cells.usd(done.predicted_saving_usd)),
    ]
    yield cells.table(("Over that time", "Realised", "Predicted"), rows, strong_row=len(rows) - 1)
    yield Paragraph("What the experiment's own calls cost is not deducted.", aside=True)
