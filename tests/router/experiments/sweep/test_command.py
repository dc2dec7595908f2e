import json

import pytest

from models.evidence.sweep import SweepResult
from tests.support.cli import free_port, run, run_json
from tests.support.configs import write_config
from tests.support.ledgers import column
from tests.support.servers.upstream import DONE, Script, Upstream, delta

pytestmark = pytest.mark.usefixtures("no_sealing")
LENGTHS = ("--input-tokens", 50, "--output-tokens", 100)


@pytest.fixture
def server():
    with Upstream("one two three") as upstream:
        yield upstream


def sweep(tmp_path, url, *flags, **endpoint):
    config = write_config(tmp_path, {"endpoints": {"trial": {"base_url": url, "model": "m", **endpoint}}})
    return ["sweep", "trial", "--config", config, *flags]


def test_a_smoke_sweep_is_stored_but_sizes_nothing(tmp_path, server):
    found = run_json(*sweep(tmp_path, server.base_url, *LENGTHS, "--max-requests", 20, "--start-rate", 50))
    calls = [each for each in server.received if each.method == "POST"]
    assert 10 < found["requests"] == len({each.body for each in calls}) == len(calls) <= 20
    assert "/metrics" in [each.path for each in server.received]
    (stored,) = column(tmp_path / "ledger", "SELECT result_json FROM measurements")
    assert SweepResult.model_validate_json(stored).conclusive is found["conclusive"] is False
    assert column(tmp_path / "ledger", "SELECT DISTINCT origin FROM tasks") == ["sweep"]


def test_an_endpoint_that_is_late_when_idle_has_no_capacity(tmp_path, server):
    server.respond = lambda _: Script.stream(0.02, delta("late", "stop"), DONE)
    found = run_json(*sweep(tmp_path, server.base_url, *LENGTHS, "--ttft-ms", 10))
    assert (found["requests_per_s"], found["conclusive"], found["lower_bound"]) == (0, True, False)
    assert "even when nearly idle" in found["warnings"][0]


def test_a_sweep_that_ends_before_its_first_rate_does_not_report_a_failure(tmp_path, server):
    command = sweep(tmp_path, server.base_url, *LENGTHS, price={"input": 1, "output": 10})
    assert "the capacity of trial is unknown" in run(*command, "--yes", "--budget", 0.005).stdout


def test_with_no_slo_the_usual_limits_are_assumed_and_said_to_be(tmp_path, server):
    command = sweep(tmp_path, server.base_url, *LENGTHS, "--max-requests", 8, "--start-rate", 50, "--json")
    shown = run(*command)
    assert "No SLO is set, so one is assumed" in shown.stderr
    assert json.loads(shown.stdout)["slo"].items() >= {"ttft_ms": 2000, "tpot_ms": 50}.items()


def test_a_priced_endpoint_needs_a_yes_and_keeps_to_the_budget(tmp_path, server):
    command = sweep(tmp_path, server.base_url, *LENGTHS, "--start-rate", 50, price={"input": 1, "output": 10})
    refused = run(*command)
    assert (refused.exit_code, server.received) == (2, [])
    assert "--yes" in refused.stderr
    found = run_json(*command, "--yes", "--budget", 0.021)
    assert found["spent_usd"] == pytest.approx(0.002 * len(server.received))
    assert 0.006 < found["spent_usd"] <= 0.021
    assert "--budget ended the search" in found["warnings"][0]


def test_an_unreachable_endpoint_is_no_measurement(tmp_path):
    result = run(*sweep(tmp_path, f"http://127.0.0.1:{free_port()}/v1", *LENGTHS))
    assert result.exit_code == 1
    assert "endpoints.trial cannot be reached" in result.stderr
    assert column(tmp_path / "ledger", "SELECT count(*) FROM measurements") == [0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "--workload"),
        (("--input-tokens", 5), "goes with --output-tokens"),
        (("--max-rate", "nan"), "finite"),
    ],
)
def test_bad_flags(tmp_path, flags, message):
    result = run(*sweep(tmp_path, f"http://127.0.0.1:{free_port()}/v1", *flags))
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_emulator_that_relays_a_priced_endpoint_is_not_loaded_and_a_replay_owns_up(tmp_path, server):
    endpoints = {
        "api": {"base_url": server.base_url, "model": "big", "price": {"input": 1, "output": 10}},
        "trial": {"model": "m", "price": {"input": 0, "output": 0}, "emulate": {"answers_from": "api"}},
    }
    config = write_config(tmp_path, {"endpoints": endpoints, "experiments": {"only": {"baseline": "trial"}}})
    refused = run("sweep", "trial", "--config", config, *LENGTHS, "--yes", "--max-requests", 5)
    assert (refused.exit_code, "written by api" in refused.stderr, server.received) == (2, True, [])
    (rows := tmp_path / "rows.csv").write_text("question\nWhy?\n")
    assert run_json("replay", rows, "--config", config, "--dry-run")["unpriced"] == ["trial"]
