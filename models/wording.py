"""Figures as a sentence gives them: rounded to what the evidence can bear."""

import math

from models.interval import Interval


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def brief(value: float, digits: int = 3) -> str:
    """At most `digits` significant digits, thousands separated: 1,300 where `.3g` would give 1.3e+03."""
    return f"{rounded(value, digits):,.15g}"


def about(value: float, digits: int = 2) -> str:
    if value == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(0, decimals)}f}"


def dollars(value: float, digits: int = 2) -> str:
    amount = about(abs(value), digits)
    return f"{'-' if value < 0 else ''}${amount}{'0' if amount[-2:-1] == '.' else ''}"


def points(difference: Interval) -> str:
    value, low, high = (f"{end * 100:+z.1f}" for end in (difference.value, difference.low, difference.high))
    return f"{value} points ({low} to {high})"


def times(ratio: Interval, what: str = "the API's") -> str:
    return f"{about(ratio.value, 3)} times {what} ({about(ratio.low, 3)} to {about(ratio.high, 3)})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def clause(sentence: str) -> str:
    """A sentence that starts with an ordinary word, made fit to follow a colon or a semicolon."""
    return sentence[:1].lower() + sentence[1:].removesuffix(".")


def span(hours: float) -> str:
    if hours < 1:
        return counted(math.ceil(hours * 60), "minute")
    return counted(math.ceil(hours), "hour") if hours < 72 else f"{about(hours / 24)} days"
