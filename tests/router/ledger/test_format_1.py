"""The committed ledger of format 1: 300 pairs, compacted, sealed and in journals. Never regenerate it."""

import shutil

import duckdb
import pytest

from router.ledger.schema.rows import CheckResult
from router.ledger.schema.views import VIEWS
from tests.support.cli import run_json
from tests.support.ledgers import attempt, plain_client_query, segment_files, task, write_rows
from tests.support.outside import REPOSITORY

ROWS = {
    "tasks": 300,
    "attempts": 600,
    "gradings": 601,
    "grades": 600,
    "texts": 2,
    "feedback": 1,
    "labels": 1,
    "measurements": 1,
    "runs": 1,
}
COUNTS = " UNION ALL ".join(f"SELECT '{view}' AS name, count(*) AS n FROM {view}" for view in VIEWS)


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "tests" / "fixtures" / "format-1", tmp_path / "copy"))
    return tmp_path / "copy" / "ledger"


def test_every_table_is_read_before_and_after_compaction(ledger):
    assert {row["name"]: row["n"] for row in run_json("sql", COUNTS)} == ROWS
    assert run_json("ledger", "compact")["damaged"] == []
    assert dict(plain_client_query(ledger, COUNTS)) == ROWS


def test_it_gives_its_verdict():
    verdict = run_json("verdict")
    assert verdict["verdict"] == "not_justified"
    assert (verdict["arms"]["api"]["accepted"], verdict["arms"]["trial"]["accepted"]) == (270, 151)
    assert verdict["arms"]["api"]["cost_per_accepted_usd"] == pytest.approx(300 * 0.002 / 270)
    assert not [warning for warning in verdict["warnings"] if warning["code"] == "ledger"]


def test_a_damaged_segment_is_named_in_the_decision(ledger):
    assert run_json("verdict")["arms"]["api"]["tasks"] == 300
    first_day = segment_files(ledger)[0]
    first_day.write_bytes(first_day.read_bytes()[:100])
    verdict = run_json("verdict")
    assert verdict["arms"]["api"]["tasks"] == 300 - 216
    assert any(first_day.name in warning["text"] for warning in verdict["warnings"])


def test_columns_added_since_are_null_in_its_rows_wherever_they_are_read(ledger, tmp_path):
    counts = (
        "SELECT count(*) AS calls, count(billing_tier) AS tiers, sum(web_searches) AS searches FROM attempts"
    )
    assert run_json("sql", counts) == [{"calls": 600, "tiers": 0, "searches": None}]
    before = run_json("verdict")["arms"]
    write_rows(ledger, [task("new"), attempt("new", billing_tier="flex", web_searches=2)], sealed=True)
    assert run_json("sql", counts) == [{"calls": 601, "tiers": 1, "searches": 2}]
    run_json("ledger", "compact")
    assert len(segment_files(ledger, "attempts")) == 2
    assert plain_client_query(ledger, counts) == [(601, 1, 2)]
    run_json("ledger", "export", "-o", str(tmp_path / "out.duckdb"))
    with duckdb.connect(tmp_path / "out.duckdb") as exported:
        assert exported.execute(counts).fetchall() == [(601, 1, 2)]
    assert run_json("verdict")["arms"] == before


def test_a_checks_result_has_the_fields_that_its_segments_hold():
    assert CheckResult.__struct_fields__ == ("check", "kind", "passed", "reason", "content")
