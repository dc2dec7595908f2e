import time

import pytest

from tests.support.cli import run_json, wait_until
from tests.support.ledgers import column, plain_client_query, segment_files
from tests.support.servers.full_disk import set_room, without_room
from tests.support.servers.load import Load
from tests.support.servers.router import Router, two_arms
from tests.support.servers.upstream import Upstream

pytestmark = pytest.mark.system


def test_kill_9_under_load_doubles_nothing_and_loses_at_most_the_last_second(tmp_path):
    with Upstream() as api, Upstream() as trial:
        config = two_arms(api, trial) | {"storage": {"seal_after_s": 2}}
        with Router(tmp_path, config) as router, Load(router.url) as load:
            wait_until(lambda: segment_files(router.settings.ledger))
            load.wait_for_more(100)
            assert router.health()["workers"] == [router.process.pid]
            killed_at = time.monotonic()
            router.process.kill()
            router.process.wait()

    owed = {each.task_id for each in load.finished if each.at < killed_at - 1}
    tasks = column(router.settings, "SELECT task_id FROM tasks ORDER BY 1")
    served = column(router.settings, "SELECT task_id FROM attempts WHERE role = 'served'")
    assert len(owed) > 10
    for recorded in (tasks, served):
        assert len(recorded) == len(set(recorded))
        assert owed <= set(recorded)

    assert run_json("ledger", "compact", "--config", router.config_path)["journals_sealed"] > 0
    sealed = plain_client_query(router.settings.ledger, "SELECT task_id FROM tasks ORDER BY 1")
    assert [task_id for (task_id,) in sealed] == tasks


def test_workers_start_and_serve_on_a_full_disk_and_record_once_there_is_room(tmp_path):
    with Upstream() as api, Upstream() as trial:
        config = two_arms(api, trial)
        with Router(tmp_path, config, "--workers", 2, preexec_fn=without_room) as router:
            assert router.chat().status_code == 200
            router.settle()
            assert router.health()["status"] == "degraded"
            set_room(router.process.pid)
            task = router.task(router.chat())
        assert task["run_id"] in column(router.settings, "SELECT run_id FROM runs")
