"""Labelling in a spreadsheet: write blind pairs to a CSV file, and read the filled file back."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from models.errors import InputError, suggest
from models.text import inert_cell, printable
from router.checks.rubric import shortened
from router.files.disk import open_private
from router.files.record import Record
from router.files.records import read_records
from router.ledger.reader import Ledger
from router.ledger.schema.rows import LabelRow
from router.review.label import BlindPair, answer_id, label_row
from router.review.stored_tasks import count_paired_tasks

COLUMNS = ("answer_id", "pair", "conversation", "expected", "answer", "accepted")
MAX_CELL_CHARS = 30_000
"""An Excel cell holds at most 32,767 characters."""

_LABEL = ("accepted", "accept", "label")
_WORDS = {"accept": True, "accepted": True, "pass": True, "reject": False, "rejected": False, "fail": False}


@dataclass(frozen=True)
class LabelSheet:
    rows: list[LabelRow]
    blank: int
    """The number of rows that were left without a label."""


def write_sheet(path: Path, pairs: Iterable[BlindPair]) -> None:
    try:
        descriptor = open_private(path, os.O_WRONLY | os.O_EXCL)
    except FileExistsError:
        raise InputError(f"{path} exists, and may hold labels. Name another file.") from None
    # Excel reads a CSV file as UTF-8 only if it has a byte order mark.
    with os.fdopen(descriptor, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for number, pair in enumerate(pairs, 1):
            for answer in pair.shown:
                texts = (pair.conversation, pair.expected, answer.text or "")
                writer.writerow([answer.answer_id, number, *map(_cell, texts), ""])


def _cell(text: str) -> str:
    return inert_cell(shortened(printable(text), MAX_CELL_CHARS))


def read_sheet(path: Path, ledger: Ledger, experiment: str, labeller: str | None) -> LabelSheet:
    """Read all of the file's labels, or raise InputError and return none."""
    failed_by_task = _answers_in_ledger(ledger, experiment)
    by_id = {answer_id(task, name): (task, name) for task, arms in failed_by_task.items() for name in arms}
    labels: dict[tuple[str, str], LabelRow] = {}
    blank = 0
    for record in read_records(path, (*COLUMNS, *_LABEL, "task_id", "endpoint")):
        answer = _answer_named(record, by_id, failed_by_task)
        if (accepted := _label(record)) is None:
            blank += 1
        elif answer in labels and labels[answer].accepted != accepted:
            raise record.error("an earlier row gives this answer the opposite label. Keep one of them.")
        else:
            labels[answer] = label_row(*answer, accepted, record.text("labeller", "labeler") or labeller)
    if not labels:
        raise InputError(f"{path} has no labels yet. Write yes or no in its column `accepted`.")
    for task_id in {task_id for task_id, _ in labels}:
        for endpoint, failed in failed_by_task[task_id].items():
            if failed:
                labels.setdefault((task_id, endpoint), label_row(task_id, endpoint, False, labeller))
    return LabelSheet(list(labels.values()), blank)


def _answers_in_ledger(ledger: Ledger, experiment: str) -> dict[str, dict[str, bool]]:
    """Return whether each paired call failed, by task and endpoint."""
    count_paired_tasks(ledger, experiment)
    query = """
        SELECT task_id, endpoint, outcome != 'ok' FROM attempts JOIN tasks USING (task_id)
        WHERE tasks.experiment = ? AND in_pair AND final AND excuse IS NULL
    """
    answers: dict[str, dict[str, bool]] = defaultdict(dict)
    for task_id, endpoint, failed in ledger.connection.execute(query, [experiment]).fetchall():
        answers[task_id][endpoint] = failed
    return dict(answers)


def _answer_named(
    record: Record, by_id: dict[str, tuple[str, str]], arms_by_task: dict[str, dict[str, bool]]
) -> tuple[str, str]:
    unknown = "is not in this experiment's paired sample. Check --config and --experiment"
    if given := record.text("answer_id"):
        if given.strip().lower() not in by_id:
            raise record.bad_value(("answer_id",), unknown)
        return by_id[given.strip().lower()]
    task_id, endpoint = ((record.text(column) or "").strip() for column in ("task_id", "endpoint"))
    if not (task_id and endpoint):
        raise record.error("a label needs an answer_id, or a task_id and an endpoint. Start from --export.")
    if task_id not in arms_by_task:
        raise record.bad_value(("task_id",), unknown)
    if endpoint not in arms_by_task[task_id]:
        raise record.error(
            f"{endpoint!r} did not answer this task. {suggest(endpoint, arms_by_task[task_id])}"
        )
    return task_id, endpoint


def _label(record: Record) -> bool | None:
    if not record.column(*_LABEL):
        raise record.error("there is no column `accepted`. Add it, with yes or no in each row.")
    word = (record.text(*_LABEL) or "").strip().lower()
    return _WORDS[word] if word in _WORDS else record.flag(*_LABEL)
