"""How often each endpoint's answers were accepted, by the checks, by people and by the application."""

from collections.abc import Iterator

from models.decision.results.arms import Arm
from models.decision.results.decision import Decision
from models.interval import Interval
from tui.report.charts.rows import ChartRow, intervals
from tui.report.content import cells
from tui.report.document import Block, Cell, Chart, Charts, Paragraph, Topic
from tui.report.palette import TONES
from tui.terminal.figures import marked

DIFFERENCES_DRAWN = 24
_POINTS = "Points against the API"


def quality_topics(decision: Decision) -> Iterator[Topic]:
    arms = {name: arm for name, arm in decision.arms.items() if arm.tasks or arm.ungraded or arm.shed}
    if not arms:
        return
    yield Topic("Acceptance", tuple(_acceptance(arms, decision)))
    if any(arm.by_tag for arm in arms.values()):
        yield Topic("Acceptance by tag", tuple(_by_tag(arms)))
    if any(arm.conversations < arm.tasks for arm in arms.values()):
        yield Topic("Conversations with every step accepted", tuple(_conversations(arms)))
    yield Topic("Cost per accepted output", tuple(_costs(arms, decision)))
    if any(arm.rejections for arm in arms.values()):
        yield Topic("Reasons for rejection", tuple(_rejections(arms)))
    if any(arm.judge for arm in arms.values()):
        yield Topic("The judge against people's labels", tuple(_judge(arms)))
    if decision.canary:
        yield Topic("Canary feedback", tuple(_canary(decision)))


def _difference(difference: Interval | None) -> Cell:
    return cells.points(difference) if difference else ""


def _acceptance(arms: dict[str, Arm], decision: Decision) -> Iterator[Block]:
    yield Paragraph(
        "Every endpoint was given the same tasks, under the same checks. An error counts as a rejection. A "
        "skipped task was never put to the model."
    )
    headers = (
        "Endpoint",
        "Tasks",
        "Accepted",
        "Ungraded",
        "Skipped",
        "Acceptance",
        _POINTS,
        "Quality",
        "Basis",
    )
    rows = (
        (
            name,
            *map(cells.count, (arm.tasks, arm.accepted, arm.ungraded, arm.shed)),
            cells.share(arm.acceptance),
            _difference(arm.difference),
            cells.status(arm.quality),
            cells.basis(arm.basis),
        )
        for name, arm in arms.items()
    )
    yield cells.table(headers, rows)
    if differences := _differences(arms):
        spec = intervals(
            differences, "points", "points of acceptance", (-decision.rules.quality_margin, "margin")
        )
        title = "Acceptance against the API: quality holds to the right of the margin"
        yield Charts((Chart(marked(title, emulated=any(arm.emulated for arm in arms.values())), spec),))


def _differences(arms: dict[str, Arm]) -> list[ChartRow]:
    """List each candidate's difference over all tasks, and by tag if there is room."""
    overall = [(f"{name}, all tasks", arm.difference, arm.quality) for name, arm in arms.items()]
    by_tag = [
        (f"{name}, {tag}", each.difference, each.quality)
        for name, arm in arms.items()
        for tag, each in arm.by_tag.items()
        if each.difference
    ]
    return [
        ChartRow(label, cells.points(difference), TONES[cells.status_mark(quality or "unsure").tone])
        for label, difference, quality in overall + (by_tag if len(by_tag) <= DIFFERENCES_DRAWN else [])
        if difference
    ]


def _by_tag(arms: dict[str, Arm]) -> Iterator[Block]:
    rows = (
        (
            tag,
            name,
            cells.count(each.tasks),
            cells.share(each.acceptance),
            _difference(each.difference),
            cells.status(each.quality),
            cells.basis(arm.basis),
        )
        for tag in dict.fromkeys(tag for arm in arms.values() for tag in arm.by_tag)
        for name, arm in arms.items()
        if (each := arm.by_tag.get(tag))
    )
    yield cells.table(("Tag", "Endpoint", "Tasks", "Acceptance", _POINTS, "Quality", "Basis"), rows, names=2)


def _conversations(arms: dict[str, Arm]) -> Iterator[Block]:
    yield Paragraph(
        "One rejected step can spoil an agent's whole run. The verdict counts tasks, not conversations."
    )
    rows = (
        (
            name,
            cells.count(arm.conversations),
            cells.count(arm.conversations_accepted),
            cells.basis(arm.basis),
        )
        for name, arm in arms.items()
    )
    yield cells.table(("Endpoint", "Conversations", "Every step accepted", "Basis"), rows)


def _costs(arms: dict[str, Arm], decision: Decision) -> Iterator[Block]:
    rows = []
    for name, arm in arms.items():
        option = decision.option(arm.costed_as) if arm.deployment else None
        each, million = (
            arm.cost_per_accepted_range_usd or arm.cost_per_accepted_usd,
            arm.cost_per_million_accepted_tokens_usd,
        )
        undefined = bool(arm.tasks) and not arm.accepted
        rows.append(
            (
                name,
                arm.model,
                option.label if option else "" if arm.deployment else "Metered",
                *("undefined" if undefined else cells.usd(amount) for amount in (each, million)),
                cells.basis(cells.projected(decision) if arm.deployment else arm.basis),
            )
        )
    yield cells.table(
        ("Endpoint", "Model", "Costed as", "Per accepted output", "Per million tokens", "Basis"), rows
    )
    yield Paragraph(
        "An API is costed at today's prices. Your own endpoint is costed as a fleet for all the traffic, "
        "with no overflow to the API, so it may cost more than the option on page one. "
        "Tokens are accepted output tokens, and tokenizers differ.",
        aside=True,
    )


def _rejections(arms: dict[str, Arm]) -> Iterator[Block]:
    rows = (
        (name, reason, cells.count(tasks), cells.basis(arm.basis))
        for name, arm in arms.items()
        for reason, tasks in arm.rejections.items()
    )
    yield cells.table(("Endpoint", "First check failed, or outcome", "Tasks", "Basis"), rows, names=2)


def _judge(arms: dict[str, Arm]) -> Iterator[Block]:
    yield Paragraph(
        "A model judge is biased. Labels on a random sample of pairs correct the difference that it finds."
    )
    rows = (
        (
            name,
            cells.count(judge.labelled_pairs),
            cells.share(judge.agreement),
            cells.points(arm.difference),
            cells.points(judge.corrected),
            cells.status(judge.state),
            cells.basis(arm.basis),
        )
        for name, arm in arms.items()
        if (judge := arm.judge)
    )
    headers = (
        "Endpoint",
        "Labelled pairs",
        "Agreement",
        "Points by the judge",
        "Points corrected",
        "Result",
        "Basis",
    )
    yield cells.table(headers, rows)


def _canary(decision: Decision) -> Iterator[Block]:
    yield Paragraph(
        "Each conversation went to an endpoint at random, and the application said which replies it accepted."
    )
    rows = (
        (
            each.endpoint,
            *map(cells.count, (each.assigned, each.with_feedback)),
            cells.share(each.acceptance),
            _difference(each.difference),
            cells.status(each.status),
            cells.basis(cells.basis_of_arm(decision, each.endpoint)),
        )
        for each in decision.canary
    )
    yield cells.table(
        ("Endpoint", "Assigned", "With feedback", "Accepted", _POINTS, "Quality", "Basis"), rows
    )
