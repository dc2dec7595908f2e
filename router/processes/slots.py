"""Limits on concurrent calls that hold across reloads of the config."""

import asyncio
from collections import deque
from collections.abc import Hashable
from weakref import WeakValueDictionary


class Slots:
    """A semaphore whose limit can change. Waiters are served in order."""

    def __init__(self) -> None:
        self._limit = self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def __len__(self) -> int:
        """Count the calls that are open or waiting."""
        return self._taken + len(self._waiting)

    async def acquire(self, limit: int) -> None:
        """Wait for a slot. The latest caller's limit applies to all."""
        self._limit = limit
        if self._taken < limit and not self._waiting:
            self._taken += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._hand_out()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            elif turn in self._waiting:
                self._waiting.remove(turn)
            raise

    def release(self) -> None:
        self._taken -= 1
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and self._taken < self._limit:
            if not (turn := self._waiting.popleft()).cancelled():
                self._taken += 1
                turn.set_result(None)


_in_use: WeakValueDictionary[Hashable, Slots] = WeakValueDictionary()


def shared_slots(key: Hashable) -> Slots:
    """Return the slots for this key, which the old and the new config's objects then both use."""
    return _in_use.setdefault(key, Slots())
