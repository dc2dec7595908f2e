import json
import signal
import subprocess
import threading

import pytest

from tests.support.cli import BREAKEVEN, run_json, wait_until
from tests.support.ledgers import column
from tests.support.replaying import Replaying
from tests.support.servers.upstream import Script, completion
from tests.support.workloads import asking

pytestmark = pytest.mark.system
ROWS = [asking(f"Question {number}", expected="Paris") for number in range(30)]


@pytest.fixture
def stalled(tmp_path):
    """A replay whose candidate has answered ten requests, and holds the next four until `release`."""
    with Replaying(tmp_path) as lab:
        lab.release = threading.Event()
        lab.trial.queue(
            *[Script.json(completion())] * 10, *[Script.json(completion(), before=lab.release)] * 4
        )
        command = [BREAKEVEN, *map(str, lab.command(ROWS, "--concurrency", 4, "--json"))]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as lab.process:
            try:
                wait_until(lambda: column(lab.ledger, "SELECT count(*) FROM gradings") == [24])
                wait_until(lambda: len(lab.trial.received) == 14)
                yield lab
            finally:
                lab.release.set()
                lab.process.kill()


def assert_resumes_without_paying_twice(lab):
    found = run_json(*lab.command(ROWS))
    assert [arm["accepted"] for arm in found["arms"].values()] == [30, 30]
    assert len(lab.api.received) == 30
    assert column(lab.ledger, "SELECT count(*) FROM tasks") == [30]
    assert column(lab.ledger, "SELECT count(*) FROM attempts WHERE in_pair") == [60]


def test_ctrl_c_finishes_the_calls_in_flight(stalled):
    stalled.process.send_signal(signal.SIGINT)
    next(line for line in stalled.process.stderr if "Finishing the calls in flight" in line)
    stalled.release.set()
    found = json.load(stalled.process.stdout)
    assert (found["stopped"], found["sent"], stalled.process.wait()) == ("interrupted", 14, 1)
    assert_resumes_without_paying_twice(stalled)
    assert len(stalled.trial.received) == 30


def test_a_second_ctrl_c_abandons_them(stalled):
    stalled.process.send_signal(signal.SIGINT)
    next(line for line in stalled.process.stderr if "Finishing the calls in flight" in line)
    stalled.process.send_signal(signal.SIGINT)
    assert "Traceback" not in stalled.process.stderr.read()
    assert json.load(stalled.process.stdout)["sent"] == 10
    assert_resumes_without_paying_twice(stalled)


def test_kill_9(stalled):
    stalled.process.kill()
    stalled.process.wait()
    assert_resumes_without_paying_twice(stalled)
