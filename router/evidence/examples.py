"""Paired tasks to look at: which there are, and each one's prompt with its arms' answers side by side.

Whatever takes `calls` needs `answers.define_answers` to have been called on it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from router.evidence.answers import REJECTION_REASON, define_answers
from router.ledger.schema.columns import literal
from router.protocols.conversation import Message
from router.protocols.request import stored_request
from router.rollup.calls import Calls, Window, open_calls
from router.rollup.fold import split_tags, split_tags_sql
from router.settings.settings import Settings


@dataclass(frozen=True)
class TaskLine:
    task_id: str
    started_s: float
    tags: tuple[str, ...]
    accepted: dict[str, bool | None]
    """Whether each arm's answer was accepted. None means ungraded."""


@dataclass(frozen=True)
class ExampleAnswer:
    endpoint: str
    accepted: bool | None
    text: str | None
    """The answer, with any refusal and tool calls. None if it was not kept, or the call failed."""
    reasons: tuple[str, ...]
    """Why it was rejected or left ungraded. They may quote it."""
    emulated: bool


@dataclass(frozen=True)
class Example:
    task: TaskLine
    messages: tuple[Message, ...]
    """The prompt, which is empty if its text was not kept."""
    expected: str | None
    answers: tuple[ExampleAnswer, ...]


def disputed_examples(settings: Settings, name: str, window: Window, most: int) -> list[Example]:
    """Read tasks whose text was kept, starting with those on which the arms disagree."""
    with open_calls(settings, window) as calls:
        define_answers(calls, settings, name)
        tasks = find_tasks(calls, most, text_kept=True, disputed_first=True)
        return read_examples(calls, tasks, settings.experiments[name].baseline)


def find_tasks(
    calls: Calls,
    most: int,
    *,
    tag: str | None = None,
    endpoint: str | None = None,
    rejected_for: str | None = None,
    text_kept: bool = False,
    disputed_first: bool = False,
) -> list[TaskLine]:
    """List tasks, latest first. `endpoint` and `rejected_for` select rejections by arm and reason."""
    rejection = ["accepted = false"] if endpoint or rejected_for else []
    rejection += [f"endpoint = {literal(endpoint)}"] if endpoint else []
    rejection += [f"{REJECTION_REASON} = {literal(rejected_for)}"] if rejected_for else []
    tagged = f"list_contains({split_tags_sql('tags')}, {literal(tag)})" if tag else "true"
    disputed = "count(DISTINCT accepted) DESC," if disputed_first else ""
    with_text = f"task_id IN (SELECT task_id FROM {calls.ledger.relation('texts')})" if text_kept else "true"
    rows = calls.rows(
        f"""WITH chosen AS (
            SELECT task, row_number() OVER (ORDER BY {disputed} max(started_s) DESC, task) AS place
            FROM answers WHERE {" AND ".join([tagged, with_text, *rejection])} GROUP BY task
            ORDER BY place LIMIT {most:d}
        )
        SELECT task_id, started_s, tags, list(endpoint ORDER BY endpoint) AS arms,
            list(accepted ORDER BY endpoint) AS accepted
        FROM answers JOIN chosen USING (task) GROUP BY task_id, started_s, tags, place ORDER BY place"""
    )
    return [
        TaskLine(
            row["task_id"],
            row["started_s"],
            tuple(filter(None, split_tags(row["tags"]))),
            dict(zip(row["arms"], row["accepted"], strict=True)),
        )
        for row in rows
    ]


def read_examples(calls: Calls, tasks: Sequence[TaskLine], baseline: str) -> list[Example]:
    """Read each task's prompt and answers, with the baseline's answer first."""
    if not tasks:
        return []
    ids = ", ".join(literal(task.task_id) for task in tasks)
    asked, attempts, gradings, texts = (
        f"(FROM {calls.ledger.relation(table)} WHERE task_id IN ({ids}))"
        for table in ("tasks", "attempts", "gradings", "texts")
    )
    requests = (
        f"FROM {texts} JOIN (SELECT task_id, api FROM {asked}) USING (task_id) WHERE attempt_id IS NULL"
    )
    prompts = {row["task_id"]: row for row in calls.rows(requests)}
    answers = calls.rows(
        f"""SELECT attempt.task_id, endpoint, outcome, excuse, error, emulated, results,
            answer, refusal, tool_calls_json
        FROM {attempts} AS attempt
        LEFT JOIN (SELECT attempt_id, arg_max(results, graded_at) AS results FROM {gradings} GROUP BY ALL)
            USING (attempt_id)
        LEFT JOIN {texts} AS said USING (attempt_id)
        WHERE in_pair AND final ORDER BY endpoint != ?, endpoint""",
        [baseline],
    )
    return [_example(task, prompts.get(task.task_id, {}), answers) for task in tasks]


def _example(task: TaskLine, prompt: dict[str, Any], answers: list[dict[str, Any]]) -> Example:
    request_json, expected = prompt.get("request_json"), json.loads(prompt.get("expected_json") or "null")
    return Example(
        task,
        tuple(stored_request(prompt["api"], request_json).messages) if request_json else (),
        expected if isinstance(expected, str | None) else json.dumps(expected, ensure_ascii=False),
        tuple(_answer(row, task) for row in answers if row["task_id"] == task.task_id),
    )


def _answer(row: dict[str, Any], task: TaskLine) -> ExampleAnswer:
    accepted = task.accepted.get(row["endpoint"])
    said = [row[part] for part in ("answer", "refusal", "tool_calls_json") if row[part] not in (None, "[]")]
    reasons = [row["excuse"] or row["error"] or row["outcome"]] if row["outcome"] != "ok" else []
    reasons += [
        f"{result['check']}: {result['reason']}" if result["reason"] else result["check"]
        for result in row["results"] or ()
        if result["passed"] is False or (result["passed"] is None and accepted is None)
    ]
    text = "\n".join(filter(None, said)) if said else None
    return ExampleAnswer(row["endpoint"], accepted, text, tuple(reasons), bool(row["emulated"]))
