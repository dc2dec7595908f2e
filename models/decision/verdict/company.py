"""Judge an experiment's options on the fleet that `costs.shared_fleet` has it share with others."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from models.decision.options.capacities import size_deployments
from models.decision.options.costed import CostedOption, list_costed_options
from models.decision.options.quoted import with_quoted_deployments
from models.decision.options.workload import Workload
from models.decision.results.notes import Caution
from models.decision.results.options import open_reason
from models.decision.results.steps import running
from models.decision.verdict.option_verdict import OptionVerdict, rule_on
from models.decision.verdict.support import Support, open_points, support_of
from models.evidence.judge import JudgeAudit, check_judge
from models.wording import clause

Judges = Mapping[str, JudgeAudit | None]


def judges_of(workload: Workload) -> Judges:
    margin = workload.scenario.rules.quality_margin
    return {
        arm: check_judge(each, margin, workload.alpha) for arm, each in workload.evidence.candidates.items()
    }


def rule_in_company(
    workload: Workload, options: Sequence[CostedOption], judges: Judges
) -> list[OptionVerdict]:
    """Judge each option. Only experiments whose own evidence has no gap can help to justify it."""
    evidence = workload.evidence.company
    others = [
        _fleet_verdicts(Workload(evidence[each.experiment], each))
        for each in workload.scenario.company
        if each.experiment in evidence
    ]
    return [_rule_on_shared(each, judges.get(each.arm), others) for each in options]


def one_purchase(verdicts: list[OptionVerdict]) -> list[OptionVerdict]:
    """Keep only the purchase that is best for the whole fleet, so that every member names the same one."""
    shared = [
        each
        for each in verdicts
        if each.costed.kind == "owned" and each.costed.company and support_of(each, "owned") >= Support.LIKELY
    ]
    if not shared:
        return verdicts

    def rank(verdict: OptionVerdict) -> tuple[bool, float]:
        return verdict.verdict != "justified" and support_of(verdict, "owned") < Support.PROVEN, _loss_usd(
            verdict.costed
        )

    best = min(shared, key=rank)
    return [each for each in verdicts if each is best or each.costed.kind != "owned"]


def sharing_cautions(own: CostedOption | None) -> Iterator[Caution]:
    if own and own.company and own.costing:
        others = ", ".join(each.workload.scenario.experiment for each in own.company)
        text = (
            f"This experiment bears {own.costing.share:.0%} of a fleet that it shares with {others}. "
            "The cash and the payback are the whole fleet's. A bare `breakeven verdict` shows them all."
        )
        yield Caution(code="shared_fleet", text=text)


def _fleet_verdicts(workload: Workload) -> list[OptionVerdict]:
    workload = with_quoted_deployments(workload)
    judges = judges_of(workload)
    options = list_costed_options(workload, size_deployments(workload))
    return [rule_on(each, judges.get(each.arm)) for each in options if each.offer and each.costing]


def _rule_on_shared(
    costed: CostedOption, judge: JudgeAudit | None, others: list[list[OptionVerdict]]
) -> OptionVerdict:
    if not (others and costed.offer and costed.costing):
        return rule_on(costed, judge)
    sure, _ = _joined(costed, others, Support.PROVEN)
    verdict = _with_fleet_test(rule_on(sure, judge))
    hopeful, companions = _joined(costed, others, Support.LIKELY)
    doubts = [(each, point) for each in companions for point in open_points(each, costed.kind)]
    if verdict.verdict == "justified" or not doubts:
        return verdict
    name, point = doubts[0][0].costed.workload.scenario.experiment, doubts[0][1]
    text = f"The fleet is shared with {name}, whose own evidence has a gap: {clause(point.text)}."
    reason = open_reason("company", text, point.step.after(f"For {name}:").about(name))
    return rule_on(hopeful, judge).with_reasons([reason])


def _joined(
    costed: CostedOption, others: list[list[OptionVerdict]], least: Support
) -> tuple[CostedOption, list[OptionVerdict]]:
    """Add each other experiment on the deployment that suits the fleet best, of those tried on it."""
    companions = []
    for verdicts in others:
        able = [
            each
            for each in verdicts
            if _same_fleet(each.costed, costed) and support_of(each, costed.kind) >= least
        ]
        joined = [(replace(costed, company=(*costed.company, each.costed)), each) for each in able]
        if joined:
            costed, companion = min(
                joined, key=lambda each: (-support_of(each[1], costed.kind), _loss_usd(each[0]))
            )
            companions.append(companion)
    return costed, companions


def _same_fleet(one: CostedOption, other: CostedOption) -> bool:
    mine, theirs = (
        each.offer and (each.offer.system, each.offer.tenure, each.offer.quote) for each in (one, other)
    )
    return mine == theirs and one.overflow == other.overflow


def _loss_usd(costed: CostedOption) -> float:
    costing = costed.costing
    return -costing.of_whole_fleet.saving_usd if costing and costing.as_offered else math.inf


def _with_fleet_test(verdict: OptionVerdict) -> OptionVerdict:
    """Hold up a member that pays only because the others would bear costs that they cannot."""
    costed, rules = verdict.costed, verdict.costed.workload.scenario.rules
    if not costed.company or rules.api_excluded or verdict.status("cost") != "pass":
        return verdict
    wholes = [each.of_whole_fleet for each in costed.corners.values()]
    if all(each.ratio < 1 - rules.required_saving and each.as_offered for each in wholes):
        return verdict
    text = "This experiment pays for its share, but the shared fleet as a whole may not pay."
    step = "Run `breakeven verdict` with no experiment, which finds the workloads that should share a fleet."
    return verdict.with_reasons([open_reason("company", text, running("whole_bill", step))])
