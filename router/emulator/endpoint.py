"""One emulated endpoint: what it answers, how fast, and what is wrong with it at the moment."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from random import Random

from pydantic import ValidationError

from router.emulator.answers.answer import EmulatedAnswer, Source
from router.emulator.answers.generated import Generated
from router.emulator.faults import Faults
from router.emulator.metrics import EngineMetrics
from router.emulator.pacing.generation import Generation, Pacer
from router.emulator.pacing.rate_limit import RateLimits
from router.emulator.request import EmulatedRequest
from router.protocols.refusal import RefusalError
from router.settings.emulate import Emulate


class EmulatedEndpoint:
    def __init__(self, model: str, emulate: Emulate, source: Source, pacer: Pacer) -> None:
        self.model, self.faults = model, Faults()
        self.context_tokens = pacer.context_tokens
        self.now = asyncio.get_running_loop().time
        self._emulate, self._source, self._pacer = emulate, source, pacer
        self._limits, self._metrics = RateLimits(emulate), EngineMetrics(model)
        self._random = Random(f"errors-{emulate.seed}")
        self._in_flight: set[Generation] = set()
        self._serves_from = -math.inf

    def require_running(self) -> None:
        if self.faults.stopped or self.now() < self._serves_from:
            state = "stopped" if self.faults.stopped else "restarting"
            raise RefusalError(503, f"worker_{state}", f"The emulated worker is {state}.")

    async def answer(self, emulated: EmulatedRequest) -> EmulatedAnswer:
        request = emulated.request
        self.require_running()
        if request.model not in (None, self.model):
            message = f"The model {request.model!r} is not served here. Ask for {self.model!r}."
            raise RefusalError(404, "model_not_found", message)
        self._require_room(request.estimated_input_tokens, request.max_output_tokens or 1)
        self._limits.take(request.estimated_input_tokens + (request.max_output_tokens or 0), self.now())
        if self._random.random() < self._emulate.error_rate:
            raise RefusalError(
                500, "emulated_error", "The emulator failed this request, by its `error_rate`."
            )
        answer = await self._source.answer(request)
        self.require_running()
        input_tokens = answer.reported_input_tokens or request.estimated_input_tokens
        self._require_room(input_tokens, request.max_output_tokens or 1)
        return answer.fitted(emulated, self.context_tokens - input_tokens)

    @contextmanager
    def generating(self, emulated: EmulatedRequest, answer: EmulatedAnswer) -> Iterator[Generation]:
        """Generate the answer's tokens. Leaving the block for any reason frees the request's slot."""
        input_tokens = answer.reported_input_tokens or emulated.request.estimated_input_tokens
        chunk_s = self._emulate.chunk_ms / 1000
        generation = Generation(emulated.prefix_text, input_tokens, answer.tokens, self.now(), chunk_s)
        self._pacer.start(generation)
        self._in_flight.add(generation)
        try:
            yield generation
        finally:
            self._in_flight.remove(generation)
            self._pacer.release(generation)

    async def spans(self, generation: Generation) -> AsyncIterator[tuple[int, int]]:
        async for start, end in generation.spans():
            self._metrics.count(generation, start, end, self.now())
            yield start, end

    def metrics_text(self) -> bytes:
        return self._metrics.text(self._pacer.load())

    def change_faults(self, body: bytes) -> None:
        faults = self.faults.model_copy(update=_named_faults(body))
        if faults.accuracy is not None and not isinstance(self._source, Generated):
            message = "Only generated answers have an accuracy to change, and this endpoint's are real."
            raise RefusalError(400, "invalid_fault", message)
        if faults.link_slowdown != self.faults.link_slowdown:
            self._pacer.slow_links(faults.link_slowdown)
        if isinstance(self._source, Generated):
            self._source.forced_accuracy = faults.accuracy
        if faults.stopped:
            self._pacer.forget_prefixes()
            for generation in self._in_flight:
                generation.break_off()
        elif self.faults.stopped:
            self._serves_from = self.now() + self._emulate.restart_s / self._emulate.speed
        self.faults = faults

    def _require_room(self, input_tokens: int, output_tokens: int) -> None:
        if input_tokens + output_tokens > self.context_tokens:
            message = (
                f"This model's maximum context length is {self.context_tokens} tokens, but the request needs "
                f"{input_tokens} for its prompt and {output_tokens} for its answer. Shorten one of them."
            )
            raise RefusalError(400, "context_length_exceeded", message)


def _named_faults(body: bytes) -> dict[str, object]:
    try:
        return Faults.model_validate_json(body).model_dump(exclude_unset=True)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "The body"
        message = f"{place}: {problem['msg']}. The faults are {', '.join(Faults.model_fields)}."
        raise RefusalError(400, "invalid_fault", message) from None
