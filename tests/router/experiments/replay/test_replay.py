import json

import pytest

from router.experiments.replay.run import only_replay
from router.settings.load import load_settings
from tests.support.cli import free_port, run, run_json, wait_until
from tests.support.ledgers import column, query
from tests.support.replaying import Replaying
from tests.support.servers.upstream import Script, completion
from tests.support.workloads import asking, litellm_record

pytestmark = pytest.mark.usefixtures("no_sealing")
ROWS = [asking(f"Question {number}", expected="Paris" if number < 4 else "Rome") for number in range(6)]
USD_PER_CALL = 0.002


@pytest.fixture
def lab(tmp_path):
    with Replaying(tmp_path) as replaying:
        yield replaying


def test_every_row_is_paired_once_however_often_the_file_is_replayed(lab):
    first = run_json(*lab.command([*ROWS, ROWS[0]]))
    assert (first["sent"], first["spent_usd"]) == (7, pytest.approx(7 * USD_PER_CALL))
    assert [arm["accepted"] for arm in first["arms"].values()] == [5, 5]
    assert {each.json["model"] for each in lab.trial.received} == {"small"}

    again = run_json(*lab.command([ROWS[0], *reversed(ROWS)]))
    assert (again["already_done"], again["sent"], again["arms"]) == (7, 0, first["arms"])
    assert len(lab.api.received) == len(lab.trial.received) == 7
    assert query(lab.ledger, "SELECT origin, paired, count(*) AS n FROM tasks GROUP BY ALL") == [
        {"origin": "replay", "paired": True, "n": 7}
    ]
    assert run_json(*lab.command(ROWS, "--round", 2, "--limit", 2, "--dry-run"))["unfinished"] == 2


def test_nothing_is_sent_before_the_whole_file_is_read(lab):
    result = run(*lab.command([*ROWS, {"messages": "Hi"}]))
    assert (result.exit_code, lab.api.received) == (2, [])
    assert "line 7" in result.stderr


def test_the_estimate(lab):
    found = run_json(*lab.command([asking("x" * 3984, max_tokens=100)] * 3, "--dry-run"))
    assert (found["estimated_usd"], lab.api.received) == (pytest.approx(3 * USD_PER_CALL), [])


def test_what_is_assumed_or_unknown_is_said_only_where_it_is(lab):
    assert "assumes answers" in run(*lab.command(ROWS, "--dry-run")).stderr
    result = run(*lab.command([asking("Question", expected="Paris", max_tokens=16)]))
    assert "assumes answers" not in result.stderr and "no check" not in result.stderr
    assert "an unknown amount at trial" in result.stdout


def test_expected_answers_that_no_check_reads_are_pointed_out(lab):
    command = lab.command(ROWS, "--dry-run")
    lab.config.write_text(lab.config.read_text().replace("contains", "json_schema"))
    assert "no check that uses them" in run(*command).stderr


def test_the_budget_holds_over_runs_although_the_estimate_is_far_too_low(lab):
    rows = [{**row, "max_tokens": 5} for row in ROWS]
    stopped = run_json(*lab.command(rows, "--budget", 3.5 * USD_PER_CALL))
    assert (stopped["stopped"], stopped["sent"], len(lab.api.received)) == ("budget", 3, 3)
    assert run_json(*lab.command(rows, "--budget", 3.5 * USD_PER_CALL))["sent"] == 0
    assert run_json(*lab.command(rows))["sent"] == 3
    assert len(lab.api.received) == 6


def test_a_rate_limit_is_waited_out_and_an_error_is_a_rejection(lab):
    lab.api.queue(*[Script.json({"error": "slow down"}, 429, {"retry-after-ms": "1"})] * 2)
    lab.trial.queue(Script.json({"error": "broken"}, 500))
    arms = run_json(*lab.command(ROWS[:4]))["arms"]
    assert (arms["api"]["accepted"], arms["trial"]["accepted"], arms["trial"]["errors"]) == (4, 3, 1)
    assert column(lab.ledger, "SELECT endpoint FROM attempts WHERE NOT accepted") == ["trial"]


def test_the_second_call_of_an_agreement_check_waits_out_a_rate_limit_too(lab):
    lab.api.queue(Script.json(completion()), Script.json({"error": "slow"}, 429, {"retry-after-ms": "1"}))
    command = lab.command(ROWS[:1])
    lab.config.write_text(lab.config.read_text().replace("contains", "same_answer"))
    lab.trial.respond = lambda _: wait_until(lambda: len(lab.api.received) > 1) and Script.json(completion())
    assert [arm["accepted"] for arm in run_json(*command)["arms"].values()] == [1, 1]


def test_an_unreachable_candidate_gives_one_message_and_the_baseline_is_not_paid_again(lab):
    result = run(*lab.command(ROWS, trial_url=f"http://127.0.0.1:{free_port()}/v1"))
    assert (result.exit_code, result.stderr.count("Error:")) == (1, 1)
    assert "endpoints.trial cannot be reached" in result.stderr
    assert run_json(*lab.command(ROWS))["arms"]["trial"]["accepted"] == 4
    assert len(lab.api.received) == 6
    assert column(lab.ledger, "SELECT count(*) FROM attempts WHERE in_pair") == [12]
    assert column(lab.ledger, "SELECT count(*) FROM gradings") == [12]


def test_a_wrong_key_stops_it_and_rejects_nothing(lab):
    lab.api.respond = lambda _: Script.json({"error": {"message": "bad key"}}, 401)
    result = run(*lab.command(ROWS))
    assert (result.exit_code, len(lab.api.received)) == (1, 1)
    assert "api_key_env" in result.stderr
    assert column(lab.ledger, "SELECT count(*) FROM attempts WHERE NOT accepted") == [0]


def test_logged_answers_of_the_same_model_are_not_paid_for(lab):
    rows = [litellm_record(expected="Paris"), litellm_record(id="2", model="big-mini", expected="Paris")]
    result = run(*lab.command(rows, "--json"))
    assert json.loads(result.stdout)["arms"]["api"]["accepted"] == 2
    assert (len(lab.api.received), len(lab.trial.received)) == (1, 2)
    assert "--logged-answers always" in result.stderr
    assert column(lab.ledger, "SELECT latency_ms FROM attempts WHERE recorded") == [2000]


def test_a_later_turn_has_the_baselines_answer_even_in_a_later_run(lab):
    lab.api.queue(Script.json(completion("First answer")))
    rows = [{"turns": ["One", "Two"]}]
    run_json(*lab.command(rows, "--limit", 1))
    run_json(*lab.command(rows))
    assert [message["content"] for message in lab.trial.received[1].json["messages"]] == [
        "One",
        "First answer",
        "Two",
    ]


def test_two_replays_of_one_experiment_do_not_run_at_once(lab):
    command = lab.command(ROWS)
    with only_replay(load_settings(lab.config), "support"):
        assert "Another replay" in run(*command).stderr


@pytest.mark.parametrize(("good", "status", "rows"), [(0, 400, 3), (2, 503, 30)])
def test_a_bad_set_up_or_an_outage_is_not_held_against_the_model(lab, good, status, rows):
    command = lab.command([asking(f"Question {number}", expected="Paris") for number in range(rows)])
    working = lab.trial.respond
    lab.trial.respond = lambda call: (
        working(call) if len(lab.trial.received) <= good else Script.json({"error": "no"}, status)
    )
    stopped = run(*command, "--concurrency", 1)
    assert (stopped.exit_code, len(lab.trial.received)) == (1, min(rows, good + 20))
    assert f"Requests left: {rows - good}." in stopped.stderr
    lab.trial.respond = working
    assert run_json(*command)["arms"]["trial"]["accepted"] == len(lab.api.received) == rows


def test_a_change_of_checks_is_pointed_out_and_a_change_of_model_is_refused(lab):
    command = lab.command([asking("Question")])
    assert "ungraded by contains" in run(*command).stdout
    lab.config.write_text(lab.config.read_text().replace("contains", "exact"))
    assert "graded by other checks" in run(*command).stderr
    lab.config.write_text(lab.config.read_text().replace('"small"', '"other"'))
    refused = run(*command, "--round", 2)
    assert (refused.exit_code, len(lab.trial.received)) == (2, 1)
    assert "the real small" in refused.stderr
