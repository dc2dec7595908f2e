"""The number check against answers that other people labelled."""

import csv
import json

from router.checks.check_input import CheckInput
from router.checks.grader import Grader
from router.checks.text import refusal
from router.protocols.reply import Reply
from router.protocols.request import Request
from router.settings.checks import Refusal
from tests.support.grading import settings_with
from tests.support.outside import shared_data
from tests.support.workloads import asking


def rows_of(name):
    with shared_data(f"workloads/{name}").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


async def accepted(tmp_path, answers):
    async with Grader(settings_with(tmp_path, {"kind": "final_number"}), "trial") as grader:
        return [
            (
                await grader.grade(Request("chat", asking(question)), Reply(answer=answer), expected=expected)
            ).accepted
            for question, answer, expected in answers
        ]


async def test_reproduces_every_label_of_openais_solutions(tmp_path):
    systems = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
    solutions = [
        (row["question"], row[each], row["ground_truth"])
        for row in rows_of("gsm8k_model_solutions.jsonl")
        for each in systems
    ]
    grades = await accepted(tmp_path, [(asked, each["solution"], truth) for asked, each, truth in solutions])
    assert len(grades) == 5276
    assert grades == [solution["is_correct"] for _, solution, _ in solutions]


async def test_counts_gpt4s_and_mixtrals_right_answers(tmp_path):
    expected = {row["question"]: row["answer"] for row in rows_of("gsm8k_test.jsonl")}
    with shared_data("workloads/routellm_gsm8k_responses.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for model, right in (("gpt-4-1106-preview", 1172), ("mistralai/Mixtral-8x7B-Instruct-v0.1", 839)):
        grades = await accepted(
            tmp_path, [(row["prompt"], row[f"{model}_response"], expected[row["prompt"]]) for row in rows]
        )
        assert (grades.count(True), grades.count(False)) == (right, 1319 - right)


def test_no_worked_solution_is_taken_for_a_refusal():
    with shared_data("workloads/routellm_gsm8k_responses.csv").open(encoding="utf-8", newline="") as file:
        answers = [
            text for row in csv.DictReader(file) for key, text in row.items() if key.endswith("_response")
        ]
    cases = [CheckInput(request=Request("chat", {}), reply=Reply(answer)) for answer in answers]
    assert [refusal(Refusal(kind="refusal"), case).status for case in cases] == ["passed"] * 2638
