import random
import shutil

import pytest

from router.ledger.schema.rows import FeedbackRow
from router.rollup import parts as rollup
from router.rollup.calls import open_calls
from router.rollup.fold import FOLDED_TABLES, fold_sql
from router.rollup.manifest import read_manifest
from tests.support.configs import settings_from
from tests.support.experiments import config, paired
from tests.support.ledgers import NOON, grading, write_rows

PRICED = "cost_low_usd, cost_usd, cost_high_usd, missing_rate"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(rollup, "TASKS_PER_PART", 100)
    monkeypatch.setattr(rollup, "MOST_UNFOLDED_BYTES", 1)
    return settings_from(tmp_path, config())


def tasks(numbers, at=NOON):
    return [row for number in numbers for row in paired(f"{number:05}", at=at)]


def checked_calls(settings):
    """The number of calls, having seen that they are exactly what the raw rows fold to."""
    with open_calls(settings) as calls:
        raw = fold_sql({table: calls.ledger.relation(table) for table in FOLDED_TABLES}, "true")
        read = calls.rows(f"SELECT * EXCLUDE ({PRICED}) FROM calls ORDER BY task_id, endpoint")
        assert read == calls.rows(f"FROM ({raw}) ORDER BY task_id, endpoint")
        return len(read)


def parts(settings):
    return {path.name for path in (settings.ledger / "cache" / "rollup").glob("*.parquet")}


def test_a_late_fact_redoes_only_its_own_part(settings):
    write_rows(settings, tasks(range(350)), sealed=True)
    assert checked_calls(settings) == 700
    before = parts(settings)
    write_rows(settings, [grading("00150", "trial", False, graded_at=NOON + 86_400)], sealed=True)
    assert checked_calls(settings) == 700
    assert (len(before), len(parts(settings) - before)) == (5, 1)


def test_the_last_part_stays_small_and_hands_its_tasks_to_the_one_before(settings):
    starts = []
    for numbers in (range(50), range(50, 60), range(60, 80)):
        write_rows(settings, tasks(numbers), sealed=True)
        assert checked_calls(settings) == 2 * numbers.stop
        starts.append([part.first_id for part in read_manifest(settings.ledger / "cache" / "rollup").parts])
    assert starts == [["", "00045"], ["", "00045"], ["", "00075"]]


def test_rows_may_arrive_in_any_order_sealed_or_not(settings):
    generator = random.Random(1)
    rows = tasks(range(230)) + [
        FeedbackRow(task_id=f"{number:05}", written_at=NOON, accepted=True) for number in range(0, 230, 7)
    ]
    generator.shuffle(rows)
    for step, sealed in enumerate((True, False, True, True, False)):
        write_rows(settings, rows[step::5], sealed=sealed)
        found = checked_calls(settings)
    assert found == 460


def test_a_day_that_left_the_ledger_leaves_the_rollup(settings):
    write_rows(settings, tasks(range(150)) + tasks(range(150, 300), at=NOON + 86_400), sealed=True)
    assert checked_calls(settings) == 600
    for day in settings.ledger.glob("segments/*/date=2026-01-01"):
        shutil.rmtree(day)
    assert checked_calls(settings) == 300


def test_a_broken_rollup_is_rebuilt(settings):
    write_rows(settings, tasks(range(50)), sealed=True)
    assert checked_calls(settings) == 100
    (settings.ledger / "cache" / "rollup" / min(parts(settings))).write_bytes(b"cut short")
    assert checked_calls(settings) == 100
