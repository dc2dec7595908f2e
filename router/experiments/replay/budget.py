"""Reserve money before each task starts, so that the tasks in flight cannot overspend together."""

import asyncio


class ReplayBudget:
    def __init__(self, left_usd: float, overrun: float | None) -> None:
        self.spent_usd = 0.0
        self._limit_usd = left_usd
        self._held_usd, self._holders = 0.0, 0
        self._overrun = overrun
        """The most that a task has cost over its estimate. None until one has been paid for."""
        self._released = asyncio.Event()

    async def hold(self, estimate_usd: float) -> float | None:
        """Reserve a task's cost and return the amount, or None if it cannot fit. It may wait for others to
        end."""
        while True:
            needed_usd = estimate_usd * (self._overrun or 1)
            fits = self.spent_usd + self._held_usd + needed_usd <= self._limit_usd or not needed_usd
            # The first paid task goes alone: it shows how far estimates can be trusted.
            if fits and (self._overrun is not None or not self._held_usd):
                self._held_usd += needed_usd
                self._holders += 1
                return needed_usd
            if not self._holders:
                return None
            self._released.clear()
            await self._released.wait()

    def release(self, held_usd: float, estimate_usd: float, spent_usd: float) -> None:
        self._holders -= 1
        self._held_usd = max(0.0, self._held_usd - held_usd) if self._holders else 0.0
        self.spent_usd += spent_usd
        if estimate_usd:
            self._overrun = max(self._overrun or 1, spent_usd / estimate_usd)
        self._released.set()
