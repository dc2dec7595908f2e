"""One candidate against the baseline: the sums over clusters from which every interval follows."""

from dataclasses import replace
from typing import Any

from models.economics.arrivals import Tokens
from models.evidence.experiment import CandidateEvidence, LabelCount, PairedSample
from models.statistics.sums import COLUMNS, PRODUCTS, PairSums
from router.evidence.answers import GRADED_OR_SHED
from router.ledger.schema.columns import literal
from router.rollup.calls import Calls
from router.rollup.fold import split_tags_sql
from router.rollup.summaries import summaries_sql

MOST_TAGS = 50
"""Only the commonest tags get a comparison of their own."""

# The columns of sums.COLUMNS for one task, before its weight.
_PER_TASK = {
    "tasks": "1",
    "baseline_accepted": "base.accepted::INTEGER",
    "candidate_accepted": "coalesce(other.accepted, false)::INTEGER",
    "baseline_in_time": "(base.accepted AND NOT base.late)::INTEGER",
    "candidate_in_time": "coalesce(other.accepted AND NOT other.late, false)::INTEGER",
    "baseline_usd": "coalesce(base.paid_usd, 0)",
    "baseline_priced": "(base.paid_usd IS NOT NULL)::INTEGER",
    "candidate_usd": "coalesce(other.paid_usd, 0)",
    "candidate_priced": "(other.paid_usd IS NOT NULL)::INTEGER",
}
_TOKEN_COLUMNS = ("input_tokens", "cached_input_tokens", "output_tokens")
_ARM_TOKENS = {f"{arm}_{each}": f"{arm}.{each}" for arm in ("base", "other") for each in _TOKEN_COLUMNS}
_TALLIES = {
    "pairs": "1",
    "content_checked": "content_checked::INTEGER",
    "judged": "judged::INTEGER",
    "requests": "if(metered, tasks, 0)",
    **{column: f"if(metered, tasks * coalesce({column}, 0), 0)" for column in _ARM_TOKENS},
}
_BY_CLUSTER = f"""
SELECT graded, tags, cluster, {", ".join(f"sum({column}) AS {column}" for column in COLUMNS)},
    {", ".join(f"sum({value}::DOUBLE) AS {name}" for name, value in _TALLIES.items())}
FROM {{}} GROUP BY ALL
"""
# Each task counts once under each of its tags, and once under NULL, which stands for all tasks.
_BY_TAG = f"""
SELECT tag, count(*) AS clusters, {", ".join(f"sum({name}) AS {name}" for name in _TALLIES)},
    [{", ".join(f"sum({column})" for column in COLUMNS)}] AS totals,
    [{", ".join(f"sum({first} * {second})" for first, second in PRODUCTS)}] AS products
FROM (
    SELECT tag, {", ".join(f"sum({column}) AS {column}" for column in (*COLUMNS, *_TALLIES))}
    FROM (
        SELECT *, unnest(if(tags = '', [NULL], list_append({split_tags_sql("tags")}, NULL))) AS tag
        FROM {{}} WHERE {{}}
    ) GROUP BY tag, cluster
) GROUP BY tag ORDER BY tag IS NOT NULL, pairs DESC, tag LIMIT {MOST_TAGS + 1}
"""


def compare(calls: Calls, baseline: str, candidate: str, *, any_shed: bool) -> CandidateEvidence | None:
    """Compare a candidate with the baseline. Return None until a pair is graded on both sides."""
    pairs = _pairs_sql(baseline, candidate)
    clusters = summaries_sql(calls, _BY_CLUSTER.format(pairs), "answers")
    comparisons = {row["tag"]: _comparison(row) for row in calls.rows(_BY_TAG.format(clusters, "graded"))}
    if not comparisons:
        return None
    for row in calls.rows(_BY_TAG.format(clusters, "true")) if any_shed else ():
        if row["tag"] in comparisons and row["pairs"] > comparisons[row["tag"]].tasks:
            comparisons[row["tag"]] = replace(comparisons[row["tag"]], with_shed=_sums(row))
    overall = comparisons.pop(None)
    return CandidateEvidence(
        overall=overall, by_tag=dict(sorted(comparisons.items())), labels=_labels(calls, baseline, candidate)
    )


def _pairs_sql(baseline: str, candidate: str) -> str:
    """Pairs that are graded on both sides, and those that the candidate's breaker or backlog shed."""
    weighted = ", ".join(f"base.weight * {value} AS {column}" for column, value in _PER_TASK.items())
    tokens = ", ".join(f"{value} AS {column}" for column, value in _ARM_TOKENS.items())
    return f"""(
        SELECT task, base.cluster, base.tags, other.accepted IS NOT NULL AS graded, {weighted}, {tokens},
            base.content_checked OR other.content_checked AS content_checked,
            base.judged OR other.judged AS judged,
            graded AND base.outcome = 'ok' AND other.outcome = 'ok' AND base.input_tokens + base.output_tokens
                + other.input_tokens + other.output_tokens IS NOT NULL AS metered
        FROM (FROM answers WHERE endpoint = {literal(baseline)} AND accepted IS NOT NULL) AS base
        JOIN (FROM answers WHERE endpoint = {literal(candidate)} AND {GRADED_OR_SHED}) AS other
            USING (task))"""


def _sums(row: dict[str, Any]) -> PairSums:
    return PairSums.from_aggregate(row["clusters"], row["totals"], row["products"])


def _comparison(row: dict[str, Any]) -> PairedSample:
    base, other = (
        Tokens(row["requests"], *(row[f"{arm}_{each}"] for each in _TOKEN_COLUMNS))
        for arm in ("base", "other")
    )
    return PairedSample(
        sums=_sums(row),
        tasks=int(row["pairs"]),
        baseline_tokens=base,
        candidate_tokens=other,
        content_checked=int(row["content_checked"]),
        judged=int(row["judged"]),
    )


def _labels(calls: Calls, baseline: str, candidate: str) -> tuple[LabelCount, ...]:
    if not calls.ledger.files("labels"):
        return ()
    rows = calls.rows(
        f"""WITH labelled AS (
            SELECT hash(task_id) AS task,
                arg_max(accepted, written_at) FILTER (endpoint = ?) AS person_baseline,
                arg_max(accepted, written_at) FILTER (endpoint = ?) AS person_candidate
            FROM {calls.ledger.relation("labels")} GROUP BY task_id
        )
        SELECT baseline_accepted > 0 AS checks_baseline, candidate_accepted > 0 AS checks_candidate,
            person_baseline, person_candidate, count(*) AS pairs
        FROM {_pairs_sql(baseline, candidate)} JOIN labelled USING (task)
        WHERE graded AND person_baseline IS NOT NULL AND person_candidate IS NOT NULL
        GROUP BY ALL ORDER BY ALL""",
        [baseline, candidate],
    )
    return tuple(LabelCount(**row) for row in rows)
