"""Compare two arms of an experiment with each other, and not each with the API."""

from collections.abc import Sequence

from models.decision.decide import decide
from models.decision.results.decision import Decision
from models.decision.results.head_to_head import ComparedCandidate, HeadToHead
from models.errors import InputError, suggest
from models.interval import Interval
from models.wording import about, points
from router.evidence.gather import gather_evidence
from router.evidence.kinds import Kinds
from router.evidence.pairs import compare
from router.evidence.scenario import scenario_of
from router.rollup.calls import open_calls
from router.settings.settings import Settings

_WINS = """
SELECT count(*) FILTER (first AND NOT second) AS first, count(*) FILTER (second AND NOT first) AS second
FROM (
    SELECT bool_or(accepted) FILTER (endpoint = ?) AS first, bool_or(accepted) FILTER (endpoint = ?) AS second
    FROM answers WHERE outdated IS NULL AND excuse IS NULL GROUP BY task
)
"""


def compare_candidates(
    settings: Settings, name: str | None, first: str, second: str, *, overrides: Sequence[str] = ()
) -> HeadToHead:
    name = _experiment_of(settings, name, first, second)
    experiment, scenario = settings.experiments[name], scenario_of(settings, name, overrides)
    # The second stands in for the baseline, so that the pairs are weighted and bounded like any others.
    swapped = {**settings.experiments, name: experiment.model_copy(update={"baseline": second})}
    with open_calls(settings) as calls:
        evidence = gather_evidence(calls, settings, name, scenario.compared)
        kinds = Kinds.of(calls, settings, name, evidence.traffic)
        against = settings.model_copy(update={"experiments": swapped})
        found = compare(calls, against, name, [first], kinds).get(first)
        wins = calls.row(_WINS, [first, second])
    if found is None or (difference := found.overall.difference(experiment.alpha)) is None:
        raise InputError(
            f"{first} and {second} have fewer than two graded tasks in common. Send both the same tasks with "
            "`breakeven replay FILE`."
        )
    decision, sums = decide(evidence, scenario), found.overall.sums
    sides = (
        _side(decision, first, sums.candidate_accepted / sums.tasks, wins["first"]),
        _side(decision, second, sums.baseline_accepted / sums.tasks, wins["second"]),
    )
    better = first if difference.low > 0 else second if difference.high < 0 else None
    return HeadToHead(
        experiment=name,
        tasks=found.overall.tasks,
        first=sides[0],
        second=sides[1],
        difference=difference,
        better=better,
        sentence=_sentence(*sides, difference, better),
        emulated=decision.emulated,
    )


def _experiment_of(settings: Settings, name: str | None, first: str, second: str) -> str:
    """Find the experiment, which need not be named if only one has both arms."""
    if first == second:
        raise InputError(f"--compare names {first} twice. Name two different candidates.")
    arms = {key: (each.baseline, *each.candidates) for key, each in settings.experiments.items()}
    having = [key for key, own in arms.items() if first in own and second in own]
    name = settings.pick_experiment(having[0] if name is None and len(having) == 1 else name)
    for arm in (first, second):
        if arm not in arms[name]:
            raise InputError(f"The experiment {name} has no candidate {arm!r}. {suggest(arm, arms[name])}")
    return name


def _side(decision: Decision, name: str, acceptance: float, only_accepted: int) -> ComparedCandidate:
    arm = decision.arms[name]
    costed = [each for each in decision.options if each.arm == name and each.cost_per_accepted_usd]
    option = min(
        costed,
        key=lambda each: each.cost_per_accepted_usd.value if each.cost_per_accepted_usd else 0,
        default=None,
    )
    cost = option.cost_per_accepted_usd if option else None
    return ComparedCandidate(
        endpoint=name,
        model=arm.model,
        acceptance=acceptance,
        only_accepted=only_accepted,
        median_latency_ms=arm.latency.p50_ms if arm.latency else None,
        option=option.label if option else None,
        monthly_usd=option.monthly_usd if option else None,
        cost_per_accepted_usd=cost.value if cost else None,
    )


def _sentence(
    first: ComparedCandidate, second: ComparedCandidate, difference: Interval, better: str | None
) -> str:
    ahead, behind = (second, first) if better == second.endpoint else (first, second)
    lead = f"{better} is accepted more often" if better else "Neither is surely accepted more often"
    lead += f": {ahead.acceptance:.1%} of the time, against {behind.acceptance:.1%}"
    text = f"{lead}. From {second.endpoint} to {first.endpoint}, that is {points(difference)}."
    if first.cost_per_accepted_usd and second.cost_per_accepted_usd:
        ratio = about(first.cost_per_accepted_usd / second.cost_per_accepted_usd)
        text += f" For each accepted output, {first.endpoint} costs {ratio} times as much."
    return text
