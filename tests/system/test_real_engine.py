"""Two llama.cpp servers behind the router, and the official client in front of it."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cli import run_json
from tests.support.servers.engine import Engine
from tests.support.servers.router import PRICE, Router

pytestmark = pytest.mark.system

INSTRUCTION = "You are a geography expert. Answer every question in one short sentence."
CAPITALS = {
    "Japan": "Tokyo",
    "Italy": "Rome",
    "Canada": "Ottawa",
    "Kenya": "Nairobi",
    "France": "Paris",
    "Peru": "Lima",
    "Myanmar": "Naypyidaw",
    "Tanzania": "Dodoma",
    "Belize": "Belmopan",
    "Palau": "Ngerulmud",
    "Egypt": "Cairo",
    "Burundi": "Gitega",
}


def ask(client, country, stream):
    """Returns the task's id and the usage that the baseline reported."""
    raw = client.chat.completions.with_raw_response.create(
        model="any",
        messages=[
            {"role": "system", "content": INSTRUCTION},
            {"role": "user", "content": f"What is the capital of {country}?"},
        ],
        temperature=0,
        max_tokens=16,
        extra_headers={"x-breakeven-expected": CAPITALS[country]},
        **({"stream": True, "stream_options": {"include_usage": True}} if stream else {}),
    )
    usage = list(raw.parse())[-1].usage if stream else raw.parse().usage
    return raw.headers["x-breakeven-task"], (usage.prompt_tokens, usage.completion_tokens)


def own_counts(engine):
    """The prompt tokens that the server computed, and the tokens that it generated."""
    text = httpx.get(engine.base_url.removesuffix("/v1") + "/metrics").text
    values = {
        each.name: each.value for family in text_string_to_metric_families(text) for each in family.samples
    }
    return values["llamacpp:prompt_tokens_total"], values["llamacpp:tokens_predicted_total"]


def test_the_ledgers_token_counts_are_the_servers_own(tmp_path):
    with Engine("360m") as large, Engine("135m") as small:
        engines = {"large": large, "small": small}
        config = {
            "endpoints": {
                "large": {"base_url": large.base_url, "model": large.model, "price": PRICE},
                "small": {"base_url": small.base_url, "model": small.model},
            },
            "experiments": {
                "capitals": {
                    "baseline": "large",
                    "candidates": ["small"],
                    "sample": 1,
                    "checks": [{"kind": "contains"}],
                }
            },
        }
        with Router(tmp_path, config) as router, ThreadPoolExecutor(2) as callers:
            client = openai.OpenAI(base_url=router.base_url, api_key="unused", max_retries=0)
            questions = [(country, stream) for stream in (False, True) for country in CAPITALS]
            reported = dict(callers.map(lambda question: ask(client, *question), questions))
            attempts = router.query("FROM attempts")
        for name, engine in engines.items():
            rows = [row for row in attempts if row["endpoint"] == name]
            assert [(row["outcome"], row["usage_source"]) for row in rows] == [("ok", "reported")] * 24
            computed = sum(row["input_tokens"] - row["cached_input_tokens"] for row in rows)
            assert (computed, sum(row["output_tokens"] for row in rows)) == own_counts(engine)
    served = [row for row in attempts if row["role"] == "served"]
    assert {row["task_id"]: (row["input_tokens"], row["output_tokens"]) for row in served} == reported
    for arm in run_json("verdict", "--config", router.config_path)["arms"].values():
        assert 0 < arm["accepted"] < arm["tasks"] == 24
        assert not arm["emulated"]
