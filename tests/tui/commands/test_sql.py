import signal
import subprocess

import psutil
import pytest

from router.ledger.schema.rows import TextRow
from tests.support.cli import BREAKEVEN, run, run_json, wait_until
from tests.support.configs import write_config
from tests.support.ledgers import NOON, attempt, grading, segment_files, task, write_rows

ANSWER = "[bold]x[/] \x1b[2J :smile:"


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    folder = write_config(tmp_path / "[a]", {}).parent
    monkeypatch.chdir(folder)
    write_rows(folder / "ledger", [task("a"), attempt("a", cost_usd=0.25), grading("a")], sealed=True)
    write_rows(folder / "ledger", [task("b"), TextRow(task_id="b", written_at=NOON, answer=ANSWER)])
    return folder / "ledger"


def test_json_is_a_list_of_rows_with_plain_values():
    sql = "SELECT started_at, accepted, cost_usd, ttft_ms, 1.5 AS n, 'nan'::DOUBLE AS n FROM attempts; -- end"
    assert run_json("sql", sql) == [
        {
            "started_at": "2026-01-01 12:00:00",
            "accepted": True,
            "cost_usd": 0.25,
            "ttft_ms": None,
            "n": 1.5,
            "n_1": None,
        }
    ]
    assert run_json("sql", "FROM labels") == []
    assert run_json("sql", "SELECT task_id FROM tasks ORDER BY 1 DESC") == [
        {"task_id": "b"},
        {"task_id": "a"},
    ]


def test_text_stays_text():
    assert r"[bold]x[/] \x1b[2J :smile:" in run("sql", "SELECT answer FROM texts").stdout
    assert run_json("sql", "SELECT answer FROM texts") == [{"answer": ANSWER}]


def test_a_wide_row_is_shown_a_value_a_line_and_a_long_result_is_cut():
    assert ["cost_usd", "0.25"] in [line.split() for line in run("sql", "FROM attempts").stdout.splitlines()]
    result = run("sql", "FROM range(10000000000)", "--max-rows", 2)
    assert result.stdout.split()[2:] == ["0", "1"]
    assert "first 2 rows" in result.stderr


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("COPY tasks TO 'out.csv'", "only reads"),
        ("SELECT 1; DROP VIEW tasks", "only reads"),
        ("EXPLAIN ANALYZE COPY tasks TO 'out.csv'", "only reads"),
        ("FROM read_text('breakeven.toml')", "reads only the ledger"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("", "one statement"),
        ("SELEC 1", "syntax error"),
        ("FROM taks", 'Did you mean "tasks"'),
        ("SELECT task_id::INT FROM tasks", "Could not convert"),
        ("SELECT '\udcff'", "not UTF-8"),
        pytest.param("SELECT 1" + " " * 100_000, "over the limit", id="long"),
    ],
)
def test_bad_or_writing_sql_is_refused(sql, message, ledger):
    result = run("sql", sql, "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (ledger.parent / "out.csv").exists()


def test_a_damaged_segment_is_reported_beside_the_result(ledger):
    (segment,) = segment_files(ledger)
    segment.write_bytes(b"")
    result = run("sql", "SELECT task_id FROM tasks", "--json")
    assert result.stdout.split() == ["[", '{"task_id":', '"b"}', "]"]
    assert segment.name in result.stderr


def test_ctrl_c_stops_an_endless_query_without_a_traceback(ledger):
    command = [BREAKEVEN, "sql", "SELECT max(hash(range)) FROM range(1000000000000000)"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
        try:
            wait_until(lambda: list(ledger.glob("scratch/*")))
            opened_s = psutil.Process(process.pid).cpu_times().user
            wait_until(lambda: psutil.Process(process.pid).cpu_times().user > opened_s + 0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[1].strip() == "Aborted!"
        finally:
            process.kill()
    assert not list(ledger.glob("scratch/*"))


def hear_ctrl_c():
    """A test run in the background inherits SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_missing_ledger_gives_the_remedy(tmp_path):
    result = run("sql", "FROM tasks", "--config", write_config(tmp_path / "new", {}))
    assert result.exit_code == 2
    assert "breakeven serve" in result.stderr
