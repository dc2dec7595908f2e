"""Gaps between the answers that were graded and those that an option would give."""

from collections.abc import Iterator

from models.decision.options.costed import CostedOption
from models.decision.verdict.gap import Gap
from models.evidence.experiment import PairedSample
from models.evidence.judge import JudgeAudit
from models.evidence.population import Measured, Population, ServedModel
from models.evidence.tolerances import MIN_CHECKED_SHARE
from models.statistics.intervals import MIN_CLUSTERS
from models.statistics.quality import quality_status
from models.wording import points


def quality_gaps(costed: CostedOption, judge: JudgeAudit | None) -> Iterator[Gap]:
    workload, scenario = costed.workload, costed.workload.scenario
    basis = workload.answers_basis(costed.arm, scenario.baseline)
    graded = Measured(costed.pairs, basis, Population(scenario.model_of(costed.arm)))
    if graded.basis == "emulated":
        yield Gap(
            topic="emulated",
            holds_up="all",
            text="These answers came from the emulator, and prove nothing about a real model.",
            next_step="Repeat this against real endpoints: rent a trial, send it your traffic and sweep it.",
        )
    yield from _model_gaps(costed, graded)
    yield from _check_gaps(costed, judge)


def _model_gaps(costed: CostedOption, graded: Measured[PairedSample]) -> Iterator[Gap]:
    """Hold up a deployment that borrows its quality from other weights or another precision."""
    if costed.capacity is None:
        return
    name, deployment = costed.capacity.name, costed.capacity.replica.deployment
    wanted, tested = Population(ServedModel.of(deployment)), graded.on.model
    if not wanted.has_weights_of(graded.on):
        differs = f"{tested.weights}, and {name} would run {deployment.model}"
    elif not wanted.has_precision_of(graded.on):
        differs = f"{costed.arm} at {tested.precision}, and {name} would run at {wanted.model.precision}"
    else:
        return
    # No host serves the same weights at more than 16 bits.
    at_least_as_exact = tested.dtype is None and wanted.model.precision in ("bf16", "fp16")
    yield Gap(
        topic="weights",
        code="borrowed_quality",
        holds_up="none" if at_least_as_exact and wanted.has_weights_of(graded.on) else "all",
        text=f"Quality was graded on {differs}.",
        next_step=f'Add a candidate endpoint with `deployment = "{name}"`, and send it your traffic.',
    )


def _check_gaps(costed: CostedOption, judge: JudgeAudit | None) -> Iterator[Gap]:
    pairs, margin = costed.pairs, costed.workload.scenario.rules.quality_margin
    if judge and judge.state == "contradicts" and judge.corrected:
        yield Gap(
            topic="judge",
            holds_up="all",
            text=f"People's labels contradict the checks, and put the gap at {points(judge.corrected)}.",
            next_step="Mend the rubric and run `breakeven grade`, or label more pairs.",
            withholds=("quality", "cost"),
        )
    by_labels = (
        judge and judge.labelled_pairs >= MIN_CLUSTERS and quality_status(judge.corrected, margin) == "pass"
    )
    if not by_labels and pairs.content_checked < MIN_CHECKED_SHARE * pairs.tasks:
        most = "most of " if pairs.content_checked else ""
        yield Gap(
            topic="content",
            holds_up="all",
            text=f"No check looks at what {most}the answers say, and fluent nonsense passes a schema.",
            next_step="Add a check of content: expected answers, a judge, labels or your own program.",
        )
