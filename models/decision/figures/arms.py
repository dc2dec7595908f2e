"""Each endpoint's acceptance and cost."""

from collections.abc import Mapping

from models.decision.options.costed import CostedOption, standalone_option
from models.decision.options.workload import Workload
from models.decision.results.arms import Arm, TagQuality
from models.evidence.experiment import ArmCounts, PairedSample
from models.evidence.judge import JudgeAudit
from models.interval import Interval
from models.statistics.intervals import (
    acceptance_difference,
    api_cost_per_accepted,
    metered_cost_per_accepted,
    share_interval,
)


def describe_arms(
    workload: Workload, costed_options: list[CostedOption], judges: Mapping[str, JudgeAudit | None]
) -> dict[str, Arm]:
    names = (workload.scenario.baseline, *workload.scenario.candidates)
    return {name: _arm(workload, name, costed_options, judges.get(name)) for name in names}


def _arm(workload: Workload, name: str, costed_options: list[CostedOption], judge: JudgeAudit | None) -> Arm:
    is_baseline, terms = name == workload.scenario.baseline, workload.scenario.endpoints[name]
    counts = workload.evidence.arms.get(name, ArmCounts())
    pairs = workload.fullest_comparison if is_baseline else workload.comparison(name)
    overall = _quality(workload, pairs, workload.alpha, is_baseline=is_baseline)
    cost, costed_as = _cost(workload, name, pairs, costed_options)
    factor = 1 if costed_as or not cost else workload.length_factor(workload.arm_of(pairs), name)
    cost = cost and Interval(**{end: usd * factor for end, usd in cost})
    usd = cost.value if cost else _unpaired_cost(counts) if pairs.sums.clusters < 2 else None
    output_tokens = counts.accepted_output_tokens / counts.accepted if counts.accepted else 0
    sampled = pairs.baseline_tokens if is_baseline else pairs.candidate_tokens
    wanted = (
        workload.moving_tokens(workload.arm_of(pairs))
        if is_baseline and pairs.tasks
        else workload.tokens_of(name)
    )
    if (costed_as or factor != 1) and wanted and sampled.output:
        output_tokens *= wanted.output / sampled.per_request().output
    reads, writes = (None, None) if is_baseline else workload.token_ratios(name)
    return Arm(
        **dict(counts),
        role="baseline" if is_baseline else "candidate",
        model=terms.model,
        deployment=terms.deployment,
        basis=workload.answers_basis(name),
        clusters=pairs.sums.clusters,
        acceptance=overall.acceptance,
        difference=overall.difference,
        quality=overall.quality,
        judge=None if is_baseline else judge,
        cost_per_accepted_usd=usd,
        cost_per_accepted_range_usd=cost,
        cost_per_million_accepted_tokens_usd=usd / output_tokens * 1e6
        if usd is not None and output_tokens
        else None,
        costed_as=costed_as,
        input_token_ratio=reads,
        output_token_ratio=writes,
        by_tag={
            tag: _quality(workload, each, workload.tag_alpha, is_baseline=is_baseline)
            for tag, each in sorted(_by_tag(workload, pairs).items())
        },
    )


def _quality(workload: Workload, pairs: PairedSample, alpha: float, *, is_baseline: bool) -> TagQuality:
    return TagQuality(
        tasks=pairs.tasks,
        acceptance=share_interval(
            pairs.sums, "baseline_accepted" if is_baseline else "candidate_accepted", alpha
        ),
        difference=None if is_baseline else acceptance_difference(pairs.sums, alpha),
        quality=None if is_baseline else pairs.quality(workload.scenario.rules.quality_margin, alpha),
    )


def _by_tag(workload: Workload, pairs: PairedSample) -> Mapping[str, PairedSample]:
    candidates = workload.evidence.candidates.items()
    return next((each.by_tag for arm, each in candidates if workload.comparison(arm) is pairs), {})


def _cost(
    workload: Workload, name: str, pairs: PairedSample, costed_options: list[CostedOption]
) -> tuple[Interval | None, str | None]:
    if name == workload.scenario.baseline:
        return api_cost_per_accepted(pairs.sums, workload.alpha), None
    deployment = workload.scenario.endpoints[name].deployment
    if deployment is None:
        return metered_cost_per_accepted(pairs.sums, "candidate", workload.alpha), None
    chosen = standalone_option(costed_options, deployment)
    return (chosen.cost_per_accepted, chosen.id) if chosen else (None, None)


def _unpaired_cost(counts: ArmCounts) -> float | None:
    """A managed arm's cost per accepted output from its own totals, for when there are too few pairs for
    an interval."""
    if counts.metered_usd is None or counts.unpriced or counts.late or not counts.accepted:
        return None
    return counts.metered_usd / counts.accepted
