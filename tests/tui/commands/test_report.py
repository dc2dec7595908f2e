import json
import subprocess
import sys

import pytest

from router.ledger.schema.rows import CheckResult, TextRow
from tests.support.cli import run, run_json
from tests.support.configs import settings_from
from tests.support.experiments import config, paired
from tests.support.ledgers import NOON, grading, write_rows
from tests.support.reports import shown_text

DAY_S = 86_400
SECRETS = ("private-prompt", "private-answer", "private-reason")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """30 tasks at noon on 1 January 2026, and 20 a day later. The first has its text."""
    folder = tmp_path_factory.mktemp("site")
    rows = [row for number in range(50) for row in paired(f"t{number}", at=NOON + DAY_S * (number >= 30))]
    request = json.dumps({"model": "big", "messages": [{"role": "user", "content": SECRETS[0]}]})
    failed = CheckResult(check="exact", kind="exact", passed=False, reason=f"differs: {SECRETS[2]}")
    rows += [
        TextRow(task_id="t0", written_at=NOON, request_json=request),
        TextRow(task_id="t0", written_at=NOON, attempt_id="t0-trial", answer=SECRETS[1]),
        grading("t0", "trial", False, graded_at=NOON + 1, results=[failed]),
    ]
    write_rows(settings_from(folder, config(demand={"requests_per_day": 3_000_000})), rows)
    return folder / "breakeven.toml"


def report(site, path, *flags):
    result = run("report", "--config", site, "-o", path, *flags)
    assert result.exit_code == 0, result.output
    return path.read_bytes()


def test_its_json_is_the_verdicts_and_the_same_ledger_gives_the_same_report(site, tmp_path):
    first, second = tmp_path / "a.json", tmp_path / "a.md"
    summary = run_json("report", "--config", site, "-o", first, "-o", second)
    assert summary["files"] == [str(first), str(second)]
    assert json.loads(first.read_text()) == run_json("verdict", "--config", site)
    assert report(site, tmp_path / "b.md") == second.read_bytes()


@pytest.mark.parametrize(
    ("flags", "tasks"),
    [
        (["--since", "2026-01-02"], 20),
        (["--until", "2026-01-02T13:30+02:00"], 30),
    ],
)
def test_a_window_limits_the_tasks(site, tmp_path, flags, tasks):
    assert json.loads(report(site, tmp_path / "a.json", *flags))["arms"]["api"]["tasks"] == tasks


def test_a_window_is_named_on_page_one_with_the_whole_ledgers_verdict(site, tmp_path):
    banner = "On all of them the verdict is undecided"
    assert banner in shown_text(report(site, tmp_path / "a.md", "--since", "2026-01-02"), ".md")
    assert banner not in shown_text(report(site, tmp_path / "b.md"), ".md")


def test_a_scenario_is_named_on_page_one(site, tmp_path):
    text = shown_text(report(site, tmp_path / "a.md", "--set", "demand.requests_per_day=7e6"), ".md")
    page_one = text.split("The case")[0]
    assert "but with demand.requests_per_day=7e6" in page_one
    assert "7,000,000" in page_one


@pytest.mark.parametrize(("flags", "shown"), [([], ()), (["--examples"], SECRETS)])
def test_prompts_and_answers_stay_out_unless_asked_for(site, tmp_path, flags, shown):
    paths = [tmp_path / f"a{suffix}" for suffix in (".html", ".md", ".csv", ".xlsx")]
    report(site, paths[0], *(f"--output={path}" for path in paths[1:]), *flags)
    for path in paths:
        text = shown_text(path.read_bytes(), path.suffix)
        assert tuple(secret for secret in SECRETS if secret in text) == shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "b.docx"], "b.docx: the suffix picks the format"),
        (["-o", "b.json", "--examples"], "JSON holds the decision alone"),
        (["--since", "last week"], "Write 2026-03-14"),
        (["--since", "2026-01-02", "--until", "2026-01-02"], "--until must be later"),
        (["--since", "2027-01-01"], "no task in that window"),
        (["--experiment", "suport"], "Did you mean 'support'?"),
        (["--set", "demand.request_per_day=1"], "requests_per_day"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(site, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    result = run("report", "--config", site, "-o", "a.md", *flags)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_a_workload_is_not_replaced_by_a_report_of_its_name(tmp_path):
    workload = tmp_path / "questions.csv"
    workload.write_text("question,answer\nWhat is 6 times 12?,72\n")
    result = run("report", "-o", workload)
    assert (result.exit_code, "is not a report" in result.stderr) == (2, True)
    assert workload.read_text().startswith("question,answer")


@pytest.mark.system
def test_under_a_limit_on_address_space_the_report_has_tables_in_place_of_charts(site, tmp_path):
    command = [sys.executable, "-m", "tui", "report", "--config", site, "-o", tmp_path / "r.html"]
    limited = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", *command]
    result = subprocess.run(limited, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 and "ulimit -v" in result.stderr
    html = (tmp_path / "r.html").read_text()
    assert "<svg" not in html and "Maintenance" in html and "ulimit -v" in html
