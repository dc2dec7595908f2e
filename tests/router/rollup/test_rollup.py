import random
import shutil

import pytest
from msgspec.structs import replace

from router.ledger.schema.rows import AttemptRow, FeedbackRow
from router.ledger.storage import segments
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
        read = calls.rows(f"SELECT * EXCLUDE ({PRICED}) FROM calls ORDER BY task, endpoint, digest")
        assert read == calls.rows(f"FROM ({raw}) ORDER BY task, endpoint, digest")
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
    for numbers in (range(50), range(50, 55), range(55, 80)):
        write_rows(settings, tasks(numbers), sealed=True)
        assert checked_calls(settings) == 2 * numbers.stop
        starts.append([part.first_id for part in read_manifest(settings.ledger / "cache" / "rollup").parts])
    assert starts == [["", "00047"], ["", "00047"], ["", "00077"]]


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


def uniform_columns(settings):
    return [part.uniform for part in read_manifest(settings.ledger / "cache" / "rollup").parts]


def test_a_part_leaves_out_the_columns_that_have_one_value(settings):
    for first, run_id, status in ((0, "first", None), (100, "second", 200), (200, "it's third", None)):
        each = {"run_id": run_id, "api": {"http_status": status}, "trial": {"http_status": status}}
        rows = [row for number in range(first, first + 100) for row in paired(f"{number:05}", **each)]
        write_rows(settings, rows, sealed=True)
    assert checked_calls(settings) == 600
    uniform = uniform_columns(settings)
    assert [(each["run_id"], each["http_status"]) for each in uniform[:3]] == [
        ("'first'::VARCHAR", "NULL::SMALLINT"),
        ("'second'::VARCHAR", "'200'::SMALLINT"),
        ("'it''s third'::VARCHAR", "NULL::SMALLINT"),
    ]
    assert not any("endpoint" in each for each in uniform)


AWKWARD_TEXT = (None, "", "NULL", "o'k {x}", "a\x00b", "\\x41", "line\nbreak", "é" * 300, "é" * 300 + "!")
TASK_VALUES = {
    "experiment": AWKWARD_TEXT,
    "requested_model": AWKWARD_TEXT,
    "served_by": (None, "api", "trial"),
    "pair_probability": (0.0, 0.1, 1 / 3, 1e-300),
    "client_retry": (None, 0, 1),
}
ATTEMPT_VALUES = {
    "outcome": ("ok", "error"),
    "error": (None, "rate limit"),
    "other_model": AWKWARD_TEXT,
    "service_tier": (None, "default", "Flex"),
    "usage_json": (None, '{"prompt_tokens": 9, "prompt_tokens_details": {"audio_tokens": 4}}'),
    "web_searches": (None, 0, 2),
    "ttft_ms": (None, 0.1, 1e9 / 7),
    "recorded": (False, True),
    "retry": (0, 1),
}


@pytest.mark.parametrize("seed", range(4))
def test_parts_read_back_as_the_raw_rows_whichever_columns_are_uniform(settings, monkeypatch, seed):
    monkeypatch.setattr(rollup, "TASKS_PER_PART", 8)
    monkeypatch.setattr(rollup, "_SAMPLED_IDS_PER_PART", 8)
    generator = random.Random(seed)
    for first in range(0, 40, 8):
        # In each segment a column has one value, or a mixture of two.
        task_values, attempt_values = (
            {name: generator.sample(values, generator.choice([1, 1, 2])) for name, values in each.items()}
            for each in (TASK_VALUES, ATTEMPT_VALUES)
        )
        rows = []
        for number in range(first, first + 8):
            asked, *answers = paired(f"{number:05}", at=NOON + number, cluster_id=f"from {first}")
            rows.append(
                replace(asked, **{name: generator.choice(each) for name, each in task_values.items()})
            )
            for row in answers:
                drawn = {name: generator.choice(each) for name, each in attempt_values.items()}
                rows.append(replace(row, **drawn) if isinstance(row, AttemptRow) else row)
        write_rows(settings, rows, sealed=True)
    assert checked_calls(settings) == 80
    assert len({tuple(each) for each in uniform_columns(settings)}) > 2


def test_a_few_sealed_rows_are_folded_once_nothing_is_being_written(settings, monkeypatch):
    monkeypatch.setattr(rollup, "MOST_UNFOLDED_BYTES", 2**30)
    write_rows(settings, tasks(range(3)), sealed=True)
    assert checked_calls(settings) == 6
    with open_calls(settings) as calls:
        assert calls.rollup.unsettled_sql is None
    folded = parts(settings)
    write_rows(settings, tasks(range(3, 6)), sealed=True)
    write_rows(settings, tasks(range(6, 9)))
    assert checked_calls(settings) == 18
    assert parts(settings) == folded


def test_a_row_group_of_one_task_does_not_lend_its_id_to_the_rest_of_its_file(settings, monkeypatch):
    monkeypatch.setattr(segments, "parquet_options", lambda _: "FORMAT parquet, ROW_GROUP_SIZE 2048")
    early = [FeedbackRow(task_id=f"{n % 90:05}", written_at=NOON + 1, accepted=True) for n in range(2048)]
    late = [FeedbackRow(task_id="00150", written_at=NOON - n, accepted=n > 0) for n in range(2)]
    write_rows(settings, tasks(range(220)) + early + late, sealed=True)
    assert checked_calls(settings) == 440
