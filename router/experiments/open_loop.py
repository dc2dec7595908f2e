"""Send on a schedule, whether or not earlier requests have come back, as independent users do."""

import asyncio
import itertools
import math
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

MAX_IN_FLIGHT = 4096
_NOTICE_STOP_S = 0.25


def steady_times(rate_per_s: float) -> Iterator[float]:
    return (number / rate_per_s for number in itertools.count())


def random_times(rate_per_s: float, seed: int = 0, per_round: int = 16) -> Iterator[float]:
    """Send times with exponential gaps, as in a Poisson process.

    Each round of gaps takes one from every slice of the distribution and is scaled to the mean, so that a
    short run still offers the rate asked for. Bursts longer than a round are lost.
    """
    draw, at_s = random.Random(seed), 0.0
    while True:
        gaps = [-math.log(1 - (each + draw.random()) / per_round) for each in range(per_round)]
        draw.shuffle(gaps)
        scale = per_round / rate_per_s / sum(gaps)
        for gap in gaps:
            yield at_s
            at_s += gap * scale


async def run_open_loop(
    schedule: Iterable[tuple[float, Item]],
    send: Callable[[Item], Awaitable[object]],
    *,
    max_in_flight: int = MAX_IN_FLIGHT,
    stop: asyncio.Event | None = None,
) -> None:
    """Call `send(item)` at each (seconds from now, item), and return once all have ended.

    Setting `stop` ends the schedule early. If `send` raises, the rest are cancelled and that is raised.
    """
    slots, started = asyncio.Semaphore(max_in_flight), time.perf_counter()

    async def one(item: Item) -> None:
        try:
            await send(item)
        finally:
            slots.release()

    try:
        async with asyncio.TaskGroup() as group:
            for due_s, item in schedule:
                await _sleep_until(started + due_s, stop)
                if stop and stop.is_set():
                    break
                await slots.acquire()
                group.create_task(one(item))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _sleep_until(moment: float, stop: asyncio.Event | None) -> None:
    """Sleep until this moment or a stop. It yields even when behind schedule, so that replies are still
    read."""
    while (delay_s := moment - time.perf_counter()) > _NOTICE_STOP_S and not (stop and stop.is_set()):
        await asyncio.sleep(_NOTICE_STOP_S)
    await asyncio.sleep(0 if stop and stop.is_set() else max(0, delay_s))
