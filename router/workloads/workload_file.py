"""Tell a workload file's format from its content, and stream its requests."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from models.errors import InputError, suggest
from router.files.record import Record, shown
from router.files.records import read_records
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format, Hints
from router.workloads.formats.batch import ANTHROPIC_BATCH, BATCH
from router.workloads.formats.chat import CHAT
from router.workloads.formats.litellm import LITELLM
from router.workloads.formats.logs import LOGS
from router.workloads.formats.questions import QUESTIONS
from router.workloads.formats.sharegpt import SHAREGPT, TURNS
from router.workloads.formats.trace import TRACE
from router.workloads.formats.usage_table import USAGE_TABLE
from router.workloads.repeats import without_repeats
from router.workloads.unused_columns import unused_columns

# The formats that require most of a row are tried first.
FORMATS = (LITELLM, BATCH, ANTHROPIC_BATCH, LOGS, SHAREGPT, TURNS, CHAT, USAGE_TABLE, QUESTIONS, TRACE)


class WorkloadFile(NamedTuple):
    """One pass over a source of requests."""

    format: str
    description: str
    rows: Iterator[list[Entry]]
    """The entries of each row. A row that holds a conversation gives several."""
    warnings: Sequence[str] = ()
    """Warnings about the source itself. They are complete once the rows have been read."""

    def entries(self) -> Iterator[Entry]:
        return chain.from_iterable(self.rows)


def read_workload(path: Path, hints: Hints | None = None) -> WorkloadFile:
    reading = FilePass(hints or Hints())
    records = read_records(path, reading.names.every())
    first = next(records, None)
    if first is None:
        raise InputError(f"{path} has no rows of data. Is it the right file?")
    _require_named_columns(first, reading.hints)
    found = _detect(first, reading)
    if found is None:
        raise first.error(
            f"no column holds a prompt or token counts among {shown(', '.join(first.columns.names))}. "
            "Name it with --prompt-column, or a trace's with --input-tokens-column and "
            "--output-tokens-column."
        )
    if found is QUESTIONS:
        _refuse_counts_as_prompts(first, reading)
    times = reading.request_time(first) if found.holds_text else reading.names.time
    unused = unused_columns(first, reading.names, with_text=found.holds_text, time_names=times)
    rows = without_repeats(_rows(chain([first], records), found, reading))
    return WorkloadFile(found.name, found.description, rows, () if found is LITELLM else list(unused))


def _detect(record: Record, reading: FilePass) -> Format | None:
    return next((each for each in FORMATS if each.matches(record, reading)), None)


def _rows(records: Iterator[Record], usual: Format, reading: FilePass) -> Iterator[list[Entry]]:
    """Read each record. Rows with text may differ in format; one that fits none is read in the first row's
    format."""
    for record in records:
        own = _detect(record, reading) if usual.holds_text else None
        entries = list((own if own and own.holds_text else usual).read(record, reading))
        for entry in entries:
            entry.record = record
        yield entries


def _refuse_counts_as_prompts(first: Record, reading: FilePass) -> None:
    """Refuse a prompt that is a number, since a trace may call its lengths `input` and `output`."""
    names = reading.names.prompt
    if "prompt" not in reading.hints.columns and (first.text(*names) or "").strip().isdecimal():
        raise first.bad_value(
            names,
            "is a number. If it counts tokens, name the lengths with --input-tokens-column and "
            "--output-tokens-column. If it is the prompt, name it with --prompt-column",
        )


def _require_named_columns(first: Record, hints: Hints) -> None:
    for name in hints.columns.values():
        if not first.column(name):
            raise first.error(f"there is no column {name!r}. {suggest(name, first.columns.names)}")
