"""Sealing, compaction and pruning, and the ledger that each leaves when it is killed."""

import os
import shutil
import time
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
import pytest

from models.errors import InputError
from router.files.disk import make_private_folder
from router.ledger.schema.rows import MeasurementRow, TextRow
from router.ledger.storage.location import Location, locate
from router.ledger.upkeep import compact
from router.ledger.upkeep.child import carry_out
from router.ledger.upkeep.compact import compact_ledger
from router.ledger.upkeep.process import UpkeepOrder
from router.ledger.upkeep.prune import Retention, prune_ledger
from tests.support.ledgers import NOON, attempt, column, plain_client_query, segment_files, task, write_rows

DAY_S = 86_400
TASK_IDS = "SELECT task_id FROM tasks ORDER BY 1"


@contextmanager
def states_a_kill_could_leave(folder, into):
    """Copies of the ledger from just before each rename or deletion of a journal or a segment."""
    copies = []

    def copying(change):
        def wrapper(path, *arguments, **options):
            target = Path(arguments[0]) if arguments else path
            if target.is_relative_to(folder / "journals") or target.is_relative_to(folder / "segments"):
                copies.append(shutil.copytree(folder, into / str(len(copies))))
            return change(path, *arguments, **options)

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "unlink", copying(Path.unlink))
        yield copies


def test_a_kill_at_any_step_of_sealing_or_compaction_loses_and_doubles_nothing(tmp_path):
    folder = tmp_path / "ledger"
    write_rows(folder, [task("a")])
    compact_ledger(Location(str(folder)))
    write_rows(folder, [task("b"), task("c", started_at=NOON + DAY_S)])
    with states_a_kill_could_leave(folder, tmp_path) as states:
        compact_ledger(Location(str(folder)))
    assert len(states) == 6, "two segments, a journal deleted, a merged segment, two deleted"
    for state in states:
        assert column(state, TASK_IDS) == ["a", "b", "c"]
        compact_ledger(Location(str(state)))
        assert plain_client_query(state, TASK_IDS) == [("a",), ("b",), ("c",)]
        assert not list(state.glob(".*.draft"))


def test_a_kill_at_any_step_of_pruning_leaves_no_task_without_its_attempts(tmp_path):
    folder, now = tmp_path / "ledger", time.time()
    rows = [task("old", started_at=1e9), attempt("old", started_at=1e9)]
    write_rows(folder, [*rows, task("new", started_at=now), attempt("new", started_at=now)])
    compact_ledger(Location(str(folder)))
    with states_a_kill_could_leave(folder, tmp_path) as states:
        prune_ledger(Location(str(folder)), Retention(figures_days=5))
    assert len(states) == 2
    for state in states:
        assert column(state, "FROM tasks ANTI JOIN attempts USING (task_id)") == []
        prune_ledger(Location(str(state)), Retention(figures_days=5))
        assert (
            column(state, "SELECT task_id FROM tasks UNION ALL SELECT task_id FROM attempts") == ["new"] * 2
        )


def test_a_merged_segment_names_those_it_replaces(tmp_path):
    for name in "abc":
        write_rows(tmp_path, [task(name)], sealed=True)
    names = {str(path.relative_to(tmp_path / "segments")) for path in segment_files(tmp_path)}
    done = compact_ledger(Location(str(tmp_path)))
    assert (done.segments_before, done.segments_after) == (3, 1)
    (merged,) = segment_files(tmp_path)
    footer = f"SELECT decode(value) FROM parquet_kv_metadata('{merged}') WHERE key = 'replaces'"
    assert set(duckdb.connect().execute(footer).fetchall()[0][0].split()) == names


def test_compaction_keeps_segments_under_the_target_size(settings, monkeypatch):
    for name in "abcd":
        write_rows(settings, [task(name)], sealed=True)
    size_bytes = max(path.stat().st_size for path in segment_files(settings.ledger))
    monkeypatch.setattr(compact, "TARGET_BYTES", 2 * size_bytes)
    monkeypatch.setattr(compact, "_ROUNDS", 1)
    assert compact_ledger(locate(settings)).segments_after == 2


def test_writers_merge_when_enough_segments_gather_or_a_day_has_settled(settings, monkeypatch):
    monkeypatch.setattr(compact, "FAN_IN", 3)
    counts = []
    for name in "abcd":
        write_rows(settings, [task(name, started_at=1e9)])
        carry_out(UpkeepOrder(locate(settings)))
        counts.append(len(segment_files(settings.ledger)))
    assert counts == [1, 2, 1, 2]
    for path in segment_files(settings.ledger):
        os.utime(path, (1e9, 1e9))
    carry_out(UpkeepOrder(locate(settings)))
    assert len(segment_files(settings.ledger)) == 1
    assert column(settings, TASK_IDS) == list("abcd")


def test_retention_keeps_whole_days_and_text_never_outlives_figures():
    today = date(2026, 3, 10)
    assert Retention(text_days=7).last_days_to_delete(today) == {"texts": date(2026, 3, 2)}
    assert set(Retention(30, 7).last_days_to_delete(today).values()) == {date(2026, 3, 2)}
    assert Retention().last_days_to_delete(today) == {}


def test_writers_apply_each_retention_and_keep_measurements(settings):
    rows = [MeasurementRow(measurement_id="m", written_at=1e9, kind="sweep", endpoint="e", result_json="{}")]
    for age_days in (0, 10, 100):
        name, then = f"{age_days} days", time.time() - age_days * DAY_S
        rows += [task(name, started_at=then), TextRow(task_id=name, written_at=then, answer="private")]
    write_rows(settings, rows)
    carry_out(UpkeepOrder(locate(settings), keep_text_days=5, keep_figures_days=50))
    assert column(settings, "SELECT task_id FROM texts") == ["0 days"]
    assert column(settings, TASK_IDS) == ["0 days", "10 days"]
    assert column(settings, "SELECT measurement_id FROM measurements") == ["m"]


def test_pruning_figures_empties_the_rollup_and_pruning_text_does_not(settings):
    write_rows(settings, [task("a"), TextRow(task_id="a", written_at=NOON)])
    part = make_private_folder(settings.ledger / "cache" / "rollup") / "part.parquet"
    part.touch()
    prune_ledger(locate(settings), Retention(text_days=0))
    assert part.exists()
    prune_ledger(locate(settings), Retention(figures_days=0))
    assert not part.exists()


def test_pruning_removes_the_links_that_a_killed_reader_left(settings):
    write_rows(settings, [TextRow(task_id="a", written_at=NOON, answer="private")], sealed=True)
    abandoned = settings.ledger / "scratch" / "abandoned"
    abandoned.mkdir()
    (abandoned / "link").hardlink_to(segment_files(settings.ledger, "texts")[0])
    os.utime(abandoned, (1e9, 1e9))
    prune_ledger(locate(settings), Retention(text_days=0))
    assert not [
        path for path in settings.ledger.rglob("*") if path.is_file() and b"private" in path.read_bytes()
    ]


@pytest.mark.parametrize("name", ["cache", "scratch"])
def test_no_ledger_is_made_where_upkeep_would_delete_a_persons_files(tmp_path, name):
    (tmp_path / name / "notes").mkdir(parents=True)
    with pytest.raises(InputError, match="a folder of its own"):
        Location(str(tmp_path)).create()
    assert [path.name for path in tmp_path.iterdir()] == [name]
