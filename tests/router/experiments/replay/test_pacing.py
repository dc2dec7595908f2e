import asyncio
import time

import pytest

from router.experiments.replay.caller import Pace


@pytest.mark.parametrize("limits", [(1200, None), (None, 120_000)])
async def test_calls_come_no_faster_than_the_limit(limits):
    pace, began = Pace(*limits), time.monotonic()
    await asyncio.gather(*(pace.wait(100, asyncio.Event()) for _ in range(5)))
    assert time.monotonic() - began >= 4 * 0.05
