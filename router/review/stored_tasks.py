"""An experiment's paired tasks, read back from the ledger with their texts."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, NamedTuple

from models.errors import InputError
from router.ledger.reader import Ledger
from router.protocols.reply import Reply, read_tool_calls
from router.protocols.request import Request, stored_request
from router.settings.settings import Settings

ROWS_PER_FETCH = 64

# The order is random but repeatable, and favours a task by the inverse of its chance of being paired.
# Whoever stops early, for a budget or out of patience, has therefore seen a fair sample of the traffic.
_ANSWERS = """
    WITH latest AS (
        SELECT attempt_id, arg_max(checks_hash, graded_at) AS checks_hash FROM gradings GROUP BY attempt_id
    )
    SELECT task_id, tasks.api, tasks.tags, asked.request_json, asked.expected_json, attempts.attempt_id,
        endpoint, in_pair, outcome, error, finish_reason, accepted, latest.checks_hash,
        said.attempt_id IS NOT NULL AS has_text, said.answer, said.tool_calls_json, said.refusal
    FROM tasks
    JOIN attempts USING (task_id)
    LEFT JOIN latest USING (attempt_id)
    LEFT JOIN (SELECT * FROM texts WHERE attempt_id IS NULL) AS asked USING (task_id)
    LEFT JOIN (SELECT * EXCLUDE (task_id) FROM texts) AS said ON said.attempt_id = attempts.attempt_id
    WHERE tasks.experiment = $experiment AND paired AND origin NOT IN ('sweep', 'drill')
        AND (in_pair OR said.attempt_id IS NOT NULL) AND final AND excuse IS NULL
        AND outcome NOT IN ('shed', 'cancelled')
    ORDER BY -ln((md5_number_lower(task_id)::DOUBLE + 1) / 2 ^ 64) * pair_probability,
        task_id, attempts.started_at
"""


class _StoredAttempt(NamedTuple):
    task_id: str
    api: str
    tags: list[str] | None
    request_json: str | None
    expected_json: str | None
    attempt_id: str
    endpoint: str
    in_pair: bool
    outcome: str
    error: str | None
    finish_reason: str | None
    accepted: bool | None
    checks_hash: str | None
    has_text: bool
    answer: str | None
    tool_calls_json: str | None
    refusal: str | None


@dataclass(frozen=True)
class StoredAnswer:
    attempt_id: str
    endpoint: str
    reply: Reply | None
    """The reply, or None if its text was not kept. A failed call's reply has an `error`."""
    accepted: bool | None
    checks_hash: str | None


@dataclass(frozen=True)
class StoredTask:
    task_id: str
    request: Request | None
    """The request, or None if its text was not kept."""
    expected: Any
    tags: tuple[str, ...]
    answers: tuple[StoredAnswer, ...]
    reference: Reply | None
    """The baseline's second answer, where an agreement check asked for one."""


def stored_tasks(ledger: Ledger, settings: Settings, experiment: str) -> Iterator[StoredTask]:
    """Yield the paired tasks in random order. Run no other query on this ledger until the last is taken."""
    baseline = settings.experiments[experiment].baseline
    result = ledger.connection.execute(_ANSWERS, {"experiment": experiment})
    rows = map(_StoredAttempt._make, chain.from_iterable(iter(lambda: result.fetchmany(ROWS_PER_FETCH), [])))
    for _, group in groupby(rows, key=lambda row: row.task_id):
        yield _task(list(group), baseline)


def count_paired_tasks(ledger: Ledger, experiment: str) -> int:
    """Count the experiment's paired tasks. Raises InputError if there are none."""
    query = "SELECT count(*) FROM tasks WHERE experiment = ? AND paired AND origin NOT IN ('sweep', 'drill')"
    [(tasks,)] = ledger.connection.execute(query, [experiment]).fetchall()
    if not tasks:
        raise InputError(
            f"The ledger has no paired task of the experiment {experiment!r}. Send traffic through "
            "`breakeven serve` with `sample` above 0, or run `breakeven replay FILE`."
        )
    return int(tasks)


def _task(rows: list[_StoredAttempt], baseline: str) -> StoredTask:
    first = rows[0]
    second_calls = (
        row for row in rows if row.endpoint == baseline and not row.in_pair and row.outcome == "ok"
    )
    return StoredTask(
        task_id=first.task_id,
        request=stored_request(first.api, first.request_json) if first.request_json else None,
        expected=json.loads(first.expected_json or "null"),
        tags=tuple(first.tags or ()),
        answers=tuple(
            StoredAnswer(row.attempt_id, row.endpoint, _reply(row), row.accepted, row.checks_hash)
            for row in rows
            if row.in_pair
        ),
        reference=next(map(_reply, second_calls), None),
    )


def _reply(row: _StoredAttempt) -> Reply | None:
    if row.outcome != "ok":
        return Reply(error=row.error or row.outcome)
    if not row.has_text:
        return None
    calls = read_tool_calls(json.loads(row.tool_calls_json or "[]"))
    return Reply(row.answer or "", calls, row.refusal, row.finish_reason)
