import os
import shutil
import signal
from datetime import datetime
from pathlib import Path

import pytest

from models.errors import BreakevenError, InputError
from router.ledger.journal import Journal
from router.ledger.reader import open_ledger
from router.ledger.schema import columns
from router.ledger.schema.rows import CheckResult, TextRow
from router.ledger.storage import segments
from router.ledger.storage.journal_files import JournalFiles, encode_line
from router.ledger.storage.location import EmptyLedgerError, locate
from router.ledger.upkeep.compact import compact_ledger
from router.ledger.upkeep.prune import Retention, prune_ledger
from tests.support.ledgers import (
    NOON,
    attempt,
    column,
    grading,
    plain_client_query,
    query,
    segment_files,
    task,
    write_rows,
)

TASK_IDS = "SELECT task_id FROM tasks ORDER BY 1"


def read(settings):
    with open_ledger(settings) as ledger:
        return [row[0] for row in ledger.connection.execute(TASK_IDS).fetchall()], ledger.warnings


def test_accepted_follows_the_latest_grading_and_failures_in_a_pair(settings):
    cases = {
        "graded": ({}, True),
        "regraded": ({}, False),
        "judge down at the regrading": ({}, None),
        "not graded yet": ({"in_pair": True}, None),
        "failed in a pair": ({"in_pair": True, "outcome": "error"}, False),
        "timed out in a pair": ({"in_pair": True, "outcome": "timeout"}, False),
        "failed outside a pair": ({"outcome": "error"}, None),
        "failed and retried": ({"in_pair": True, "outcome": "error", "final": False}, None),
        "excused": ({"in_pair": True, "outcome": "error", "excuse": "misconfigured"}, None),
        "shed": ({"in_pair": True, "outcome": "shed", "excuse": "backlog"}, None),
    }
    first = [grading(name) for name in ("graded", "regraded", "judge down at the regrading")]
    write_rows(
        settings, [attempt(name, **fields) for name, (fields, _) in cases.items()] + first, sealed=True
    )
    results = [CheckResult(check="a", kind="contains", passed=False, reason="no"), *first[0].results]
    write_rows(
        settings,
        [
            grading("regraded", accepted=False, graded_at=NOON + 1, results=results),
            grading("judge down at the regrading", accepted=None, graded_at=NOON + 1),
        ],
    )
    expected = {name: accepted for name, (_, accepted) in cases.items()}
    accepted = "SELECT task_id, accepted FROM attempts"
    assert {row["task_id"]: row["accepted"] for row in query(settings, accepted)} == expected
    assert query(
        settings, "SELECT kind, passed, reason FROM grades WHERE task_id = 'regraded' ORDER BY 1"
    ) == [
        {"kind": "contains", "passed": False, "reason": "no"},
        {"kind": "final_number", "passed": True, "reason": ""},
    ]
    compact_ledger(locate(settings))
    assert dict(plain_client_query(settings.ledger, accepted)) == expected


def test_sealing_changes_no_value_and_partitions_by_the_rows_day(settings):
    times = {"a": NOON + 0.123456, "b": NOON + 12 * 3600, "no time": float("nan"), "absurd": 1e18}
    write_rows(settings, [task(name, started_at=time, tags=["x"]) for name, time in times.items()])
    live = query(settings, "FROM tasks ORDER BY task_id")
    write_rows(settings, [], sealed=True)
    assert query(settings, "FROM tasks ORDER BY task_id") == live
    assert (live[0]["started_at"].isoformat(), live[0]["api"]) == ("2026-01-01T12:00:00.123456", "chat")
    assert [type(row["started_at"]) for row in live] == [datetime, type(None), datetime, type(None)]
    days = [path.parent.name for path in segment_files(settings.ledger)]
    assert days == ["date=1970-01-01", "date=2026-01-01", "date=2026-01-02"]


def test_a_very_long_text_is_read_live_and_sealed(settings):
    write_rows(settings, [TextRow(task_id="a", written_at=NOON, answer="x" * 20_000_000)])
    assert column(settings, "SELECT length(answer) FROM texts") == [20_000_000]
    write_rows(settings, [], sealed=True)
    assert column(settings, "SELECT length(answer) FROM texts") == [20_000_000]


def test_a_snapshot_stays_still_through_writing_compaction_and_pruning(settings):
    for name in "ab":
        write_rows(settings, [task(name)], sealed=True)
    writer = JournalFiles(locate(settings))
    writer.write("tasks", [encode_line(task("c"))])
    with open_ledger(settings) as ledger:
        writer.write("tasks", [encode_line(task("d"))])
        writer.finish()
        compact_ledger(locate(settings))
        prune_ledger(locate(settings), Retention(figures_days=0))
        assert not segment_files(settings.ledger)
        assert ledger.connection.execute(TASK_IDS).fetchall() == [("a",), ("b",), ("c",)]
        tail = ledger.relation("tasks", ledger.journals["tasks"])
        assert ledger.connection.execute(f"SELECT task_id FROM {tail}").fetchall() == [("c",)]
    assert not list((settings.ledger / "scratch").iterdir())


def test_a_compaction_while_the_ledger_is_being_opened_hides_nothing(settings, monkeypatch):
    for name in "ab":
        write_rows(settings, [task(name)], sealed=True)
    write_rows(settings, [task("c")])
    real_link = Path.hardlink_to

    def compact_first(link, source):
        monkeypatch.setattr(Path, "hardlink_to", real_link)
        compact_ledger(locate(settings))
        real_link(link, source)

    monkeypatch.setattr(Path, "hardlink_to", compact_first)
    assert read(settings) == (["a", "b", "c"], ())
    assert len(segment_files(settings.ledger)) == 1


def test_a_line_being_written_is_no_damage_but_a_dead_writers_is(settings):
    write_rows(settings, [])
    writer, line = JournalFiles(locate(settings)), encode_line(task("torn"))
    writer.write("tasks", [encode_line(task("a")), line[:50]])
    assert read(settings) == (["a"], ())
    writer.write("tasks", [b"\0\0\n", encode_line(task("b")), line[:50]])
    writer.finish()
    expected = (
        ["a", "b"],
        ("2 torn lines were skipped in the ledger's tasks, as happens when a writer is killed.",),
    )
    assert read(settings) == expected
    write_rows(settings, [], sealed=True)
    assert read(settings) == expected


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-9], lambda content: content.replace(b"hurt", b"hart")],
    ids=["emptied", "cut short", "a changed value"],
)
def test_a_damaged_segment_is_named_skipped_and_left_alone(settings, damage):
    write_rows(settings, [task("hurt")], sealed=True)
    (segment,) = segment_files(settings.ledger)
    for name in "ab":
        write_rows(settings, [task(name)], sealed=True)
    assert read(settings) == (["a", "b", "hurt"], ())
    segment.write_bytes(damage(segment.read_bytes()))
    names, (warning,) = read(settings)
    assert names == ["a", "b"]
    assert f"segments/tasks/date=2026-01-01/{segment.name} is damaged" in warning
    assert compact_ledger(locate(settings)).damaged == [f"tasks/date=2026-01-01/{segment.name}"]
    assert segment.exists()


def test_damage_that_keeps_a_files_size_and_time_is_caught_when_it_matters(settings):
    for name in "ab":
        write_rows(settings, [task(name)], sealed=True)
    read(settings)
    segment = segment_files(settings.ledger)[0]
    status = segment.stat()
    segment.write_bytes(b"\0" * status.st_size)
    os.utime(segment, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(BreakevenError, match=segment.name):
        read(settings)
    names, (warning,) = read(settings)
    assert len(names) == 1
    assert segment.name in warning


def test_a_column_that_an_older_segment_lacks_reads_as_its_default(settings, monkeypatch):
    older = tuple(each for each in columns.columns_of("tasks") if each.name != "api")
    with monkeypatch.context() as patch:
        for module in ("router.ledger.storage.relations", segments.__name__):
            patch.setattr(f"{module}.columns_of", lambda table: older)
        write_rows(settings, [task("old")], sealed=True)
    write_rows(settings, [task("new", api="responses")], sealed=True)
    assert column(settings, "SELECT api FROM tasks ORDER BY task_id") == ["responses", "chat"]
    compact_ledger(locate(settings))
    assert plain_client_query(settings.ledger, "SELECT api FROM tasks ORDER BY 1") == [
        ("chat",),
        ("responses",),
    ]


def test_a_copied_ledger_reads_its_own_rows(settings, tmp_path):
    write_rows(settings, [task("a")])
    compact_ledger(locate(settings))
    copy = shutil.copytree(settings.ledger, tmp_path / "copy")
    write_rows(settings, [task("b")], sealed=True)
    assert plain_client_query(copy, TASK_IDS) == [("a",)]
    assert plain_client_query(copy, "SELECT count(*) FROM labels") == [(0,)]


def test_a_ledger_on_a_full_disk_without_links_is_still_read(settings, monkeypatch):
    write_rows(settings, [task("a")], sealed=True)
    write_rows(settings, [task("b")])
    usage = shutil.disk_usage(settings.ledger)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(
        Path, "hardlink_to", lambda *_: os.link("/", settings.ledger / "a folder has no links")
    )
    assert read(settings) == (["a", "b"], ())


def test_another_user_may_read_but_leaves_no_file_that_the_owner_could_not_open(settings, monkeypatch):
    write_rows(settings, [task("a")], sealed=True)
    write_rows(settings, [task("b")])
    before = set(settings.ledger.rglob("*"))
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with open_ledger(settings) as ledger:
        (ledger.cache_dir / "rollup").touch()
        assert ledger.connection.execute(TASK_IDS).fetchall() == [("a",), ("b",)]
    with pytest.raises(InputError, match="sudo -u"):
        compact_ledger(locate(settings))
    assert set(settings.ledger.rglob("*")) == before


def test_ctrl_c_during_a_query_is_a_keyboard_interrupt(settings):
    write_rows(settings, [task("a")])
    on_ctrl_c = signal.signal(signal.SIGINT, signal.default_int_handler)
    previous = signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt), open_ledger(settings) as ledger:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            ledger.connection.execute("CREATE TABLE t AS SELECT max(hash(range)) FROM range(100000000000)")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, on_ctrl_c)
        signal.signal(signal.SIGVTALRM, previous)


def test_a_missing_or_empty_ledger_says_how_to_fill_it(settings):
    with pytest.raises(EmptyLedgerError, match=r"no ledger at .* `breakeven replay FILE`"):
        read(settings)
    assert not settings.ledger.exists()
    write_rows(settings, [])
    with pytest.raises(EmptyLedgerError, match="is empty"):
        read(settings)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        (b'{"format": 2}', "a newer Breakeven"),
        (b"", "does not state"),
        (b'{"format": "1"}', "does not state"),
    ],
)
def test_an_unknown_format_is_refused_untouched(settings, marker, message):
    write_rows(settings, [task("a")])
    (settings.ledger / "format.json").write_bytes(marker)

    def state():
        return {path: path.stat().st_mtime_ns for path in [settings.ledger, *settings.ledger.rglob("*")]}

    before = state()
    for use in (
        read,
        lambda settings: Journal(settings, "serve"),
        lambda settings: compact_ledger(locate(settings)),
        lambda settings: prune_ledger(locate(settings), Retention(0, 0)),
    ):
        with pytest.raises(InputError, match=message):
            use(settings)
    assert state() == before
