"""Numbers and phrases for sentences. Every number that is shown is written by `about`."""

import math
from collections.abc import Sequence

from models.interval import Interval


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def about(value: float, digits: int = 2) -> str:
    """Write a number to `digits` significant digits, with thousands separated and never an exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{value:zg}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(0, decimals)}f}"


def significant(value: float, digits: int = 3) -> str:
    """Write a number as `about` does, but keep every digit before the point, as a table should."""
    return about(value, max(digits, len(str(int(abs(value))).lstrip("0"))))


def brief(value: float, digits: int = 3) -> str:
    """Write a number as `about` does, without zeros at the end of its decimals."""
    return without_trailing_zeros(about(value, digits))


def without_trailing_zeros(number: str) -> str:
    return number.rstrip("0").removesuffix(".") if "." in number else number


def dollars(value: float, digits: int = 2) -> str:
    """Write an amount to `digits` significant digits, with both digits of its cents if it has any."""
    amount = about(abs(value), digits)
    return f"{'-' if value < 0 else ''}${amount}{'0' if amount[-2:-1] == '.' else ''}"


def points(difference: Interval) -> str:
    """Write a difference between two shares, and its interval, in percentage points."""
    value, low, high = (f"{end * 100:+z.1f}" for end in (difference.value, difference.low, difference.high))
    return f"{value} points ({low} to {high})"


def times(ratio: Interval, what: str = "the API's") -> str:
    """Write a cost ratio and its interval."""
    low, high = about(ratio.low, 3), about(ratio.high, 3)
    return f"{about(ratio.value, 3)} times {what}" + f" ({low} to {high})" * (low != high)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def clause(sentence: str) -> str:
    """Make a sentence that starts with an ordinary word fit to follow a colon or a semicolon."""
    return sentence[:1].lower() + sentence[1:].removesuffix(".")


def span(hours: float) -> str:
    """Write a length of time in minutes, hours or days."""
    if hours < 1:
        return counted(math.ceil(hours * 60), "minute")
    return counted(math.ceil(hours), "hour") if hours < 72 else f"{about(hours / 24)} days"


def percent(share: float) -> str:
    """Write a share as a whole percentage, which is 0% or 100% only if it is exactly so."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def short_model(model: str | None) -> str:
    """Name a model without its publisher."""
    return (model or "").rpartition("/")[2]


def listed(items: Sequence[str], joint: str = "and") -> str:
    """Join items as in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {joint} {last}" if others else last
