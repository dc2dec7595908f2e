"""How deeply a decoded JSON value is nested."""

from gc import get_referents
from typing import Any


def nests_deeper_than(value: Any, levels: int) -> bool:
    level = [value]
    for _ in range(levels):
        # This lists the members of every list and dict, several times faster than a loop in Python.
        if not (level := get_referents(*level)):
            return False
    return any(isinstance(each, dict | list) for each in level)
