"""Keep the ledger's rollup current while the router writes, so that a verdict finds little left to do.

The work is done in a child process of low priority. It only fills a cache, so it may be killed at any point.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from models.errors import BreakevenError
from router.ledger.storage.location import locate
from router.processes.child import exit_with_parent, start_child
from router.settings.settings import Settings

LOOK_EVERY_S = 60
WORTH_FOLDING_BYTES = 2**20
"""A verdict reads less than this as quickly as it reads the rollup."""
SHARE_OF_TIME = 0.05
"""The most of the time for which the child may be running."""
_NICENESS = 10


async def keep_rollup_current(load: Callable[[], Settings]) -> None:
    """Refresh the rollup whenever enough has been sealed since the last time, until cancelled.

    The config is read afresh, since the next verdict will use the file as it is by then.
    """
    folded_bytes = 0
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        # The next verdict reports a broken config or disk, and does this work itself.
        with suppress(OSError, BreakevenError):
            settings = await asyncio.to_thread(load)
            sealed_bytes = await asyncio.to_thread(_sealed_bytes, locate(settings).segments)
            if abs(sealed_bytes - folded_bytes) >= WORTH_FOLDING_BYTES:
                began = time.monotonic()
                await refresh_in_child(settings)
                folded_bytes = sealed_bytes
                await asyncio.sleep((time.monotonic() - began) * (1 / SHARE_OF_TIME - 1))


async def refresh_in_child(settings: Settings) -> None:
    with start_child(__name__, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdin is not None
            pickle.dump(settings, child.stdin)
            child.stdin.flush()
            while child.poll() is None:
                await asyncio.sleep(0.2)
        finally:
            child.kill()


def _sealed_bytes(segments: Path) -> int:
    return sum(
        path.stat().st_size for table in ("tasks", "attempts") for path in segments.glob(f"{table}/*/*")
    )


def _refresh(settings: Settings) -> None:
    """Reach each verdict, which stores the new rows, their summaries and the simulated capacities."""
    from router.evidence.decide import decide_experiment

    for name in settings.experiments:
        decide_experiment(settings, name)


if __name__ == "__main__":
    os.nice(_NICENESS)
    order = pickle.load(sys.stdin.buffer)
    exit_with_parent()
    _refresh(order)
