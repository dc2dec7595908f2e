import asyncio
import json
import sys

import psutil
import pytest

from models.errors import InputError
from router.checks.grader import Grader
from router.protocols.reply import Reply
from router.protocols.request import Request
from tests.support.grading import QUESTION, grade_once, settings_with
from tests.support.servers.upstream import Upstream

PROGRAM = """
import json, sys, time
for line in sys.stdin:
    task = json.loads(line)
    answer = task["answer"]
    if answer == "hang":
        time.sleep(600)
    if answer == "crash":
        raise KeyError("total")
    if answer == "chatter":
        print("debugging")
    accepted = None if answer == "unsure" else answer == task["expected"]
    reason = task["request"]["messages"][0]["content"]
    reply = json.dumps({"id": task["id"], "accepted": accepted, "reason": reason})
    print(reply + "\\n" + reply if answer == "twice" else reply)
"""


def program_check(folder, **keys):
    (folder / "check.py").write_text(PROGRAM)
    return {"kind": "program", "command": [sys.executable, "-S", "check.py"], **keys}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply("4", finish_reason="stop"), ""),
        (Reply("4", finish_reason="length"), "cut off by the token limit"),
        (Reply("4", finish_reason="content_filter"), "stopped early by content_filter"),
        (Reply(" \n", finish_reason="stop"), "the answer is empty"),
        (Reply(error="HTTP 500"), "the call failed: HTTP 500"),
    ],
)
async def test_finishing_properly_applies_unlisted(tmp_path, reply, reason):
    grade = await grade_once(settings_with(tmp_path), reply)
    assert grade.accepted is (not reason)
    assert [(each.check, each.reason, each.content) for each in grade.results] == [
        ("finished", reason, False)
    ]


@pytest.mark.parametrize(
    "check", [{"kind": "multiple_choice"}, {"kind": "same_answer", "compare": "multiple_choice"}]
)
async def test_the_checking_process_sees_the_options_that_the_question_lists(tmp_path, check):
    asked = Request("chat", {"messages": [{"role": "user", "content": "Capital?\nA. Rome\nB. Paris"}]})
    facts = {"expected": "B", "reference": Reply("B")}
    grade = await grade_once(settings_with(tmp_path, check), Reply("Paris"), asked, **facts)
    assert grade.accepted


async def test_a_low_limit_can_be_allowed(tmp_path):
    settings = settings_with(tmp_path, {"kind": "finished", "allow_length": True})
    assert (await grade_once(settings, Reply("B", finish_reason="length"))).accepted


async def test_checks_follow_tags_and_one_that_cannot_apply_is_no_pass(tmp_path):
    settings = settings_with(
        tmp_path,
        {"kind": "final_number", "tags": ["sums"]},
        {"kind": "contains", "text": "4", "except_tags": ["sums"]},
        {"kind": "contains", "text": "is"},
        "json_schema",
    )
    async with Grader(settings, "trial") as grader:
        sums = await grader.grade(QUESTION, Reply("It is 5"), expected=4, tags=["sums"])
        other = await grader.grade(QUESTION, Reply("It is 4"))
        unknown = await grader.grade(QUESTION, Reply("4", finish_reason="length"), tags=["sums"])
    assert [(each.check, each.passed) for each in sums.results] == [
        ("finished", True),
        ("final_number", False),
        ("contains_2", True),
        ("json_schema", None),
    ]
    assert (sums.accepted, sums.results[1].reason) == (False, "wrong number: 5, expected 4")
    assert other.accepted and not any(each.content for each in other.results)
    assert unknown.accepted is None


async def test_a_catastrophic_pattern_leaves_the_loop_free_and_the_task_ungraded(tmp_path):
    async with Grader(settings_with(tmp_path, {"kind": "regex", "pattern": "^(a+)+$"}), "trial") as grader:
        assert (await grader.grade(QUESTION, Reply("aaa"))).accepted
        grading, turns = asyncio.create_task(grader.grade(QUESTION, Reply("a" * 80 + "!"))), 0
        while not grading.done():
            turns += 1
            await asyncio.sleep(0.01)
        assert turns > 10
        assert grading.result().accepted is None
        assert "processor time" in grading.result().results[1].reason
        assert (await grader.grade(QUESTION, Reply("b\ud83d"))).accepted is False


async def test_a_schema_that_points_elsewhere_is_not_fetched(tmp_path):
    with Upstream() as host:
        schema = {"$ref": f"{host.base_url}/schema.json"}
        body = {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
        grade = await grade_once(settings_with(tmp_path, "json_schema"), Reply("{}"), Request("chat", body))
    assert (grade.accepted, host.received) == (None, [])
    assert "leads outside" in grade.results[1].reason


async def test_a_program_grades_and_survives_its_own_faults(tmp_path):
    answers = ["4", "5", "unsure", "crash", "4", "chatter", "4", "twice", "4", "4"]
    async with Grader(settings_with(tmp_path, program_check(tmp_path, timeout_s=60)), "trial") as grader:
        grades = [await grader.grade(QUESTION, Reply(answer), expected="4") for answer in answers]
    assert [grade.accepted for grade in grades] == [
        True,
        False,
        None,
        None,
        True,
        None,
        True,
        False,
        None,
        True,
    ]
    assert grades[1].results[1].reason == "the program rejected it: What is 2 + 2?"
    assert "KeyError: 'total'" in grades[3].results[1].reason


async def test_a_program_that_hangs_is_ended(tmp_path):
    before = set(psutil.Process().children())
    async with Grader(settings_with(tmp_path, program_check(tmp_path, timeout_s=0.3)), "trial") as grader:
        grade = await grader.grade(QUESTION, Reply("hang"))
        assert set(psutil.Process().children()) <= before
    assert (grade.accepted, grade.results[1].reason) == (None, "the program gave no reply in 0.3 s")


@pytest.mark.parametrize("storage", [{"text": False}, {"redact": ["x+"]}])
async def test_reasons_quote_nothing_where_text_is_protected(tmp_path, storage):
    grade = await grade_once(
        settings_with(tmp_path, "exact", storage=storage), Reply("secret"), expected="other"
    )
    assert grade.results[1].reason == "wrong answer"


def test_only_agreement_needs_a_second_call(tmp_path):
    checks = [{"kind": "same_answer", "tags": ["sort"]}, "same_tool_call", "exact"]
    grader = Grader(settings_with(tmp_path, *checks), "trial")
    assert not grader.needs_reference(QUESTION)
    assert grader.needs_reference(QUESTION, ["sort"])
    assert grader.needs_reference(Request("chat", {"tools": [{"function": {"name": "f"}}]}))


def test_the_hash_follows_files_and_not_limits_or_the_folder(tmp_path):
    def hashed(folder, schema, script="", **keys):
        folder = tmp_path / folder
        folder.mkdir()
        (folder / "s.json").write_text(json.dumps(schema), encoding="utf-16")
        checks = [{"kind": "json_schema", "schema": "s.json"}, program_check(folder, **keys)]
        (folder / "check.py").write_text(script)
        return Grader(settings_with(folder, *checks), "trial").checks_hash

    same = hashed("a", {"type": "object"})
    assert same == hashed("b", {"type": "object"}, timeout_s=3)
    assert len({same, hashed("c", {"type": "array"}), hashed("d", {"type": "object"}, "pass")}) == 3


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"kind": "contain"}, r"checks\[1\].*Did you mean 'contains'"),
        ({"kind": "feedback"}, "POST /v1/feedback"),
        ({"kind": "regex", "pattern": "("}, r"checks\[1\].pattern.*not a regular expression"),
        ({"kind": "exact", "txet": "a"}, "Did you mean 'text'"),
        ({"kind": "json_schema", "schema": {"type": "objet"}}, r"checks\[1\]: the schema is invalid"),
        ({"kind": "json_schema", "schema": "gone.json"}, "gone.json: No such file"),
        ({"kind": "program", "command": ["python3 grade.py"]}, "Give each word apart"),
        ({"kind": "judge", "endpoint": "apu"}, "Did you mean 'api'"),
        ({"kind": "judge", "endpoint": "api", "rubric_file": "gone.md"}, "gone.md: No such file"),
    ],
)
def test_a_bad_check_is_refused_before_any_grading(tmp_path, check, message):
    with pytest.raises(InputError, match=message):
        Grader(settings_with(tmp_path, check), "trial")
