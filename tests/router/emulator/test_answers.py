import asyncio
import csv
import re

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from router.emulator.answers.answer import answer_of
from router.emulator.answers.demo_tasks import TAGS, demo_tasks, recognise
from router.emulator.answers.generated import Generated
from router.emulator.answers.recorded import RecordedAnswers
from router.protocols.request import Request
from router.settings.emulate import Emulate
from tests.support.outside import shared_data
from tests.support.servers.emulator import INSTANT, emulating

TASKS = demo_tasks(900)


async def right_answers(weights, **keys):
    source = Generated(Emulate(**keys), weights)
    answers = [await source.answer(Request("chat", {"messages": task.messages})) for task in TASKS]
    return {
        task
        for task, answer in zip(TASKS, answers, strict=True)
        if answer.text.endswith(f" {task.expected}.")
    }


def test_expected_answers_follow_from_the_prompts_alone():
    for task in TASKS[:90]:
        if task.tag == "invoice":
            solved = sum(int(n) * int(p) for n, p in re.findall(r"(\d+) units at \$(\d+)", task.prompt))
        elif task.tag == "logs":
            solved = task.prompt.count("ERROR")
        else:
            part = re.search(r"of part (\d+)", task.prompt)[1]
            solved = int(re.search(rf"Part {part}, .*: (\d+)", task.prompt)[1])
        assert solved == task.expected


def test_tasks_are_distinct_and_an_edited_one_is_not_recognised():
    assert len({task.prompt for task in TASKS}) == len(TASKS)
    assert {task.tag for task in TASKS} == set(TAGS)
    assert demo_tasks(2, first=5) == TASKS[5:7]
    assert recognise(TASKS[4].prompt) == TASKS[4]
    assert recognise(TASKS[4].prompt + " Or not?") is None


async def test_accuracy_is_set_by_tag():
    right = await right_answers("a", accuracy=0.8, accuracy_by_tag={"logs": 0.3})
    shares = {tag: sum(task.tag == tag for task in right) / 300 for tag in TAGS}
    assert shares == pytest.approx({"invoice": 0.8, "lookup": 0.8, "logs": 0.3}, abs=0.08)


async def test_the_same_weights_miss_the_same_tasks_and_others_mostly_do():
    first, again, other = await asyncio.gather(
        right_answers("a"), right_answers("a", seed=7), right_answers("b")
    )
    assert first == again
    assert 0 < len(first ^ other) < 0.08 * len(TASKS)


@given(st.text(), st.data())
def test_spans_join_to_the_text_and_the_first_is_not_empty(text, data):
    answer = answer_of(text)
    cut = data.draw(st.integers(1, answer.tokens))
    assert answer.span(0, cut) + answer.span(cut, answer.tokens) == text
    assert bool(answer.span(0, 1)) == bool(text)


def test_recorded_answers_come_back_exactly_and_none_is_invented(tmp_path):
    path, column = shared_data("workloads/routellm_gsm8k_responses.csv"), "gpt-4-1106-preview_response"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[::20]
    table = {**INSTANT, "answers": str(path), "answer_column": column}
    with emulating(tmp_path, {"endpoints": {"api": {"model": "m", "emulate": table}}}) as served:
        assert [served["api"].text(row["prompt"]) for row in rows] == [row[column] for row in rows]
        with pytest.raises(openai.NotFoundError, match="has no answer to the prompt"):
            served["api"].text("What is new?")


async def test_recorded_prompts_match_across_line_ends(tmp_path):
    path = tmp_path / "answers.jsonl"
    path.write_text('{"Prompt": "a\\r\\nb ", "answer": 18}\n{"Prompt": "c", "answer": ""}\n')
    source = RecordedAnswers(path, "prompt", "answer")
    assert (await source.answer(Request("completions", {"prompt": "a\nb"}))).text == "18"
    assert (await source.answer(Request("completions", {"prompt": "c"}))).text == ""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prompt,answers\na,b\n", r"line 2: there is no column 'answer'.*Did you mean 'answers'"),
        ("prompt,answer\na,b\na,c\n", "line 3: an earlier row answers this prompt differently"),
        ("prompt,answer\n,b\n", "line 2: prompt has no value"),
        ("prompt,answer\n", "holds no answers"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, words):
    (tmp_path / "answers.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        RecordedAnswers(tmp_path / "answers.csv", "prompt", "answer")
