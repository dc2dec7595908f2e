"""The verdict on one option, against the API."""

from collections.abc import Iterable
from dataclasses import dataclass

from models.decision.options.costed import CostedOption
from models.decision.results.options import Reason, Topic, Verdict
from models.decision.verdict import conditions
from models.decision.verdict.coverage import coverage
from models.decision.verdict.gap import Gap
from models.evidence.judge import JudgeAudit
from models.statistics.quality import Status

_URGENCY: dict[Status, int] = {"fail": 0, "unsure": 1, "pass": 2}
_STANDING: dict[Verdict, int] = {"justified": 0, "undecided": 1, "not_justified": 2}
_BEFORE_FINDINGS: tuple[Topic, ...] = ("emulated", "scope", "weights")


@dataclass(frozen=True)
class OptionVerdict:
    costed: CostedOption
    reasons: tuple[Reason, ...]
    """Failures come first, then what is still open, in the order in which to settle it."""
    gaps: tuple[Gap, ...] = ()

    @property
    def verdict(self) -> Verdict:
        statuses = {reason.status for reason in self.reasons}
        return "not_justified" if "fail" in statuses else "undecided" if "unsure" in statuses else "justified"

    @property
    def standing(self) -> tuple[int, float]:
        """A sort key that puts justified options first, and cheaper ones first within a verdict."""
        return _STANDING[self.verdict], self.costed.expense

    def status(self, topic: Topic) -> Status | None:
        return next((reason.status for reason in self.reasons if reason.topic == topic), None)

    def with_reasons(self, reasons: Iterable[Reason]) -> "OptionVerdict":
        return OptionVerdict(self.costed, _by_urgency([*self.reasons, *reasons]), self.gaps)


def rule_on(costed: CostedOption, judge: JudgeAudit | None) -> OptionVerdict:
    """Test an option on every condition, and add the gaps in its evidence."""
    gaps, too_few = coverage(costed, judge), conditions.samples(costed)
    holding = [gap for gap in gaps if gap.holds(costed.kind)]
    provisional = {topic for gap in holding for topic in gap.withholds}
    quality, cost, slo = conditions.quality(costed), conditions.cost(costed), conditions.slo(costed)
    if too_few:
        provisional |= {"quality", "cost", "slo"} if slo and slo.status == "fail" else {"quality", "cost"}
    findings = [
        _withheld(each) if each and each.topic in provisional else each for each in (quality, cost, slo)
    ]
    # More samples settle nothing while the answers are emulated or the findings themselves are in doubt.
    first = [gap.reason for gap in holding if gap.withholds or gap.topic in _BEFORE_FINDINGS]
    later = [gap.reason for gap in holding if gap.reason not in first]
    lost = [each for each in first if each.topic == "ledger"]
    found = [*lost, too_few, *(each for each in first if each not in lost), *findings, *later]
    found.append(conditions.allowed(costed))
    return OptionVerdict(costed, _by_urgency([each for each in found if each]), tuple(gaps))


def _withheld(reason: Reason | None) -> Reason | None:
    """Mark a finding as provisional, because the sample is too small or the judge is in doubt."""
    if reason is None or reason.status == "unsure":
        return reason
    return reason.model_copy(update={"status": "unsure", "text": f"{reason.text[:-1]}, so far."})


def _by_urgency(reasons: list[Reason]) -> tuple[Reason, ...]:
    return tuple(sorted(reasons, key=lambda reason: _URGENCY[reason.status]))
