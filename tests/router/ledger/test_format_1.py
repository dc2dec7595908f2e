"""The committed ledger of format 1: 300 pairs, compacted, sealed and in journals. Never regenerate it."""

import shutil

import pytest

from router.ledger.schema.views import VIEWS
from tests.support.cli import run_json
from tests.support.ledgers import plain_client_query, segment_files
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
