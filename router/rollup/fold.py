"""Raw rows joined into calls: one narrow row per attempt, with its task, latest grading and feedback.

A call holds tokens and timings rather than dollars and lateness, so no change of price or SLO outdates it.
"""

from collections.abc import Mapping

from router.ledger.schema.throttling import throttled_sql
from router.ledger.schema.views import accepted_sql, last_tries_sql
from router.rollup.client_retries import retried_sql
from router.rollup.earlier_usage import billed_columns_sql, reread_sql

_SEPARATOR = 31
"""A call's tags are joined into one string with this character, which groups faster than a list."""


def joined_tags_sql(tags: str) -> str:
    # Older ledgers hold tags as they were typed, so they are respelled here as `tag_name` respells them.
    named = f"list_transform({tags}, lambda tag: lower(nfc_normalize(tag)))"
    joined = f"array_to_string(list_sort(list_distinct({named})), chr({_SEPARATOR}))"
    # Most tasks have one tag or none, and the functions on lists would take a fifth of a fold's time.
    return f"CASE len({tags}) WHEN 0 THEN '' WHEN 1 THEN lower(nfc_normalize(({tags})[1])) ELSE {joined} END"


def split_tags_sql(joined: str) -> str:
    """The SQL that splits joined tags into a list. A call without tags gives one empty tag."""
    return f"string_split({joined}, chr({_SEPARATOR}))"


def split_tags(joined: str | None) -> list[str]:
    return joined.split(chr(_SEPARATOR)) if joined else []


FOLDED_TABLES = ("tasks", "attempts", "gradings", "feedback")

# The ledger tells why an answer has no grade only in words. The first cause whose words are found counts.
_NO_GRADE_WORDS = {
    "judge_budget": "^(the judge|this machine|the experiment).*Raise .*(budget_usd|max_calls)",
    "no_reference": "^the baseline gave no second answer",
    "task": "^the (task |expected answer |baseline''s answer has no)",
    "abstained": "^the program gave no grade",
}
_NO_GRADE_CAUSE = "CASE {} END".format(
    " ".join(
        f"WHEN list_bool_or([regexp_matches(r.reason, '{words}') FOR r IN results]) THEN '{cause}'"
        for cause, words in _NO_GRADE_WORDS.items()
    )
)

# Keys are 64-bit hashes, since joins on them are several times faster. `replied` marks one call per task:
# the one whose reply the client got.
_FOLD = """
WITH grading AS (
    SELECT attempt_id, unnest(max({{
        graded_at: graded_at,
        graded: accepted,
        checks_hash: checks_hash,
        failed_check: list_filter(results, lambda result: NOT result.passed)[1]."check",
        content_checked: len(list_filter(results, lambda result: result.content)) > 0,
        no_grade_cause: if(accepted IS NULL, {no_grade_cause}, NULL),
        judged: len(list_filter(results, lambda r: r.kind = 'judge' AND r.passed IS NOT NULL)) > 0
    }}))
    FROM {gradings} GROUP BY attempt_id
), opinion AS (
    SELECT task_id, max(written_at) AS written_at, arg_max(accepted, written_at) AS accepted
    FROM {feedback} GROUP BY task_id
)
SELECT
    task_id, hash(coalesce(last_try_id, task_id)) AS task, hash(task.cluster_id) AS cluster,
    task.drawn_singly, task.needs, task.run_id, task.experiment,
    task.origin, epoch(task.started_at) AS started_s, task.api,
    {tags} AS tags,
    task.paired, task.pair_probability, task.unmirrorable IS NULL AS mirrorable,
    task.policy, task.served_by, task.canary_arm, opinion.accepted AS feedback,
    attempt.endpoint, attempt.role, attempt.final AND last_try_id IS NULL AS final,
    attempt.in_pair AND (last_try_id IS NULL OR attempt.role = 'served') AS in_pair,
    attempt.outcome, attempt.excuse, attempt.http_status::SMALLINT AS http_status,
    attempt.role = 'served' AND attempt.final AND last_try_id IS NULL
        AND attempt.endpoint = coalesce(task.served_by, attempt.endpoint) AS replied,
    {billed}, attempt.other_model, {throttled} AS throttled,
    attempt.usage_source = 'estimated' AS estimated, attempt.service_tier, attempt.emulated, attempt.recorded,
    attempt.cost_usd AS stored_usd, attempt.cost_low_usd AS stored_low_usd,
    attempt.cost_high_usd AS stored_high_usd,
    if(task.experiment IS NULL, task.requested_model, NULL) AS unmatched_model,
    attempt.ttft_ms::FLOAT AS ttft_ms, attempt.tpot_ms::FLOAT AS tpot_ms,
    attempt.first_answer_ms::FLOAT AS first_answer_ms, attempt.latency_ms::FLOAT AS latency_ms,
    {accepted} AS accepted, grading.failed_check, grading.checks_hash, grading.no_grade_cause,
    coalesce(grading.content_checked, false) AS content_checked, coalesce(grading.judged, false) AS judged,
    least(task.started_at, attempt.started_at, grading.graded_at, opinion.written_at)::DATE AS first_day,
    greatest(task.started_at, attempt.started_at, grading.graded_at, opinion.written_at)::DATE AS last_day,
    hash(attempt.attempt_id, attempt.output_tokens, grading.graded_at, opinion.written_at) AS digest
FROM {tasks} AS task
JOIN {last_tries} AS attempt USING (task_id)
LEFT JOIN ({reread}) AS reread USING (attempt_id)
LEFT JOIN grading USING (attempt_id)
LEFT JOIN opinion USING (task_id)
LEFT JOIN ({retried}) AS retried USING (task_id)
"""


def fold_sql(relations: Mapping[str, str], which_tasks: str) -> str:
    """The calls of the tasks that meet a condition on `task_id`."""
    chosen = {table: f"(SELECT * FROM {relations[table]} WHERE {which_tasks})" for table in FOLDED_TABLES}
    return _FOLD.format(
        retried=retried_sql(chosen["tasks"], chosen["attempts"]),
        no_grade_cause=_NO_GRADE_CAUSE,
        tags=joined_tags_sql("task.tags"),
        accepted=accepted_sql("attempt", "grading.graded"),
        billed=billed_columns_sql("attempt", "reread.usage"),
        reread=reread_sql(chosen["attempts"]),
        throttled=throttled_sql("attempt"),
        last_tries=last_tries_sql(chosen["attempts"]),
        **chosen,
    )
