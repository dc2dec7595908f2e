"""A question on each row, perhaps with its expected answer."""

from collections.abc import Iterator
from string import ascii_uppercase

from router.files.record import Record, column_key
from router.protocols.documents import as_list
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
    lettered = [
        f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, _choices(record), strict=False)
    ]
    content = "\n\n".join(filter(None, (question, material, "\n".join(lettered))))
    system = record.text(*reading.names.system)
    opening = [{"role": "system", "content": system}] if system else []
    settings = parameters(record, without=_OWN_COLUMNS)
    return Request("chat", {**settings, "messages": [*opening, {"role": "user", "content": content}]})


def _choices(record: Record) -> list[str]:
    choices = record.nested("choices", "options")
    if isinstance(choices, dict):
        choices = choices.get("text")
    if choices is None and all(record.column(*names) for names in _CHOICE_COLUMNS[:3]):
        choices = [record.text(*names) or "" for names in _CHOICE_COLUMNS if record.column(*names)]
    return [str(choice) for choice in as_list(choices) if not isinstance(choice, dict | list)]


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    answer = record.text(*reading.names.answer)
    entry = Entry(request=question_request(record, reading), sample_answer=answer, expected=answer)
    reading.annotated(entry, record)
    # MMLU gives the right choice as its position.
    if type(entry.expected) is int and 0 <= entry.expected < min(len(_choices(record)), len(ascii_uppercase)):
        entry.expected = ascii_uppercase[entry.expected]
    yield entry


QUESTIONS = Format(
    "questions", "questions", lambda record, reading: record.column(*reading.names.prompt), _read
)
