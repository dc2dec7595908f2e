"""Puts the cover and the sections of a report in order."""

from collections.abc import Sequence

from models.decision.results.decision import Decision
from router.evidence.examples import Example
from tui.report.content.case import case_topics
from tui.report.content.cover import cover_of
from tui.report.content.engineering import engineering_topics
from tui.report.content.examples import example_topics
from tui.report.content.finance import finance_topics
from tui.report.content.method import method_topics, period
from tui.report.content.procurement import procurement_topics
from tui.report.content.quality import quality_topics
from tui.report.document import Report, Section, cleaned, clipped


def compose(decision: Decision, examples: Sequence[Example] = ()) -> Report:
    sections = (
        Section("The case", tuple(case_topics(decision))),
        Section("Finance", tuple(finance_topics(decision))),
        Section("Engineering", tuple(engineering_topics(decision))),
        Section("Quality", tuple(quality_topics(decision))),
        Section("Procurement checklist", tuple(procurement_topics(decision))),
        Section("Assumptions and method", tuple(method_topics(decision))),
        Section("Examples", tuple(example_topics(examples))),
    )
    name = clipped(decision.experiment, 40)
    report = Report(
        title=f"Breakeven report: {name}",
        scope=f"Experiment {name} · Tasks: {period(decision.first_task_at, decision.last_task_at)}",
        identity=f"Ledger {decision.ledger_hash} · Config {decision.config_hash}",
        emulated=decision.emulated,
        cover=cover_of(decision),
        sections=tuple(section for section in sections if section.topics),
    )
    return cleaned(report)
