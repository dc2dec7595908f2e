"""The pace of a managed API: given latencies, whatever the load."""

import asyncio
from random import Random

from router.emulator.pacing.generation import EngineOccupancy, Generation
from router.protocols.refusal import RefusalError
from router.settings.emulate import Emulate


class ManagedPacer:
    def __init__(self, emulate: Emulate) -> None:
        self.context_tokens = emulate.context_tokens or 128_000
        self._emulate = emulate
        self._random = Random(f"jitter-{emulate.seed}")
        self._timers: dict[Generation, asyncio.TimerHandle] = {}

    def start(self, generation: Generation) -> None:
        first_at = generation.arrived_at + self._draw_s(self._emulate.ttft_ms)
        self._plan(generation, 1, first_at, self._draw_s(self._emulate.tpot_ms))

    def release(self, generation: Generation) -> None:
        self._timers.pop(generation).cancel()

    def load(self) -> EngineOccupancy:
        return EngineOccupancy(running=len(self._timers))

    def slow_links(self, factor: float) -> None:
        raise RefusalError(
            400, "invalid_fault", "A managed API has no links to degrade. Give it a deployment."
        )

    def forget_prefixes(self) -> None:
        """Do nothing, since the emulated API has no prefix cache."""

    def _draw_s(self, median_ms: float) -> float:
        return median_ms / 1000 / self._emulate.speed * self._random.lognormvariate(0, self._emulate.jitter)

    def _plan(self, generation: Generation, token: int, first_at: float, tpot_s: float) -> None:
        # Every deadline counts from the first token's, so a late wake-up delays no later token.
        self._timers[generation] = asyncio.get_running_loop().call_at(
            first_at + (token - 1) * tpot_s, self._produce, generation, token, first_at, tpot_s
        )

    def _produce(self, generation: Generation, token: int, first_at: float, tpot_s: float) -> None:
        now, last = asyncio.get_running_loop().time(), generation.output_tokens
        due = min(last, max(token, 1 + int((now - first_at) / tpot_s))) if tpot_s else last
        generation.advance(due, now)
        if due < last:
            self._plan(generation, min(last, due + 1 + int(generation.chunk_s / tpot_s)), first_at, tpot_s)
