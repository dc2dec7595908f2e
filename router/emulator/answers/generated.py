"""Synthetic answers. A set share of the demo's tasks are answered right, and any other prompt gets filler."""

from models.errors import InputError, suggest
from router.attempts.task import uniform
from router.emulator.answers.answer import EmulatedAnswer, answer_of, filler
from router.emulator.answers.demo_tasks import TAGS, recognise
from router.protocols.request import Request
from router.settings.emulate import Emulate

DEFAULT_FILLER_TOKENS = 64
SHARED_DIFFICULTY = 0.9
"""How often a task is as hard for one model as for any other. Real models, too, miss the same tasks."""


class Generated:
    def __init__(self, emulate: Emulate, weights: str) -> None:
        for tag in emulate.accuracy_by_tag.keys() - set(TAGS):
            raise InputError(f"accuracy_by_tag: the demo has no {tag!r} tasks. {suggest(tag, TAGS)}")
        self._emulate, self._weights = emulate, weights
        self.forced_accuracy: float | None = None

    async def answer(self, request: Request) -> EmulatedAnswer:
        if task := recognise(request.last_user_text):
            accuracy = self.forced_accuracy
            if accuracy is None:
                accuracy = self._emulate.accuracy_by_tag.get(task.tag, self._emulate.accuracy)
            return answer_of(task.answer(correct=self._difficulty(task.prompt) < accuracy))
        if self._emulate.output_tokens or not request.max_output_tokens:
            return filler(self._emulate.output_tokens or DEFAULT_FILLER_TOKENS, "stop")
        return filler(request.max_output_tokens, "length")

    def _difficulty(self, prompt: str) -> float:
        """Draw a number from 0 to 1 that is the same for these weights on any hardware."""
        shared = uniform(f"shared\n{self._weights}\n{prompt}") < SHARED_DIFFICULTY
        return uniform(f"difficulty\n{'' if shared else self._weights}\n{prompt}")
