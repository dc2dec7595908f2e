"""Gaps between the answers that were graded and those that an option would give."""

import datetime
import math
from collections.abc import Iterator

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.decision.results.steps import NextStep, running
from models.decision.verdict.conditions import api_in_time
from models.decision.verdict.gap import Gap
from models.decision.verdict.scope_gaps import scope_gaps
from models.evidence.experiment import PairedSample
from models.evidence.judge import JudgeAudit
from models.evidence.population import Measured, Population, ServedModel
from models.evidence.tolerances import (
    LABELS_FOR_A_JUDGE,
    LOW_ACCEPTANCE,
    MOST_RELATIVE_MARGIN,
    SOURCE_ERRORS,
)
from models.statistics.intervals import MIN_CLUSTERS, difference_variance
from models.statistics.quality import quality_status
from models.wording import brief, counted, points


def quality_gaps(costed: CostedOption, judge: JudgeAudit | None) -> Iterator[Gap]:
    workload, scenario = costed.workload, costed.workload.scenario
    basis = workload.answers_basis(costed.arm, scenario.baseline)
    graded = Measured(costed.pairs, basis, Population(scenario.model_of(costed.arm), costed.pairs.scope))
    if graded.basis == "emulated":
        yield Gap(
            topic="emulated",
            holds_up="all",
            text="These answers came from the emulator, and prove nothing about a real model.",
            step=running(
                "init", "Repeat this against real endpoints: rent a trial, send it your traffic and sweep it."
            ),
        )
    yield from _damage_gaps(workload)
    yield from _model_gaps(costed, graded)
    yield from _fall_gaps(costed)
    yield from _judge_gaps(costed, judge)
    yield from _acceptance_gaps(costed)
    enough_labels = judge is not None and judge.labelled_pairs >= MIN_CLUSTERS
    by_labels = judge and enough_labels and quality_status(judge.corrected, scenario.rules.quality_margin)
    yield from scope_gaps(costed, graded.on.traffic, labels_prove_it=by_labels == "pass")


def _damage_gaps(workload: Workload) -> Iterator[Gap]:
    if not (damaged := workload.evidence.damaged):
        return
    name, day = damaged[0]
    after = datetime.date.fromisoformat(day) + datetime.timedelta(days=1)
    others = f", and so are {len(damaged) - 1} more" if damaged[1:] else ""
    yield Gap(
        topic="ledger",
        holds_up="all",
        text=f"The ledger's segment {name} is damaged{others}. The lost rows could change the verdict.",
        step=NextStep(
            f"Restore it from a backup, or add {{ start = {day}T00:00:00Z, end = {after}T00:00:00Z }} "
            "to `excluded_periods`."
        ),
        withholds=("quality", "cost", "slo", "rival"),
    )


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
    step = f'Add a candidate endpoint with `deployment = "{name}"`, and send it your traffic.'
    if costed.workload.scenario.endpoints[costed.arm].deployment == name:
        step = f"Make `endpoints.{costed.arm}.model` and `deployments.{name}.model` name the same weights."
    yield Gap(
        topic="weights",
        code="borrowed_quality",
        holds_up="none" if at_least_as_exact and wanted.has_weights_of(graded.on) else "all",
        text=f"Quality was graded on {differs}.",
        step=NextStep(step),
    )


def _fall_gaps(costed: CostedOption) -> Iterator[Gap]:
    """Keep a long good record from hiding a change for the worse, in the traffic or the endpoint."""
    candidate, margin = (
        costed.workload.evidence.candidates.get(costed.arm),
        costed.workload.scenario.rules.quality_margin,
    )
    week = candidate.latest_week if candidate else None
    if week is None or min(week.sums.clusters, week.earlier.clusters) < 2:
        return
    (now, now_variance), (before, variance) = map(difference_variance, (week.sums, week.earlier))
    if now < -margin and before - now > SOURCE_ERRORS * math.sqrt(now_variance + variance):
        day = datetime.datetime.fromtimestamp(week.start_s, datetime.UTC).date()
        yield Gap(
            topic="scope",
            holds_up="all",
            text=f"The quality of {costed.arm} has fallen: its acceptance against the API is "
            f"{now * 100:+.1f} points since {day}, and was {before * 100:+.1f} before.",
            step=NextStep(
                "Find out what changed. If it will last, add "
                f"{{ start = 1970-01-01T00:00:00Z, end = {day}T00:00:00Z }} to `excluded_periods`. If it is "
                "over, list only the bad days there."
            ),
        )


def _judge_gaps(costed: CostedOption, judge: JudgeAudit | None) -> Iterator[Gap]:
    if judge and judge.state == "contradicts" and judge.corrected:
        yield Gap(
            topic="judge",
            holds_up="all",
            text=f"People's labels contradict the checks, and put the gap at {points(judge.corrected)}.",
            step=running("grade", "Fix the rubric and run `breakeven grade`, or label more pairs."),
            withholds=("quality", "cost", "rival"),
        )
    elif judge and costed.pairs.judged and judge.labelled_pairs < LABELS_FOR_A_JUDGE:
        more = counted(LABELS_FOR_A_JUDGE - judge.labelled_pairs, "pair")
        labelled = f"only {judge.labelled_pairs}" if judge.labelled_pairs else "none"
        yield Gap(
            topic="judge",
            holds_up="commitment",
            text=f"A model judge graded these answers, and people have checked {labelled} of its pairs.",
            step=running("label", f"Label {more} with `breakeven label`."),
        )


def _acceptance_gaps(costed: CostedOption) -> Iterator[Gap]:
    """Doubt checks or an SLO that the API itself mostly fails, since they flatter any alternative."""
    sums, rules = costed.pairs.sums, costed.workload.scenario.rules
    if sums.clusters < MIN_CLUSTERS:
        return
    accepted, in_time = sums.baseline_accepted / sums.tasks, api_in_time(costed)
    if accepted < LOW_ACCEPTANCE and rules.quality_margin > MOST_RELATIVE_MARGIN * accepted:
        yield Gap(
            topic="checks",
            holds_up="all",
            text=f"The checks accept only {accepted:.0%} of the API's answers, so they are probably wrong.",
            step=running(
                "dashboard",
                "Read some rejected answers in `breakeven dashboard`, fix the checks and run "
                "`breakeven grade`. If the checks are right, set `quality_margin` under "
                f"{brief(MOST_RELATIVE_MARGIN * accepted)}.",
            ),
            withholds=("cost", "rival"),
        )
    limit = 1 - rules.required_saving
    if (
        in_time < LOW_ACCEPTANCE
        and costed.ratio
        and costed.ratio.value < limit <= costed.ratio.high / in_time
    ):
        yield Gap(
            topic="checks",
            holds_up="commitment",
            text=f"It is cheaper only because the SLO counts {1 - in_time:.0%} of the API's answers as late.",
            step=NextStep("Loosen `slo` to what you accept from the API today."),
        )
