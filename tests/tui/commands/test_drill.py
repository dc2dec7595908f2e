import itertools
import json
import signal
import subprocess

import pytest

from tests.support.cli import BREAKEVEN, run, run_json, wait_until
from tests.support.configs import write_config
from tests.support.ledgers import column, query
from tests.support.servers.upstream import HANG, Script, Upstream

pytestmark = pytest.mark.usefixtures("no_sealing")
QUICK = ("--rate", 20, "--before", 0.1, "--hold", 0.1, "--settle", 0.2)
# The fault lasts until three requests have met it, however busy the machine is.
BREAK = ("--fault", "touch down; while [ -e down ] && [ ! -e met3 ]; do sleep 0.02; done")
REPAIR = ("--repair", "rm -f down")
USD_PER_REQUEST = (1000 * 2 + 100 * 10) / 1e6


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """It fails while the file `down` exists, in the way that `failure` says."""
    monkeypatch.chdir(tmp_path)
    met = itertools.count(1)

    def respond(received):
        if not (tmp_path / "down").exists():
            return trial.ordinary(received)
        (tmp_path / f"met{next(met)}").touch()
        return trial.failure

    with Upstream() as api, Upstream() as trial:
        trial.failure = Script.json({"error": {"message": "down"}}, status=503)
        trial.respond = respond
        endpoints = {
            "api": {"base_url": api.base_url, "model": "big", "price": {"input": 2, "output": 10}},
            "trial": {"base_url": trial.base_url, "model": "small"},
        }
        experiments = {"support": {"baseline": "api", "candidates": ["trial"]}}
        write_config(tmp_path, {"endpoints": endpoints, "experiments": experiments})
        trial.api = api
        yield trial


def test_errors_overflow_and_recovery_are_recorded(trial, tmp_path):
    result = run_json("drill", *QUICK, *BREAK, *REPAIR)
    assert (result["recovered"], result["basis"], result["lost"]) == (True, "measured", 0)
    assert 0 < result["errors"] == result["overflowed"] == len(trial.api.received) - 1
    assert result["overflow_cost_usd"] == pytest.approx(result["errors"] * USD_PER_REQUEST)
    (stored,) = column(tmp_path / "ledger", "SELECT result_json FROM measurements WHERE kind = 'drill'")
    assert json.loads(stored) == result
    tasks = query(tmp_path / "ledger", "SELECT origin, count(*) AS n FROM tasks GROUP BY origin")
    assert tasks == [{"origin": "drill", "n": result["requests"] + 2}]


def test_a_hanging_endpoint_that_never_recovers(trial):
    trial.failure = Script.stream(HANG)
    flags = ("--before", 0, "--max-wait", 1, "--timeout", 1, "--no-overflow", "--json")
    result = run("drill", *QUICK, *BREAK, *flags)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["recovered"], found["recovery_s"]) == (1, False, None)
    assert (found["lost"] == found["errors"] > 0, trial.api.received) == (True, [])


def test_overflow_keeps_to_the_budget(trial):
    result = run("drill", *QUICK, *BREAK, *REPAIR, "--budget", 2.5 * USD_PER_REQUEST)
    assert (result.exit_code, len(trial.api.received)) == (0, 2)
    assert "--budget ran out" in result.stdout


def test_no_fault_is_made_on_an_endpoint_that_is_already_down(trial, tmp_path):
    (tmp_path / "down").touch()
    result = run("drill", *QUICK, "--fault", "touch made")
    assert (result.exit_code, "No fault was made" in result.stderr) == (1, True)
    assert not (tmp_path / "made").exists()


def test_a_failed_command_is_repaired_and_stores_no_result(trial, tmp_path):
    result = run("drill", *QUICK, "--fault", "touch down; echo no such pod; exit 7", *REPAIR, "--settle", 60)
    assert (result.exit_code, "status 7" in result.stderr, "no such pod" in result.stderr) == (1, True, True)
    assert not (tmp_path / "down").exists()
    assert query(tmp_path / "ledger", "FROM measurements") == []


def test_ctrl_c_still_repairs(trial, tmp_path):
    flags = ["--before", "0", "--hold", "600", "--rate", "20", *BREAK, *REPAIR]
    with subprocess.Popen([BREAKEVEN, "drill", *flags], stderr=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "met1").exists)
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.communicate()[1]
    assert (process.returncode, (tmp_path / "down").exists()) == (1, False)


def test_the_emulator_has_a_fault_built_in(tmp_path):
    emulate = {"ttft_ms": 0, "tpot_ms": 0, "restart_s": 0.2}
    config = write_config(tmp_path, {"endpoints": {"own": {"model": "small", "emulate": emulate}}})
    result = run_json("drill", "own", "--config", config, *QUICK)
    assert (result["basis"], result["recovered"], result["errors"] > 0) == ("emulated", True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say how to break trial"),
        (["trail", *BREAK], "Did you mean 'trial'"),
        (["api", *BREAK], "charges by the token"),
        ([*BREAK, "--built-in", "stop"], "either"),
        ([*BREAK, "--rate", 1000], "Lower --rate"),
        ([*BREAK, "--rate", "nan"], "--rate"),
        ([*BREAK, "--max-wait", 5], "--settle must be shorter"),
    ],
)
def test_bad_input_breaks_nothing(trial, arguments, message):
    result = run("drill", *arguments)
    assert (result.exit_code, message in result.stderr, trial.received) == (2, True, [])
