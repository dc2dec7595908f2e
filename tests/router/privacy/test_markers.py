"""Plant a marker in every position of a request, a reply, an error and the config, and search for it."""

import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.privacy.scrubber import Scrubber
from tests.support.cli import run
from tests.support.grading import judgement
from tests.support.ledgers import all_content, column
from tests.support.servers.router import PRICE, Router, chat_body
from tests.support.servers.upstream import USAGE, Script, Upstream, completion, delta, event

MARKER, PATTERN = "4000123412341234", r"\b\d{16}\b"
KEYS = {"API_KEY": "api/KEYMARK+0001", "TRIAL_KEY": "trial-KEYMARK-0002"}
ARGUMENTS = json.dumps({"id": "a", "rows": [{"status": "b", "count": 1}]})
SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "maxLength": 9}}, "required": ["id"]}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": ARGUMENTS}}
REQUESTS = {
    "chat/completions": {
        "model": "big",
        "user": "u",
        "seed": 1,
        "tools": [
            {"type": "function", "function": {"name": "find", "description": "d", "parameters": SCHEMA}}
        ],
        "messages": [
            {"role": "user", "name": "n", "content": [{"type": "text", "text": "Hello"}]},
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "done"},
        ],
    },
    "messages": {
        "model": "big",
        "max_tokens": 9,
        "system": "s",
        "messages": [
            {"role": "user", "content": "Hello"},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": json.loads(ARGUMENTS)}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "done"}]},
        ],
    },
}
REPLY = completion(usage=USAGE | {"note": "n"}, service_tier="default", model="big")
REPLY["choices"][0]["message"] |= {"refusal": "r", "tool_calls": [CALL]}
PROGRAM = (
    "import os, sys; input(); sys.exit('saw ' + str([v for v in os.environ.values() if 'KEYMARK' in v]))"
)


def planted(value, marker=MARKER):
    """Yield a copy of the value for each place that the marker can take: a string, a number or a key."""
    if isinstance(value, dict):
        yield value | {marker: 1}
        for key, each in value.items():
            yield from (value | {key: changed} for changed in planted(each, marker))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in planted(each, marker))
    elif value == ARGUMENTS:
        yield from map(json.dumps, planted(json.loads(value), marker))
    else:
        yield f"{value}\n{marker}" if isinstance(value, str) else int(marker) if marker.isdigit() else value


json_values = st.recursive(
    st.text(max_size=5) | st.integers(0, 99) | st.booleans(),
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3)
        | st.dictionaries(
            st.sampled_from(["id", "type", "name", "data", "model", "n", "url"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)


@settings(max_examples=25)
@given(json_values, st.integers(0, 2), st.booleans())
def test_no_position_in_any_json_hides_a_marker(value, encodings, broken):
    scrubber = Scrubber((PATTERN,), keys=(KEYS["API_KEY"],))
    for marker in (MARKER, KEYS["API_KEY"]):
        for document in planted(value, marker):
            wrapped = document
            for _ in range(encodings):
                wrapped = "```" * broken + json.dumps(wrapped)
            assert not re.search(f"{MARKER}|KEYMARK", json.dumps(scrubber.document(wrapped)))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("markers")
    with Upstream() as api, Upstream() as trial, Upstream(judgement("accept", f"Saw {MARKER}.")) as judge:
        hidden = {
            "headers": {"x-token": "header-KEYMARK-3"},
            "query": {"sig": "query-KEYMARK-4"},
            "body": {"extra": {"login": ["body-KEYMARK-5"], "api_key": "body-KEYMARK-6"}},
        }
        checks = [
            {"kind": "contains", "text": MARKER, "tags": ["other"]},
            {"kind": "judge", "endpoint": "judge", "rubric": "Be fair."},
            {"kind": "program", "command": [sys.executable, "-c", PROGRAM.replace("KEYMARK", "KEY''MARK")]},
        ]
        checks[2] |= {"command": [*checks[2]["command"], "--token", "arg-KEYMARK-7"], "tags": ["program"]}
        config = {
            "storage": {"redact": [PATTERN]},
            "endpoints": {
                "api": {"base_url": api.base_url, "model": "big", "api_key_env": "API_KEY", "price": PRICE}
                | hidden,
                "trial": {"base_url": trial.base_url, "model": "small", "api_key_env": "TRIAL_KEY"},
                "judge": {"base_url": judge.base_url, "model": "referee"},
            },
            "experiments": {
                "support": {"baseline": "api", "candidates": ["trial"], "sample": 1, "checks": checks}
                | {"breaker_failures": 10_000, "shadow_backlog": 10_000}
            },
        }
        with Router(folder, config, env=KEYS | {"COPY_OF_A_KEY": KEYS["API_KEY"]}) as router:
            yield router, api, trial, judge


@pytest.mark.system
def test_no_marker_reaches_a_candidate_the_judge_the_ledger_or_the_log(world):
    router, api, trial, judge = world
    sent = 0
    for marker in (MARKER, KEYS["API_KEY"]):
        for path, request in REQUESTS.items():
            api.respond = lambda _: Script.json(completion())
            for body in planted(request, marker):
                sent += router.http.post(f"/v1/{path}", json=body).status_code == 200
        for reply in planted(REPLY, marker):
            api.respond = lambda _, reply=reply: Script.json(reply)
            router.chat()
        error = {"error": {"message": f"{'x' * 380} {marker}", "code": marker}}
        for script in (Script.json(error, 400), Script.json(error), Script.stream(delta("a"), event(error))):
            api.respond = lambda _, script=script: script
            task_id = router.chat(stream=True).headers["x-breakeven-task"]
        api.respond = api.ordinary
        labels = {f"x-breakeven-{name}": marker for name in ("expected", "conversation")}
        router.chat(headers=labels | {"x-breakeven-tags": f"program,{marker}"})
        router.http.post("/v1/feedback", json={"task_id": task_id, "accepted": True, "reason": marker})
        observed = {"id": marker, "request": chat_body(model=marker), "response": error, "status": 401}
        assert router.http.post("/v1/observations", json=observed).json()["recorded"] == 1
    router.settle()

    assert sent == 2 * sum(len(list(planted(each))) for each in REQUESTS.values())
    assert len(trial.received) > sent < len(judge.received)
    assert any(MARKER.encode() in each.body for each in api.received), "the baseline gets what came"
    assert not [each.body for each in (*trial.received, *judge.received) if _leaks(each.body.decode())]
    assert set(column(router.settings, "SELECT reason FROM grades WHERE kind = 'program'")) == {
        "the program ended without a reply"
    }
    stored = all_content(router.settings.ledger)
    assert "[redacted]" in stored
    assert not _leaks(stored + router.log)


def _leaks(text):
    return re.findall(f".{{0,80}}(?:{MARKER[:9]}|keymark)", text, re.IGNORECASE)


@pytest.mark.parametrize("path", ["chat/completions", "embeddings"])
def test_a_client_gets_an_upstream_error_without_the_routers_keys(world, path):
    router, api, *_ = world

    def error(key):
        return {"error": {"message": f"{key} may not read {MARKER}"}}

    def named(key):
        return b"event: error\n" + event(error(key)["error"])

    failing = event(error(KEYS["API_KEY"]))
    api.queue(
        Script.json(error(KEYS["API_KEY"]), 401, {"x-echo": "header-KEYMARK-3"}),
        Script.stream(delta("Par"), 0.02, named(KEYS["API_KEY"]), failing[:35], 0.02, failing[35:]),
    )
    whole, streamed = (router.http.post(f"/v1/{path}", json=chat_body(stream=each)) for each in (False, True))
    assert (whole.status_code, whole.json(), whole.headers["x-echo"]) == (401, error("<hidden>"), "<hidden>")
    assert streamed.content == delta("Par") + named("<hidden>") + event(error("<hidden>"))


def test_text_that_may_not_be_stored_is_not_and_the_rest_goes_with_prune(world):
    router, api, trial, _ = world
    api.respond = api.ordinary
    trial.respond = lambda got: Script.json({"error": f"cannot read {got.json['messages']}"}, 500)
    router.chat("unstored words", store=False)
    router.chat("ordinary words")
    router.stop()
    stored = all_content(router.settings.ledger)
    assert ("unstored words" in stored, stored.count("ordinary words")) == (False, 2), "prompt and error"
    figures = "SELECT (outcome, accepted, cost_usd) FROM attempts ORDER BY attempt_id"
    before = column(router.settings, figures)
    assert run("ledger", "prune", "--text-days", 0, "--config", router.config_path).exit_code == 0
    assert "ordinary words" not in all_content(router.settings.ledger)
    assert column(router.settings, figures) == before
