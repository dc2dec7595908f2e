"""A question on each row, perhaps with its expected answer."""

import re
from collections.abc import Iterator
from string import ascii_uppercase

from router.files.record import Record, column_key
from router.protocols.documents import as_list, objects_in
from router.protocols.request import Request
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.formats.chat import parameters

# Beside a question, these are the row's number and some model's answer, not fields of a request.
_OWN_COLUMNS = ("n", "prediction")
_CHOICE_COLUMNS = [(letter, f"option_{letter}", f"choice_{letter}") for letter in "ABCDEFGHIJ"]


def question_request(record: Record, reading: FilePass) -> Request:
    column = record.column(*reading.names.prompt)
    question = record.text(column) if column else None
    if column is None or question is None:
        raise record.missing(*reading.names.prompt)
    # Alpaca, Dolly and SQuAD keep the text that the question is about in a column of its own.
    beside = ("input", "context") if column_key(column) == "instruction" else ("context", "passage")
    material = record.text(*beside) if record.column(*beside) != column else None
    lettered = [f"{label}. {choice}" for label, choice in _choices(record).items()]
    content = "\n\n".join(filter(None, (question, material, "\n".join(lettered))))
    system = record.text(*reading.names.system)
    opening = [{"role": "system", "content": system}] if system else []
    settings = parameters(record, without=_OWN_COLUMNS)
    return Request("chat", {**settings, "messages": [*opening, {"role": "user", "content": content}]})


def _choices(record: Record) -> dict[str, str]:
    """Map each choice's label to its text. The labels are the row's own, or else letters."""
    choices, labels = record.nested("choices", "options"), None
    if isinstance(choices, dict):
        labels, choices = (
            (choices.get("label"), choices["text"])
            if "text" in choices
            else (list(choices), list(choices.values()))
        )
    elif labelled := objects_in(choices):
        labels, choices = ([each.get(key) for each in labelled] for key in ("label", "text"))
    if choices is None and all(record.column(*names) for names in _CHOICE_COLUMNS[:3]):
        choices = [record.text(*names) or "" for names in _CHOICE_COLUMNS if record.column(*names)]
    texts = [str(each) for each in as_list(choices) if each is not None and not isinstance(each, dict | list)]
    own = [str(label) for label in as_list(labels) if label is not None]
    return dict(zip(own if len(own) == len(texts) else ascii_uppercase, texts, strict=False))


def _first_position(rows: Iterator[Record], reading: FilePass) -> int | None:
    """Say whether a file numbers the right choice from 0, as MMLU does, from 1, or not at all."""
    answers = [(_whole_number(reading.expected(row)), _choices(row)) for row in rows]
    numbered = [(number, choices) for number, choices in answers if number is not None and choices]
    for first in (0, 1):
        if all(0 <= number - first < len(choices) for number, choices in numbered):
            return first
    return None


def _whole_number(expected: object) -> int | None:
    found = re.fullmatch(r"(\d{1,9})(?:\.0)?", str(expected))
    return int(found[1]) if found else None


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    answer = record.text(*reading.names.answer)
    entry = Entry(request=question_request(record, reading), sample_answer=answer, expected=answer)
    reading.annotated(entry, record)
    number = _whole_number(entry.expected)
    if number is not None and (labels := list(_choices(record))) and str(number) not in labels:
        first = reading.settled(_first_position, record)
        if first is not None and 0 <= number - first < len(labels):
            entry.expected = labels[number - first]
    yield entry


QUESTIONS = Format(
    "questions", "questions", lambda record, reading: record.column(*reading.names.prompt), _read
)
