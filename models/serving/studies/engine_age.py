"""How old the engine of a published benchmark was. Kernels for mixtures of experts get faster every month."""

import re
from bisect import bisect_right

from models.serving.deployment import Engine

Version = tuple[int, ...]

CURRENT_MONTH = (2026, 5)
"""The fitted constants describe the releases of this month, the last that the measurements cover well."""
MOST_MONTHS = 10
_FIRST_OVERLAPPING: dict[Engine, Version] = {"vllm": (0, 8), "sglang": (0, 4), "trtllm": (0, 14), "atom": ()}
_MONTHS_OLD: dict[Engine, dict[Version, int]] = {
    "vllm": {(0, 10): 8, (0, 11): 7, (0, 12): 5, (0, 14): 4, (0, 15): 3, (0, 17): 2, (0, 19): 1, (0, 21): 0},
    "sglang": {
        (0, 5, 1): 9,
        (0, 5, 2): 8,
        (0, 5, 4): 7,
        (0, 5, 6): 5,
        (0, 5, 8): 4,
        (0, 5, 9): 3,
        (0, 5, 10): 1,
        (0, 5, 11): 0,
    },
    "trtllm": {(1, 0): 9, (1, 1): 8, (1, 2): 4, (1, 3): 0},
    "atom": {(): 0},
}
"""Roughly how many months before `CURRENT_MONTH` each release came out."""


def _numbers(version: str) -> Version:
    found = re.match(r"v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?", version)
    return tuple(int(part or 0) for part in found.groups()) if found else ()


def is_early(engine: Engine, version: str) -> bool:
    """Whether the release is from 2024 or before, when engines scheduled between steps instead of in them."""
    numbers = _numbers(version)
    return numbers < _FIRST_OVERLAPPING[engine] if numbers else version.startswith(("2023", "2024"))


def months_old(engine: Engine, version: str, date: str) -> int:
    """The age of a run's engine by its version, or else by the run's date. With neither it is current."""
    if numbers := _numbers(version):
        ages = _MONTHS_OLD[engine]
        return [MOST_MONTHS, *ages.values()][bisect_right(list(ages), numbers)]
    if not (dated := re.match(r"(20\d\d)(?:-(\d\d))?", date or version)):
        return 0
    months = 12 * (CURRENT_MONTH[0] - int(dated[1])) + CURRENT_MONTH[1] - int(dated[2] or 6)
    return min(max(0, months), MOST_MONTHS)
