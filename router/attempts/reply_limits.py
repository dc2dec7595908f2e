"""How much memory and processor time one reply may take."""

import asyncio
import time
from dataclasses import dataclass

FULL_READ_BYTES = 2**14
"""The transport's largest read. A read this large means that the endpoint writes faster than it is read."""
SHADOW_SHARE_OF_LOOP = 0.2


class ReplyTooLargeError(Exception):
    pass


class ShadowThrottle:
    """Slows all shadow streams together, so that clients keep most of the event loop's time."""

    def __init__(self) -> None:
        self._free_at = 0.0

    async def rest(self, busy_since: float) -> None:
        now = time.monotonic()
        self._free_at = max(self._free_at, now) + (now - busy_since) * (1 / SHADOW_SHARE_OF_LOOP - 1)
        await asyncio.sleep(self._free_at - now)


@dataclass(frozen=True)
class ReplyLimits:
    key: str
    """The name of the setting, for the error message."""
    held_bytes: float
    pacer: ShadowThrottle | None = None

    def check(self, held_bytes: int) -> None:
        if held_bytes > self.held_bytes:
            raise ReplyTooLargeError(f"the reply is over server.{self.key}")
