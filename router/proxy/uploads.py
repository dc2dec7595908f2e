"""Bound the time and the memory that request bodies take, so that stalled uploads cannot exhaust
the router."""

import asyncio
import time
from dataclasses import dataclass

from starlette.types import Message, Receive

from router.protocols.refusal import RefusalError
from router.settings.server import Server

ALWAYS_TAKEN_BYTES = 2**17
"""A body this small is never refused. The connection's own buffers hold as much."""
LARGE_BYTES = 2**20
LARGE_SHARE = 0.75
"""Large bodies may fill only this share of the limit, which leaves room for ordinary prompts."""


@dataclass
class BodyMemory:
    """The bytes of one process's request bodies that count against its limit."""

    held_bytes: int = 0


class Upload:
    """Wraps ASGI's `receive` for one request. It raises RefusalError when a limit is passed."""

    def __init__(self, receive: Receive, memory: BodyMemory, server: Server) -> None:
        self._receive, self._memory, self._server = receive, memory, server
        self._deadline = time.monotonic() + server.body_timeout_s
        self._held_bytes = 0
        self._ended = False
        self.streamed = False
        """Whether the body is passed on as it comes. It then holds no memory, and only a pause is timed."""

    async def receive(self) -> Message:
        if self._ended:
            return await self._receive()
        limit_s = self._server.body_timeout_s
        try:
            async with asyncio.timeout(limit_s if self.streamed else self._deadline - time.monotonic()):
                message = await self._receive()
        except TimeoutError:
            text = (
                f"the body did not arrive in {limit_s:g} s. Send it faster, or raise server.body_timeout_s."
            )
            raise RefusalError(408, "request_timeout", text, {"connection": "close"}) from None
        self._ended = not message.get("more_body", False)
        if not self.streamed:
            self._hold(len(message.get("body", b"")))
        # An ordinary body counts only while it arrives, or many slow answers would shut clients out.
        if self._ended and self._held_bytes <= LARGE_BYTES:
            self.release()
        return message

    def release(self) -> None:
        self._memory.held_bytes -= self._held_bytes
        self._held_bytes = 0

    def _hold(self, size_bytes: int) -> None:
        self._held_bytes += size_bytes
        self._memory.held_bytes += size_bytes
        limit_bytes = self._server.body_memory_mib * 2**20 / self._server.workers
        limit_bytes *= LARGE_SHARE if self._held_bytes > LARGE_BYTES else 1
        # One body always fits, since server.max_body_mib limits it.
        if ALWAYS_TAKEN_BYTES < self._held_bytes < self._memory.held_bytes > limit_bytes:
            self.release()
            text = "other requests fill the router's memory. Send it again, or raise server.body_memory_mib."
            raise RefusalError(503, "overloaded", text, {"retry-after": "1"})
