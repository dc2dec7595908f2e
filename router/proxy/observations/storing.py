"""Wait for rows to reach the disk, so that a sender is acknowledged only what is stored."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from models.errors import BreakevenError
from router.protocols.refusal import RefusalError

PATIENCE_S = 30

Result = TypeVar("Result")

_THREADS = ThreadPoolExecutor(8, thread_name_prefix="storing")


async def stored_by(store: Callable[[], Result]) -> Result:
    """Run `store` in a thread. If it fails, raise the 503 that makes a sender try again."""
    try:
        return await asyncio.wait_for(asyncio.wrap_future(_THREADS.submit(store)), PATIENCE_S)
    except (OSError, BreakevenError) as error:
        cause = str(error).rstrip(".") or f"it gave no answer in {PATIENCE_S} s"
        message = f"the ledger cannot be written ({cause}). Check its disk, and send the request again."
        raise RefusalError(503, "ledger_unavailable", message, {"retry-after": "5"}) from None
