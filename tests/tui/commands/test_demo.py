import json
import subprocess

import pytest

from tests.support.cli import BREAKEVEN, run, run_json
from tests.support.configs import write_config
from tests.support.experiments import config


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user's folder")
    (folder / "models.py").write_text("raise SystemExit('the working folder is on sys.path')")
    finished = subprocess.run(
        [BREAKEVEN, "demo", "--tasks", "210", "--json"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    return folder / "breakeven-demo", json.loads(finished.stdout), finished.stderr


def test_every_arm_answers_every_task_and_says_that_it_is_emulated(demo):
    _, decision, remarks = demo
    assert "synthetic" in remarks
    assert set(decision["arms"]) == {"api", "nvswitch", "pcie", "ethernet"}
    for arm in decision["arms"].values():
        assert (arm["tasks"], arm["emulated"]) == (210, True)
        assert 0 < arm["accepted"] < 210
        assert arm["cost_per_accepted_usd"] > 0
    assert decision["verdict"] != "justified"


def test_the_other_commands_open_what_it_leaves(demo):
    folder, decision, _ = demo
    option = ("--config", folder / "breakeven.toml")
    assert run_json("verdict", *option) == decision
    assert "emulated" in (folder / "report.html").read_text()
    assert run_json("workload", folder / "tasks.jsonl")["requests"] == 300
    rows = run_json("sql", "SELECT endpoint, median(tpot_ms) AS ms FROM attempts GROUP BY endpoint", *option)
    tpot_ms = {row["endpoint"]: row["ms"] for row in rows}
    assert tpot_ms["nvswitch"] < min(tpot_ms["pcie"], tpot_ms["ethernet"])


def test_a_real_experiments_folder_is_left_alone(tmp_path):
    written = write_config(tmp_path, config()).read_text()
    result = run("demo", "--dir", tmp_path)
    assert (result.exit_code, "--dir" in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [written]


@pytest.mark.system
def test_the_company_demo_shares_one_fleet_and_leaves_the_rest(tmp_path):
    whole = run_json("demo", "--company", "--dir", tmp_path, "--tasks", "60")
    assert (whole["verdict"], whole["emulated"], whole["cash_committed_usd"]) == ("undecided", True, 0)
    hoped = whole["if_confirmed"]
    assert {"support", "search", "digests"} <= set(hoped["fleets"][0]["workloads"])
    assert hoped["workloads"]["tagging"]["action"] == "move_to_host"
    assert hoped["workloads"]["contracts"]["action"] == "stay"
    assert hoped["not_covered_usd"] > 0
    assert "the whole bill" in (tmp_path / "report.html").read_text()
