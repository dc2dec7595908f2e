import json

import pytest

from tests.support.servers.router import case, chat_body, pick
from tests.support.servers.upstream import completion

OWN = {"request": chat_body(), "response": completion()}


def litellm_record(call_id, **fields):
    return {
        "litellm_call_id": call_id,
        "call_type": "acompletion",
        "status": "success",
        "model": "big",
        "model_group": "assistant",
        "startTime": 1_767_225_600.0,
        "endTime": 1_767_225_602.0,
        "messages": chat_body()["messages"],
        "response": completion(),
        "response_cost": 0.25,
        "request_tags": ["billing"],
        **fields,
    }


def observe(router, records, experiment="pair"):
    body = records if isinstance(records, str) else json.dumps(records)
    return router.http.post("/v1/observations", content=body, headers=case(experiment))


def rows_of(router, task_id):
    return router.query(
        "SELECT a.*, origin, tags FROM tasks JOIN attempts a USING (task_id) WHERE task_id = ? ORDER BY role",
        task_id,
    )


def test_only_the_candidate_runs_and_the_original_timing_is_kept(router, api, trial):
    record = OWN | {
        "latency_ms": 2000,
        "ttft_ms": 20,
        "started_at": "2026-01-01T01:00:00+01:00",
        "expected": "Paris",
    }
    served, shadow = rows_of(router, observe(router, record).json()["task_ids"][0])
    assert (len(api.received), len(trial.received)) == (0, 1)
    assert pick(served, "origin recorded latency_ms tpot_ms accepted") == ("observed", True, 2000, 20, True)
    assert (served["started_at"].isoformat(), served["cost_usd"]) == (
        "2026-01-01T00:00:00",
        pytest.approx(0.0045),
    )
    assert pick(shadow, "endpoint recorded accepted") == ("trial", False, True)


def test_litellms_batch_keeps_cost_and_tags_and_skips_cache_hits_and_repeats(router, trial):
    batch = [
        litellm_record("a"),
        litellm_record("b", cache_hit=True),
        litellm_record("c", call_type="aembedding"),
    ]
    first, again = (observe(router, batch).json() for _ in range(2))
    assert pick(first, "recorded paired skipped repeated") == (1, 1, 2, 0)
    assert pick(again, "recorded skipped repeated") == (0, 2, 1)
    assert pick(rows_of(router, first["task_ids"][0])[0], "cost_usd tags latency_ms") == (
        0.25,
        ["billing"],
        2000,
    )
    assert len(trial.received) == 1


def test_a_record_without_its_text_is_demand_only(router):
    hidden = [{"role": "user", "content": "redacted-by-litellm"}]
    result = observe(router, [litellm_record("hidden", messages=hidden, response=None)]).json()
    (served,) = rows_of(router, result["task_ids"][0])
    assert pick(served, "experiment in_pair usage_source input_tokens") == ("pair", False, "missing", None)


def test_another_models_call_is_not_taken_for_the_baselines(router):
    result = observe(router, OWN | {"request": chat_body(model="huge")}).json()
    (served,) = rows_of(router, result["task_ids"][0])
    assert (result["unmatched"], *pick(served, "experiment cost_usd")) == (1, None, None)


def test_one_record_to_a_line(router):
    assert observe(router, f"\ufeff{json.dumps(OWN)}\r\n\r\n{json.dumps(OWN)}\r\n").json()["recorded"] == 2


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"request": chat_body()}, "response"),
        (OWN | {"latency": 5}, "latency"),
        (OWN | {"latency_ms": -1}, "latency_ms"),
        (OWN | {"started_at": 1_767_225_600_000}, "not milliseconds"),
        (OWN | {"response": {"text": "Paris"}}, "whole reply"),
        (OWN | {"request": {}}, "no messages"),
        (7, "object"),
    ],
)
def test_a_bad_record_is_named_and_its_batch_refused(router, trial, bad, said):
    response = observe(router, [OWN, bad])
    router.settle()
    assert (response.status_code, trial.received) == (400, [])
    assert "Record 2" in response.text
    assert said in response.text
