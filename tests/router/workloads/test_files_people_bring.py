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


@pytest.mark.parametrize("fields", [{"instructions": "Be brief."}, {"max_output_tokens": 50}])
@pytest.mark.parametrize("model", [{}, {"model": "gpt-5"}])
@pytest.mark.parametrize("prompt", ["hi", '{"order": 7}', [{"role": "user", "content": "hi"}]])
def test_a_responses_body_is_sent_as_it_is(tmp_path, fields, model, prompt):
    body = model | fields | {"input": prompt}
    [entry] = entries(write_lines(tmp_path / "bodies.jsonl", [body]))
    assert (entry.request.api, entry.request.body) == ("responses", body)


@pytest.mark.parametrize(
    ("text", "api", "turns"),
    [
        ("input,output\nhi,yo\n", "chat", ["hi"]),
        ("model,input,reasoning,output\ngpt-5,hi,A greeting,yo\n", "chat", ["hi"]),
        ("instructions,question,output\nGreet.,hi,yo\n", "chat", ["Greet.", "hi"]),
        ("instructions,input,output\nGreet.,hi,yo\n", "responses", ["Greet.", "hi"]),
    ],
)
def test_a_table_keeps_its_instructions_and_its_answer(tmp_path, text, api, turns):
    [entry] = entries(saved(tmp_path, text))
    said = [message.text for message in entry.request.messages]
    assert (entry.request.api, said, entry.expected) == (api, turns, "yo")


@pytest.mark.parametrize(
    ("text", "requests"),
    [
        ("date,model,requests\nDAY,a,600\nDAY,b,400\nDAY,All models,1000\n", 1000),
        ("model,date,requests\nAll,DAY,1000\na,DAY,600\nb,DAY,400\nAll,2026-03-02,7\n", 1007),
        ("date,model,requests\nDAY,All models,1000\n2026-03-02,All models,900\n", 1900),
        ("date,team,model,requests\nDAY,x,a,6\nDAY,y,a,4\nDAY,x,all,6\nDAY,y,all,4\nDAY,all,all,10\n", 10),
        ("date,team,model,requests\nDAY,all,a,6\nDAY,all,b,4\nDAY,all,All models,10\n", 10),
        ("question,answer\nTotal,5\nSum of 2 and 3?,5\nCost of 3 pens?,6\n", 3),
        ("question,input_tokens\nWhy?,5\nHow?,6\nTotal,11\n", 2),
    ],
)
def test_a_doubtful_row_is_a_total_only_if_it_sums_the_others(tmp_path, text, requests):
    path = saved(tmp_path, text.replace("DAY", "2026-03-01"))
    assert summarise(read_workload(path)).requests == requests


def test_a_row_for_all_models_that_the_others_do_not_add_up_to_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 3: model = 'All models' looks like a total"):
        entries(saved(tmp_path, "date,model,requests\n2026-03-01,a,600\n2026-03-01,All models,1000\n"))


def test_pandas_default_json_is_a_table(tmp_path):
    path = saved(tmp_path, '{"question": {"0": "a", "1": "c"}, "answer": {"0": "b", "1": "d"}}')
    assert [(each.request.last_user_text, each.expected) for each in entries(path)] == [
        ("a", "b"),
        ("c", "d"),
    ]


@pytest.mark.parametrize(
    ("ids", "requests", "output_tokens"),
    [(("m1", "m1", "m2", "m1"), 2, 50), (("chatcmpl-7",) * 4, 4, 100), ((None,) * 4, 4, 100)],
)
def test_lines_with_one_reply_id_are_one_request(tmp_path, ids, requests, output_tokens):
    rows = [
        {"message": {"id": each, "usage": {"input_tokens": 10, "output_tokens": 10 * number}}}
        for number, each in enumerate(ids, 1)
    ]
    summary = summarise(read_workload(write_lines(tmp_path / "log.jsonl", rows)))
    assert (summary.requests, summary.output_tokens) == (requests, output_tokens)
    assert sum(summary.skipped_rows.values()) == 4 - requests
