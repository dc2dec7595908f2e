"""One reply in progress: a pacer says when its tokens exist, and the HTTP handler waits for them."""

import asyncio
import math
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Protocol

from router.protocols.refusal import RefusalError


@dataclass(eq=False)
class Generation:
    prompt: str
    input_tokens: int
    output_tokens: int
    arrived_at: float
    chunk_s: float
    cached_tokens: int = 0
    produced: int = 0
    broken: bool = False
    _woken_at: float = -math.inf
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def advance(self, produced: int, now: float) -> None:
        self.produced = produced
        if produced == self.output_tokens or now - self._woken_at >= self.chunk_s:
            self._woken_at = now
            self._changed.set()

    def break_off(self) -> None:
        self.broken = True
        self._changed.set()

    async def spans(self) -> AsyncIterator[tuple[int, int]]:
        """Yield ranges of tokens as they fall due. A reader that is late gets them as one range."""
        sent = 0
        while sent < self.output_tokens:
            await self._changed.wait()
            self._changed.clear()
            if self.broken:
                raise RefusalError(503, "worker_stopped", "The emulated worker stopped during this request.")
            start, sent = sent, self.produced
            yield start, sent


@dataclass(frozen=True)
class EngineOccupancy:
    running: int
    waiting: int = 0
    kv_share: float | None = None


class Pacer(Protocol):
    context_tokens: int

    def start(self, generation: Generation) -> None: ...

    def release(self, generation: Generation) -> None:
        """Forget a generation that has finished or whose client has gone."""

    def load(self) -> EngineOccupancy: ...

    def slow_links(self, factor: float) -> None: ...

    def forget_prefixes(self) -> None: ...
