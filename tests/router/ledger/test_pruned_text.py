"""Pruning clears quoted text and refills no budget, and the commands work on a full disk."""

import json
import subprocess
import time

import pytest

from models.errors import InputError
from router.ledger.reader import open_ledger
from router.ledger.schema.quotes import without_quotes
from router.ledger.schema.rows import CheckResult, FeedbackRow, MeasurementRow, TextRow
from router.ledger.storage.budget import BudgetError, copies_budget
from router.ledger.storage.location import Location, locate
from router.ledger.storage.store import Store
from router.ledger.upkeep.lock import UpkeepLock
from router.ledger.upkeep.prune import Retention, prune_ledger
from tests.support.cli import BREAKEVEN
from tests.support.grading import settings_with
from tests.support.ledgers import NOON, all_content, attempt, column, grading, task, write_rows
from tests.support.servers.full_disk import without_room
from tests.support.servers.upstream import Script, Upstream


def quoting(name, at):
    result = CheckResult(check="exact", kind="exact", passed=False, reason=f'wrong answer: "{name} words"')
    return [
        task(name, started_at=at, paired=True),
        attempt(name, started_at=at, outcome="error", http_status=400, error=f"HTTP 400: {name} words"),
        attempt(name, "b", started_at=at, outcome="error", http_status=200, error=f"{name} words"),
        attempt(name, "c", started_at=at, outcome="timeout", error="no whole reply within timeout_s"),
        grading(name, accepted=False, graded_at=time.time(), results=[result]),
        FeedbackRow(task_id=name, written_at=at, accepted=False, reason=f"{name} words"),
        MeasurementRow(
            measurement_id=name,
            written_at=at,
            kind="sweep",
            endpoint="b",
            result_json=json.dumps([f'HTTP 400: "{name} words"', 1]),
        ),
    ]


def test_prune_clears_old_quotations_as_a_writer_would_and_keeps_recent_ones(tmp_path):
    folder, old = tmp_path / "ledger", quoting("old", NOON)
    write_rows(folder, [*old, *quoting("new", time.time())], sealed=True)
    prunings = [
        prune_ledger(Location(str(folder)), Retention(7), dry_run=each) for each in (True, False, False)
    ]
    assert [each.segments_cleared for each in prunings] == [4, 4, 0]
    assert [all_content(folder).count(f"{name} words") for name in ("old", "new")] == [0, 5]
    errors = column(folder, "SELECT error FROM attempts WHERE task_id = 'old' ORDER BY endpoint")
    assert errors == [without_quotes(row).error for row in old[1:4]]
    assert errors[::2] == ["HTTP 400", "no whole reply within timeout_s"]
    assert column(folder, "SELECT reason FROM grades WHERE task_id = 'old'") == ["wrong answer"]
    assert '["HTTP 400", 1]' in column(folder, "SELECT result_json FROM measurements")


def test_a_prune_that_is_killed_before_deleting_doubles_nothing_and_can_be_finished(tmp_path, monkeypatch):
    folder = tmp_path / "ledger"
    write_rows(folder, quoting("old", NOON), sealed=True)
    with monkeypatch.context() as patch:
        patch.setattr(UpkeepLock, "delete", lambda *_: None)
        prune_ledger(Location(str(folder)), Retention(0))
    assert column(folder, "SELECT count(*) FROM attempts WHERE error NOT LIKE '%words'") == [3]
    assert column(folder, "SELECT count(*) FROM attempts") == [3]
    prune_ledger(Location(str(folder)), Retention(0))
    assert "old words" not in all_content(folder)


async def test_pruning_an_older_versions_figures_refills_no_budget(tmp_path):
    settings = settings_with(tmp_path)
    copy = attempt("a", "own", role="shadow", experiment="trial", cost_usd=499.5)
    write_rows(settings, [task("a", paired=True), copy])
    prune_ledger(locate(settings), Retention(figures_days=0))
    assert column(settings, "FROM attempts") == []
    with pytest.raises(BudgetError, match=r"\$500 is spent"):
        await copies_budget(settings, "trial").reserve(1)


def test_sql_and_prune_work_when_every_disk_is_full(tmp_path):
    def without_space(*arguments):
        command = [BREAKEVEN, *arguments, "--json", "--config", settings.path]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=without_room)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    settings = settings_with(tmp_path)
    write_rows(
        settings, [FeedbackRow(task_id="a", written_at=NOON, accepted=True, reason="why")], sealed=True
    )
    for name, sealed in (("a", True), ("b", False)):
        write_rows(
            settings, [task(name), TextRow(task_id=name, written_at=NOON, answer="words")], sealed=sealed
        )
    assert without_space("sql", "SELECT count(*) AS n FROM texts") == [{"n": 2}]
    pruned = without_space("ledger", "prune", "--text-days", "0")
    assert (pruned["segments_deleted"], pruned["segments_still_quoting"]) == ({"texts": 2}, 1)
    assert "words" not in all_content(settings.ledger)
    assert column(settings, "SELECT count(*) FROM tasks") == [2]


def test_feedback_on_an_unknown_task_is_shown(settings):
    feedback = [FeedbackRow(task_id=name, written_at=NOON, accepted=True) for name in ("known", "stray")]
    write_rows(settings, [task("known"), *feedback])
    with open_ledger(settings) as ledger:
        assert [each.partition(", is")[0] for each in ledger.warnings] == [
            "Feedback on 1 unknown task, such as stray"
        ]


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [
        (400, "ExpiredToken", "credentials have expired"),
        (403, "RequestTimeTooSkewed", "clock"),
        (403, "AccessDenied", "lack a permission"),
        (200, "AccessDenied", "lack a permission"),
    ],
)
def test_a_stores_refusal_is_given_its_true_cause(tmp_path, status, code, said):
    error = f"<Error><Key>prefix/segments/a</Key><Code>{code}</Code><Message>No.</Message></Error>"
    body = f"<DeleteResult>{error}</DeleteResult>" if status == 200 else error
    with Upstream() as server:
        server.respond = lambda _: Script.json(body.encode(), status)
        options = {"access_key_id": "a", "secret_access_key": "b", "endpoint": server.base_url}
        store = Store(Location(str(tmp_path), "s3://bucket/prefix", options))
        for call in [lambda: store.delete(["a"])] + [store.exists, store.sizes] * (status != 200):
            with pytest.raises(InputError, match=f"{code}.*{said}"):
                call()
