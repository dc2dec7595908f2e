"""An experiment's paired tasks, read back from the ledger with their texts."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from models.errors import InputError
from router.ledger.reader import Ledger
from router.ledger.text_index import TextIndex
from router.protocols.reply import Reply, read_tool_calls
from router.protocols.request import Request, stored_request
from router.settings.settings import Settings

_PAIRED = (
    "SELECT task_id FROM tasks WHERE experiment = $experiment AND paired AND origin NOT IN ('sweep', 'drill')"
)

# The order is random but repeatable, and favours a task by the inverse of its chance of being paired.
# Whoever stops early, for a budget or out of patience, has therefore seen a fair sample of the traffic.
_ANSWERS = f"""
    SELECT task_id, api, tags, attempt_id, endpoint, in_pair, outcome, error, finish_reason, accepted
    FROM tasks JOIN attempts USING (task_id)
    WHERE task_id IN ({_PAIRED}) AND final AND excuse IS NULL AND outcome NOT IN ('shed', 'cancelled')
    ORDER BY -ln((md5_number_lower(task_id)::DOUBLE + 1) / 2 ^ 64) * pair_probability,
        task_id, attempts.started_at
"""


class _StoredAttempt(NamedTuple):
    task_id: str
    api: str
    tags: list[str] | None
    attempt_id: str
    endpoint: str
    in_pair: bool
    outcome: str
    error: str | None
    finish_reason: str | None
    accepted: bool | None


@dataclass(frozen=True)
class StoredAnswer:
    attempt_id: str
    endpoint: str
    reply: Reply | None
    """The reply, or None if its text was not kept. A failed call's reply has an `error`."""
    accepted: bool | None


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
    texts = TextIndex(ledger, _PAIRED, {"experiment": experiment})
    rows = map(_StoredAttempt._make, ledger.rows(_ANSWERS, {"experiment": experiment}))
    for _, group in groupby(rows, key=lambda row: row.task_id):
        yield _task(list(group), baseline, texts)


def count_paired_tasks(ledger: Ledger, experiment: str) -> int:
    """Count the experiment's paired tasks. Raises InputError if there are none."""
    [(tasks,)] = ledger.rows(f"SELECT count(*) FROM ({_PAIRED})", {"experiment": experiment})
    if not tasks:
        raise InputError(
            f"The ledger has no paired task of the experiment {experiment!r}. Send traffic through "
            "`breakeven serve` with `sample` above 0, or run `breakeven replay FILE`."
        )
    return int(tasks)


def _task(rows: list[_StoredAttempt], baseline: str, texts: TextIndex) -> StoredTask:
    first = rows[0]
    asked = texts.find(first.task_id)
    second_calls = (
        row for row in rows if row.endpoint == baseline and not row.in_pair and row.outcome == "ok"
    )
    return StoredTask(
        task_id=first.task_id,
        request=stored_request(first.api, asked.request_json) if asked and asked.request_json else None,
        expected=json.loads((asked and asked.expected_json) or "null"),
        tags=tuple(first.tags or ()),
        answers=tuple(
            StoredAnswer(row.attempt_id, row.endpoint, _reply(row, texts), row.accepted)
            for row in rows
            if row.in_pair
        ),
        reference=next(filter(None, (_reply(row, texts) for row in second_calls)), None),
    )


def _reply(row: _StoredAttempt, texts: TextIndex) -> Reply | None:
    if row.outcome != "ok":
        return Reply(error=row.error or row.outcome)
    if not (said := texts.find(row.task_id, row.attempt_id)):
        return None
    calls = read_tool_calls(json.loads(said.tool_calls_json or "[]"))
    return Reply(said.answer or "", calls, said.refusal, row.finish_reason)
