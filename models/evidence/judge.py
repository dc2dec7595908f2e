"""Correct a judge's acceptance difference with people's labels, by prediction-powered inference."""

import math
from statistics import NormalDist
from typing import Literal

from models.evidence.experiment import CandidateEvidence, LabelCount
from models.frozen import Frozen
from models.interval import Interval
from models.statistics.intervals import (
    acceptance_difference,
    anytime_z,
    difference_variance,
    linear_interval,
    samples_to_settle,
)
from models.statistics.quality import Status, quality_status

MIN_LABELS = 30
# Until there are labels, the judge is assumed to be wrong on 7.5% of each arm's answers.
USUAL_ERROR_VARIANCE = 0.15


class JudgeAudit(Frozen):
    state: Literal["unchecked", "inconclusive", "agrees", "contradicts"]
    """Whether people's labels bear out the judge. It is `unchecked` under 30 labelled pairs."""
    labelled_pairs: int
    agreement: float | None
    """The share of labelled answers on which the person and the checks agree."""
    bias: Interval | None
    """The judge's acceptance difference less the people's. Above zero, it flatters the candidate."""
    corrected: Interval | None
    """The acceptance difference by people's standard. It holds however often one looks."""
    corrected_once: Interval | None
    """The same for one look, at a number of labels that was fixed beforehand. The verdict does not use it."""
    more_labels: int | None
    """About how many more pairs would settle it. Null where no number would, without a larger sample."""


def check_judge(candidate: CandidateEvidence, margin: float, alpha: float) -> JudgeAudit | None:
    """Audit the judge against people's labels. Return None if no judge graded and nobody labelled."""
    sums, labels = candidate.overall.sums, candidate.labels
    pairs = sum(label.pairs for label in labels)
    if sums.clusters < 2 or not (candidate.overall.judged or pairs):
        return None
    judged, judged_variance = difference_variance(sums)
    bias, error_variance = _bias(labels) if pairs >= MIN_LABELS else (0.0, USUAL_ERROR_VARIANCE)
    value = max(-1.0, min(1.0, judged - bias))

    def bias_variance(count: float) -> float:
        return error_variance / count + 2 / count**2

    def half_width(count: float) -> float:
        from_sample = anytime_z(sums.clusters, alpha) ** 2 * judged_variance
        return math.sqrt(from_sample + anytime_z(count, alpha) ** 2 * bias_variance(count))

    needed = samples_to_settle(half_width, max(pairs, MIN_LABELS), abs(value + margin))
    more = None if needed is None or needed > candidate.overall.tasks else max(0, needed - pairs)
    agreement = sum(label.pairs * _agreed(label) for label in labels) / (2 * pairs) if pairs else None
    known = {"labelled_pairs": pairs, "agreement": agreement, "more_labels": more}
    if pairs < MIN_LABELS:
        unknown = {"state": "unchecked", "bias": None, "corrected": None, "corrected_once": None}
        return JudgeAudit.model_validate(known | unknown)
    corrected = linear_interval(value, half_width(pairs))
    bias_width = anytime_z(pairs, alpha) * math.sqrt(bias_variance(pairs))
    bias_range = Interval(value=bias, low=bias - bias_width, high=bias + bias_width)
    once = NormalDist().inv_cdf(1 - alpha / 2) * math.sqrt(judged_variance + bias_variance(pairs))
    own = quality_status(acceptance_difference(sums, alpha), margin)
    state = _state(own, quality_status(corrected, margin), bias_range)
    found = {"bias": bias_range, "corrected": corrected, "corrected_once": linear_interval(value, once)}
    return JudgeAudit.model_validate(known | found | {"state": state})


def _agreed(label: LabelCount) -> int:
    return (label.checks_baseline == label.person_baseline) + (
        label.checks_candidate == label.person_candidate
    )


def _bias(labels: tuple[LabelCount, ...]) -> tuple[float, float]:
    """Return the mean and sample variance of the judge's error in one pair's difference."""
    errors = [
        (
            (each.checks_candidate - each.checks_baseline) - (each.person_candidate - each.person_baseline),
            each.pairs,
        )
        for each in labels
    ]
    pairs = sum(count for _, count in errors)
    mean = sum(error * count for error, count in errors) / pairs
    return mean, sum((error - mean) ** 2 * count for error, count in errors) / (pairs - 1)


def _state(own: Status, corrected: Status, bias: Interval) -> str:
    if own == corrected:
        return "inconclusive" if own == "unsure" else "agrees"
    undermined = (own != "fail" and bias.low > 0) or (own != "pass" and bias.high < 0)
    return "contradicts" if undermined or {own, corrected} == {"pass", "fail"} else "inconclusive"
