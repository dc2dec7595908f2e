"""The vendors' own clients in front of the router, and llama.cpp answering the translated copies."""

import json

import anthropic
import openai
import pytest

from tests.support.agents import BILLING_BLOCK, message, output_text, played, response, text
from tests.support.cli import run_json
from tests.support.servers.engine import Engine
from tests.support.servers.router import PRICE, Router, pick
from tests.support.servers.upstream import Upstream

pytestmark = pytest.mark.system

INSTRUCTION = "You are a geography expert. Answer every question in one short sentence."
CAPITALS = {"Japan": "Tokyo", "Italy": "Rome", "Canada": "Ottawa", "Kenya": "Nairobi"}
SCHEMA = {"type": "object", "properties": {"country": {"type": "string"}}}


def vendor(received):
    answer = next(capital for country, capital in CAPITALS.items() if country.encode() in received.body)
    is_message = received.path.endswith("/messages")
    return played(received, message(text(answer)) if is_message else response(output_text(answer)))


def ask_claude(url, country, **options):
    call = {"type": "tool_use", "id": "t", "name": "atlas", "input": {"country": country}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": f"Its capital is {CAPITALS[country]}."}
    turns = [
        {"role": "user", "content": f"What is the capital of {country}?"},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]
    options |= {
        "system": [BILLING_BLOCK, text(INSTRUCTION)],
        "tools": [{"name": "atlas", "input_schema": SCHEMA}],
    }
    with (
        anthropic.Anthropic(base_url=url, api_key="unused") as client,
        client.messages.stream(model="big", max_tokens=16, messages=turns, **options) as events,
    ):
        return events.get_final_text()


def ask_gpt(url, country, **options):
    items = [
        {"role": "user", "content": f"What is the capital of {country}?"},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"},
        {
            "type": "function_call",
            "call_id": "t",
            "name": "atlas",
            "arguments": json.dumps({"country": country}),
        },
        {"type": "function_call_output", "call_id": "t", "output": f"Its capital is {CAPITALS[country]}."},
    ]
    options |= {
        "instructions": INSTRUCTION,
        "tools": [{"type": "function", "name": "atlas", "parameters": SCHEMA}],
    }
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused") as client:
        events = client.responses.create(
            model="big", max_output_tokens=16, input=items, stream=True, **options
        )
        return list(events)[-1].response.output_text


def test_translated_copies_are_answered_by_a_real_engine_and_reach_a_verdict(tmp_path):
    with Upstream() as api, Engine("135m", slots=1) as engine:
        api.respond = vendor
        price = PRICE | {"cached_input": 0.3, "cache_write": 3.75}
        checks = [{"kind": "contains"}, {"kind": "finished", "allow_length": True}]
        config = {
            "endpoints": {
                "api": {"base_url": api.base_url, "model": "big", "provider": "anthropic", "price": price},
                "own": {"base_url": engine.base_url, "model": engine.model, "body": {"temperature": 0}},
            },
            "experiments": {
                "agents": {"baseline": "api", "candidates": ["own"], "sample": 1, "checks": checks}
            },
        }
        with Router(tmp_path, config) as router:
            for country, capital in CAPITALS.items():
                for ask in (ask_claude, ask_gpt):
                    assert (
                        ask(router.url, country, extra_headers={"x-breakeven-expected": capital}) == capital
                    )
                router.settle()
            copies = router.query(
                "FROM attempts JOIN tasks USING (task_id) WHERE role = 'shadow' ORDER BY tasks.started_at"
            )
    assert [pick(row, "outcome usage_source") for row in copies] == [("ok", "reported")] * 8
    # The two protocols carried the same conversation, so the engine read the same prompt from each.
    assert [row["api"] for row in copies] == ["messages", "responses"] * 4
    for of_messages, of_responses in zip(copies[::2], copies[1::2], strict=True):
        assert of_messages["input_tokens"] == pytest.approx(of_responses["input_tokens"], abs=2)
    arms = run_json("verdict", "--config", router.config_path)["arms"]
    assert (arms["api"]["accepted"], arms["own"]["tasks"]) == (8, 8)
    assert arms["own"]["accepted"] > 0
