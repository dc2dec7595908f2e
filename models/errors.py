"""Failures that a person can act on. Every message names the place and the remedy.

BreakevenError      something failed although the input was good: exit status 1
  InputError        a file, flag or setting is wrong: exit status 2
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class BreakevenError(Exception):
    exit_status = 1


class InputError(BreakevenError):
    exit_status = 2


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the remedy for an unknown name: the closest known name, or else a list to choose from."""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    if not by_lower_case:
        return "None is defined."
    parts = re.findall(r"[a-z]+|[\d.]+", name.lower())
    holding = [known for lower, known in by_lower_case.items() if all(part in lower for part in parts)]
    names = holding or list(by_lower_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
