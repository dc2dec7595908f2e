"""Read any workload file as the traffic for a plan: all of a trace, and only the lengths of other files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from models.evidence.experiment import Length, Traffic
from router.workloads.demand import traffic_in
from router.workloads.entry import Entry
from router.workloads.file_pass import Hints
from router.workloads.lengths import LengthSample
from router.workloads.summary import Summary, summarise
from router.workloads.workload_file import WorkloadFile, read_workload


class FileTraffic(NamedTuple):
    summary: Summary
    lengths: tuple[Length, ...]
    """A sample of the requests whose two lengths are known."""
    trace: Traffic | None
    """The timed traffic, if every row has a time and reported lengths."""
    needs: frozenset[str]
    """The capabilities that its requests use, such as `tools` and `images`."""


def read_for_plan(path: Path, workload: WorkloadFile, hints: Hints) -> FileTraffic:
    seen = _SeenLengths()
    summary = summarise(workload._replace(rows=seen.watch(workload.rows)))
    counted = summary.input_tokens_source == summary.output_tokens_source == "reported"
    is_trace = counted and seen.all_timed and summary.duration_s and path.is_file()
    trace = traffic_in(path, read_workload(path, hints)) if is_trace else None
    return FileTraffic(summary, tuple(seen.sample.lengths), trace, frozenset(seen.needs))


class _SeenLengths:
    def __init__(self) -> None:
        self.sample = LengthSample()
        self.all_timed = True
        self.needs: set[str] = set()

    def watch(self, rows: Iterator[list[Entry]]) -> Iterator[list[Entry]]:
        for row in rows:
            for entry in row:
                if not entry.skipped:
                    self._add(entry)
            yield row

    def _add(self, entry: Entry) -> None:
        self.all_timed &= entry.at_s is not None
        self.needs.update(entry.request.needs if entry.request else ())
        if entry.is_total or entry.failed or not (entry.input_length and entry.output_length):
            return
        self.sample.add(Length(entry.input_length, entry.output_length, entry.cached_input_tokens or 0))
