"""Runs slow work in a thread, so that the keyboard stays responsive."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import duckdb

from models.errors import BreakevenError

Result = TypeVar("Result")

# With one thread, work that was cancelled while queued never starts, and DuckDB's memory limit holds overall.
_THREAD = ThreadPoolExecutor(1, "dashboard")


async def in_thread(work: Callable[..., Result], *arguments: object) -> Result:
    """Run `work` in the background. A failure of the files becomes a BreakevenError, which a screen can
    show."""
    try:
        return await asyncio.get_running_loop().run_in_executor(_THREAD, work, *arguments)
    except (OSError, duckdb.Error) as error:
        raise BreakevenError(f"{error}. Check the path, its permissions and the free disk space.") from None
