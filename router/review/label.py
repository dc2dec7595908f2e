"""Draw random pairs for a person to label, with nothing to show which arm wrote which answer."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b

from router.checks.check_input import as_text
from router.checks.rubric import conversation, spelt_out
from router.ledger.reader import Ledger
from router.ledger.schema.rows import LabelRow
from router.protocols.reply import Reply
from router.review.stored_tasks import StoredTask, count_paired_tasks, stored_tasks
from router.settings.settings import Settings


@dataclass(frozen=True)
class BlindAnswer:
    answer_id: str
    endpoint: str
    text: str | None
    """None if the call failed. That counts as a rejection, so nobody is asked about it."""


@dataclass(frozen=True)
class BlindPair:
    """One task with the answers of the baseline and every candidate, in a random order."""

    task_id: str
    conversation: str
    expected: str
    answers: tuple[BlindAnswer, ...]

    @property
    def shown(self) -> list[BlindAnswer]:
        return [answer for answer in self.answers if answer.text is not None]

    def rows(self, accepted: Mapping[str, bool], labeller: str | None) -> list[LabelRow]:
        """Build the label rows. `accepted` gives the label of each answer that was shown, by endpoint."""
        failed = {answer.endpoint: False for answer in self.answers if answer.text is None}
        return [label_row(self.task_id, *each, labeller) for each in (failed | dict(accepted)).items()]


def label_row(task_id: str, endpoint: str, accepted: bool, labeller: str | None) -> LabelRow:
    return LabelRow(
        task_id=task_id, endpoint=endpoint, written_at=time.time(), accepted=accepted, labeller=labeller
    )


def answer_id(task_id: str, endpoint: str) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return "r" + blake2b(f"{task_id} {endpoint}".encode(), digest_size=6).hexdigest()


def unlabelled_pairs(ledger: Ledger, settings: Settings, experiment: str) -> Iterator[BlindPair]:
    """Yield unlabelled pairs from those that the verdict counts, whatever their grades, to avoid a bias."""
    count_paired_tasks(ledger, experiment)
    labelled = set(ledger.connection.execute("SELECT task_id, endpoint FROM labels").fetchall())
    chosen = settings.experiments[experiment]
    for task in stored_tasks(ledger, settings, experiment):
        pair = _blind(task, chosen.baseline, chosen.candidates)
        if pair and any((task.task_id, answer.endpoint) not in labelled for answer in pair.answers):
            yield pair


def _blind(task: StoredTask, baseline: str, candidates: tuple[str, ...]) -> BlindPair | None:
    replies = {
        answer.endpoint: answer.reply
        for answer in task.answers
        if answer.endpoint in (baseline, *candidates) and answer.reply and answer.accepted is not None
    }
    if task.request is None or baseline not in replies or len(replies) < 2:
        return None
    answers = [
        BlindAnswer(answer_id(task.task_id, name), name, _text(reply)) for name, reply in replies.items()
    ]
    return BlindPair(
        task_id=task.task_id,
        conversation=conversation(task.request),
        expected="" if task.expected is None else as_text(task.expected),
        answers=tuple(sorted(answers, key=lambda answer: answer.answer_id)),
    )


def _text(reply: Reply) -> str | None:
    if reply.error:
        return None
    # Some engines start every answer with a space, which would give them away.
    text = spelt_out(reply).strip() or "[empty]"
    return f"{text}\n[cut off by the token limit]" if reply.finish_reason == "length" else text
