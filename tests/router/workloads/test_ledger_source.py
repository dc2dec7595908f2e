import json

from router.ledger.schema.rows import RunRow, TextRow
from router.workloads.sources import open_workload
from tests.support.cli import run, run_json
from tests.support.ledgers import NOON, attempt, task, write_rows
from tests.support.workloads import asking


def test_a_ledger_gives_every_length_and_the_sampled_text(tmp_path):
    usage = {"input_tokens": 100, "output_tokens": 10, "usage_source": "reported"}
    config = json.dumps({"endpoints": {"api": {"model": "big"}}})
    rows = [
        RunRow(
            run_id="run",
            started_at=NOON,
            command="serve",
            version="1",
            settings_hash="",
            settings_json=config,
        )
    ]
    for name, emulated in (("real", False), ("played", True)):
        rows += [task(name, tags=["a"]), attempt(name, emulated=emulated, **usage)]
        rows.append(
            TextRow(task_id=name, written_at=NOON, request_json=json.dumps(asking(name)), expected_json="7")
        )
        rows.append(TextRow(task_id=name, written_at=NOON, attempt_id=f"{name}-api", answer="Paris"))
    rows += [
        task("unsampled", started_at=NOON + 60),
        attempt("unsampled", **usage),
        task("load", origin="sweep"),
    ]
    write_rows(tmp_path, rows)

    played, real, unsampled = open_workload(tmp_path).entries()
    assert (real.request.body, real.expected, real.tags) == (asking("real"), 7, ("a",))
    assert (real.logged.reply.answer, real.logged.model, real.logged.answer_known) == ("Paris", "big", True)
    assert not played.logged.answer_known
    assert (unsampled.request, unsampled.input_tokens) == (None, 100)
    found = run_json("workload", tmp_path)
    assert (found["requests"], found["output_tokens"], found["duration_s"]) == (3, 30, 60)
    assert found["output_tokens_source"] == "estimated"


def test_another_folder_is_refused(tmp_path):
    assert "not a Breakeven ledger" in run("workload", tmp_path).stderr
