"""Find the rate at which a test stops passing, with few tests, since each takes minutes."""

import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple


class Knee(NamedTuple):
    """The two rates between which capacity lies."""

    passed: float
    """The highest rate that passed. Zero where even the floor failed."""
    failed: float | None
    """The lowest rate above it that failed. None where even the ceiling passed."""


async def find_knee(
    passes: Callable[[float], Awaitable[bool]],
    *,
    start: float,
    stride: float,
    precision: float,
    floor: float,
    ceiling: float,
) -> Knee:
    """Step up or down until one rate has passed and one has failed, then bisect between them.

    `stride` and `precision` are ratios between rates. The stride grows with each step, up to a doubling.
    """
    passed, failed, rate = 0.0, math.inf, min(max(start, floor), ceiling)
    while True:
        if await passes(rate):
            passed = rate
        else:
            failed = rate
        if passed >= ceiling:
            return Knee(passed, None)
        if not passed and failed <= floor:
            return Knee(0.0, failed)
        if passed and failed < math.inf:
            if failed <= passed * precision * (1 + 1e-9):
                return Knee(passed, failed)
            rate = math.sqrt(passed * failed)
        else:
            rate = min(passed * stride, ceiling) if passed else max(failed / stride, floor)
            stride = min(2, stride**2)
