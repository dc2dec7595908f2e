"""The short way to seal a journal, and the child that stays for the next."""

import shutil
import time

import psutil
import pytest

from router.ledger.reader import open_ledger
from router.ledger.storage.journal_files import encode_line, list_journals
from router.ledger.storage.location import Location, locate
from router.ledger.storage.workspace import open_workspace
from router.ledger.upkeep import process, seal
from router.ledger.upkeep.process import UpkeepProcess
from tests.support.cli import wait_until
from tests.support.configs import settings_from
from tests.support.ledgers import NOON, column, query, segment_files, task, write_rows

NOW = time.time()
ROW = encode_line(task("b", started_at=NOW, requested_model='nul \0 line\n\u2028 " \\ 🙂'))
ENDINGS = {
    "whole": ROW,
    "no last newline": ROW[:-1],
    "torn": ROW[:-20],
    "torn in the middle": ROW[:-20] + b"\n" + ROW,
    "two rows on a line": ROW[:-1] + ROW,
    "zeros after a row": ROW[:-1] + b"\0" * 9 + b"\n",
    "zeros": b"\0" * 4096,
    "blank line": b"\n" + ROW,
    "not UTF-8": ROW.replace(b"nul", b"\xff"),
    "a number": b"7\n",
    "another day": encode_line(task("b", started_at=NOON)),
    "no time": encode_line(task("b", started_at=-1)),
    "a number too large": encode_line(task("b", started_at=NOW, http_status=2**70)),
    **{
        f"long text for a number, cut at {shift}": encode_line(
            task("b", started_at=NOW, http_status="a" * shift + "é" * 200)
        )
        for shift in (0, 1)
    },
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_one_pass_seals_as_the_plain_way_does(tmp_path, monkeypatch, ending):
    write_rows(tmp_path / "quick", [task("a", started_at=NOW)])
    (journal,) = list_journals(Location(str(tmp_path / "quick")))
    journal.write_bytes(journal.read_bytes() + ENDINGS[ending])
    shutil.copytree(tmp_path / "quick", tmp_path / "plain")

    def sealed(name):
        location = Location(str(folder := tmp_path / name))
        with open_workspace(location) as workspace:
            seal.seal_journals(location, workspace)
        with open_ledger(settings_from(tmp_path, {"ledger": name})) as ledger:
            torn = sum(file.torn_lines for file in ledger.files("tasks"))
        days = [path.parent.name for path in segment_files(folder)]
        return query(folder, "FROM tasks ORDER BY task_id"), days, torn, list_journals(location)

    quick = sealed("quick")
    monkeypatch.setattr(seal, "_seal_in_one_pass", lambda *_: False)
    assert quick == sealed("plain")


def test_the_child_is_kept_while_work_comes_replaced_if_killed_and_then_ended(settings, monkeypatch):
    upkeep, others = UpkeepProcess(locate(settings)), set(psutil.Process().children())

    def children():
        return set(psutil.Process().children()) - others

    def seal_one(name):
        write_rows(settings, [task(name)])
        upkeep.request()
        wait_until(lambda: upkeep.poll(settings.storage) or not list_journals(locate(settings)))
        wait_until(lambda: upkeep.poll(settings.storage) or not upkeep._working)
        assert upkeep.error is None
        return children()

    (first,) = seal_one("a")
    assert seal_one("b") == {first}
    first.kill()
    wait_until(lambda: upkeep._child.poll() is not None)
    assert len(seal_one("c") - {first}) == 1
    monkeypatch.setattr(process, "LINGER_S", 0)
    upkeep.poll(settings.storage)
    assert not children()
    assert column(settings, "SELECT task_id FROM tasks ORDER BY 1") == ["a", "b", "c"]
