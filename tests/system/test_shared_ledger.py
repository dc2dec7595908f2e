"""A ledger in a real S3 server, written by routers behind nginx and read by ClickHouse."""

import json
import os
import subprocess
import time
from contextlib import ExitStack

import pytest

from router.ledger.journal import open_journal
from tests.support.cli import free_port, run, run_json, wait_until
from tests.support.configs import settings_from, write_config
from tests.support.ledgers import attempt, grading, task
from tests.support.outside import program
from tests.support.servers.load import Load
from tests.support.servers.nginx import load_balancer
from tests.support.servers.router import Router, two_arms
from tests.support.servers.store import BUCKET, KEYS, SeaweedFs
from tests.support.servers.upstream import Upstream

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with SeaweedFs(tmp_path_factory.mktemp("seaweedfs")) as store:
        yield store


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)


def clickhouse(store, prefix, sql):
    """`{tasks}` and the like stand for the table's objects, as they lie in the bucket."""
    credentials = ", ".join(f"'{value}'" for value in KEYS.values())
    segments = f"{store.endpoint}/{BUCKET}/{prefix}/segments"
    tables = {
        table: f"s3('{segments}/{table}/*/*.parquet', {credentials}, Parquet)"
        for table in ("tasks", "attempts", "gradings")
    }
    script = "import chdb, sys; print(chdb.query(sys.argv[1], 'JSONCompact'))"
    done = subprocess.run(
        [program("chdb-python"), "-P", "-c", script, sql.format(**tables)],
        env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "us-east-1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["data"]


def test_each_finished_request_is_there_once_after_a_router_and_the_store_are_killed(store, tmp_path):
    ports = free_port(), free_port()
    with ExitStack() as stack:
        api, trial = stack.enter_context(Upstream()), stack.enter_context(Upstream())
        config = two_arms(api, trial, sample=0.5) | store.config("chaos", seal_after_s=3)

        def start(number):
            folder = tmp_path / f"machine-{number}"
            return stack.enter_context(Router(folder, config, "--port", ports[number]))

        def on_victim():
            return [
                each for each in load.finished if each.headers["x-test-upstream"].endswith(f":{ports[0]}")
            ]

        victim, survivor = start(0), start(1)
        with load_balancer(tmp_path / "nginx", ports) as url, Load(url) as load:
            wait_until(lambda: store.client().list("chaos/segments/tasks").collect())
            load.wait_for_more(50)
            killed_at = time.monotonic()
            victim.process.kill()
            victim.process.wait()
            load.wait_for_more(50)

            store.kill()
            wait_until(lambda: survivor.health()["ledger"]["errors"])
            restarted_at, restarted = time.monotonic(), start(0)
            load.wait_for_more(50)
            store.start()
            wait_until(lambda: restarted.health()["status"] == survivor.health()["status"] == "ok")
            load.wait_for_more(50)
            wait_until(lambda: on_victim()[-1].at > restarted_at)

    assert on_victim()[0].at < killed_at - 1
    excused = {each.task_id for each in on_victim() if killed_at - 1 <= each.at < restarted_at}
    owed = {each.task_id for each in load.finished} - excused

    desk = write_config(tmp_path / "desk", config)
    read = {}
    for view in ("attempts WHERE role = 'served'", "tasks"):
        read[view] = [
            row["task_id"] for row in run_json("sql", f"SELECT task_id FROM {view}", "--config", desk)
        ]
        assert len(read[view]) == len(set(read[view]))
        assert owed <= set(read[view])
    run_json("ledger", "compact", "--config", desk)
    assert sorted(row[0] for row in clickhouse(store, "chaos", "SELECT task_id FROM {tasks}")) == sorted(
        read["tasks"]
    )


def test_clickhouse_reads_the_segments_as_they_are(store, tmp_path):
    for machine, accepted in (("a", True), ("b", False)):
        with open_journal(settings_from(tmp_path / machine, store.config("warehouse")), "test") as journal:
            journal.append(task(machine, tags=["billing"]))
            journal.append(attempt(machine, cost_usd=0.25))
            journal.append(grading(machine, accepted=accepted))
    costs = """
        SELECT toString(date) AS day, endpoint, sum(cost_usd) / countIf(accepted), toString(min(started_at))
        FROM {attempts} AS a
        JOIN (SELECT attempt_id, argMax(accepted, graded_at) AS accepted FROM {gradings} GROUP BY attempt_id)
        AS g USING attempt_id GROUP BY day, endpoint"""
    expected = [["2026-01-01", "api", 0.5, "2026-01-01 12:00:00.000000"]]
    assert clickhouse(store, "warehouse", costs) == expected
    done = run_json("ledger", "compact", "--config", tmp_path / "a" / "breakeven.toml")
    assert (done["segments_before"], done["segments_after"]) == (8, 4)
    assert clickhouse(store, "warehouse", costs) == expected


def test_wrong_keys_and_a_newer_format_stop_a_router_and_a_reader_with_one_message(
    store, tmp_path, monkeypatch
):
    store.client().put("newer/format.json", b'{"format": 2}')
    with Upstream() as api:
        config = write_config(tmp_path, two_arms(api, api) | store.config("newer"))
        for secret, message in (
            (KEYS["AWS_SECRET_ACCESS_KEY"], "a newer Breakeven"),
            ("x", "refused access"),
        ):
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
            for command in (["sql", "FROM tasks"], ["serve", "--port", 0]):
                result = run(*command, "--config", config)
                assert (result.exit_code, result.stderr.count(message)) == (2, 1)
    assert [each["path"] for each in store.client().list("newer").collect()] == ["newer/format.json"]
