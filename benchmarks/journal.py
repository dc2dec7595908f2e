"""What the ledger costs a writer and a live reader, in CPU time, each beside the plain way to do it.

Run: python benchmarks/journal.py
"""

import json
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import duckdb
import msgspec
from synthetic_ledger import write_ledger

from router.ledger.journal import open_journal
from router.ledger.reader import open_ledger
from router.ledger.schema.rows import AttemptRow
from router.settings.load import load_settings
from router.settings.settings import Settings

ROWS, SEALED_TASKS = 100_000, 1_000_000


def attempt(number: int) -> AttemptRow:
    return AttemptRow(
        attempt_id=f"{number:028x}-0",
        task_id=f"{number:028x}",
        endpoint="api",
        role="served",
        started_at=time.time(),
        outcome="ok",
        experiment="support",
        input_tokens=200 + number % 1600,
        output_tokens=20 + number % 400,
        usage_source="reported",
        cost_usd=number % 977 / 1e6,
        latency_ms=1200 + number % 6007 / 7,
    )


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure_writing(settings: Settings) -> None:
    rows = [attempt(number) for number in range(ROWS)]
    plain_rows = msgspec.to_builtins(rows)
    with (settings.folder / "plain.ndjson").open("w", buffering=1) as file:
        plain_s = cpu_s(lambda: [file.write(json.dumps(row) + "\n") for row in plain_rows])
    with open_journal(settings, "benchmark") as journal:
        journal_s = cpu_s(lambda: ([journal.append_waiting(row) for row in rows], journal.flush()))
    sealing_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"a row: {journal_s / ROWS * 1e6:.1f} us, {journal_s / plain_s:.2f} of json.dumps and a write")
    print(f"sealing it, in the child: {sealing_s / ROWS * 1e6:.1f} us")


def measure_opening(settings: Settings) -> None:
    def count_tasks() -> None:
        with open_ledger(settings) as ledger:
            ledger.connection.execute("SELECT count(*) FROM tasks").fetchall()

    def count_plainly() -> None:
        with duckdb.connect() as connection:
            files = f"{settings.ledger}/segments/tasks/*/*.parquet"
            connection.execute("SELECT count(*) FROM read_parquet(?)", [files]).fetchall()

    ours_s, plain_s = (median(cpu_s(work) for _ in range(9)) for work in (count_tasks, count_plainly))
    print(f"opening {SEALED_TASKS:,} tasks: {ours_s * 1000:.0f} ms, {ours_s / plain_s:.1f} times bare DuckDB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        benchmarked = load_settings(write_ledger(Path(folder), SEALED_TASKS, 0.05))
        measure_writing(benchmarked)
        measure_opening(benchmarked)
