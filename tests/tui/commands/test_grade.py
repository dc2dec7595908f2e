import pytest
from msgspec.structs import replace

from router.checks.grader import Grade
from router.ledger.schema.rows import FeedbackRow, TextRow
from tests.support.cli import run, run_json
from tests.support.configs import write_config
from tests.support.grading import config_with, judgement, stored_pair
from tests.support.ledgers import NOON, column, grading, write_rows
from tests.support.servers.upstream import Script, Upstream

pytestmark = pytest.mark.usefixtures("no_sealing")


def test_changed_checks_are_rerun_once_on_stored_answers(tmp_path):
    textless = [row for row in stored_pair("d", 4, "4", "9") if not isinstance(row, TextRow)]
    rows = [
        *stored_pair("a", 4, "4", "5"),
        *stored_pair("b", 4, "4", None),
        grading("b", "own", accepted=False),
        *stored_pair("c", None, "4", "4"),
    ]
    feedback = FeedbackRow(task_id="a", written_at=NOON, accepted=True)
    write_rows(tmp_path / "ledger", [*rows, *textless, feedback])
    config = write_config(tmp_path, config_with("final_number"))

    first = run_json("grade", "--config", config)
    assert first["arms"]["own"] == {
        "accepted": 2,
        "rejected": 2,
        "ungraded": 0,
        "accepted_before": 3,
        "regraded": 1,
        "changed": 1,
        "kept": 1,
        "without_text": 1,
    }
    assert (first["feedback_answers"], first["feedback_agrees"]) == (1, 1)
    query = "SELECT accepted FROM attempts WHERE endpoint = 'own' ORDER BY task_id"
    assert column(tmp_path / "ledger", query) == [False, False, True, True]

    failed = "SELECT checks_hash FROM grades WHERE attempt_id = 'b-own'"
    assert column(tmp_path / "ledger", failed) == [first["checks_hash"]], "or the verdict would leave it out"

    again = run("grade", "--config", config).stdout
    assert "2 not graded by final_number: the task has no expected answer" in again
    assert "2 answers could not be graded by today's checks, so they keep" in again
    assert "2 answers have no stored text" in again
    assert column(tmp_path / "ledger", "SELECT count(*) FROM gradings WHERE task_id = 'a'") == [4]


def test_a_judge_is_paid_once_and_its_outage_is_made_up_later(tmp_path):
    write_rows(tmp_path / "ledger", stored_pair("a", None, "4", "5"))
    with Upstream(
        lambda body: judgement("reject" if "\n5\n" in body["messages"][1]["content"] else "accept")
    ) as up:
        judge = {"base_url": up.base_url, "price": {"input": 1, "output": 2}}
        config = write_config(tmp_path, config_with({"kind": "judge", "endpoint": "referee"}, judge=judge))
        up.queue(Script.json({"error": "down"}, status=503))
        runs = [run_json("grade", "--config", config) for _ in range(2)]
    assert [each["judge_calls"] for each in runs] == [2, 1]
    assert runs[0]["ungraded_reasons"] == {"judge: the judge failed: HTTP 503: down": 1}
    assert [runs[1]["arms"][arm]["accepted"] for arm in ("api", "own")] == [1, 0]
    spent = column(tmp_path / "ledger", "SELECT sum(cost_usd) FROM attempts WHERE role = 'judge'")
    assert spent == [pytest.approx(0.0024)]


@pytest.mark.parametrize("hash_per_check", [True, False], ids=["this version", "an older version"])
def test_a_changed_free_check_does_not_rerun_the_judge(tmp_path, monkeypatch, hash_per_check):
    write_rows(tmp_path / "ledger", [*stored_pair("a", 4, "4", "5"), *stored_pair("b", 4, "4", "4")])
    with Upstream(judgement("accept")) as referee, monkeypatch.context() as patch:
        judge, endpoint = {"kind": "judge", "endpoint": "referee"}, {"base_url": referee.base_url}
        if not hash_per_check:
            row = Grade.row
            patch.setattr(Grade, "row", lambda *given: replace(row(*given), check_hashes=[]))
        config = write_config(tmp_path, config_with("refusal", judge, judge=endpoint))
        assert run_json("grade", "--config", config)["judge_calls"] == 4
        patch.undo()

        write_config(tmp_path, config_with("final_number", judge, judge=endpoint))
        added = run_json("grade", "--config", config)
        assert (added["judge_calls"], added["arms"]["own"]["rejected"]) == (0, 1)

        write_config(tmp_path, config_with(judge | {"rubric": "Be strict.", "max_calls": 5}, judge=endpoint))
        arms = run_json("grade", "--config", config)["arms"].values()
    assert [sum(arm[count] for arm in arms) for count in ("regraded", "kept", "ungraded")] == [1, 3, 0]


def test_the_baseline_is_scored_by_its_second_call_in_a_replay_and_again_from_the_ledger(tmp_path):
    (tmp_path / "work.csv").write_text("question\nWhich queue?\n")
    answers = iter(["Billing", "billing, I think"])
    with Upstream(lambda _: next(answers)) as api, Upstream("billing, I think") as own:
        document = config_with("same_answer")
        document["endpoints"]["api"]["base_url"], document["endpoints"]["own"]["base_url"] = (
            api.base_url,
            own.base_url,
        )
        config = write_config(tmp_path, document)
        assert run("replay", tmp_path / "work.csv", "--config", config, "--yes").exit_code == 0
        arms = run_json("grade", "--config", config, "--all")["arms"]
    assert (len(api.received), len(own.received)) == (2, 1)
    assert (arms["api"]["rejected"], arms["api"]["regraded"], arms["api"]["changed"]) == (1, 1, 0)
    assert (arms["own"]["ungraded"], arms["own"]["changed"]) == (0, 0)


@pytest.mark.parametrize("command", ["grade", "label"])
def test_an_empty_ledger_is_explained(tmp_path, command):
    result = run(command, "--config", write_config(tmp_path, config_with()))
    assert result.exit_code == 2 and "breakeven replay" in result.stderr
