"""GPT-4's and Mixtral's recorded answers to GSM8K, from the client through the router to the verdict."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import run_json
from tests.support.outside import shared_data
from tests.support.servers.router import Router

pytestmark = pytest.mark.system

GPT_4, MIXTRAL = "gpt-4-1106-preview", "mistralai/Mixtral-8x7B-Instruct-v0.1"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    answers = shared_data("workloads/routellm_gsm8k_responses.csv")
    with shared_data("workloads/gsm8k_test.jsonl").open() as lines:
        expected = {
            row["question"]: row["answer"].rpartition("####")[2].strip() for row in map(json.loads, lines)
        }
    with answers.open(newline="") as table:
        prompts = [row["prompt"] for row in csv.DictReader(table)]

    def played(model):
        return {"answers": str(answers), "answer_column": f"{model}_response", "speed": 100, "chunk_ms": 1000}

    document = {
        "endpoints": {
            "gpt4": {"model": GPT_4, "price": {"input": 10, "output": 30}, "emulate": played(GPT_4)},
            "mixtral": {"model": MIXTRAL, "deployment": "node", "emulate": played(MIXTRAL)},
        },
        "deployments": {"node": {"model": "mistralai/Mixtral-8x7B-v0.1", "system": "hgx-h100", "tp": 8}},
        "experiments": {
            "gsm8k": {
                "baseline": "gpt4",
                "candidates": ["mixtral"],
                "sample": 1,
                "shadow_backlog": len(prompts),
                "checks": [{"kind": "final_number"}],
                "demand": {"requests_per_day": 2_000_000, "peak_to_mean": 2},
            }
        },
    }
    with Router(tmp_path_factory.mktemp("gsm8k"), document) as router, ThreadPoolExecutor(16) as clients:
        replies = clients.map(
            lambda prompt: router.chat(prompt, {"x-breakeven-expected": expected[prompt]}), prompts
        )
        assert {reply.status_code for reply in replies} == {200}
    return "--config", router.config_path


def test_the_ledger_holds_the_known_acceptances_and_estimated_token_counts(config):
    query = """SELECT endpoint, count(*) AS tasks, count_if(accepted) AS accepted,
        list(DISTINCT usage_source) AS usage
        FROM attempts WHERE emulated GROUP BY endpoint ORDER BY endpoint"""
    assert run_json("sql", query, *config) == [
        {"endpoint": "gpt4", "tasks": 1319, "accepted": 1172, "usage": ["estimated"]},
        {"endpoint": "mixtral", "tasks": 1319, "accepted": 839, "usage": ["estimated"]},
    ]


def failures(decision):
    return [reason["topic"] for reason in decision["reasons"] if reason["status"] == "fail"]


def test_mixtral_is_cheaper_per_accepted_answer_but_is_refused_on_quality(config):
    decision = run_json("verdict", *config)
    gpt4, mixtral = decision["arms"]["gpt4"], decision["arms"]["mixtral"]
    assert (gpt4["accepted"], mixtral["accepted"]) == (1172, 839)
    assert mixtral["cost_per_accepted_usd"] < gpt4["cost_per_accepted_usd"]
    assert (decision["verdict"], failures(decision)) == ("not_justified", ["quality"])
    assert any("estimated" in warning["text"] for warning in decision["warnings"])


def test_a_margin_of_35_points_removes_that_reason(config):
    decision = run_json("verdict", *config, "--set", "quality_margin=0.35")
    assert (decision["verdict"], failures(decision)) == ("undecided", [])
