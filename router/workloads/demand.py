"""Read a trace, a log or a usage table as an experiment's demand."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np

from models.economics.arrivals import Arrivals, Tokens
from models.errors import InputError
from models.evidence.experiment import Length, Traffic
from router.workloads.arrival_bins import BIN_S, WEEK_S, ArrivalBins
from router.workloads.entry import Entry
from router.workloads.lengths import LengthSample
from router.workloads.workload_file import WorkloadFile, read_workload

_DECLARE = "or declare demand.requests_per_day instead"


def read_traffic(path: Path) -> Traffic:
    """Read the file's traffic. The result is cached until the file changes, since the dashboard asks
    repeatedly."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check demand.file in the config.") from None
    return _read_traffic(path, status.st_mtime_ns, status.st_size)


@lru_cache(8)
def _read_traffic(path: Path, _modified_ns: int, _size: int) -> Traffic:
    return traffic_in(path, read_workload(path))


def traffic_in(path: Path, workload: WorkloadFile) -> Traffic:
    """Read the traffic of a file that has been opened, perhaps with the user's names for its columns."""
    seen = _SeenArrivals()
    for entry in workload.entries():
        if entry.skipped or (entry.request and entry.request.unmirrorable):
            continue
        if entry.at_s is None:
            raise entry.error(f"demand needs a time on every row. Add a column called timestamp, {_DECLARE}.")
        seen.add(entry)
    requests = seen.timeline.timed_requests
    return Traffic(
        arrivals=seen.arrivals(path),
        tokens=Tokens(seen.metered, seen.input_tokens, seen.cached_tokens, seen.output_tokens),
        lengths=tuple(seen.sample.lengths),
        tag_shares={tag: count / requests for tag, count in seen.tags.items()},
        cached_unknown=not seen.counts_cached,
        estimated_share=(seen.estimated + seen.unmetered) / (seen.metered + seen.unmetered or 1),
        file=path.name,
    )


class _SeenArrivals:
    def __init__(self) -> None:
        self.timeline = ArrivalBins(with_tokens=True)
        self.metered = self.unmetered = self.input_tokens = self.cached_tokens = self.output_tokens = 0
        self.estimated, self.counts_cached = 0, False
        self.sample = LengthSample()
        self.tags: Counter[str] = Counter()

    def add(self, entry: Entry) -> None:
        """Count the entry. A failed request counts as an arrival, but its lengths are left out."""
        self.timeline.add(entry)
        self.tags.update(set(entry.tags))
        if entry.failed:
            return
        if entry.input_tokens is None or entry.output_tokens is None:
            self.unmetered += entry.requests
            return
        cached_tokens = min(entry.cached_input_tokens or 0, entry.input_tokens)
        self.metered += entry.requests
        self.estimated += entry.requests * entry.estimated
        self.counts_cached |= entry.cached_input_tokens is not None
        self.input_tokens += entry.input_tokens
        self.cached_tokens += cached_tokens
        self.output_tokens += entry.output_tokens
        if not entry.is_total:
            self.sample.add(Length(entry.input_tokens, entry.output_tokens, cached_tokens))

    def arrivals(self, path: Path) -> Arrivals:
        period_s = self.timeline.period_s
        if not self.timeline.timed_requests or not self.timeline.duration_s:
            raise InputError(f"{path} covers no span of time with requests. Give a longer one, {_DECLARE}.")
        if period_s and period_s > WEEK_S:
            raise InputError(f"{path} has rows over a week apart. Export it by the hour, {_DECLARE}.")
        starts_s, requests, inputs, outputs = np.fromiter(self.timeline.bins(), (np.float64, 4)).T
        tokens = (None, None) if self.unmetered or not self.metered else (inputs, outputs)
        return Arrivals(period_s or BIN_S, starts_s, requests, *tokens)
