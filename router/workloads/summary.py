"""Summarise a workload in one pass."""

from collections import Counter
from datetime import UTC, datetime
from typing import Literal

from models.frozen import Frozen
from router.files.times import EARLIEST_DATE_S
from router.workloads.arrival_bins import WEEK_S, ArrivalBins
from router.workloads.entry import Entry
from router.workloads.lengths import LengthSummary, LengthTally
from router.workloads.workload_file import WorkloadFile

_MAX_TAGS, _MAX_PREFIX_BLOCKS = 50, 250_000
CountSource = Literal["reported", "estimated", "missing"]


class Summary(Frozen):
    """A summary of a workload. Null means unknown. Totals cover the requests of known length, and a
    warning says if those are not all."""

    format: str
    description: str
    rows: int
    requests: int
    input_tokens: int | None
    output_tokens: int | None
    input_tokens_source: CountSource
    output_tokens_source: CountSource
    input_lengths: LengthSummary | None
    output_lengths: LengthSummary | None
    cached_input_tokens: int | None
    reusable_input_tokens: int | None
    """What a prefix cache of unlimited size would have held, where the trace names its blocks."""
    requests_with_text: int
    requests_with_expected: int
    requests_with_logged_answer: int
    failed_requests: int
    skipped_rows: dict[str, int]
    tags: dict[str, int]
    started_at: datetime | None
    duration_s: float | None
    period_s: float | None
    """What one row of a usage table covers, or what the times of single requests were rounded to."""
    distinct_timestamps: int | None
    mean_requests_per_minute: float | None
    busiest_minute_requests: int | None
    busiest_period_requests: int | None
    warnings: list[str]


class WorkloadTally:
    def __init__(self, workload: WorkloadFile) -> None:
        self.workload = workload
        self.rows = self.requests = self.with_text = self.with_expected = self.with_answer = self.failed = 0
        self.inputs, self.outputs, self.timeline = LengthTally(), LengthTally(), ArrivalBins()
        self.cached_tokens: int | None = None
        self.skipped: Counter[str] = Counter()
        self.tags: Counter[str] = Counter()
        self._blocks: set[int] = set()
        self._reusable_tokens = self._unbilled = 0
        for row in workload.rows:
            self.rows += 1
            for entry in row:
                self._add(entry)

    def _add(self, entry: Entry) -> None:
        if entry.skipped:
            self.skipped[entry.skipped] += 1
            return
        self.requests += entry.requests
        self.failed += entry.failed
        self.timeline.add(entry)
        if entry.failed and entry.input_tokens is None:
            self._unbilled += 1
        else:
            self._add_length(self.inputs, entry, entry.input_length, entry.input_tokens)
            self._add_length(self.outputs, entry, entry.output_length, entry.output_tokens)
        if entry.cached_input_tokens is not None:
            self.cached_tokens = (self.cached_tokens or 0) + entry.cached_input_tokens
        if entry.prefix_blocks and len(self._blocks) <= _MAX_PREFIX_BLOCKS:
            self._add_blocks(entry)
        if entry.request:
            self.with_text += 1
            self.with_expected += entry.expected is not None
            self.with_answer += bool(entry.logged and entry.logged.answer_known)
        for tag in entry.tags:
            self.tags[tag[:80] if tag[:80] in self.tags or len(self.tags) < _MAX_TAGS else "(others)"] += 1

    @staticmethod
    def _add_length(tally: LengthTally, entry: Entry, length: int | None, counted: int | None) -> None:
        if length is not None and entry.is_total:
            tally.add_total(length, entry.requests)
        elif length is not None:
            tally.add(length, estimated=counted is None or entry.estimated)

    def _add_blocks(self, entry: Entry) -> None:
        blocks = entry.prefix_blocks
        known = next((at for at, block in enumerate(blocks) if block not in self._blocks), len(blocks))
        self._reusable_tokens += min(known * entry.block_tokens, entry.input_tokens or 0)
        self._blocks.update(blocks[known:])

    def summary(self) -> Summary:
        timeline, duration_s = self.timeline, self.timeline.duration_s
        dated = EARLIEST_DATE_S <= timeline.first_s <= timeline.last_s
        return Summary(
            format=self.workload.format,
            description=self.workload.description,
            rows=self.rows,
            requests=self.requests,
            input_tokens=self.inputs.tokens,
            output_tokens=self.outputs.tokens,
            input_tokens_source=_source(self.inputs),
            output_tokens_source=_source(self.outputs),
            input_lengths=self.inputs.lengths(),
            output_lengths=self.outputs.lengths(),
            cached_input_tokens=self.cached_tokens,
            reusable_input_tokens=self._reusable_tokens
            if 0 < len(self._blocks) <= _MAX_PREFIX_BLOCKS
            else None,
            requests_with_text=self.with_text,
            requests_with_expected=self.with_expected,
            requests_with_logged_answer=self.with_answer,
            failed_requests=self.failed,
            skipped_rows=dict(self.skipped),
            tags=dict(self.tags.most_common()),
            started_at=datetime.fromtimestamp(timeline.first_s, UTC) if dated else None,
            duration_s=None if duration_s is None else round(duration_s, 6),
            period_s=timeline.period_s,
            distinct_timestamps=timeline.distinct_times or None,
            mean_requests_per_minute=timeline.timed_requests * 60 / duration_s if duration_s else None,
            busiest_minute_requests=timeline.busiest_minute,
            busiest_period_requests=timeline.busiest_period,
            warnings=self.warnings(),
        )

    def warnings(self) -> list[str]:
        found = [f"Rows left out ({reason}): {rows:,}." for reason, rows in self.skipped.items()]
        found += self.workload.warnings
        if self._unbilled:
            found.append(f"Failed requests with no usage, which add no tokens: {self._unbilled:,}.")
        known = {
            "an input length": self.inputs.requests and self.inputs.requests + self._unbilled,
            "an output length": self.outputs.requests and self.outputs.requests + self._unbilled,
            "a time": self.timeline.timed_requests,
        }
        found += [
            f"Only {some:,} of {self.requests:,} requests have {what}. Its figures cover those alone."
            for what, some in known.items()
            if 0 < some < self.requests
        ]
        duration_s = self.timeline.duration_s
        if duration_s is not None and duration_s < WEEK_S:
            found.append(
                f"It covers {span(duration_s)}, which is less than a week: too little to show the daily "
                "and weekly cycle that a fleet is sized for."
            )
        return found


def span(seconds: float) -> str:
    for unit_s, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:,.1f} {unit}".replace(".0 ", " ")
    return f"{seconds:.3g} s"


def summarise(workload: WorkloadFile) -> Summary:
    return WorkloadTally(workload).summary()


def _source(tally: LengthTally) -> CountSource:
    return "missing" if not tally.requests else "estimated" if tally.estimated_requests else "reported"
