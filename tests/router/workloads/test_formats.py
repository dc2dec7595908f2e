import pytest

from models.errors import InputError
from router.workloads.file_pass import Hints
from router.workloads.summary import summarise
from router.workloads.workload_file import read_workload
from tests.support.cli import run, run_json
from tests.support.servers.upstream import completion
from tests.support.workloads import asking, litellm_record, write_lines

BURST = """Timestamp,Session ID,Model,Request tokens,Response tokens,Total tokens,Log Type
5,a,ChatGPT,400,20,420,Conversation log
45,b,ChatGPT,1000,0,1000,API log
125,c,GPT-4,600,280,880,Conversation log
"""


@pytest.fixture
def entries(tmp_path):
    def read(*rows, **columns):
        return list(read_workload(write_lines(tmp_path / "w.jsonl", rows), Hints(columns)).entries())

    return read


@pytest.fixture
def summary(tmp_path):
    def read(text, **columns):
        (tmp_path / "w.csv").write_text(text)
        return summarise(read_workload(tmp_path / "w.csv", Hints(columns)))

    return read


def test_a_chat_line_keeps_its_settings_and_sends_none_of_the_files_own(entries):
    (entry,) = entries(asking("Hi", temperature=0, max_tokens="50", expected="72", tags=["a"], id=7))
    assert entry.request.body == asking("Hi", temperature=0, max_tokens=50)
    assert (entry.expected, entry.tags, entry.output_length) == ("72", ("a",), None)


def test_a_system_prompt_beside_the_messages_is_sent(entries):
    (entry,) = entries(asking("Hi", system="Be terse."))
    assert entry.request.messages == [("system", "Be terse."), ("user", "Hi")]


def test_a_questions_options_are_sent_but_not_its_number_or_an_old_prediction(entries):
    options = {"option_a": "x", "option_b": "y", "option_c": "z"}
    (entry,) = entries({"n": 37, "question": "Which?", "prediction": "B", **options})
    assert entry.request.body == asking("Which?\n\nA. x\nB. y\nC. z")


def test_squads_answers_are_alternatives(entries):
    (entry,) = entries({"question": "Who?", "answers": {"text": ["Ann", "she"], "answer_start": [0, 9]}})
    assert entry.expected == ["Ann", "she"]


def test_a_log_says_who_answered_and_with_what_status(entries):
    other, refused = entries(
        {"prompt": "Hi", "response": completion("Hello") | {"model": "mini"}, "status": "ok"},
        {"prompt": "Hi", "usage": None, "error": "slow down", "status_code": 429},
    )
    assert (other.logged.model, other.logged.http_status, refused.logged.http_status) == ("mini", None, 429)


def test_a_fine_tuning_line_is_asked_without_its_answer(entries):
    (entry,) = entries(
        {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "spam"}]}
    )
    assert (entry.request.body, entry.expected) == (asking("Hi"), "spam")


def test_a_batch_keeps_each_route_and_counts_what_it_leaves_out(tmp_path):
    bodies = {"chat/completions": asking("Hi"), "responses": {"input": "Hi"}, "completions": {"prompt": "Hi"}}
    routes = [*bodies.items(), ("embeddings", {"input": "Hi"})]
    file = write_lines(
        tmp_path / "b", [{"custom_id": url, "url": f"/v1/{url}", "body": body} for url, body in routes]
    )
    assert [each.request.api for each in read_workload(file).entries() if each.request] == [
        "chat",
        "responses",
        "completions",
    ]
    found = run_json("workload", file)
    assert (found["requests"], found["skipped_rows"]) == (3, {"not a text generation call": 1})


def test_each_turn_of_a_conversation_carries_the_earlier_ones(entries):
    said = [("system", "Be brief"), ("human", "One"), ("gpt", "1"), ("Human", "Two")]
    first, second = entries({"conversations": [{"from": who, "value": text} for who, text in said]})
    assert [message.text for message in second.request.messages] == ["Be brief", "One", "1", "Two"]
    assert first.request.cluster_id == second.request.cluster_id
    assert (first.output_length, second.output_length) == (1, None)


@pytest.mark.parametrize(
    ("row", "prompt", "expected"),
    [
        ({"Question": "Sum?", "Answer": "2 + 2 = 4\n#### 4"}, "Sum?", "4"),
        ({"instruction": "Translate", "input": "chat", "output": "cat"}, "Translate\n\nchat", "cat"),
        ({"question": "Which?", "choices": ["x", "y"], "answer": 1}, "Which?\n\nA. x\nB. y", "B"),
        ({"prompt": "Zero?", "expected": 0}, "Zero?", 0),
    ],
)
def test_questions(entries, row, prompt, expected):
    (entry,) = entries(row)
    assert (entry.request.last_user_text, entry.expected) == (prompt, expected)


def test_other_columns_are_named_by_flag(tmp_path):
    file = tmp_path / "q.csv"
    file.write_text("Frage;Lösung\nWie viel, etwa?;4\n")
    assert "--prompt-column" in run("workload", file).stderr
    assert "Did you mean 'Frage'?" in run("workload", file, "--prompt-column", "Frag").stderr
    found = run_json("workload", file, "--prompt-column", "frage", "--expected-column", "Lösung")
    assert (found["requests"], found["requests_with_expected"]) == (1, 1)


@pytest.mark.parametrize(
    "row",
    [
        {"request": asking("Hi"), "response": completion("Paris")},
        asking("Hi", response=completion("Paris")),
        asking("Hi", answer="Paris", usage={"input_tokens": 1000, "output_tokens": 100}),
        {"prompt": "Hi", "completion": "Paris", "prompt_tokens": "1,000", "completion_tokens": 100},
    ],
)
def test_a_log_gives_its_answer_and_usage_and_never_expects_its_own_answer(entries, row):
    (entry,) = entries(row)
    assert (entry.logged.reply.answer, entry.input_tokens, entry.output_tokens) == ("Paris", 1000, 100)
    assert entry.expected is None


def test_litellm_records_without_their_cache_hits(tmp_path):
    rows = [litellm_record(), litellm_record(cache_hit=True), {"standard_logging_object": litellm_record()}]
    found = run_json("workload", write_lines(tmp_path / "log", rows))
    assert (found["format"], found["requests"], found["input_tokens"]) == ("litellm", 2, 2400)
    assert found["warnings"][0] == "Rows left out (answered from LiteLLM's cache): 1."


def test_a_failure_with_no_usage_adds_no_tokens(tmp_path):
    failure = litellm_record(status="failure", response={}, metadata={}, prompt_tokens=0, completion_tokens=0)
    found = run_json("workload", write_lines(tmp_path / "log", [litellm_record(), failure]))
    assert (found["requests"], found["failed_requests"], found["input_tokens"]) == (2, 1, 1200)
    assert found["input_tokens_source"] == "reported"


def test_lengths_called_input_and_output_are_not_taken_for_prompts(summary):
    with pytest.raises(InputError, match="line 2: input = '120' is a number"):
        summary("input,output\n120,7\n")
    assert summary("input,output\n120,7\n", input_tokens="input", output_tokens="output").format == "trace"


def test_burstgpt_counts_seconds_and_marks_failures(summary):
    found = summary(BURST)
    assert (found.requests, found.input_tokens, found.output_tokens) == (3, 2000, 300)
    assert (found.duration_s, found.failed_requests, found.busiest_minute_requests) == (120, 1, 2)


def test_a_usage_table_sums_its_rows_for_each_period(summary):
    found = summary(
        "start_time,end_time,model,num_model_requests,input_tokens,output_tokens\n"
        "1741860000,1741863600,a,10.0,1000,100\n1741860000,1741863600,b,5.0,500,50\n1741863600,1741867200,,,,\n"
    )
    assert (found.requests, found.input_tokens, found.busiest_period_requests) == (15, 1500, 15)
    assert (found.period_s, found.duration_s, found.input_lengths.mean) == (3600, 7200, 100)


def test_a_date_and_an_hour_in_two_columns(summary):
    found = summary("Date,Hour,Requests\n2025-03-01,22,5\n2025-03-01,23,7\n2025-03-02,0,9\n")
    assert (found.period_s, found.duration_s, found.input_tokens) == (3600, 10_800, None)


def test_a_total_of_some_requests_says_so(tmp_path):
    file = write_lines(tmp_path / "w", [asking("a", output_tokens=5), asking("b")])
    assert "Only 1 of 2 requests have an output length" in run_json("workload", file)["warnings"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BURST + "130,d,GPT-4,,1,1,API log\n", "line 5: Request tokens has no value"),
        (BURST + "Later,,,2000,300,2300,\n", "line 5: Timestamp = 'Later'"),
        ("hour,input_tokens,output_tokens\n2025-03-01 10:00,900,10\n", "line 2: .* look like totals"),
        ("question,answer\nWhy?,1\n,2\n", "line 3: question has no value"),
        ("question,answer\n", "no rows of data"),
        ('{"messages": [{"role": "user", "content": "a"}]}\n{"mesages": []}', "line 2: there is no messages"),
        ('{"messages": [{"content": "a"}]}', "line 1: message 1 needs a role"),
        ('{"conversations": [{"from": "ghost", "value": "a"}]}', "line 1: a turn from 'ghost'"),
    ],
)
def test_no_row_is_dropped_silently(summary, text, message):
    with pytest.raises(InputError, match=message):
        summary(text)
