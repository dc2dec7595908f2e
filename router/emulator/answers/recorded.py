"""Answers that a real model once gave, looked up by prompt."""

import unicodedata
from pathlib import Path

from models.errors import InputError, suggest
from router.emulator.answers.answer import EmulatedAnswer, answer_of
from router.files.record import shown
from router.files.records import read_records
from router.protocols.refusal import RefusalError
from router.protocols.request import Request


class RecordedAnswers:
    def __init__(self, path: Path, prompt_column: str, answer_column: str) -> None:
        self._name = path.name
        self._answers: dict[str, str] = {}
        columns = {"prompt_column": prompt_column, "answer_column": answer_column}
        for record in read_records(path, columns.values()):
            for key, column in columns.items():
                if not record.column(column):
                    remedy = suggest(column, record.columns.names)
                    raise record.error(f"there is no column {column!r}. Name it with `{key}`. {remedy}")
            if (prompt := record.text(prompt_column)) is None:
                raise record.missing(prompt_column)
            answer = record.text(answer_column) or ""
            if self._answers.setdefault(_key(prompt), answer) != answer:
                raise record.error("an earlier row answers this prompt differently. Keep one of them.")
        if not self._answers:
            raise InputError(f"{path} holds no answers. Is it the right file?")

    async def answer(self, request: Request) -> EmulatedAnswer:
        text = self._answers.get(_key(request.last_user_text))
        if text is None:
            # 404, because the fault lies with the set-up and must not count against the model.
            message = f"{self._name} has no answer to the prompt {shown(request.last_user_text)}. Record one."
            raise RefusalError(404, "unknown_prompt", message)
        return answer_of(text)


def _key(prompt: str) -> str:
    """Normalise a prompt, since saving a file can change its line ends, padding and accents."""
    return unicodedata.normalize("NFC", " ".join(prompt.split()))
