"""The verdict on one option, against the API."""

from collections.abc import Iterable
from dataclasses import dataclass

from models.decision.options.costed import CostedOption
from models.decision.results.options import Reason, Topic, Verdict
from models.decision.verdict import conditions
from models.decision.verdict.gaps import gaps
from models.evidence.judge import JudgeAudit
from models.statistics.quality import Status
from models.wording import points

_URGENCY: dict[Status, int] = {"fail": 0, "unsure": 1, "pass": 2}
_STANDING: dict[Verdict, int] = {"justified": 0, "undecided": 1, "not_justified": 2}


@dataclass(frozen=True)
class OptionVerdict:
    costed: CostedOption
    reasons: tuple[Reason, ...]
    """Failures come first, then what is still open, in the order in which to settle it."""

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
        return OptionVerdict(self.costed, _by_urgency([*self.reasons, *reasons]))


def rule_on(costed: CostedOption, judge: JudgeAudit | None) -> OptionVerdict:
    """Test an option on every condition, and add the gaps in its evidence."""
    too_few, disputed = conditions.samples(costed), _disputed(judge)
    quality, cost = conditions.quality(costed), conditions.cost(costed)
    slo = conditions.slo(costed)
    if too_few or disputed:
        quality, cost = _withheld(quality), _withheld(cost)
    if too_few:
        slo = _withheld(slo) if slo and slo.status == "fail" else slo
    found = [too_few, disputed, quality, cost, slo, conditions.shed(costed), *gaps(costed, judge)]
    # Emulation is named early, because no other step can make emulated answers count.
    ordered = sorted(filter(None, found), key=lambda each: each.topic not in ("samples", "emulated"))
    return OptionVerdict(costed, _by_urgency(ordered))


def _disputed(judge: JudgeAudit | None) -> Reason | None:
    if judge is None or judge.state != "contradicts" or judge.corrected is None:
        return None
    return Reason(
        topic="judge",
        status="unsure",
        text=f"People's labels contradict the checks: by them the difference is {points(judge.corrected)}.",
        next_step="Mend the rubric and run `breakeven grade`, or label more pairs.",
    )


def _withheld(reason: Reason | None) -> Reason | None:
    """Mark a finding as provisional, because the sample is too small or the judge is in doubt."""
    if reason is None or reason.status == "unsure":
        return reason
    return reason.model_copy(update={"status": "unsure", "text": f"{reason.text[:-1]}, so far."})


def _by_urgency(reasons: list[Reason]) -> tuple[Reason, ...]:
    return tuple(sorted(reasons, key=lambda reason: _URGENCY[reason.status]))
