"""Workloads of Messages requests, in each form that people keep them."""

import pytest

from router.settings.load import load_settings
from router.workloads.rewrite import with_opening, with_output_length
from router.workloads.sources import open_workload
from tests.support.agents import (
    BILLING_BLOCK,
    MESSAGES_USAGE,
    WEATHER_TOOL,
    message,
    messages_body,
    played,
    text,
    tool_use,
)
from tests.support.cli import run
from tests.support.configs import write_config
from tests.support.ledgers import query
from tests.support.servers.router import PRICE
from tests.support.servers.upstream import Upstream, completion
from tests.support.workloads import write_lines

TURNS = [
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": [tool_use()]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Sunny"}]},
]
SYSTEM = [BILLING_BLOCK, text("Be brief.")]
BODY = messages_body(messages=TURNS, system=SYSTEM, tools=[WEATHER_TOOL])
ANSWER = message(text("Sunny in Paris."))
LITELLM = {
    "call_type": "anthropic_messages",
    "startTime": 1767225600,
    "model": "claude-big",
    "messages": [{"role": "system", "content": SYSTEM}, *TURNS],
    "model_parameters": {"max_tokens": 64, "tools": [WEATHER_TOOL]},
    "response": completion("Sunny in Paris.", MESSAGES_USAGE),
}


def only_entry(path):
    [[entry]] = open_workload(path).rows
    return entry


@pytest.mark.parametrize(
    ("row", "logged"),
    [
        (BODY, False),
        (BODY | {"messages": [*TURNS, {"role": "assistant", "content": "Sunny in Paris."}]}, False),
        ({"custom_id": "a", "params": BODY}, False),
        ({"request": BODY, "response": ANSWER}, True),
        (BODY | {"response": ANSWER}, True),
        (LITELLM, True),
    ],
)
def test_a_messages_request_is_read_whole(tmp_path, row, logged):
    entry = only_entry(write_lines(tmp_path / "rows.jsonl", [row]))
    assert (entry.request.api, entry.request.body) == ("messages", BODY)
    if logged:
        assert (entry.logged.reply.answer, entry.input_tokens) == ("Sunny in Paris.", 10_000)


def test_a_sweep_changes_the_opening_and_the_limit_in_messages_own_fields(tmp_path):
    request = only_entry(write_lines(tmp_path / "rows.jsonl", [BODY])).request
    swept = with_output_length(with_opening(request, "[1]"), 9, exactly=False)
    assert swept.body == BODY | {"system": [text("[1]"), text("Be brief.")], "max_tokens": 9}


def test_a_file_and_then_its_ledger_are_replayed_in_each_endpoints_protocol(tmp_path):
    with Upstream() as claude, Upstream() as engine:
        claude.respond = lambda received: played(received, ANSWER)
        document = {
            "endpoints": {
                "api": {
                    "base_url": claude.base_url,
                    "model": "claude-big",
                    "provider": "anthropic",
                    "price": PRICE,
                },
                "own": {"base_url": engine.base_url, "model": "small"},
            },
            "experiments": {"agent": {"baseline": "api", "candidates": ["own"], "checks": ["contains"]}},
        }
        source = write_lines(tmp_path / "rows.jsonl", [BODY | {"expected": "Paris"}])
        for name in ("first", "second"):
            (tmp_path / name).mkdir()
            config = write_config(tmp_path / name, document)
            assert run("replay", source, "--config", config, "--yes").exit_code == 0
            sql = "SELECT api, accepted FROM tasks JOIN attempts USING (task_id)"
            assert query(load_settings(config), sql) == [{"api": "messages", "accepted": True}] * 2
            source = tmp_path / name / "ledger"
    # The second replay takes the baseline's answer from the first one's ledger.
    [asked] = claude.received
    assert (asked.path, asked.json) == ("/v1/messages", BODY | {"system": [text("Be brief.")]})
    assert asked.headers["anthropic-version"] == "2023-06-01"
    first, second = (each.json for each in engine.received)
    assert first == second
    assert [each["role"] for each in first["messages"]] == ["system", "user", "assistant", "tool"]
