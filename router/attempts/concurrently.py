"""Several copies of one loop, which share out the work between them."""

import asyncio
from collections.abc import Callable, Coroutine


async def run_concurrently(work: Callable[[], Coroutine[object, object, None]], copies: int) -> None:
    """Run copies of `work`. The first failure cancels the others, and is raised once they have ended."""
    workers = [asyncio.create_task(work()) for _ in range(copies)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
