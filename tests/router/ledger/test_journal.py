import errno
import os
import shutil
import subprocess
import sys
import threading

import psutil
import pytest

from models.errors import BreakevenError, InputError
from router.files.disk import locked, make_private_folder
from router.ledger import journal as journal_module
from router.ledger.journal import open_journal
from router.ledger.reader import open_ledger
from router.ledger.schema.rows import TextRow
from router.ledger.upkeep.process import UpkeepProcess
from tests.support.cli import wait_until
from tests.support.configs import settings_from
from tests.support.ledgers import NOON, column, plain_client_query, query, segment_files, task

TASK_IDS = "SELECT task_id FROM tasks ORDER BY 1"

KILLABLE_WRITER = """
import sys, time
from pathlib import Path
from router.ledger.journal import open_journal
from router.ledger.schema.rows import TaskRow
from router.settings.load import load_settings

with open_journal(load_settings(Path(sys.argv[1])), "test") as journal:
    journal.append(TaskRow(task_id="a", run_id="r", started_at=time.time(), origin="live", cluster_id="c"))
    journal.flush()
    print("duckdb" in sys.modules, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def no_sealing(monkeypatch):
    monkeypatch.setattr(UpkeepProcess, "_start", lambda *_: None)


def test_rows_are_readable_while_open_and_sealed_privately_on_closing(settings):
    with open_journal(settings, "serve") as journal:
        journal.append(task("a"))
        assert wait_until(lambda: column(settings, TASK_IDS)) == ["a"]
    assert query(settings, "SELECT run_id, command, settings_hash FROM runs") == [
        {"run_id": journal.run_id, "command": "serve", "settings_hash": settings.fingerprint()}
    ]
    assert not list(settings.ledger.glob("journals/*/*"))
    assert plain_client_query(settings.ledger, TASK_IDS) == [("a",)]
    assert [
        path for path in [settings.ledger, *settings.ledger.rglob("*")] if path.stat().st_mode & 0o77
    ] == []


def test_an_old_journal_is_sealed_while_its_writer_goes_on(tmp_path):
    settings = settings_from(tmp_path, {"storage": {"seal_after_s": 0.5}})
    with open_journal(settings, "serve") as journal:
        journal.append(task("a"))
        wait_until(lambda: segment_files(settings.ledger))
        journal.append(task("b"))
    assert column(settings, TASK_IDS) == ["a", "b"]


def test_a_killed_writer_takes_its_child_along_and_the_next_one_seals_its_journal(tmp_path):
    settings = settings_from(tmp_path, {"storage": {"seal_after_s": 0.5}})
    command = [sys.executable, "-P", "-c", KILLABLE_WRITER, str(settings.path)]
    # While the keeper's lock is held here, the child cannot finish by itself.
    with (
        locked(make_private_folder(settings.ledger / "journals")),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer,
    ):
        assert writer.stdout.readline() == b"False\n", "a writer must not import DuckDB"
        (child,) = wait_until(psutil.Process(writer.pid).children)
        writer.kill()
        wait_until(lambda: has_ended(child))
    assert not segment_files(settings.ledger)
    with open_journal(settings, "serve"):
        wait_until(lambda: segment_files(settings.ledger))
    assert column(settings, TASK_IDS) == ["a"]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_full_disk_is_counted_and_writing_resumes(settings, monkeypatch, no_sealing):
    real_write, room = os.write, {"bytes": None}

    def write(descriptor, content):
        if room["bytes"] is None or threading.current_thread().name != "journal":
            return real_write(descriptor, content)
        if not room["bytes"]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real_write(descriptor, content[: room.pop("bytes") + room.setdefault("bytes", 0)])

    monkeypatch.setattr(os, "write", write)
    with open_journal(settings, "serve") as journal:
        journal.append(task("before"))
        journal.flush()
        room["bytes"] = 20
        journal.append(task("lost"))
        with pytest.raises(BreakevenError, match="No space left"):
            journal.flush()
        with pytest.raises(BreakevenError, match="No space left"):
            journal.append_waiting(task("not even tried"))
        assert "No space" in journal.health().write_error
        room["bytes"] = None
        journal.append(task("later"))
        wait_until(lambda: not journal.health().write_error)
    assert (journal.health().rows_written, journal.health().rows_dropped) == (3, 1)
    with open_ledger(settings) as ledger:
        assert ledger.connection.execute(TASK_IDS).fetchall() == [("before",), ("later",)]
        assert ledger.warnings == ()


def test_a_stuck_disk_fills_the_queue_but_never_holds_the_caller(settings, monkeypatch, no_sealing):
    entered, released, real_write = threading.Event(), threading.Event(), os.write

    def write(descriptor, content):
        if threading.current_thread().name == "journal":
            entered.set()
            released.wait()
        return real_write(descriptor, content)

    monkeypatch.setattr(os, "write", write)
    monkeypatch.setattr(journal_module, "MAX_QUEUED_ROWS", 10)
    monkeypatch.setattr(journal_module, "STUCK_AFTER_S", 0)
    with open_journal(settings, "serve") as journal:
        entered.wait()
        taken = [journal.append(task(f"t{index}")) for index in range(25)]
        stuck = journal.health()
        released.set()
    assert taken == [True] * 10 + [False] * 15
    assert (stuck.rows_dropped, stuck.write_error) == (15, "the disk does not answer")
    assert len(column(settings, TASK_IDS)) == 10


def test_offline_commands_wait_instead_of_dropping(settings, monkeypatch, no_sealing):
    monkeypatch.setattr(journal_module, "MAX_QUEUED_ROWS", 40)
    with open_journal(settings, "replay") as journal:
        for index in range(500):
            journal.append_waiting(task(f"t{index}"))
    assert column(settings, "SELECT count(DISTINCT task_id) FROM tasks") == [500]


def test_writing_resumes_after_the_folder_is_deleted(settings, no_sealing):
    with open_journal(settings, "serve") as journal:
        journal.append(task("a"))
        journal.flush()
        shutil.rmtree(settings.ledger)
        journal.append(task("b"))
    assert column(settings, TASK_IDS) == ["b"]


def test_any_text_is_kept_and_a_row_that_cannot_be_encoded_costs_only_itself(settings, no_sealing):
    odd = 'nul \0 line\n\u2028 quote " \\ 🙂'
    with open_journal(settings, "serve") as journal:
        journal.append(task("bad", policy=object()))
        journal.append(task("a", requested_model=odd))
        journal.append(task("b", requested_model="half \ud83d", loop_lag_ms=float("nan"), http_status=2**70))
    assert journal.health().rows_dropped == 1
    assert query(
        settings, "SELECT requested_model, loop_lag_ms, http_status FROM tasks ORDER BY task_id"
    ) == [
        {"requested_model": odd, "loop_lag_ms": None, "http_status": None},
        {"requested_model": "half \ufffd", "loop_lag_ms": None, "http_status": None},
    ]


def test_reloaded_settings_are_recorded_and_obeyed(tmp_path, no_sealing):
    redacting = settings_from(tmp_path, {"storage": {"redact": [r"\d{4}"]}})
    with open_journal(redacting, "serve") as journal:
        journal.append(TextRow(task_id="a", written_at=NOON, answer="PIN 1234"))
        journal.flush()
        journal.record_settings(settings_from(tmp_path, {"storage": {"text": False}}))
        journal.append(TextRow(task_id="b", written_at=NOON, answer="PIN 5678"))
    assert column(redacting, "SELECT answer FROM texts") == ["PIN [redacted]"]
    assert column(redacting, "SELECT count(DISTINCT settings_hash) FROM runs") == [2]


def test_a_ledger_that_cannot_be_made_is_refused_at_the_start(tmp_path):
    (tmp_path / "file").write_text("")
    for ledger in ("file", "file/below"):
        with pytest.raises(InputError, match="`ledger` in the config"):
            journal_module.Journal(settings_from(tmp_path, {"ledger": ledger}), "serve")
