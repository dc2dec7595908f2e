"""The router under load, with faults injected in both arms and its config reloaded."""

import pytest

from benchmarks import safety_soak
from benchmarks.router_soak import run_soak

pytestmark = pytest.mark.system


def test_a_soak_with_faults_keeps_memory_flat_and_each_request_once(tmp_path):
    soak = run_soak(tmp_path, 5000)
    assert soak.problems == []
    assert len(soak.task_ids) == 5000
    faults = {("served", "error"), ("served", "truncated"), ("served", "cancelled"), ("shadow", "error")}
    assert faults <= soak.outcomes.keys()


def test_reloads_kills_and_a_full_disk_lose_leak_and_overspend_nothing(tmp_path):
    soak = safety_soak.run_soak(tmp_path, rounds=1)
    assert soak.problems == []
    assert {"503", "no connection"} <= set(soak.resent)
    assert soak.feedback and soak.bills_usd
