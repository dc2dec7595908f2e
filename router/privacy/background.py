"""Scrub in child processes, because a pattern holds the GIL for as long as it runs."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.json import encode

from router.privacy.scrubber import Scrubber
from router.processes.resident import ResidentChild

LONG_BYTES = 2**16

_children = threading.local()
# A short request never queues behind a long one, nor a client behind a copy. Each process starts on demand.
_QUEUES = {
    (urgent, long): ThreadPoolExecutor(1, thread_name_prefix="scrubber")
    for urgent in (False, True)
    for long in (False, True)
}


def cpu_limit_s(size_bytes: int) -> float:
    """Return the processor time that scrubbing may take: 10 seconds, and 10 more for each MiB."""
    return 10 + 10 * size_bytes / 2**20


async def scrub_in_background(scrubber: Scrubber, document: Any) -> Any:
    """Return the scrubbed JSON value, or the same object if nothing needs scrubbing."""
    encoded = encode(document)
    return (
        await scrub_in_child(scrubber, document, len(encoded)) if scrubber.could_change(encoded) else document
    )


async def scrub_in_child(scrubber: Scrubber, document: Any, size_bytes: int, *, urgent: bool = False) -> Any:
    """`urgent` means that a client is waiting. Raises ChildError if the patterns take too long."""
    queue = _QUEUES[urgent, size_bytes > LONG_BYTES]
    return await asyncio.wrap_future(queue.submit(_scrub, scrubber, document, size_bytes))


def _scrub(scrubber: Scrubber, document: Any, size_bytes: int) -> Any:
    if not hasattr(_children, "child"):
        _children.child = ResidentChild()
    return _children.child.call(cpu_limit_s(size_bytes), scrubber.document, document)
