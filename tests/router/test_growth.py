"""What keeps time and memory from growing faster than the job. benchmarks/growth.py measures the result."""

import json
import tracemalloc
from contextlib import AsyncExitStack

import duckdb
import psutil
import pytest

from models.errors import InputError
from router.checks.grader import Grader
from router.evidence.gather import gather_evidence
from router.files.records import read_records
from router.ledger.export import export_ledger
from router.ledger.reader import open_ledger
from router.ledger.schema.rows import TextRow
from router.protocols.reply import Reply
from router.rollup.calls import Calls, open_calls
from router.workloads.formats import sharegpt
from router.workloads.summary import summarise
from router.workloads.workload_file import read_workload
from tests.support.configs import settings_from
from tests.support.experiments import config, paired
from tests.support.grading import QUESTION, config_with
from tests.support.ledgers import NOON, write_rows


def test_a_tag_for_each_task_brings_no_row_for_each_task_out_of_duckdb(tmp_path, monkeypatch):
    settings, fetched, fetch = settings_from(tmp_path, config()), [], Calls.rows
    tasks = (paired(f"{n:04}", at=NOON + n, tags=[f"order-{n}", "shop"]) for n in range(300))
    write_rows(settings, [row for rows in tasks for row in rows])
    monkeypatch.setattr(Calls, "rows", lambda *query: fetched.append(fetch(*query)) or fetched[-1])
    with open_calls(settings) as calls:
        evidence = gather_evidence(calls, settings, "support", ("trial",))
    assert list(evidence.candidates["trial"].by_tag) == ["shop"]
    assert max(len(rows) for rows in fetched if rows and rows[0].keys() & {"tag", "tags"}) == 1


async def test_twenty_experiments_share_one_checking_process_until_the_last_is_closed(tmp_path):
    def checking():
        children = psutil.Process().children()
        return sum(
            each.status() != "zombie" and "router.checks.worker" in each.cmdline() for each in children
        )

    document, before = config_with(), checking()
    document["experiments"] = {
        f"e{n}": document["experiments"]["trial"] | {"checks": [{"kind": "regex", "pattern": f"^{n}$"}]}
        for n in range(20)
    }
    settings = settings_from(tmp_path, document)
    async with AsyncExitStack() as stack:
        graders = [await stack.enter_async_context(Grader(settings, name)) for name in settings.experiments]
        grades = [await each.grade(QUESTION, Reply("4", finish_reason="stop")) for each in graders]
        assert [n for n, grade in enumerate(grades) if grade.accepted] == [4]
        await graders[0].aclose()
        assert checking() == before + 1
    assert checking() == before


def test_a_duckdb_export_writes_text_in_small_row_groups_since_each_is_held_whole(tmp_path):
    settings, output = settings_from(tmp_path, {}), tmp_path / "export.duckdb"
    write_rows(settings, [TextRow(task_id=str(n), written_at=NOON, answer="text") for n in range(9000)])
    with open_ledger(settings) as ledger:
        assert export_ledger(ledger, output, "duckdb", ["texts"], text=True, overwrite=False)["texts"] == 9000
    with duckdb.connect(output, read_only=True) as exported:
        assert exported.sql("SELECT max(count) FROM pragma_storage_info('texts')").fetchall() == [(2048,)]


@pytest.mark.parametrize("opening", ["[", '[{"a":', '{"a":'])
def test_deep_nesting_is_refused_briefly_before_it_takes_memory(tmp_path, opening):
    (tmp_path / "deep.json").write_text(opening * 20_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="nest") as refusal:
            list(read_records(tmp_path / "deep.json"))
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()
    assert len(str(refusal.value)) < len(str(tmp_path)) + 150


def test_each_turn_of_a_long_conversation_is_measured_once(tmp_path, monkeypatch):
    measured = []
    monkeypatch.setattr(sharegpt, "estimate_tokens", lambda text: measured.append(text) or 1)
    monkeypatch.delattr("router.protocols.conversation.Conversation.estimate_tokens")
    turns = [{"from": ("human", "gpt")[n % 2], "value": str(n)} for n in range(2000)]
    (tmp_path / "long.json").write_text(json.dumps([{"conversations": turns}]))
    assert summarise(read_workload(tmp_path / "long.json")).requests == 1000
    assert len(measured) == 2000
