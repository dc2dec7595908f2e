from datetime import UTC, datetime
from pathlib import Path

import pytest

from models.errors import InputError
from router.workloads.summary import summarise
from router.workloads.workload_file import read_workload
from tests.support.workloads import asking, write_lines

FILES = Path(__file__).parents[2] / "fixtures" / "workloads"


def entries(path):
    return list(read_workload(FILES / path).entries())


def saved(tmp_path, text):
    (tmp_path / "file").write_text(text)
    return tmp_path / "file"


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("subtotals.csv", {"requests": 2000}),
        ("anthropic-usage.jsonl", {"input_tokens": 9010, "cached_input_tokens": 9000}),
        ("usage-details-ignored.jsonl", {"input_tokens": 2700, "output_tokens": 180}),
        ("batch-results-file.jsonl", {"requests": 3, "input_tokens": 1500, "output_tokens": 120}),
        ("trace-seconds-read-as-ms.jsonl", {"duration_s": 3600, "reusable_input_tokens": 640}),
        ("session-turns.jsonl", {"input_tokens": 14_400}),
        ("status-float.csv", {"requests": 2, "failed_requests": 1}),
        ("tags-comma.csv", {"tags": {"billing": 1, "urgent": 1}}),
    ],
)
def test_totals(name, figures):
    summary = summarise(read_workload(FILES / name))
    assert summary.model_dump(include=set(figures)) == figures
    assert [warning for warning in summary.warnings if "not used" in warning] == []


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("time-dots.csv", ["03-01 09:15:03", "03-01 14:20:00"]),
        ("time-offset.csv", ["03-01 08:15:03", "03-01 13:20:00"]),
        ("js-date.csv", ["03-02 17:15:03", "03-02 17:15:03"]),
        ("yy-mm-dd.csv", ["03-01 00:00:00", "03-02 00:00:00"]),
        ("yyyymmddhh.csv", ["03-01 00:00:00", "03-01 01:00:00"]),
    ],
)
def test_times(name, times):
    read = [datetime.fromtimestamp(entry.at_s, UTC).strftime("%F %T") for entry in entries(name)]
    assert read[:2] == [f"2026-{each}" for each in times]


@pytest.mark.parametrize(
    ("name", "prompt", "expected"),
    [
        ("mmlu.csv", "Pick\n\nA. one\nB. two\nC. three\nD. four", "C"),
        ("mmlu-choices.csv", "Pick\n\nA. one\nB. two\nC. three", "C"),
        ("pandas-choices.csv", "Which is a fruit?\n\nA. car\nB. pear\nC. dog", "B"),
        ("pandas-messages.csv", "hi", "x"),
        ("expected-list.csv", "Capital of NL?", ["Amsterdam", "The Hague"]),
    ],
)
def test_questions(name, prompt, expected):
    [entry] = entries(name)
    assert (entry.request.messages[-1].text, entry.expected) == (prompt, expected)


@pytest.mark.parametrize(
    ("answers", "expected"), [((0, 2), ["A", "C"]), ((1, 3), ["A", "C"]), ((1, 30), ["1", "30"])]
)
def test_the_file_settles_what_a_numbered_answer_means(tmp_path, answers, expected):
    rows = "".join(f"Pick,1,20,30,{answer}\n" for answer in answers)
    assert [each.expected for each in entries(saved(tmp_path, f"question,A,B,C,answer\n{rows}"))] == expected


def test_a_row_keeps_its_own_labels(tmp_path):
    row = {"question": "Pick", "choices": {"text": ["car", "pear"], "label": ["1", "2"]}, "answerKey": "2"}
    [entry] = entries(write_lines(tmp_path / "arc.jsonl", [row]))
    assert (entry.request.messages[-1].text, entry.expected) == ("Pick\n\n1. car\n2. pear", "2")


@pytest.mark.parametrize(
    "counts",
    [
        {"inputTokens": 10, "cacheReadInputTokens": 80, "cacheWriteInputTokens": 10, "outputTokens": 5},
        {"prompt_tokens": 100, "cache_read_input_tokens": 80, "completion_tokens": 5},
        {"uncached_input_tokens": 20, "cache_read_input_tokens": 80, "output_tokens": 5},
        {"usage.prompt_tokens": 100, "usage.completion_tokens": 5, "cached_tokens": 80},
        {"usageDetails": {"input": 20, "input_cached_tokens": 80, "output": 2, "output_reasoning_tokens": 3}},
        {"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 80, "totalTokenCount": 105}},
    ],
)
@pytest.mark.parametrize("beside", [{}, asking("hi", response="ok"), {"date": "2026-03-01", "requests": 1}])
def test_any_providers_names_for_token_counts(tmp_path, counts, beside):
    [entry] = entries(write_lines(tmp_path / "log.jsonl", [beside | counts]))
    assert (entry.input_tokens, entry.cached_input_tokens, entry.output_tokens) == (100, 80, 5)


def test_a_tag_has_one_spelling(tmp_path):
    rows = [asking("hi", tags=tag) for tag in ("math", "MATH", "caf\u00e9", "Cafe\u0301")]
    assert summarise(read_workload(write_lines(tmp_path / "f", rows))).tags == {"math": 2, "café": 2}


def test_a_column_that_looks_useful_and_was_not_used_is_named(tmp_path):
    path = saved(tmp_path, "question,expcted,n_tokens_in,colour\nWhy?,Because,3,red\n")
    assert [warning.split("'")[1] for warning in read_workload(path).warnings] == ["n_tokens_in", "expcted"]


def test_a_time_beside_a_date_is_never_dropped(tmp_path):
    with pytest.raises(InputError, match=r"line 2: time = 'teatime' is not a time of day"):
        entries(saved(tmp_path, "date,time,input_tokens,output_tokens\n2026-03-01,teatime,1,1\n"))
