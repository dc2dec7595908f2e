"""The report on the whole bill: one page to sign, and then the figures and the evidence behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from models.decision.results.decision import Decision
from models.decision.results.notes import Input
from models.portfolio.results import Allocation, PortfolioDecision
from models.wording import counted, dollars
from router.evidence.examples import Example
from tui.report.charts.curves import Axis, Curve, curves
from tui.report.charts.spec import FULL_WIDTH
from tui.report.content import cells
from tui.report.content.cover import QUESTION, answer_of, cash_figures, completed, notices_of, shares_of
from tui.report.content.engineering import engineering_topics
from tui.report.content.examples import example_topics
from tui.report.content.finance import breakdown_chart, quote_topics
from tui.report.content.method import METHOD, input_table, method_topics
from tui.report.content.procurement import procurement_topics
from tui.report.content.quality import quality_topics
from tui.report.document import (
    Block,
    Bullets,
    Cell,
    Chart,
    Charts,
    Cover,
    KeyFigure,
    Paragraph,
    Report,
    Section,
    Table,
    Topic,
    cleaned,
    clipped,
)
from tui.report.palette import ACCENT
from tui.terminal import whole_bill as words
from tui.terminal.figures import whole_usd
from tui.terminal.summary import purchase_words

MOST_COVER_ROWS = 8
MOST_FACTS = 7
_SPARE_LINES = 43
_SHARING = (
    "Workloads on one model share replicas, sized once for their summed load, mixed lengths and strictest "
    "SLO. Different models share nodes. People are paid once, and a commitment is charged to the workloads "
    "that leave its provider. A fleet's cost is split by GPU time. Only a workload whose evidence has no gap "
    "helps to justify a fleet."
)
_EVIDENCE_TOPICS = ("Acceptance", "Acceptance by tag", "Deployments", "Inputs")


def compose_whole_bill(
    decision: PortfolioDecision, experiments: Mapping[str, Decision], examples: Sequence[Example] = ()
) -> Report:
    sections = (
        Section("The whole bill", tuple(_plan_topics(decision))),
        Section("Finance", tuple(_finance_topics(decision))),
        Section("Evidence by experiment", tuple(_evidence_topics(experiments))),
        Section("Procurement checklist", tuple(_procurement_topics(decision, experiments))),
        Section("Method", (Topic("Method", (Bullets((_SHARING, *METHOD)),)),)),
        Section("Examples", tuple(example_topics(examples))),
    )
    report = Report(
        title="Breakeven report: the whole bill",
        scope=f"The whole bill · {counted(len(experiments), 'experiment')} · {decision.date}",
        identity=f"Ledger {decision.ledger_hash} · Config {decision.config_hash}",
        emulated=decision.emulated,
        cover=_cover(decision, experiments),
        sections=tuple(section for section in sections if section.topics),
    )
    return cleaned(report)


def _cover(decision: PortfolioDecision, experiments: Mapping[str, Decision]) -> Cover:
    judged = any(each.if_judge_is_right for each in experiments.values())
    notices = tuple(notices_of(decision, judged=judged))
    table = _cover_table(decision, MOST_COVER_ROWS - len(notices))
    cover = Cover(
        question=QUESTION,
        verdict=decision.verdict,
        answer=answer_of(decision.verdict, waits=decision.timing == "wait"),
        notices=notices,
        figures=tuple(_figures(decision)),
        table=table,
        facts=tuple(each for each in words.plan_notes(decision) if each[0] != "Cash")[:MOST_FACTS],
        charts=(),
        shares=shares_of(
            [
                *_shared_inputs(experiments),
                *(each for one in _own_inputs(experiments).values() for each in one.inputs),
            ]
        ),
    )
    return completed(cover, decision, decision.risks, _SPARE_LINES - 1.55 * len(table.rows))


def _figures(decision: PortfolioDecision) -> Iterator[KeyFigure]:
    plan, basis = decision.leading, cells.projected(decision)
    before, after = (cells.figure(usd, "USD", whole_usd) for usd in (plan.monthly_api_usd, plan.monthly_usd))
    label = "Today's bill" if words.is_steady(decision) else "Bill if unchanged"
    yield KeyFigure("Bill a month if unchanged", label, replace(before, note="a month"), basis)
    note = "a month" if plan is decision else "a month, if confirmed"
    yield KeyFigure("New bill a month", "New bill", replace(after, note=note), basis)
    if plan.purchase and plan.purchase.cash_usd:
        gpus = sum(each.gpus for each in plan.fleets if each.tenure == "owned")
        reserved_usd = plan.cash_committed_usd - plan.purchase.cash_usd
        note = f"for {gpus:,} GPUs, installed" + (
            f"; {dollars(reserved_usd, 3)} more is reserved" if reserved_usd >= 1 else ""
        )
        yield KeyFigure(
            "Cash for hardware",
            "Cash up front",
            replace(cells.usd(plan.purchase.cash_usd), note=note),
            basis,
        )
        saved, back = cash_figures(plan.purchase, "a month, by the hardware", basis)
        yield from (replace(saved, label="Cash saved"), back)
    else:
        yield KeyFigure("Saving a month", "Net saving a month", cells.saving(plan.monthly_saving_usd), basis)
        cash = replace(cells.usd(plan.cash_committed_usd), note="nothing is bought")
        yield KeyFigure("Cash committed", "Cash up front", cash, basis)


def _cover_table(decision: PortfolioDecision, most_rows: int) -> Table:
    """Give the largest workloads, and the rest in one row, so that the table fits and adds up."""
    plan = decision.leading
    ranked = words.by_bill(plan)
    shown = ranked if len(ranked) <= most_rows else ranked[: most_rows - 1]
    rows: list[tuple[Cell, ...]] = [
        (
            clipped(name, 34),
            clipped(each.api_model, 28),
            clipped(words.action_words(each, plan), 56),
            *_amounts(each.monthly_api_usd, each.monthly_usd),
        )
        for name, each in shown
    ]
    if rest := [each for _, each in ranked[len(shown) :]]:
        sums = sum(each.monthly_api_usd or 0 for each in rest), sum(each.monthly_usd or 0 for each in rest)
        moving = sum(each.action != "stay" for each in rest)
        rows.append(
            (
                f"{len(rest)} more",
                "",
                f"{moving} move and {len(rest) - moving} stay",
                *_amounts(*sums),
            )
        )
    rows.append((words.TOTAL, "", "", *_amounts(plan.monthly_api_usd, plan.monthly_usd)))
    return cells.table(words.headers_of(decision), rows, strong_row=len(rows) - 1)


def _amounts(*amounts: float | None) -> tuple[Cell, ...]:
    return tuple(cells.figure(each, "USD", whole_usd) for each in amounts)


def _plan_topics(decision: PortfolioDecision) -> Iterator[Topic]:
    basis, hoped, before = cells.projected(decision), decision.if_confirmed, words.before_header(decision)
    rows = [
        (cells.status(each.status), each.text, "" if each.status == "pass" else each.next_step or "")
        for each in decision.reasons
    ]
    conditions = cells.table(("Status", "Condition", "What to do"), rows, names=2)
    yield Topic(
        "Conditions", (Paragraph(decision.sentence), conditions, Paragraph(words.timing_words(decision)))
    )
    yield Topic("What the evidence supports today", tuple(_plan(decision, before)), basis)
    if hoped:
        yield Topic("If the estimates are confirmed", tuple(_plan(hoped, before)), basis)
    if doubts := decision.risks:
        yield Topic("What could make it wrong", (Bullets(doubts),), basis)
    trials = [
        (
            name,
            each.endpoint,
            each.model,
            cells.count(each.samples),
            cells.points(each.difference),
            cells.status(each.quality),
        )
        for name, workload in words.by_bill(decision)
        for each in workload.candidates
    ]
    if trials:
        headers = ("Workload", "Candidate", "Model", "Samples", "Points against the API", "Quality")
        note = "These intervals hold for all workloads at once, so they are wider than one experiment's."
        yield Topic("Candidates", (cells.table(headers, trials, names=2), Paragraph(note, aside=True)))


def _plan(plan: Allocation, before: str) -> Iterator[Block]:
    rows = [
        (
            name,
            words.action_words(each, plan),
            cells.share(each.fleet_share) if each.fleet else "",
            *_amounts(each.monthly_api_usd, each.monthly_usd, each.stays_usd),
            each.reason,
        )
        for name, each in words.by_bill(plan)
    ]
    rows.append((words.TOTAL, "", "", *_amounts(plan.monthly_api_usd, plan.monthly_usd, plan.stays_usd), ""))
    headers = (
        "Workload",
        "Action",
        "Share of its fleet",
        before,
        "After",
        "Still to its API",
        "Finding",
    )
    yield cells.table(headers, rows, strong_row=len(rows) - 1)
    if plan.fleets:
        yield Bullets(tuple(map(words.fleet_words, plan.fleets)))


def _finance_topics(decision: PortfolioDecision) -> Iterator[Topic]:
    plan, basis = decision.leading, cells.projected(decision)
    if purchase := plan.purchase:
        points = list(enumerate(purchase.cumulative_usd))
        months = Axis("number", "months from the order", marks=[(purchase.lead_time_months, "delivery")])
        spec = curves([Curve(points, ACCENT)], months, Axis("usd", marks=[(0, "")]), (FULL_WIDTH, 180))
        data = cells.table(
            ("When", "Cumulative"), ((f"Month {month}", cells.usd(usd)) for month, usd in points)
        )
        chart = Chart("Cumulative cash saved by the hardware", spec, data=data)
        yield Topic("Cash flows", (Paragraph(purchase_words(purchase)), Charts((chart,))), basis)
    if plan.fleets:
        yield Topic("The new bill, line by line", (breakdown_chart(plan.breakdown_usd),), basis)
    yield from quote_topics(decision, basis)


def _shared_inputs(experiments: Mapping[str, Decision]) -> list[Input]:
    first, *others = (each.inputs for each in experiments.values())
    return [each for each in first if all(each in other for other in others)]


def _own_inputs(experiments: Mapping[str, Decision]) -> dict[str, Decision]:
    """Take the shared inputs out of each experiment, so that they are listed and counted once."""
    shared = _shared_inputs(experiments)
    return {
        name: one.model_copy(update={"inputs": tuple(each for each in one.inputs if each not in shared)})
        for name, one in experiments.items()
    }


def _evidence_topics(experiments: Mapping[str, Decision]) -> Iterator[Topic]:
    if shared := _shared_inputs(experiments):
        yield Topic("Inputs that every experiment shares", (input_table(shared),))
    for name, decision in _own_inputs(experiments).items():
        topics = [*quality_topics(decision), *engineering_topics(decision), *method_topics(decision)]
        warnings = tuple(each.text for each in decision.warnings)
        for topic in [Topic("Warnings", (Bullets(warnings),))] * bool(warnings) + [
            t for t in topics if t.title in _EVIDENCE_TOPICS
        ]:
            tables = tuple(block for block in topic.blocks if isinstance(block, Table | Bullets))
            yield replace(topic, title=f"{clipped(name, 40)}: {topic.title.lower()}", blocks=tables)


def _procurement_topics(decision: PortfolioDecision, experiments: Mapping[str, Decision]) -> Iterator[Topic]:
    plan = decision.leading
    for fleet in (each for each in plan.fleets if each.cash_committed_usd):
        largest = max(
            (plan.workloads[name] for name in fleet.workloads), key=lambda each: each.fleet_share or 0
        )
        yield from procurement_topics(experiments[largest.experiment or ""], largest.server)
