"""Where a workload comes from: a file, or another ledger's folder."""

from pathlib import Path

from router.workloads.file_pass import Hints
from router.workloads.workload_file import WorkloadFile, read_workload


def open_workload(path: Path, hints: Hints | None = None) -> WorkloadFile:
    if path.name == "ledger.duckdb":
        path = path.parent
    if not path.is_dir():
        return read_workload(path, hints)
    # DuckDB is slow to import, and a file needs none of it.
    from router.workloads.ledger_source import read_ledger

    return read_ledger(path)
