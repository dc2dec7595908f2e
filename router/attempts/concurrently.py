"""Several copies of one loop, which share out the work between them."""

import asyncio
from collections.abc import Callable, Coroutine


async def run_concurrently(work: Callable[[], Coroutine[object, object, None]], copies: int) -> None:
    """The first failure is raised as it is, once the other copies have been cancelled and have ended."""
    workers = [asyncio.create_task(work()) for _ in range(copies)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
