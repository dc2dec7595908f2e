"""The state of one pass over a workload file, and readers for the columns that all formats share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from router.files.record import Record, column_key
from router.files.times import Times, time_of_day_s
from router.workloads.entry import Entry
from router.workloads.names import ColumnNames, Names

MAX_TOKENS_PER_REQUEST = 20_000_000


@dataclass(frozen=True)
class Hints:
    """What the user says about a file."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Maps a field of ColumnNames to the column's name in this file."""
    day_first: bool | None = None


class FilePass:
    def __init__(self, hints: Hints) -> None:
        self.hints = hints
        taken = set(map(column_key, hints.columns.values()))
        usual = {
            role: tuple(name for name in names if column_key(name) not in taken)
            for role, names in ColumnNames()._asdict().items()
        }
        self.names = ColumnNames(**usual | {role: (name,) for role, name in hints.columns.items()})
        self._times: dict[Names, Times] = {}

    def time_s(self, record: Record, names: Names, offset_unit_s: float | None = None) -> float | None:
        if names not in self._times:
            self._times[names] = Times(names, offset_unit_s, self.hints.day_first)
        return self._times[names].read(record)

    def start_s(self, record: Record, offset_unit_s: float | None = None) -> float | None:
        """Read the time of a row of a trace or usage table, whose date and time may be in two columns."""
        at_s = self.time_s(record, self.names.time, offset_unit_s)
        if at_s and at_s % 86_400 == 0 and record.column(*self.names.time) != record.column("time", "hour"):
            return at_s + time_of_day_s(record.text("time", "hour") or "")
        return at_s

    def tokens(self, record: Record, names: Names) -> int | None:
        """Read a token count of one request, and refuse one that is too large to be that."""
        tokens = record.count(*names)
        if tokens is not None and tokens > MAX_TOKENS_PER_REQUEST:
            cause = "is too many for one request. If rows are totals, name their count with --requests-column"
            raise record.bad_value(names, cause)
        return tokens

    def tags(self, record: Record) -> tuple[str, ...]:
        given = record.nested(*self.names.tag)
        tags = given if isinstance(given, list) else [given]
        return tuple(str(tag).strip() for tag in tags if isinstance(tag, str | int))

    def expected(self, record: Record) -> Any:
        expected = record.get(*self.names.expected)
        if isinstance(expected, str):
            # GSM8K and its descendants put the working first.
            working, mark, result = expected.rpartition("\n#### ")
            return (result if mark and "\n" not in result.strip() else working + mark + result).strip()
        if isinstance(expected, dict) and expected.keys() == {"text", "answer_start"}:  # SQuAD's
            return expected["text"] or None
        return expected

    def annotated(self, entry: Entry, record: Record) -> Entry:
        """Add the expected answer, tags, time and lengths that the record gives beside the request."""
        expected = self.expected(record)
        entry.expected = entry.expected if expected is None else expected
        entry.tags = self.tags(record)
        entry.conversation = record.text(*self.names.conversation)
        entry.at_s = self.time_s(record, self.request_time, 1)
        if entry.input_tokens is None:
            entry.input_tokens = self.tokens(record, self.names.input_tokens)
            entry.cached_input_tokens = self.tokens(record, self.names.cached_tokens)
        if entry.output_tokens is None:
            entry.output_tokens = self.tokens(record, self.names.output_tokens)
        return entry

    @property
    def request_time(self) -> Names:
        """The columns that can time a prompt. `date` and `time` are left out, as they may be part of the
        question."""
        return self.names.time[:8]


@dataclass(frozen=True)
class Format:
    name: str
    description: str
    matches: Callable[[Record, FilePass], object]
    read: Callable[[Record, FilePass], Iterable[Entry]]
    holds_text: bool = True
