"""The case in full: every condition, option and warning behind page one."""

from collections.abc import Iterator

from models.decision.results.decision import Decision
from models.decision.results.options import Option
from models.wording import span
from tui.report.content import cells
from tui.report.document import Block, Bullets, Cell, Paragraph, Topic
from tui.terminal import figures
from tui.terminal.summary import api_bill_usd, risks, staying_usd


def case_topics(decision: Decision) -> Iterator[Topic]:
    yield Topic("Conditions", tuple(_conditions(decision)))
    # The conditions may give a warning in other words, and this page gives everything.
    if doubts := tuple(dict.fromkeys([*risks(decision), *(each.text for each in decision.warnings)])):
        yield Topic("What could make it wrong", (Bullets(doubts),), cells.projected(decision))
    if any(option.ratio for option in decision.options):
        yield Topic("Options", tuple(_options(decision)), cells.projected(decision))
    if decision.tags:
        yield Topic("Tags to move", tuple(_tags(decision)), cells.projected(decision))


def _conditions(decision: Decision) -> Iterator[Block]:
    yield Paragraph(decision.sentence)
    rows = [
        (cells.status(reason.status), reason.text, "" if reason.status == "pass" else reason.next_step or "")
        for reason in decision.reasons
    ]
    yield cells.table(("Status", "Condition", "What to do"), rows, names=2)
    progress = decision.progress
    seen = f"{progress.conditions_met} of {progress.conditions} conditions hold, "
    seen += f"on {figures.count(progress.clusters)} independent samples."
    if progress.clusters_needed and progress.clusters_needed > progress.clusters:
        wait = f": {span(progress.more_hours)} more at today's pace" if progress.more_hours else ""
        seen += f" About {figures.count(progress.clusters_needed)} are needed{wait}."
    yield Paragraph(f"{seen} Next step: {decision.next_step}", aside=True)


def _options(decision: Decision) -> Iterator[Block]:
    yield Paragraph(
        "The cheapest per accepted output comes first, and those that are not justified come last."
    )
    headers = (
        "Option",
        "Nodes",
        "Cost a month",
        "Left on the API",
        "Net saving",
        "Per 1,000 accepted",
        "Evidence",
        "Verdict",
    )
    ids = [option.id for option in decision.options]
    strong = ids.index(decision.headline_option) if decision.headline_option in ids else None
    yield cells.table(headers, (_option_row(decision, each) for each in decision.options), strong_row=strong)
    yield Paragraph(
        "The verdict is about the highlighted row. Monthly amounts are averaged over the term. "
        "With overflow, the API serves what the fleet has no room for. Evidence is the basis of an "
        "option's capacity and quality; its prices are assumed.",
        aside=True,
    )


def _option_row(decision: Decision, option: Option) -> tuple[Cell, ...]:
    left_usd = staying_usd(decision, option)
    return (
        option.label,
        cells.count(option.fleet.nodes) if option.fleet else "",
        cells.usd(api_bill_usd(decision) if option.kind == "api" else option.monthly_usd),
        cells.usd(left_usd) if left_usd and option.kind != "api" else "",
        "" if option.kind == "api" else cells.saving(option.monthly_saving_usd),
        cells.usd_per_thousand(option.cost_per_accepted_usd),
        cells.basis(option.basis) if option.deployment else "",
        cells.status(option.verdict),
    )


def _tags(decision: Decision) -> Iterator[Block]:
    rows = (
        (
            each.tag,
            cells.status(each.action),
            each.sentence,
            cells.share(each.traffic_share),
            cells.saving(each.monthly_saving_usd)
            if each.monthly_saving_usd and each.action != "keep"
            else "",
        )
        for each in decision.tags
    )
    yield cells.table(("Tag", "Action", "Finding", "Of traffic", "Net saving a month"), rows)
    yield Paragraph(
        "Each is costed on a fleet sized for it and for the tags whose quality holds, so these savings "
        "need not add up to that of moving everything.",
        aside=True,
    )
