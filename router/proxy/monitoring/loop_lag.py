"""Measure how late the event loop runs, because that delay is part of every latency that the router
records."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Callable
from operator import itemgetter

EVERY_S = 0.1
MAX_PEAKS = 1000


class LoopLag:
    def __init__(self) -> None:
        # These are (time, lag) pairs. A sample is dropped once a later one is at least as large.
        self._peaks: list[tuple[float, float]] = []
        self._due_at = float("inf")

    async def watch(self, observe: Callable[[float], None]) -> None:
        while True:
            self._due_at = time.monotonic() + EVERY_S
            await asyncio.sleep(EVERY_S)
            now = time.monotonic()
            lag_s = max(0.0, now - self._due_at)
            observe(lag_s)
            while self._peaks and self._peaks[-1][1] <= lag_s:
                self._peaks.pop()
            self._peaks.append((now, lag_s))
            del self._peaks[:-MAX_PEAKS]

    def worst_ms(self, since: float) -> float | None:
        """Return the worst lag since that monotonic time, or the latest sample if none has been taken
        since."""
        if not self._peaks:
            return None
        first = min(bisect_left(self._peaks, since, key=itemgetter(0)), len(self._peaks) - 1)
        return round(max(self._peaks[first][1], time.monotonic() - self._due_at) * 1000, 1)
