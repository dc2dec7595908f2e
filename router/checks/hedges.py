"""Tell whether an answer commits to a value, or denies it, or offers another beside it.

Each test looks only at a few characters on either side, so a long answer takes linear time.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

PERHAPS = r"maybe|perhaps|possibly|alternatively|vielleicht|peut-être|quizás?|talvez"
"""The words that bring in a second answer of any kind."""
NEARBY_CHARS = 60
# Two numbers in different units that are closer than this are two guesses, and not one amount converted.
_LEAST_CONVERSION = Fraction(3, 2)

_MARKUP = re.compile(r"""\\(?:text|textbf|mathrm|boxed)\b|\\[ ,;!]|[*_`"'“”«»「」\\{}()\[\]]""")
_CURRENCY = r"[$€£¥₹]"
_OR = r"\b(?:or|oder|ou|oppure|или|lub|albo|veya|eller|atau|hoặc|या|أو)(?!\w)|或者?|还是|または|또는|혹은"
# These two stand before a second number, as in "or even 80", but also before a choice that is the only one.
_PERHAPS = rf"(?:{PERHAPS}|probably|even)"
_DENIED = re.compile(
    r"(?:\b(?:not|cannot|never|(?:is|are|was|were|ca|wo|does|could|would)n\u2019?t"
    r"|nicht|pas|no es|não é|non è|не)(?: be| equal to| equal| an?)? |不是 ?)"
    rf"{_CURRENCY}? ?$"
)
_ALTERNATIVE = re.compile(
    rf"(?P<unit>[^\d.!?:;=\n]{{0,30}}?)(?:{_OR}|\bo\b|か|,? (?={_PERHAPS})|\b(?:could|might) also be)"
    rf"[ ,]*+(?:{_PERHAPS} ?)*+(?P<about>about|approximately|roughly|around|~|≈)? ?{_CURRENCY}?"
)
_RANGE = re.compile(rf"[%°$€]?(?P<joint> ?[-\u2013~\u301c\uff5e] ?| (?:to|bis|à|до) | ?[到至] ?){_CURRENCY}?")
_CHANGE = re.compile(
    r"\b(?:from|by|von|de|от|add|adds|adding|added|round|rounds|rounding|rounded|ratio(?: of| is)?) $|从 ?$"
)
_SPREAD = re.compile(r"\b(?:rang(?:e|es|ing)|var(?:y|ies)|anywhere|somewhere) from $")
_BETWEEN = re.compile(r"\b(?:between|zwischen|entre|tra|fra|между) $")
_AND = re.compile(rf"[^\d.!?:;=\n]{{0,20}} (?:and|und|et|y|e|и) {_CURRENCY}?")
_UNIT = re.compile(r" ?(%|°?[^\W\d_]+)")
_OR_AFTER = re.compile(rf"[ ,]*+(?:{_OR}|\bo\b|(?={_PERHAPS} \w++\W*+$))[ ,]*+(?:{_PERHAPS} )*+(?=\w)")
_OR_BEFORE = re.compile(rf"(?<=\w)[ ,]*+(?:{_OR})[ ,]*+(?:{_PERHAPS} )*+(?:an? |the )?$")
# "o" is also an article and a slash also parts a path, so they join choices only in an answer of two words.
_ONLY_A_WORD_BEFORE = re.compile(r"\w{4,}+ o |\w++ ?/ ?")
_ONLY_A_WORD_AFTER = re.compile(r" ?/ ?\w++\W*+")


class Mention(NamedTuple):
    """A number, and where it stands in a text."""

    value: Fraction
    start: int
    end: int


def _plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", _MARKUP.sub("", text)).lower()


def _before(text: str, start: int) -> str:
    return _plain(text[max(0, start - NEARBY_CHARS) : start])


def is_denied(text: str, start: int) -> bool:
    return _DENIED.search(_before(text, start)) is not None


def offers_both(text: str, first: Mention, second: Mention) -> bool:
    """Whether two neighbouring numbers are alternatives, or the ends of a range."""
    if first.value == second.value or second.start - first.end > NEARBY_CHARS:
        return False
    gap = _plain(text[first.end : second.start])
    if alternative := _ALTERNATIVE.fullmatch(gap):
        return not _restates(text, first, second, alternative)
    joined = _RANGE.fullmatch(gap)
    if not (joined or _AND.fullmatch(gap)):
        return False
    before = re.sub(rf"{_CURRENCY} ?$", "", _before(text, first.start))
    if not joined:
        # "The difference between 70 and 72" is working, and no guess.
        return bool(_BETWEEN.search(before)) and "difference" not in before
    if first.value > second.value:
        return False
    if joined["joint"] in (" - ", " \u2013 "):
        # A spaced dash also follows a label, as in "Day 3 - 72".
        return 2 * first.value >= second.value
    return not _CHANGE.search(before) or bool(_SPREAD.search(before))


def _restates(text: str, first: Mention, second: Mention, joint: re.Match[str]) -> bool:
    """Whether "or" leads to the same amount, rounded or in another unit."""
    if joint["about"] or "/" in text[first.start : first.end]:
        places = len(text[second.start : second.end].partition(".")[2])
        if round(first.value, places) == second.value:
            return True
    units = [
        _unit(text, first, joint["unit"]),
        _unit(text, second, _plain(text[second.end : second.end + NEARBY_CHARS])),
    ]
    small, large = sorted((abs(first.value), abs(second.value)))
    if units.count("%") == 1:
        return abs(100 * small - large) < 1 or all(units)
    differ = all(units) and units[0] != units[1]
    return (differ or units[0] == "dozen") and large >= small * _LEAST_CONVERSION


def _unit(text: str, number: Mention, after: str) -> str:
    if sign := re.search(rf"{_CURRENCY}$", _before(text, number.start)):
        return sign[0]
    word = _UNIT.match(after)
    return word[1].removesuffix("s") if word else ""


def offers_another(text: str, start: int, end: int, right: Sequence[str]) -> bool:
    """Whether "or" joins this part of the text to something that is not also a right answer."""
    before, after = _before(text, start), _plain(text[end : end + NEARBY_CHARS])
    also_right = tuple(each.lower() for each in right)
    if (joint := _OR_AFTER.match(after)) and not after[joint.end() :].startswith(also_right):
        return True
    if (joint := _OR_BEFORE.search(before)) and not before[: joint.start()].endswith(also_right):
        return True
    is_first, is_last = not before.strip(), not re.search(r"\w", after)
    return bool(
        (is_last and _ONLY_A_WORD_BEFORE.fullmatch(before))
        or (is_first and _ONLY_A_WORD_AFTER.fullmatch(after))
    )
