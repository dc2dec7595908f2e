"""Read the whole file before anything is spent, to validate it and to find what is left and will cost."""

import math
from dataclasses import dataclass, field

from models.errors import InputError
from router.evidence.drift import checks_today
from router.experiments.replay.earlier import Earlier
from router.experiments.replay.estimate import ASSUMED_OUTPUT_TOKENS, Estimator
from router.experiments.replay.jobs import Jobs, ReplayJob, plain_name
from router.experiments.replay.options import ReplayOptions
from router.experiments.replay.tally import ReplayTally
from router.ledger.storage.location import locate
from router.settings.settings import Settings
from router.workloads.formats.sharegpt import TURNS

_BLIND_TO_EXPECTED = (
    "finished",
    "json_schema",
    "valid_tool_call",
    "refusal",
    "same_answer",
    "same_tool_call",
)


@dataclass
class ReplayPlan:
    arms: tuple[str, ...]
    """The endpoints to call, with the baseline first."""
    earlier: Earlier
    tally: ReplayTally
    """The results so far, starting with what earlier runs found for this file."""
    requests: int = 0
    to_send: int = 0
    logged_answers: int = 0
    """How many of `to_send` use a logged answer instead of calling the baseline."""
    calls_baseline: bool = False
    estimated_usd: float = 0.0
    spent_before_usd: float = 0.0
    overrun: float | None = None
    """The most that a task of an earlier run cost over its estimate, as a ratio of at least 1."""
    unpriced: list[str] = field(default_factory=list)
    """Endpoints whose charges are in none of these amounts."""
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def plan_replay(settings: Settings, options: ReplayOptions) -> ReplayPlan:
    _require_rereadable(settings, options)
    experiment, jobs = settings.experiments[options.experiment], Jobs(settings, options)
    arms = experiment.arms
    earlier = Earlier(settings, options.experiment, with_answers=jobs.workload.format == TURNS.name)
    _require_same_models(settings, arms, earlier)
    plan, estimator = ReplayPlan(arms, earlier, ReplayTally(arms)), Estimator(settings, options.experiment)
    has_expected = assumes_lengths = False
    for row in jobs:
        for job in row:
            _add(plan, job, estimator)
            has_expected |= job.task.expected is not None
            limit = job.task.request.max_output_tokens or math.inf
            assumes_lengths |= job.entry.output_length is None and limit > ASSUMED_OUTPUT_TOKENS
    if not plan.requests:
        reasons = "; ".join(jobs.left_out)
        raise InputError(
            f"{options.file} ({jobs.workload.description}) has no row to replay: {reasons}. "
            "Lengths alone can be an experiment's demand.file, or the --workload of a sweep."
        )
    plan.left_out, plan.unpriced = dict(jobs.left_out), estimator.unpriced
    plan.notes = _notes(jobs, estimator, assumes_lengths and plan.estimated_usd > 0)
    if has_expected and all(check.kind in _BLIND_TO_EXPECTED for check in experiment.checks):
        plan.notes.append(
            "The file has expected answers, but the experiment has no check that uses them. "
            'Add one, such as checks = [{ kind = "contains" }], and `breakeven grade` applies it at no cost.'
        )
    if earlier.checks_hashes - {checks_today(settings, options.experiment)}:
        plan.notes.append("Earlier answers were graded by other checks. `breakeven grade` applies today's.")
    return plan


def _add(plan: ReplayPlan, job: ReplayJob, estimator: Estimator) -> None:
    past = plan.earlier.of(job.task)
    answers, left = past.answers, past.arms_left(plan.arms)
    plan.requests += 1
    if past.spent_usd:
        plan.spent_before_usd += past.spent_usd
        if estimate_usd := estimator.generous_usd(job, plan.arms):
            plan.overrun = max(plan.overrun or 1, past.spent_usd / estimate_usd)
    for arm, answer in answers.items():
        if arm in plan.arms and arm not in left:
            plan.tally.add(arm, answer.outcome, answer.accepted, answer.emulated)
    if not left:
        return
    plan.to_send += 1
    plan.estimated_usd += estimator.likely_usd(job, [arm for arm in left if arm not in answers])
    if plan.arms[0] not in answers:
        plan.logged_answers += job.recorded is not None
        plan.calls_baseline |= job.recorded is None


def _notes(jobs: Jobs, estimator: Estimator, assumes_lengths: bool) -> list[str]:
    notes = [f"Rows left out ({reason}): {rows:,}." for reason, rows in jobs.left_out.items()]
    notes += jobs.workload.warnings
    if assumes_lengths:
        notes.append(f"The estimate assumes answers of up to {ASSUMED_OUTPUT_TOKENS} tokens.")
    if jobs.other_models:
        names = ", ".join(name for name, _ in jobs.other_models.most_common(3))
        notes.append(
            f"{jobs.other_models.total():,} logged answers are not the baseline's but those of {names}, so "
            "the baseline is called for them. If that is the same model, pass --logged-answers always."
        )
    notes += [
        f"What endpoints.{name} really costs is not known, so it is in neither the estimate nor the budget."
        for name in estimator.unpriced
    ]
    return notes


def _require_same_models(settings: Settings, arms: tuple[str, ...], earlier: Earlier) -> None:
    """Refuse an endpoint whose model has changed, since the verdict pools answers by endpoint name."""
    for name, then in earlier.set_ups:
        if name not in arms:
            continue
        now, emulated = settings.endpoints[name], "emulate" in then
        if plain_name(then["model"]) != plain_name(now.model) or emulated != bool(now.emulate):
            raise InputError(
                f"{settings.path}: endpoints.{name} is not what it was: the ledger holds its answers from "
                f"{'an emulated' if emulated else 'the real'} {then['model']}, which would be mixed with the "
                "new ones. Give the endpoint a new name, or set `ledger` to another folder."
            )


def _require_rereadable(settings: Settings, options: ReplayOptions) -> None:
    file = options.file
    if file.exists() and not (file.is_file() or file.is_dir()):
        raise InputError(f"{file} is a pipe, but a replay reads its file twice. Save it to a file first.")
    own = locate(settings).folder.resolve()
    if file.resolve() in (own, own / "ledger.duckdb"):
        raise InputError(f"{file} is this config's own ledger. Set `ledger` in the config to another folder.")
