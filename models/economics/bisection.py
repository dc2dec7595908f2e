"""Find the value at which a condition changes."""

import math
from collections.abc import Callable


def boundary(holds: Callable[[float], bool], start: float, end: float, rel_tol: float = 1e-4) -> float:
    """Bisect for the first value on the way to `end` at which `holds` differs from what it is at `start`."""
    at_start = holds(start)
    for _ in range(60):
        if math.isclose(start, end, rel_tol=rel_tol):
            break
        middle = (start + end) / 2
        start, end = (middle, end) if holds(middle) == at_start else (start, middle)
    return end
