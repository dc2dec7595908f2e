import shutil
from dataclasses import asdict

import numpy as np
import pytest

from router.evidence.gather import gather_evidence
from router.evidence.totals import Totals
from router.rollup import parts as rollup
from router.rollup import summaries
from router.rollup.calls import open_calls
from router.rollup.manifest import stems_in
from tests.support.configs import settings_from
from tests.support.experiments import config, paired, served
from tests.support.ledgers import NOON, grading, write_rows


def rows(number):
    """Conversations and ten-second bins reach across parts."""
    common = {"at": NOON + number % 45, "cluster_id": str(number % 17), "tags": ["a", "b"][: number % 3]}
    api = {"input_tokens": 100 + number, "latency_ms": 10.0 * number}
    if number % 5 == 0:
        return served(f"{number:05}", api=api, **common)
    shed = {"outcome": "shed", "excuse": "backlog"} if number % 11 == 0 else None
    grades = (number % 7 > 0, None if shed else number % 4 > 0)
    return paired(f"{number:05}", grades, api=api, trial=shed, **common)


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(rollup, "TASKS_PER_PART", 100)
    monkeypatch.setattr(rollup, "MOST_UNFOLDED_BYTES", 1)
    settings = settings_from(tmp_path, config())
    write_rows(settings, [row for number in range(65) for row in rows(number)], sealed=True)
    return settings


def evidence_of(settings):
    with open_calls(settings) as calls:
        return asdict(gather_evidence(calls, settings, "support", ("trial",)))


def kept(settings):
    files = (settings.ledger / "cache" / "rollup").iterdir()
    return {path: path.stat().st_ino for path in files if path.suffix not in (".parquet", ".json")}


def test_kept_summaries_give_the_evidence_of_the_raw_rows_after_any_change(settings, monkeypatch):
    before = evidence_of(settings)
    written = kept(settings)
    assert len({path.stem for path in written}) == 2
    write_rows(settings, [grading("00001", "trial", False, graded_at=NOON + 99)])
    late = evidence_of(settings)
    assert late["arms"]["trial"].accepted == before["arms"]["trial"].accepted - 1
    assert kept(settings) == written

    for path in written:
        path.write_bytes(path.read_bytes()[:-10])
    np.testing.assert_equal(evidence_of(settings), late)

    document = config(slo={"latency_ms": 300})
    document["endpoints"]["api"]["price"]["input"] = 3
    changed = settings_from(settings.folder, document)
    summarised = evidence_of(changed)
    shutil.rmtree(settings.ledger / "cache")
    monkeypatch.setattr(rollup, "MOST_UNFOLDED_BYTES", 2**30)
    np.testing.assert_equal(summarised, evidence_of(changed))
    assert not kept(settings)


def test_a_sum_that_ends_in_a_five_is_rounded_alike_in_any_order(settings):
    with open_calls(settings) as calls:
        below, above = (465.2603275 + error for error in (-1e-12, 1e-12))
        assert calls.row("SELECT ? AS usd", [below]) == calls.row("SELECT ? AS usd", [above])


def test_the_summaries_of_many_experiments_are_all_kept(settings):
    with open_calls(settings) as calls:
        for number in range(140):
            summaries.summaries_sql(calls, f"SELECT count(*) + {number} FROM calls")
    assert len(kept(settings)) == 2 * 140


def test_summaries_are_bounded_and_go_with_their_part(settings, monkeypatch):
    monkeypatch.setattr(summaries, "MOST_BYTES_PER_PART", 2**14)
    document = config()
    for price in (1, 2):
        document["endpoints"]["api"]["price"]["input"] = price
        with open_calls(settings_from(settings.folder, document)) as calls:
            Totals.of(calls)
    assert len(kept(settings)) == 2
    write_rows(settings, [grading("00001", "trial", False, graded_at=NOON + 99)], sealed=True)
    with open_calls(settings):
        assert len(kept(settings)) == 1


def test_a_backlog_is_summarised_in_batches_that_a_late_row_takes_apart(settings, monkeypatch):
    monkeypatch.setattr(rollup, "TASKS_PER_PART", 10)
    monkeypatch.setattr(rollup, "_SAMPLED_IDS_PER_PART", 10)
    monkeypatch.setattr(summaries, "PARTS_PER_BATCH", 3)

    def batch_sizes():
        with open_calls(settings) as calls:
            accepted = summaries.summaries_sql(calls, "SELECT count_if(accepted) AS calls FROM calls")
            assert calls.row(f"SELECT sum(calls) AS calls FROM {accepted}") == calls.row(
                "SELECT count_if(accepted) AS calls FROM calls"
            )
        return sorted(len(stems_in(path.name)) for path in kept(settings))

    assert batch_sizes() == [1, 1, 3, 3]
    write_rows(settings, [grading("00001", "trial", False, graded_at=NOON + 99)])
    assert batch_sizes() == [1, 1, 1, 1, 3, 3]
    write_rows(settings, [grading("00002", "trial", False, graded_at=NOON + 99)], sealed=True)
    assert batch_sizes() == [1, 1, 1, 1, 1, 3]
