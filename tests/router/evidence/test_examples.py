import json

import pytest

from router.evidence.answers import define_answers
from router.evidence.examples import disputed_examples, find_tasks, read_examples
from router.ledger.schema.rows import CheckResult, TextRow
from router.rollup.calls import ALL_TIME, open_calls
from tests.support.configs import settings_from
from tests.support.experiments import config, paired
from tests.support.ledgers import NOON, grading, write_rows

REQUEST = json.dumps({"model": "big", "messages": [{"role": "user", "content": "Six sevens?"}]})
WRONG = CheckResult(check="sum", kind="final_number", passed=False, reason="wrong number: 41")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    settings = settings_from(tmp_path_factory.mktemp("site"), config())
    rows = [
        *paired("it's wrong", tags=["o'maths", "easy"]),
        grading("it's wrong", "trial", False, graded_at=NOON + 5, results=[WRONG]),
        TextRow(task_id="it's wrong", written_at=NOON, request_json=REQUEST, expected_json="42"),
        TextRow(task_id="it's wrong", written_at=NOON, attempt_id="it's wrong-api", answer="42"),
        TextRow(task_id="it's wrong", written_at=NOON, attempt_id="it's wrong-trial", answer="41"),
        *paired("agreed", at=NOON + 1),
        TextRow(task_id="agreed", written_at=NOON, request_json=REQUEST),
        *paired("failed", (True, None), at=NOON + 2, trial={"outcome": "timeout", "error": "no reply"}),
    ]
    write_rows(settings, rows)
    return settings


@pytest.fixture(scope="module")
def calls(settings):
    with open_calls(settings) as opened:
        define_answers(opened, settings, "support")
        yield opened


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["failed", "agreed", "it's wrong"]),
        ({"tag": "o'maths"}, ["it's wrong"]),
        ({"endpoint": "trial"}, ["failed", "it's wrong"]),
        ({"endpoint": "api"}, []),
        ({"rejected_for": "timeout"}, ["failed"]),
        ({"endpoint": "trial", "rejected_for": "sum"}, ["it's wrong"]),
    ],
)
def test_tasks_are_found_latest_first(calls, filters, expected):
    assert [task.task_id for task in find_tasks(calls, 10, **filters)] == expected


def test_a_task_without_text_still_says_why_it_was_rejected(calls):
    [example] = read_examples(calls, find_tasks(calls, 1), "trial")
    assert example.messages == ()
    assert [(each.endpoint, each.accepted, each.text, each.reasons) for each in example.answers] == [
        ("trial", False, None, ("no reply",)),
        ("api", True, None, ()),
    ]


def test_examples_have_text_and_start_with_disagreements(settings):
    disputed, agreed = disputed_examples(settings, "support", ALL_TIME, 5)
    assert agreed.task.task_id == "agreed"
    assert (disputed.messages, disputed.expected) == ((("user", "Six sevens?"),), "42")
    assert [(each.text, each.reasons) for each in disputed.answers] == [
        ("42", ()),
        ("41", ("sum: wrong number: 41",)),
    ]
