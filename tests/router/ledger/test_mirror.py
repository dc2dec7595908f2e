"""Machines that share a store. Here obstore's folder store stands in; tests/system uses a real S3 server."""

import shutil
import sys
from types import SimpleNamespace

import duckdb
import obstore.store
import pytest
from obstore.exceptions import GenericError

from models.errors import BreakevenError, InputError
from router.ledger.reader import open_ledger
from router.ledger.storage.location import locate
from router.ledger.storage.store import StoreUnreachableError
from router.ledger.upkeep import compact
from router.ledger.upkeep.child import carry_out
from router.ledger.upkeep.compact import compact_ledger
from router.ledger.upkeep.process import UpkeepOrder
from router.ledger.upkeep.prune import Retention, prune_ledger
from tests.support.configs import settings_from
from tests.support.ledgers import column, segment_files, task, write_rows

TASK_IDS = "SELECT task_id FROM tasks ORDER BY 1"


class Bucket:
    def __init__(self, folder):
        self.folder, self.failing, self.failing_after = folder, set(), set()
        self._store = obstore.store.LocalStore(folder, mkdir=True)

    def __getattr__(self, method):
        def call(*arguments, **options):
            if method in self.failing:
                raise GenericError("connection refused")
            if method == "delete":  # S3 does not mind an object that has already gone.
                arguments = ([name for name in arguments[0] if (self.folder / name).exists()],)
            result = getattr(self._store, method)(*arguments, **options)
            if method in self.failing_after:
                raise GenericError("connection reset")
            return result

        return call

    def task_ids(self):
        """What an engine that reads the objects as they are would see."""
        sql = f"SELECT task_id FROM '{self.folder}/segments/tasks/*/*.parquet' ORDER BY 1"
        return [row[0] for row in duckdb.connect().execute(sql).fetchall()]


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    bucket = Bucket(tmp_path / "bucket")
    monkeypatch.setattr(obstore.store, "S3Store", lambda *_, **__: bucket)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
    return bucket


@pytest.fixture
def machines(tmp_path, bucket):
    config = {"ledger": "s3://bucket/prefix", "storage": {"s3_endpoint": "http://127.0.0.1:1"}}
    return SimpleNamespace(**{name: settings_from(tmp_path / name, config) for name in ("a", "b", "desk")})


def write(machine, *names):
    for name in names:
        write_rows(machine, [task(name)])
    carry_out(UpkeepOrder(locate(machine)))


def test_every_machine_reads_every_machines_rows_and_follows_compaction_and_pruning(machines, bucket):
    write(machines.a, "a1", "a2")
    write(machines.b, "b1")
    write_rows(machines.b, [task("b2, not sealed")])
    assert column(machines.a, TASK_IDS) == ["a1", "a2", "b1"]
    assert compact_ledger(locate(machines.desk)).segments_after == 1
    assert bucket.task_ids() == ["a1", "a2", "b1"]
    assert column(machines.b, TASK_IDS) == ["a1", "a2", "b1", "b2, not sealed"]
    assert len(segment_files(locate(machines.b).folder)) == 1
    prune_ledger(locate(machines.desk), Retention(figures_days=0))
    assert column(machines.b, TASK_IDS) == ["b2, not sealed"]


def test_an_outage_and_an_unanswered_upload_lose_and_double_nothing(machines, bucket):
    write(machines.a, "before")
    assert column(machines.desk, TASK_IDS) == ["before"]
    bucket.failing = {"get", "put", "list"}
    with pytest.raises(StoreUnreachableError):
        write(machines.a, "during")
    with open_ledger(machines.desk) as ledger:
        assert "cannot be reached" in ledger.warnings[0]
        assert ledger.connection.execute(TASK_IDS).fetchall() == [("before",)]
    with pytest.raises(BreakevenError, match="cannot be reached"):
        column(machines.b, TASK_IDS)
    bucket.failing, bucket.failing_after = set(), {"put"}
    with pytest.raises(StoreUnreachableError):
        write(machines.a)
    assert column(machines.a, TASK_IDS) == ["before", "during"]
    bucket.failing_after = set()
    write(machines.a)
    assert bucket.task_ids() == column(machines.desk, TASK_IDS) == ["before", "during"]


def test_a_router_merges_its_own_segments_and_downloads_none(machines, bucket, monkeypatch):
    monkeypatch.setattr(compact, "FAN_IN", 3)
    write(machines.b, "b1", "b2")
    write(machines.a, "a1", "a2", "a3")
    assert len(segment_files(bucket.folder)) == 3
    assert len(segment_files(locate(machines.a).folder)) == 1
    assert bucket.task_ids() == ["a1", "a2", "a3", "b1", "b2"]


def test_a_router_does_not_bring_back_what_was_pruned_elsewhere(machines, bucket, monkeypatch):
    monkeypatch.setattr(compact, "FAN_IN", 3)
    write(machines.a, "a1", "a2")
    prune_ledger(locate(machines.desk), Retention(figures_days=0))
    write(machines.a, "a3")
    assert bucket.task_ids() == ["a3"]


def test_two_machines_that_merge_overlapping_segments_at_once_double_nothing(machines, bucket, monkeypatch):
    write(machines.a, "a1", "a2")
    write(machines.b, "b1")
    compact_ledger(locate(machines.desk))
    with monkeypatch.context() as patch:
        # The router looked at the store just before that compaction.
        patch.setattr(compact, "forget_deleted", lambda *_: None)
        patch.setattr(compact, "FAN_IN", 3)
        write(machines.a, "a3")
    assert bucket.task_ids() == ["a1", "a1", "a2", "a2", "a3", "b1"]
    assert column(machines.b, TASK_IDS) == ["a1", "a2", "a3", "b1"]
    compact_ledger(locate(machines.desk))
    assert bucket.task_ids() == ["a1", "a2", "a3", "b1"]


def test_a_damaged_copy_in_the_mirror_is_fetched_again(machines):
    write(machines.a, "a1")
    segment_files(locate(machines.a).folder)[0].write_bytes(b"rot")
    with open_ledger(machines.a) as ledger:
        assert (ledger.connection.execute(TASK_IDS).fetchall(), ledger.warnings) == ([("a1",)], ())


def test_a_live_screen_can_spare_the_store(machines, bucket):
    write(machines.a, "a1")
    column(machines.desk, TASK_IDS)
    shutil.rmtree(bucket.folder / "segments")
    with open_ledger(machines.desk, refresh_s=3600) as ledger:
        assert ledger.connection.execute(TASK_IDS).fetchall() == [("a1",)]


def test_a_store_of_a_newer_format_is_refused_untouched(machines, bucket):
    (bucket.folder / "format.json").write_text('{"format": 2}')
    for use in (
        lambda: write(machines.a, "a1"),
        lambda: column(machines.desk, TASK_IDS),
        lambda: prune_ledger(locate(machines.desk), Retention(0, 0)),
    ):
        with pytest.raises(InputError, match="a newer Breakeven"):
            use()
    assert [path.name for path in bucket.folder.iterdir()] == ["format.json"]


def test_missing_keys_a_missing_extra_and_a_malformed_address_name_their_remedy(
    machines, monkeypatch, tmp_path
):
    assert "test-secret" not in repr(locate(machines.a))
    for address in ("s3://", "s3:///prefix", "s3://bucket/a//b", "s3://bucket/../b"):
        with pytest.raises(InputError, match="s3://bucket/prefix"):
            locate(settings_from(tmp_path, {"ledger": address}))
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(InputError, match="the extra `s3`"):
        column(machines.a, TASK_IDS)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(InputError, match="Set AWS_ACCESS_KEY_ID"):
        locate(machines.a)
