"""Recognise the rows of totals that spreadsheets and reports put among their data."""

import re

from router.files.record import Record

_WORD = (
    r"(?:grand |sub[ -]?)?totals?|totale|totaal|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?"
    r"|итого|[合总總小][计計]"
)
_LABEL = re.compile(
    rf"\W*(?:(?:.+ )?(?:{_WORD})|(?:{_WORD})\b[ :(].*|sum|all(?: models| projects)?)\W*", re.IGNORECASE
)
_MAX_LABEL_CHARS = 60
_FIGURE = re.compile(r"\W*\d[\d.,' \u00a0\u202f]*(?:[eE][-+]?\d+)?\W*")
_NO_LABEL = re.compile(r"\W*|[A-Z]{3}|usd|nan|n/a")
_TASK_TEXT = ("prompt", "question", "instruction", "query", "problem", "text", "messages", "body", "request")


def is_total_row(record: Record) -> bool:
    """Whether a cell says "Total" or the like, and nothing but figures follows it."""
    values = record.values
    for position, value in enumerate(values):
        if type(value) is str and len(value) < _MAX_LABEL_CHARS and not value.isdecimal():
            if not _LABEL.fullmatch(value):
                continue
            # A task may well be about a total, or be tagged with the word.
            if record.get(*_TASK_TEXT, "input") is not None and not _is_bare(record, value):
                return False
            after = [str(each).strip() for each in values[position + 1 :] if each is not None]
            others = [each for each in after if not _FIGURE.fullmatch(each)]
            unlabelled = all(_NO_LABEL.fullmatch(each) or _LABEL.fullmatch(each[:100]) for each in others)
            return len(others) < len(after) and unlabelled and not _is_lone_all(record, position)
    return False


def _is_bare(record: Record, label: str) -> bool:
    """Whether the label is the row's whole prompt, and is one word and not a question."""
    text = record.text(*_TASK_TEXT, "input") or ""
    return bool(_FIGURE.fullmatch(text)) or (text == label and bool(re.fullmatch(rf"(?i)({_WORD}):?", text)))


def _is_lone_all(record: Record, position: int) -> bool:
    """pandas calls a total "All", but in a later column that word may only mean that nothing was filtered."""
    return position > 0 and record.values[position].strip().lower().startswith("all")
