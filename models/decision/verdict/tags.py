"""Which workloads to move, and which to keep on the API."""

import math
from collections.abc import Mapping
from dataclasses import replace

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.decision.results.options import Reason, TagVerdict
from models.decision.verdict.leaning import leaning_of
from models.decision.verdict.option_verdict import OptionVerdict, rule_on
from models.decision.verdict.sentences import UNDECIDED, next_step
from models.evidence.judge import JudgeAudit
from models.statistics.intervals import acceptance_difference
from models.wording import clause, dollars

_ACTIONS = {"justified": "move", "not_justified": "keep", "undecided": "undecided"}
_NEEDS_COMPANY = Reason(
    topic="cost",
    status="unsure",
    text="It is sure to pay only if tags that are not yet proven share the fleet.",
    next_step="Settle the other tags first: this one cannot carry the fleet without them.",
)


def tag_verdicts(
    workload: Workload, whole: list[OptionVerdict], judges: Mapping[str, JudgeAudit | None]
) -> tuple[TagVerdict, ...]:
    """Judge each tag, on a fleet that it shares with other tags.

    A tag is refused only if it loses even on the largest fleet it could share. It is moved only if it pays
    on the fleet for the tags that do move.
    """
    costliest_first = sorted((each.costed for each in whole), key=lambda each: -each.expense)
    cheapest = list({(each.arm, each.kind): each for each in costliest_first}.values())
    failing = {
        arm: workload.failing_tags[arm] - workload.tags_left_behind[arm]
        for arm in workload.evidence.candidates
    }
    hoped = {}
    for tag in workload.tags:
        views = (_hoped(each, tag, failing.get(each.arm, set())) for each in cheapest)
        if option_verdicts := [rule_on(view, judges.get(view.arm)) for view in views if view]:
            hoped[tag] = option_verdicts
    proven_arms = {each.costed.arm for each in whole if each.verdict == "justified"}
    verdicts = (
        _verdict(tag, option_verdict)
        for tag, option_verdict in _confirmed(hoped, proven_arms, judges).items()
    )
    return tuple(sorted(verdicts, key=lambda each: -each.traffic_share))


def _confirmed(
    hoped: dict[str, list[OptionVerdict]], proven_arms: set[str], judges: Mapping[str, JudgeAudit | None]
) -> dict[str, OptionVerdict]:
    """Judge each move again on the fleet for the tags that move, until no more of them drop out."""
    while True:
        best = {
            tag: min(option_verdicts, key=lambda each: each.standing)
            for tag, option_verdicts in hoped.items()
        }
        moves = {tag: each for tag, each in best.items() if each.verdict == "justified"}
        arms = {each.costed.arm for each in moves.values()}
        moving = {arm: _moving_work(best, arm, whole_is_proven=arm in proven_arms) for arm in arms}
        firm = {tag: _in_company(each, moving[each.costed.arm], judges) for tag, each in moves.items()}
        weak = [tag for tag, each in firm.items() if each.verdict != "justified"]
        if not weak:
            return best | firm
        for tag in weak:
            others = [each for each in hoped[tag] if each is not best[tag]]
            hoped = hoped | {tag: [best[tag].with_reasons([_NEEDS_COMPANY]), *others]}


def _moving_work(best: dict[str, OptionVerdict], arm: str, *, whole_is_proven: bool) -> float:
    """Return the share of all work that moves to an arm.

    If the whole experiment is justified, that is all the work except the tags that are refused or go
    elsewhere.
    """
    coming = gone = 0.0
    for tag, option_verdict in best.items():
        view = option_verdict.costed
        if tag in view.workload.tags_left_behind[arm]:
            continue
        if option_verdict.verdict == "justified" and view.arm == arm:
            coming += view.traffic_share * view.work_ratio
        elif option_verdict.verdict != "undecided":
            gone += view.traffic_share * view.work_ratio
    return 1 - gone if whole_is_proven else min(coming, 1 - gone)


def _in_company(
    option_verdict: OptionVerdict, moving: float, judges: Mapping[str, JudgeAudit | None]
) -> OptionVerdict:
    view = option_verdict.costed
    return rule_on(_with_other_tags(view, moving), judges.get(view.arm))


def _with_other_tags(view: CostedOption, moving: float) -> CostedOption:
    """Put a tag in the company of the rest of the work that moves, which is `moving` of the whole."""
    others = tuple(each for each in view.company if each.workload is not view.workload)
    share, whole = min(1, moving) - view.traffic_share * view.work_ratio, view.workload.comparison(view.arm)
    rest = replace(view, pairs=whole, traffic_share=share, work_ratio=1, company=())
    return replace(view, company=(rest, *others) if share > 1e-9 else others)


def _shares(workload: Workload, arm: str, tag: str) -> tuple[float, float]:
    """Return the tag's requests over all that may move, and the work of one relative to their mean."""
    whole, part = workload.comparison(arm), workload.evidence.candidates[arm].by_tag[tag]
    share, left_behind = part.scope.task_share / whole.scope.task_share, workload.tags_left_behind[arm]
    works = part.candidate_tokens.work_per_request, whole.candidate_tokens.work_per_request
    if left_behind and (moving := workload.tokens_of(arm)):
        works = works[0], moving.work_per_request
    return share if tag in left_behind else min(1, share), works[0] / works[1] if all(works) else 1


def for_tag(costed: CostedOption, tag: str) -> CostedOption | None:
    """Narrow an option to one tag. Return None if its arm has no sample of that tag."""
    workload, arm = costed.workload, costed.arm
    pairs = workload.evidence.candidates[arm].by_tag.get(tag) if arm in workload.evidence.candidates else None
    if pairs is None or not pairs.sums.tasks:
        return None
    share, work = _shares(workload, arm, tag)
    return replace(costed, pairs=pairs, alpha=workload.tag_alpha, traffic_share=share, work_ratio=work)


def _hoped(costed: CostedOption, tag: str, failing: set[str]) -> CostedOption | None:
    """Put a tag on the largest fleet that it could share, which is with every tag that has not failed."""
    gone = sum(math.prod(_shares(costed.workload, costed.arm, other)) for other in sorted(failing - {tag}))
    return (view := for_tag(costed, tag)) and _with_other_tags(view, 1 - gone)


def _verdict(tag: str, option_verdict: OptionVerdict) -> TagVerdict:
    view = option_verdict.costed
    if option_verdict.verdict == "justified":
        saves = (
            f", saving about {dollars(view.saving.value)} a month"
            if view.saving and view.saving.value > 0
            else ""
        )
        sentence = f"Move requests tagged {tag}{saves}. The best option for them is to {view.label}."
    elif option_verdict.verdict == "not_justified":
        sentence = f"Keep requests tagged {tag} on the API. {option_verdict.reasons[0].text}"
    else:
        state = clause(UNDECIDED[leaning]) if (leaning := leaning_of(option_verdict)) else "undecided"
        sentence = f"Requests tagged {tag} are {state}. {next_step(option_verdict).text}"
    return TagVerdict.model_validate(
        {
            "tag": tag,
            "action": _ACTIONS[option_verdict.verdict],
            "sentence": sentence,
            "option": view.id,
            "arm": view.arm,
            "traffic_share": view.traffic_share * _kept_share(view),
            "clusters": view.pairs.sums.clusters,
            "acceptance_difference": acceptance_difference(view.pairs.sums, view.alpha),
            "ratio": view.ratio,
            "monthly_saving_usd": view.saving,
            "reasons": option_verdict.reasons,
        }
    )


def _kept_share(view: CostedOption) -> float:
    """Return the part of the tested requests that no failing tag has taken away."""
    tested = view.workload.evidence.candidates[view.arm].overall.scope
    return view.workload.comparison(view.arm).scope.task_share / tested.task_share
