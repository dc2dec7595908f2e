"""Recognise the rows of totals that spreadsheets and reports put among their data."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Literal

from models.errors import InputError
from router.files.numerals import parse_number
from router.files.record import Record, column_key

_WORD = (
    r"(?:grand |sub[ -]?)?totals?|totale|totaal|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?"
    r"|итого|[合总總小][计計]"
)
_ALL_OF = r"all (?:model|project|provider|workspace|team|user|key|api key)s"
_LABEL = re.compile(rf"\W*(?:(?:.+ )?(?:{_WORD})|(?:{_WORD})\b[ :(].*|sum|all|{_ALL_OF})\W*", re.IGNORECASE)
_ALL = re.compile(rf"\W*(?:all|({_ALL_OF}))\W*", re.IGNORECASE)
_MAX_LABEL_CHARS = 60
_FIGURE = re.compile(r"\W*\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)?\W*")
_NO_LABEL = re.compile(r"\W*|[A-Z]{3}|usd|nan|n/a")
_TASK_TEXT = (
    *(
        "prompt",
        "question",
        "instruction",
        "query",
        "problem",
        "text",
        "messages",
        "body",
        "request",
        "input",
    ),
    *("user_prompt", "user_message", "user_input", "prompt_text", "question_text", "inputs", "questions"),
)
_NAMES_A_PERIOD = re.compile(
    r"(?:date|time|timestamp|day|hour|week|month|year|period|start|end|^ts)(?:utc)?$"
)

Columns = tuple[str, ...]
Sums = dict[tuple[str, ...], dict[str, float]]


def without_totals(records: Iterable[Record], read_again: Callable[[], Iterable[Record]]) -> Iterator[Record]:
    """Drop the rows of totals. Where a label leaves doubt, the file's other rows settle it."""
    sums: dict[tuple[Columns, Columns], Sums] = {}
    for record in records:
        kind = _kind(record)
        if kind == "data" or (kind == "doubtful" and not _sums_others(record, sums, read_again)):
            yield record


def _kind(record: Record) -> Literal["data", "total", "doubtful"]:
    """A row is a total if a cell says "Total" or the like, and nothing but figures follows it."""
    values = record.values
    for position, value in enumerate(values):
        if type(value) is str and len(value) < _MAX_LABEL_CHARS and not value.isdecimal():
            if not _LABEL.fullmatch(value):
                continue
            # A task may well be about a total, or be tagged with the word.
            task = record.text(*_TASK_TEXT)
            is_prompt = task == value and bool(re.fullmatch(rf"(?i)({_WORD}):?", value))
            if task is not None and not is_prompt and not _FIGURE.fullmatch(task):
                return "data"
            after = [str(each).strip() for each in values[position + 1 :] if each is not None]
            others = [each for each in after if not _FIGURE.fullmatch(each)]
            unlabelled = all(_NO_LABEL.fullmatch(each) or _LABEL.fullmatch(each[:100]) for each in others)
            only_figures = len(others) < len(after) and unlabelled
            # pandas calls a total "All", but that word may only mean that nothing was filtered.
            if _ALL.fullmatch(value) and (position > 0 or not only_figures):
                return "doubtful"
            return "data" if not only_figures else "doubtful" if is_prompt else "total"
    return "data"


def _is_label(value: object) -> bool:
    return type(value) is str and len(value) < _MAX_LABEL_CHARS and bool(_LABEL.fullmatch(value))


def _figures(record: Record) -> dict[str, float]:
    figures = {}
    for name, value in record.fields.items():
        if _FIGURE.fullmatch(str(value)[:_MAX_LABEL_CHARS]) and not _NAMES_A_PERIOD.search(column_key(name)):
            with suppress(ValueError):
                figures[name] = parse_number(value, record.columns.decimal_mark)
    return figures


def _sums_others(
    record: Record, sums: dict[tuple[Columns, Columns], Sums], read_again: Callable[[], Iterable[Record]]
) -> bool:
    """Whether the row's figures add up those of the rows that differ from it only where it has a label."""
    cells, figures = record.fields, _figures(record)
    labelled = tuple(name for name, value in cells.items() if _is_label(value))
    shared = tuple(
        name
        for name in cells
        if name not in labelled and name not in figures and record.get(name) is not None
    )
    if (labelled, shared) not in sums:
        sums[labelled, shared] = _group_sums(read_again(), labelled, shared)
    parts = sums[labelled, shared].get(tuple(str(cells[name]) for name in shared))
    # Averages and shares do not add up, and amounts may each have been rounded.
    agree = [
        math.isclose(figure, parts.get(name, 0), rel_tol=0.005)
        for name, figure in figures.items()
        if figure and parts
    ]
    if agree and 2 * sum(agree) >= len(agree):
        return True
    for name in labelled:
        if (every := _ALL.fullmatch(cells[name])) and every[1]:
            if agree:
                cause = "looks like a total, but the other rows do not add up to it. Remove either it or them"
                raise record.bad_value((name,), cause)
            if not record.columns.path.is_file():
                raise record.bad_value((name,), "may be a total. Save the rows to a file, and name that")
    return False


def _group_sums(records: Iterable[Record], labelled: Columns, shared: Columns) -> Sums:
    """Add up the figures of the rows that are no totals, for each set of values in the shared columns.

    Rows with fewer labels are finer. Only the finest count, since the rest are subtotals of them.
    """
    sums: Sums = {}
    fewest_labels: dict[tuple[str, ...], int] = {}
    # A bad row is reported when the first pass reaches it.
    with suppress(InputError):
        for record in records:
            cells = record.fields
            kind = _kind(record)
            labels = 0 if kind == "data" else sum(_is_label(cells.get(name)) for name in labelled)
            if kind == "total" or labels == len(labelled):
                continue
            key = tuple(str(cells.get(name)) for name in shared)
            if labels < fewest_labels.get(key, len(labelled)):
                fewest_labels[key], sums[key] = labels, defaultdict(float)
            if labels == fewest_labels[key]:
                for name, figure in _figures(record).items():
                    sums[key][name] += figure
    return sums
