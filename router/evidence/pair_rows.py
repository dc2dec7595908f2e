"""The SQL that joins two arms' answers into pairs, and says what became of each pair."""

from collections.abc import Mapping

from models.economics.arrivals import DAY_S
from router.evidence.kinds import Kinds, step_sql
from router.ledger.schema.columns import literal
from router.settings.endpoint import Endpoint

COUNTED = "fate IN ('graded', 'ungraded', 'shed')"
"""The pairs that count. The rest were lost to a cause that was fixed before either answer."""
HELD_AGAINST = "(excuse IS NULL OR excuse IN ('breaker', 'backlog'))"
"""A candidate's answers whose missing grade counts against it. A sick or slow endpoint sheds on purpose."""

_COST_STEPS = 10
"""Tasks whose costs differ by less than a part in this many count as alike, at their mean cost."""
REPLAY_WEIGHT = 0.001
"""A replayed pair stands for no live request. It keeps a little weight, for kinds that only it covers."""
_INVALID = "(400, 413, 415, 422)"
_CAUSES = "(base.no_grade_cause, other.no_grade_cause)"
_FATE = f"""CASE
    WHEN base.outdated IS NOT NULL OR other.outdated IS NOT NULL THEN 'outdated'
    WHEN other.excuse NOT IN ('breaker', 'backlog') THEN other.excuse
    WHEN base.excuse IS NOT NULL THEN if(base.excuse = 'budget', 'budget', 'unanswered')
    WHEN base.throttled THEN 'unanswered'
    WHEN other.throttled AND ({{hosted}}) THEN 'throttled'
    WHEN 'judge_budget' IN {_CAUSES} THEN 'judge_budget'
    WHEN 'no_reference' IN {_CAUSES} THEN 'unanswered'
    WHEN other.excuse IS NOT NULL OR other.throttled THEN 'shed'
    WHEN base.accepted IS NULL OR other.accepted IS NULL THEN 'ungraded'
    ELSE 'graded' END"""
_UNCHECKABLE = f"""coalesce(
    'task' IN {_CAUSES} OR (base.no_grade_cause = 'abstained' AND other.no_grade_cause = 'abstained')
    OR (NOT checked AND fate = 'graded' AND (base.accepted OR other.accepted)), false)"""

OUTCOMES = (
    "baseline_accepted",
    "candidate_accepted",
    "baseline_in_time",
    "candidate_in_time",
    "candidate_timely",
)
"""Each has a twin that starts with `worst_` and one with `best_`, in which missing grades are filled in."""
TOKENS = [
    f"{arm}_{each}"
    for arm in ("base", "other")
    for each in ("input_tokens", "cached_input_tokens", "output_tokens")
]


def _outcomes(prefix: str, baseline: str, candidate: str) -> dict[str, str]:
    values = (
        baseline,
        candidate,
        f"{baseline} AND base.outcome = 'ok' AND NOT base.late",
        f"{candidate} AND NOT other.late",
        f"{candidate} AND NOT other.late_from_reasoning",
    )
    return {f"{prefix}{name}": value for name, value in zip(OUTCOMES, values, strict=True)}


_OWN_GRADE = "if(fate = 'shed', NULL, other.accepted)"
# An outage of the API says nothing of its model, so it must not make the candidate look better.
_API_FAILED = f"""base.outcome != 'ok' AND coalesce(base.http_status, 0) NOT IN {_INVALID}
    AND base.endpoint != other.endpoint"""
FLAGS = {
    "tasks": "graded",
    **_outcomes("", "graded AND base.accepted", "graded AND other.accepted"),
    "baseline_priced": "graded AND base.paid_usd IS NOT NULL",
    "candidate_priced": "graded AND other.paid_usd IS NOT NULL",
    **_outcomes(
        "worst_", f"(coalesce(base.accepted, true) OR {_API_FAILED})", f"coalesce({_OWN_GRADE}, false)"
    ),
    **_outcomes("best_", "coalesce(base.accepted, false)", f"coalesce({_OWN_GRADE}, true)"),
}
_TALLIES = {
    "content_checked": "checked",
    "judged": "graded AND (base.judged OR other.judged)",
    "refused": f"base.outcome = 'ok' AND other.http_status IN {_INVALID} AND NOT other.throttled",
    "disagreements": "graded AND base.accepted != other.accepted",
    "requests": "metered",
}
_AMOUNTS = {
    "baseline_usd": "if(graded, base.paid_usd, 0)",
    "candidate_usd": "if(graded, other.paid_usd, 0)",
    **{column: f"if(metered, {column.replace('_', '.', 1)}, 0)" for column in TOKENS},
    "usd": "base.paid_usd",
    **{each: f"base.{each}" for each in ("input_tokens", "cached_input_tokens", "output_tokens")},
}


def pairs_sql(baseline: str, candidates: Mapping[str, Endpoint], kinds: Kinds) -> str:
    """Return SQL for one row per pair of the baseline and a candidate. It reads the view `answers`."""
    named = ", ".join(map(literal, candidates))
    hosts = [f"other.endpoint = {literal(arm)}" for arm, each in candidates.items() if not each.deployment]
    counts = ", ".join(
        f"coalesce({sql}, false)::INTEGER AS {name}" for name, sql in (FLAGS | _TALLIES).items()
    )
    amounts = ", ".join(f"coalesce({sql}, 0)::DOUBLE AS {name}" for name, sql in _AMOUNTS.items())
    return f"""(
        SELECT other.endpoint AS candidate, task, base.cluster, base.drawn_singly AS single, base.started_s,
            base.tags, base.needs,
            {step_sql("base")} AS step, {kinds.conversation_sql("base.cluster")} AS conversation,
            if(base.origin = 'replay', {REPLAY_WEIGHT}, 1 / base.pair_probability)::DOUBLE AS stands_for,
            {_FATE.format(hosted=" OR ".join(hosts) or "false")} AS fate, fate = 'graded' AS graded,
            base.content_checked OR other.content_checked AS checked, NOT {_UNCHECKABLE} AS checkable,
            graded AND base.outcome = 'ok' AND other.outcome = 'ok' AND base.input_tokens + base.output_tokens
                + other.input_tokens + other.output_tokens IS NOT NULL AS metered,
            {counts}, {amounts}
        FROM (FROM answers WHERE endpoint = {literal(baseline)}) AS base
        JOIN (FROM answers WHERE endpoint IN ({named})) AS other USING (task))"""


def units_sql(pairs: str) -> str:
    """Add up, by day, the pairs of each conversation, and those that were drawn singly and are alike."""
    kind = "candidate, tags, needs, step, conversation, stands_for, checkable, fate"
    alike = ", ".join([kind, *FLAGS, cost_step_sql("baseline_usd"), cost_step_sql("candidate_usd")])
    counts = [f"sum({name})::INTEGER AS {name}" for name in FLAGS | _TALLIES]
    amounts = [f"sum({name}) AS {name}" for name in _AMOUNTS]
    return f"""
        SELECT {kind}, single, if(single, hash({alike}), cluster) AS unit, count(*) AS pairs,
            max(started_s) AS last_s, {", ".join(counts + amounts)}
        FROM {pairs} GROUP BY {kind}, single, unit, floor(started_s / {DAY_S})"""


def cost_step_sql(usd: str) -> str:
    return f"round({_COST_STEPS} * ln({usd} + 1e-12))"
