"""The state of one pass over a workload file, and readers for the columns that all formats share."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar, cast

from models.text import tag_name
from router.files.record import Record, column_key
from router.files.records import read_again
from router.files.times import Times, time_of_day_s
from router.workloads.entry import Entry
from router.workloads.names import ColumnNames, Names
from router.workloads.token_columns import TokenCounts, has_counts, token_counts

MAX_TOKENS_PER_REQUEST = 20_000_000
_CLOCKS = ("time", "hour", "time_of_day")
_ROWS_THAT_SETTLE = 2000

T = TypeVar("T")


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
        self._settled: dict[object, object] = {}
        self.sessions: dict[str, tuple[int, float | None]] = {}
        """For each session of a trace, the tokens that it has come to and the time of its latest turn."""

    def settled(self, convention: Callable[[Iterator[Record], "FilePass"], T], record: Record) -> T:
        """Work out one of the file's conventions from its first rows, once."""
        if convention not in self._settled:
            rows = chain([record], islice(read_again(record), _ROWS_THAT_SETTLE))
            self._settled[convention] = convention(rows, self)
        return cast(T, self._settled[convention])

    def time_s(self, record: Record, names: Names, offset_unit_s: float | None = None) -> float | None:
        if names not in self._times:
            self._times[names] = Times(names, offset_unit_s, self.hints.day_first)
        return self._times[names].read(record)

    def start_s(self, record: Record, offset_unit_s: float | None = None) -> float | None:
        """Read the time of a row of a trace or usage table, whose date and time may be in two columns."""
        at_s = self.time_s(record, self.names.time, offset_unit_s)
        clock = record.column(*_CLOCKS)
        if not (at_s and at_s % 86_400 == 0 and clock and clock != record.column(*self.names.time)):
            return at_s
        text = record.text(clock) or "0"
        if re.search(r"\d{4}[-/.]\d\d?[-/.]|[-/.]\d\d?[-/.]\d{4}", text):
            return self.time_s(record, (clock,))
        try:
            return at_s + time_of_day_s(text)
        except ValueError as cause:
            raise record.bad_value((clock,), cause) from None

    def counts(self, record: Record) -> TokenCounts:
        return token_counts(record, self.names, self.tokens)

    def tokens(self, record: Record, names: Names) -> int | None:
        """Read a token count of one request, and refuse one that is too large to be that."""
        tokens = record.count(*names)
        if tokens is not None and tokens > MAX_TOKENS_PER_REQUEST:
            cause = "is too many for one request. If rows are totals, name their count with --requests-column"
            raise record.bad_value(names, cause)
        return tokens

    def tags(self, record: Record) -> tuple[str, ...]:
        given = record.nested(*self.names.tag)
        tags = (
            given
            if isinstance(given, list)
            else re.split(r"[,;|]", given)
            if isinstance(given, str)
            else [given]
        )
        return tuple(
            dict.fromkeys(filter(None, (tag_name(str(tag)) for tag in tags if isinstance(tag, str | int))))
        )

    def expected(self, record: Record) -> Any:
        expected = record.get(*self.names.expected)
        listed = record.nested(*self.names.expected)
        # A list of numbers in a cell is more likely one answer, such as a sorted list, than several.
        if isinstance(listed, list) and listed and all(isinstance(each, str) for each in listed):
            return listed
        if isinstance(listed, dict) and listed.keys() == {"text", "answer_start"}:  # SQuAD's
            return listed["text"] or None
        if isinstance(expected, str):
            # GSM8K and its descendants put the working first.
            working, mark, result = expected.rpartition("\n#### ")
            return (result if mark and "\n" not in result.strip() else working + mark + result).strip()
        return expected

    def annotated(self, entry: Entry, record: Record) -> Entry:
        """Add the expected answer, tags, time and lengths that the record gives beside the request."""
        expected = self.expected(record)
        entry.expected = entry.expected if expected is None else expected
        entry.tags = self.tags(record)
        entry.conversation = record.text(*self.names.conversation)
        entry.at_s = self.request_s(record)
        counts = self.counts(record)
        if entry.input_tokens is None:
            entry.input_tokens = counts.input
            entry.cached_input_tokens = counts.cached
        if entry.output_tokens is None:
            entry.output_tokens = counts.output
        return entry

    def request_s(self, record: Record) -> float | None:
        """Read the time of a request that has text."""
        if record.column(*self.names.time[:8]) or not record.column(*self.request_time(record)):
            return self.time_s(record, self.names.time[:8], 1)
        return self.start_s(record)

    def request_time(self, record: Record) -> Names:
        """Return the columns that can time a prompt. Outside a log, a `date` may belong to the question."""
        is_log = has_counts(record, self.names) and record.column("date", "datetime")
        return self.names.time if is_log else self.names.time[:8]


@dataclass(frozen=True)
class Format:
    name: str
    description: str
    matches: Callable[[Record, FilePass], object]
    read: Callable[[Record, FilePass], Iterable[Entry]]
    holds_text: bool = True
