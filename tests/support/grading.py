"""A config whose one experiment, `trial`, has the given checks."""

import json

from router.checks.grader import Grader
from router.ledger.schema.rows import TextRow
from router.protocols.request import Request
from tests.support.configs import settings_from
from tests.support.ledgers import NOON, attempt, grading, task

UNCALLED_URL = "http://127.0.0.1:9/v1"
QUESTION = Request("chat", {"messages": [{"role": "user", "content": "What is 2 + 2?"}]})


def config_with(*checks, judge=None, **tables):
    endpoints = {name: {"base_url": UNCALLED_URL, "model": f"{name}-model"} for name in ("api", "own")}
    for endpoint in endpoints.values():
        endpoint["price"] = {"input": 1, "output": 2}
    if judge:
        endpoints["referee"] = {"model": "referee-model", **judge}
    experiment = {"baseline": "api", "candidates": ["own"], "checks": list(checks)}
    return {"endpoints": endpoints, "experiments": {"trial": experiment}, **tables}


def settings_with(folder, *checks, **options):
    return settings_from(folder, config_with(*checks, **options))


async def grade_once(settings, reply, request=QUESTION, **facts):
    async with Grader(settings, "trial") as grader:
        return await grader.grade(request, reply, **facts)


def judgement(verdict, reason="Checked."):
    return json.dumps({"reason": reason, "verdict": verdict})


def stored_pair(task_id, expected, api, own, prompt="What is 2 + 2?", **task_fields):
    """The rows of a paired task that checks now gone accepted on both sides. An answer of None failed."""
    request = json.dumps({"messages": [{"role": "user", "content": prompt}]})
    rows = [
        task(task_id, experiment="trial", paired=True, pair_probability=1.0, served_by="api", **task_fields),
        TextRow(task_id=task_id, written_at=NOON, request_json=request, expected_json=json.dumps(expected)),
    ]
    for endpoint, answer in (("api", api), ("own", own)):
        facts = {"experiment": "trial", "in_pair": True, "role": "served" if endpoint == "api" else "shadow"}
        if answer is None:
            rows.append(attempt(task_id, endpoint, outcome="error", **facts))
            continue
        rows += [
            attempt(task_id, endpoint, input_tokens=10, output_tokens=5, usage_source="reported", **facts),
            TextRow(task_id=task_id, written_at=NOON, attempt_id=f"{task_id}-{endpoint}", answer=answer),
            grading(task_id, endpoint),
        ]
    return rows
