"""Which experiment takes a request, and which requests are paired."""

import json

import pytest

from router.attempts.task import Task
from router.protocols.request import request_from
from tests.support.servers.router import case, chat_body, pick
from tests.support.servers.upstream import Script


@pytest.mark.parametrize(
    ("model", "headers", "experiment", "endpoint", "sent"),
    [
        ("big", {}, "by_model", "api", "big"),
        ("alias-7", {}, "by_model", "api", "alias-7"),
        ("big-2025-04-14", {}, "by_model", "api", "big-2025-04-14"),
        ("huge", case("api"), "api", "api", "huge"),
        ("big", case("llama"), "llama", "llama", "smollm2-135m"),
        ("big", {"authorization": "Bearer vip-secret-4"}, "by_key", "dear", "big"),
        ("big", {"api-key": "vip-secret-3"}, "by_key", "dear", "big"),
        ("smollm2-135m", {}, None, "llama", "smollm2-135m"),
    ],
)
def test_matching(router, api, model, headers, experiment, endpoint, sent):
    response = router.chat(model=model, headers=headers)
    assert (response.headers["x-breakeven-endpoint"], api.received[0].json["model"]) == (endpoint, sent)
    assert pick(router.task(response), "experiment requested_model served_by") == (
        experiment,
        model,
        endpoint,
    )


def test_another_model_is_served_as_asked_and_counted_at_an_unknown_price(router, api):
    response = router.chat(model="huge")
    assert (response.headers["x-breakeven-route"], api.received[0].json["model"]) == ("unmatched", "huge")
    assert pick(router.attempts(response)[0], "experiment output_tokens cost_usd") == (None, 100, None)


def test_a_pair_is_graded_by_the_expected_answer_and_keeps_its_text(router, trial):
    trial.answer = "Lyon"
    response = router.chat("Capital?", headers=case("pair", expected='["Paris"]', tags="geo, fr,,geo"))
    assert pick(router.task(response), "origin tags paired pair_probability") == (
        "live",
        ["geo", "fr"],
        True,
        1,
    )
    assert [pick(each, "endpoint in_pair accepted") for each in router.attempts(response)] == [
        ("api", True, True),
        ("trial", True, False),
    ]
    texts = router.query("FROM texts WHERE task_id = ? ORDER BY answer", response.headers["x-breakeven-task"])
    assert [each["answer"] for each in texts] == ["Lyon", "Paris", None]
    assert json.loads(texts[2]["request_json"]) == chat_body("Capital?")


def test_no_text_of_an_unsampled_task_is_stored_even_in_an_error(router, api):
    api.queue(Script.json({"error": {"message": "bad input: my diary"}}, 400))
    response = router.chat("my diary")
    assert router.attempts(response)[0]["error"] == "HTTP 400"
    assert router.query("FROM texts WHERE task_id = ?", response.headers["x-breakeven-task"]) == []


def test_only_the_baseline_sees_what_is_redacted(router, api, trial):
    router.chat("I am 123-45-6789", headers=case("form"))
    router.settle()
    prompts = [each.received[0].json["messages"][0]["content"] for each in (api, trial)]
    assert prompts == ["I am 123-45-6789", "I am [redacted]"]
    assert router.query("FROM texts WHERE request_json LIKE '%6789%'") == []


def test_an_agreement_check_asks_the_baseline_twice(router, api, trial):
    answers, trial.answer = iter(["Paris", "Lyon"]), "Lyon"
    api.answer = lambda _: next(answers)
    attempts = router.attempts(router.chat(headers=case("agree")))
    graded = {pick(each, "endpoint role in_pair accepted") for each in attempts}
    assert graded == {
        ("api", "served", True, False),
        ("api", "judge", False, None),
        ("trial", "shadow", True, True),
    }


def test_provider_state_is_served_and_costed_but_not_mirrored(router, trial):
    body = {"model": "big", "input": "And Spain?", "previous_response_id": "resp_1"}
    before = router.metric("breakeven_unmirrorable_cost_usd_total")
    response = router.http.post("/v1/responses", json=body, headers=case("form"))
    assert pick(router.task(response), "unmirrorable paired pair_probability") == (
        "previous_response_id",
        False,
        0,
    )
    assert trial.received == []
    assert router.metric("breakeven_unmirrorable_cost_usd_total") - before == pytest.approx(0.0045)


def test_a_conversation_is_sampled_whole(router):
    for number in range(16):
        opening = chat_body(f"Question {number}")["messages"]
        for messages in (opening, [*opening, {"role": "assistant", "content": "Yes"}, *opening]):
            router.chat(messages=messages, headers=case("half"))
        for text in ("one", "two"):
            router.chat(text, headers=case("half", conversation=f"chat {number}"))
    sql = """SELECT count(*) AS turns, avg(paired::INT) AS share FROM tasks
        WHERE experiment = 'half' GROUP BY cluster_id"""
    clusters = router.query(sql)
    assert len(clusters) == 32
    assert {pick(each, "turns share") for each in clusters} == {(2, 0), (2, 1)}


def test_requests_that_share_their_opening_are_drawn_one_by_one():
    tasks = [Task(request_from(chat_body("The same few shots")), "live", "a") for _ in range(1000)]
    for task in tasks:
        task.draw_pair(0.5, "task")
    assert 400 < sum(task.paired for task in tasks) < 600


def test_the_draw_has_the_stated_rate_and_differs_between_experiments():
    def drawn(experiment, probability):
        tasks = [Task(request_from(chat_body(str(number))), "live", experiment) for number in range(4000)]
        for task in tasks:
            task.draw_pair(probability, "conversation")
        return {number for number, task in enumerate(tasks) if task.paired}

    tenth = drawn("a", 0.1)
    assert 340 < len(tenth) < 460
    assert tenth < drawn("a", 0.2)
    assert len(tenth & drawn("b", 0.1)) < 70
