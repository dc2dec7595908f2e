"""Another Breakeven ledger as a workload: every task's lengths, and the text of those that were sampled."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from models.economics.prices.billed_usage import COUNTS, tier_named
from models.errors import InputError
from models.text import tag_name
from router.ledger.reader import open_ledger
from router.ledger.storage.location import FORMAT_FILE
from router.ledger.text_index import StoredText, TextIndex
from router.protocols.reply import Reply, read_tool_calls
from router.protocols.request import stored_request
from router.protocols.usage import Usage
from router.settings.settings import Settings
from router.workloads.entry import Entry, logged_entry
from router.workloads.logged_call import LoggedCall
from router.workloads.workload_file import WorkloadFile

_TASKS = f"""
    WITH served AS (
        SELECT * FROM attempts WHERE role = 'served' AND final
        QUALIFY row_number() OVER (PARTITION BY task_id ORDER BY started_at DESC) = 1
    ), configs AS (SELECT run_id, arg_max(settings_json, started_at) AS settings_json FROM runs GROUP BY ALL)
    SELECT task.task_id, task.api, task.origin, task.tags, task.cluster_id,
        epoch(task.started_at) AS started_at,
        served.outcome, served.error, served.excuse, served.http_status, served.finish_reason,
        {", ".join(f"served.{name}" for name in COUNTS)},
        served.billing_tier, served.service_tier, served.region,
        served.usage_source, served.ttft_ms, served.latency_ms, served.emulated,
        json_extract_string(configs.settings_json, '/endpoints/' || served.endpoint || '/model') AS model,
        served.attempt_id
    FROM tasks AS task
    LEFT JOIN served USING (task_id)
    LEFT JOIN configs USING (run_id)
    WHERE task.origin IN ('live', 'observed', 'replay') AND task.api != 'other'
        AND ($experiment IS NULL OR task.experiment = $experiment)
    ORDER BY task.started_at, task.task_id"""
_SAMPLED = "SELECT task_id FROM tasks WHERE $experiment IS NULL OR experiment = $experiment"
_NO_TEXT = StoredText(None, None, None, None, None)


def read_ledger(folder: Path) -> WorkloadFile:
    if not (folder / FORMAT_FILE).exists():
        raise InputError(
            f"{folder} is a folder, but not a Breakeven ledger. Name a file, or a ledger's folder."
        )
    return ledger_workload(Settings(ledger=folder))


def ledger_workload(settings: Settings, experiment: str | None = None) -> WorkloadFile:
    warnings: list[str] = []
    return WorkloadFile("ledger", "a Breakeven ledger", _rows(settings, experiment, warnings), warnings)


def _rows(settings: Settings, experiment: str | None, warnings: list[str]) -> Iterator[list[Entry]]:
    with open_ledger(settings) as ledger:
        warnings += ledger.warnings
        texts = TextIndex(ledger, _SAMPLED, {"experiment": experiment})
        cursor = ledger.connection.execute(_TASKS, {"experiment": experiment})
        names = [column[0] for column in cursor.description]
        while batch := cursor.fetchmany(256):
            yield from ([_entry(_with_texts(dict(zip(names, row, strict=True)), texts))] for row in batch)


def _with_texts(task: dict[str, Any], texts: TextIndex) -> dict[str, Any]:
    asked = texts.find(task["task_id"]) or _NO_TEXT
    answered = (
        asked is not _NO_TEXT and task["attempt_id"] and texts.find(task["task_id"], task["attempt_id"])
    )
    question = {"request_json": asked.request_json, "expected_json": asked.expected_json}
    return task | (answered or _NO_TEXT)._asdict() | question | {"answer_known": bool(answered)}


def _entry(task: dict[str, Any]) -> Entry:
    # What the emulator said, or a call that was never finished, must not pass for the baseline's answer.
    genuine = task["outcome"] is not None and not task["emulated"] and not task["excuse"]
    entry = logged_entry(
        LoggedCall(
            request=stored_request(task["api"], task["request_json"]) if task["request_json"] else None,
            reply=_reply(task),
            answer_known=genuine and (task["answer_known"] or task["outcome"] != "ok"),
            model=task["model"],
            # The pace of a replay says nothing of demand.
            started_at=None if task["origin"] == "replay" else task["started_at"],
            ttft_ms=task["ttft_ms"],
            latency_ms=task["latency_ms"],
            http_status=task["http_status"],
            tags=tuple(map(tag_name, task["tags"] or ())),
            conversation=task["cluster_id"],
        )
    )
    entry.expected = json.loads(task["expected_json"] or "null")
    return entry


def _reply(task: dict[str, Any]) -> Reply:
    usage = None
    if task["input_tokens"] is not None and task["output_tokens"] is not None:
        estimated = task["usage_source"] != "reported" or bool(task["emulated"])
        usage = Usage(**{name: task[name] for name in COUNTS}, estimated=estimated)
        usage.billing_tier, usage.region = (
            tier_named(task["billing_tier"] or task["service_tier"]),
            task["region"],
        )
    return Reply(
        answer=task["answer"] or "",
        tool_calls=read_tool_calls(json.loads(task["tool_calls_json"] or "null")),
        refusal=task["refusal"],
        finish_reason=task["finish_reason"],
        usage=usage,
        error=None if task["outcome"] in ("ok", None) else task["error"] or task["outcome"],
    )
