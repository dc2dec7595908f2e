"""Write given rows to a ledger, and query one. `ledger` is a Settings, or the ledger's folder."""

from pathlib import Path
from types import SimpleNamespace

import duckdb

from router.ledger.reader import open_ledger
from router.ledger.schema.rows import AttemptRow, CheckResult, GradingRow, TaskRow
from router.ledger.storage.journal_files import JournalFiles, encode_line
from router.ledger.storage.location import EmptyLedgerError, locate
from router.ledger.storage.segments import list_segments
from router.ledger.storage.workspace import open_workspace
from router.ledger.upkeep.seal import seal_journals

NOON = 1_767_268_800.0
"""2026-01-01 12:00 UTC."""


def _settings(ledger):
    return SimpleNamespace(ledger=ledger) if isinstance(ledger, Path) else ledger


def write_rows(ledger, rows, *, sealed=False):
    """As one more writer would. The rows stay in journals unless `sealed`."""
    location = locate(_settings(ledger))
    location.create()
    files, lines = JournalFiles(location), {}
    for row in rows:
        lines.setdefault(row.__struct_config__.tag, []).append(encode_line(row))
    for table in lines:
        files.write(table, lines[table])
    files.finish()
    if sealed:
        with open_workspace(location) as workspace:
            seal_journals(location, workspace)


def query(ledger, sql, parameters=()):
    """A dict per row. A ledger with nothing in it yet gives no rows, so this can be polled."""
    try:
        with open_ledger(_settings(ledger)) as opened:
            result = opened.connection.execute(sql, parameters)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    except EmptyLedgerError:
        return []


def column(ledger, sql, parameters=()):
    """The first value of each row."""
    return [next(iter(row.values())) for row in query(ledger, sql, parameters)]


def segment_files(folder, table="tasks"):
    return [
        folder / "segments" / name for name in list_segments(folder / "segments") if name.startswith(table)
    ]


def plain_client_query(folder, sql):
    """As a person would, with DuckDB alone."""
    with duckdb.connect(folder / "ledger.duckdb", read_only=True) as connection:
        connection.execute("SET file_search_path = ?", [str(folder)])
        return connection.execute(sql).fetchall()


def task(task_id, **fields):
    defaults = {"run_id": "run", "started_at": NOON, "origin": "live", "cluster_id": task_id}
    return TaskRow(task_id=task_id, **defaults | fields)


def attempt(task_id, endpoint="api", **fields):
    defaults = {"attempt_id": f"{task_id}-{endpoint}", "role": "served", "started_at": NOON, "outcome": "ok"}
    return AttemptRow(task_id=task_id, endpoint=endpoint, **defaults | fields)


def grading(task_id, endpoint="api", accepted=True, **fields):
    defaults = {
        "attempt_id": f"{task_id}-{endpoint}",
        "graded_at": NOON,
        "checks_hash": "checks",
        "results": [CheckResult(check="final_number", kind="final_number", passed=accepted, content=True)],
    }
    return GradingRow(task_id=task_id, endpoint=endpoint, accepted=accepted, **defaults | fields)


def all_content(folder):
    """Every file under a ledger's folder as one text, with Parquet decompressed."""
    with duckdb.connect() as connection:
        return "\n".join(
            repr(connection.execute("FROM read_parquet(?)", [str(path)]).fetchall())
            if path.suffix == ".parquet"
            else path.read_bytes().decode(errors="replace")
            for path in folder.rglob("*")
            if path.is_file()
        )
