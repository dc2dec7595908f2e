import csv
import time
from pathlib import Path

import duckdb
import pytest

from router.ledger import export
from router.ledger.schema.rows import CheckResult, TextRow
from router.ledger.schema.views import VIEWS
from tests.support.cli import run, run_json
from tests.support.configs import write_config
from tests.support.ledgers import attempt, column, grading, task, write_rows

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "  =1", "\uff1d1"]
QUOTING = ("attempts", "grades", "gradings")
HARMLESS = ['a;=1,"b"\nc', "zoë", "1-1"]


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(write_config(tmp_path, {}).parent)
    texts = [TextRow(task_id="a", written_at=1e9, answer=answer) for answer in FORMULAS + HARMLESS]
    first = [task("a", tags=["=x"]), attempt("a", ttft_ms=-1.5, error="private"), *texts]
    first.append(
        grading("a", results=[CheckResult(check="c", kind="contains", passed=True, reason="private")])
    )
    write_rows(tmp_path / "ledger", first, sealed=True)
    write_rows(tmp_path / "ledger", [task("b"), TextRow(task_id="b", written_at=time.time(), answer="new")])
    return tmp_path / "ledger"


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_compact_seals_and_merges(ledger):
    done = run_json("ledger", "compact")
    assert (done["journals_sealed"], done["segments_before"], done["segments_after"]) == (2, 6, 5)
    assert "Journals sealed: 0. Segments: 5" in run("ledger", "compact").stdout


def test_prune_takes_its_days_from_the_flags_or_the_config(ledger):
    assert "--text-days" in run("ledger", "prune").stderr
    assert "Would delete" in run("ledger", "prune", "--text-days", 30, "--dry-run").stdout
    assert column(ledger, "SELECT count(*) FROM texts") == [11]
    write_config(ledger.parent, {"storage": {"keep_text_days": 30}})
    assert run_json("ledger", "prune")["segments_deleted"] == {"texts": 1}
    assert column(ledger, "SELECT answer FROM texts") == ["new"]
    assert column(ledger, "SELECT count(*) FROM tasks") == [2]


def test_a_duckdb_export_stands_alone(ledger):
    assert run_json("ledger", "export", "-o", "it's [1].duckdb", "--no-text")["rows"]["tasks"] == 2
    ledger.rename("moved")
    with duckdb.connect("it's [1].duckdb", read_only=True) as connection:
        assert connection.execute("SELECT accepted FROM attempts").fetchall() == [(True,)]
        assert "private" not in repr([connection.execute(f"FROM {view}").fetchall() for view in QUOTING])
        assert connection.execute("SELECT kind, passed FROM grades").fetchall() == [("contains", True)]
        assert {name for (name,) in connection.execute("SHOW TABLES").fetchall()} == set(VIEWS) - {"texts"}
    assert Path("it's [1].duckdb").stat().st_mode & 0o77 == 0


def test_a_parquet_export_keeps_text_exactly_and_replaces_only_when_told():
    arguments = ("ledger", "export", "-o", "out", "--format", "parquet")
    run_json(*arguments)
    assert "--force" in run(*arguments).stderr
    run_json(*arguments, "--force")
    answers = duckdb.connect().execute("SELECT answer FROM 'out/texts.parquet'").fetchall()
    assert {answer for (answer,) in answers} == {*FORMULAS, *HARMLESS, "new"}
    assert [path for path in [Path("out"), *Path("out").iterdir()] if path.stat().st_mode & 0o77] == []


def test_csv_text_never_becomes_a_formula():
    run_json("ledger", "export", "-o", "out", "--format", "csv")
    expected = {*(f"'{formula}" for formula in FORMULAS), *HARMLESS, "new"}
    assert {row["answer"] for row in read_csv("out/texts.csv")} == expected
    assert {row["tags"] for row in read_csv("out/tasks.csv")} == {'["=x"]', "[]"}
    run_json("ledger", "export", "-o", "one.csv", "--view", "attempts")
    assert [(row["ttft_ms"], row["cost_usd"]) for row in read_csv("one.csv")] == [("-1.5", "")]


def test_an_interrupted_export_leaves_the_earlier_one_and_no_litter(monkeypatch, tmp_path):
    Path("out.csv").write_text("earlier")
    Path(".out.csv.partial-killed").mkdir()

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(export, "sync", interrupt)
    assert run("ledger", "export", "-o", "out.csv", "--view", "tasks", "--force").exit_code == 1
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["breakeven.toml", "ledger", "out.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "out.xlsx"], "--format"),
        (["-o", "ledger/ledger.duckdb", "--force"], "inside the ledger"),
        (["-o", ".", "--format", "csv", "--force"], "other uses"),
        (["-o", "nowhere/out.duckdb"], "does not exist"),
        (["-o", "out.csv", "--view", "texts", "--no-text"], "Drop one"),
    ],
)
def test_a_bad_export_is_refused(arguments, message):
    result = run("ledger", "export", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
