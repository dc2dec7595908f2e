import os
import shlex
import signal

import pytest

from tests.support.cli import run_json
from tests.support.configs import write_config
from tests.support.servers.engine import Engine
from tests.support.servers.upstream import Upstream

pytestmark = pytest.mark.system


def test_a_real_server_is_killed_and_restarted(tmp_path):
    prompts, pid_file = tmp_path / "prompts.jsonl", tmp_path / "pid"
    prompts.write_text('{"messages": [{"role": "user", "content": "Say hello."}]}\n')
    with Engine("135m") as engine, Upstream() as api:
        endpoints = {
            "api": {"base_url": api.base_url, "model": "big", "price": {"input": 2, "output": 10}},
            "trial": {"base_url": engine.base_url, "model": engine.model},
        }
        experiments = {"support": {"baseline": "api", "candidates": ["trial"]}}
        config = write_config(tmp_path, {"endpoints": endpoints, "experiments": experiments})
        restart = f"{shlex.join(engine.command)} >/dev/null 2>&1 & echo $! >{shlex.quote(str(pid_file))}"
        try:
            result = run_json(
                *("drill", "--config", config, "--workload", prompts, "--output-tokens", 2),
                *("--rate", 0.5, "--before", 3, "--hold", 3, "--settle", 2, "--max-wait", 200),
                *("--fault", f"kill -9 {engine.pid}", "--repair", restart),
            )
            assert engine.healthy()
        finally:
            if pid_file.exists():
                os.kill(int(pid_file.read_text()), signal.SIGKILL)
    assert (result["basis"], result["recovered"], result["lost"]) == ("measured", True, 0)
    assert 0 < result["errors"] == result["overflowed"] < result["requests"]
    assert result["recovery_s"] >= result["restored_at_s"] - result["fault_at_s"] >= 3
    assert result["overflow_cost_usd"] == pytest.approx(0.003 * result["errors"])
