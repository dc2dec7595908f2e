"""Raw rows joined into calls: one narrow row per attempt, with its task, latest grading and feedback.

A call holds tokens and timings rather than dollars and lateness, so no change of price or SLO outdates it.
"""

import re
from collections.abc import Collection, Mapping

from router.ledger.schema.columns import named_sql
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


def _copied(alias: str, names: str) -> dict[str, str]:
    return {name: f"{alias}.{name}" for name in names.split()}


_LAST_TRY = "retried.last_try_id IS NULL"
_MOMENTS = "task.started_at, attempt.started_at, grading.graded_at, opinion.written_at"
CALL_COLUMNS = {
    # Only pairs are ever looked up in the ledger again, and distinct text is slow to store.
    "task_id": "if(attempt.in_pair, task.task_id, NULL)",
    # Keys are 64-bit hashes, since joins on them are several times faster.
    "task": "hash(coalesce(retried.last_try_id, task.task_id))",
    "cluster": "hash(task.cluster_id)",
    **_copied("task", "drawn_singly needs run_id experiment origin api pair_probability policy canary_arm"),
    "started_s": "epoch(task.started_at)",
    "tags": joined_tags_sql("task.tags"),
    "mirrorable": "task.unmirrorable IS NULL",
    "unmatched_model": "if(task.experiment IS NULL, task.requested_model, NULL)",
    "feedback": "opinion.accepted",
    **_copied("attempt", "endpoint role outcome excuse other_model emulated recorded"),
    "final": f"attempt.final AND {_LAST_TRY}",
    "in_pair": f"attempt.in_pair AND ({_LAST_TRY} OR attempt.role = 'served')",
    # This marks one call for each task: the one whose reply the client got.
    "replied": f"""attempt.role = 'served' AND attempt.final AND {_LAST_TRY}
        AND attempt.endpoint = coalesce(task.served_by, attempt.endpoint)""",
    "http_status": "attempt.http_status::SMALLINT",
    "throttled": throttled_sql("attempt"),
    **billed_columns_sql("attempt", "reread.usage"),
    "estimated": "attempt.usage_source = 'estimated'",
    **{f"stored{end}_usd": f"attempt.cost{end}_usd" for end in ("", "_low", "_high")},
    **{name: f"attempt.{name}::FLOAT" for name in ("ttft_ms", "tpot_ms", "first_answer_ms", "latency_ms")},
    "accepted": accepted_sql("attempt", "grading.graded"),
    **_copied("grading", "failed_check checks_hash no_grade_cause"),
    **{name: f"coalesce(grading.{name}, false)" for name in ("content_checked", "judged")},
    "first_day": f"least({_MOMENTS})::DATE",
    "last_day": f"greatest({_MOMENTS})::DATE",
    "digest": "hash(attempt.attempt_id, attempt.output_tokens, grading.graded_at, opinion.written_at)",
}
"""The SQL of each column of a call. Every input is named with its alias, so that `inputs_of` finds it."""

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
SELECT {columns}
FROM {tasks} AS task
JOIN {last_tries} AS attempt USING (task_id)
LEFT JOIN ({reread}) AS reread USING (attempt_id)
LEFT JOIN grading USING (attempt_id)
LEFT JOIN opinion USING (task_id)
LEFT JOIN ({retried}) AS retried USING (task_id)
"""


def fold_sql(relations: Mapping[str, str], which_tasks: str, without: Collection[str] = ()) -> str:
    """Return SQL for the calls of the tasks that meet a condition on `task_id`, `without` some columns."""
    chosen = {table: f"(SELECT * FROM {relations[table]} WHERE {which_tasks})" for table in FOLDED_TABLES}
    return _FOLD.format(
        columns=named_sql({name: sql for name, sql in CALL_COLUMNS.items() if name not in without}),
        retried=retried_sql(chosen["tasks"], chosen["attempts"]),
        no_grade_cause=_NO_GRADE_CAUSE,
        reread=reread_sql(chosen["attempts"]),
        last_tries=last_tries_sql(chosen["attempts"]),
        **chosen,
    )


def inputs_of(column: str) -> set[tuple[str, str]]:
    """Return the alias and the name of everything that a call's column is computed from."""
    return set(re.findall(r"\b(task|attempt|grading|opinion|reread|retried)\.(\w+)", CALL_COLUMNS[column]))
