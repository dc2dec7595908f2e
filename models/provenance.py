"""Where a figure comes from, and so how far it can be trusted."""

from typing import Literal, get_args

Basis = Literal["measured", "modelled", "emulated", "assumed"]
"""Strongest first. Emulated figures were timed or counted, but on the emulator, so they prove nothing."""


def is_guess(source: str) -> bool:
    """Say whether a price with this source was neither published nor quoted by anyone."""
    return source.startswith("assumed") or source.endswith("estimates")


def quote_advice(systems: str) -> str:
    return f"The price of {systems} is a guess, so get a quote."


def weakest(*bases: Basis) -> Basis:
    """Return the basis of a derived figure, which is that of its weakest input."""
    return max(bases, key=get_args(Basis).index)
