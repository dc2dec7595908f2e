"""Find the last number in an answer, and compare it with the expected one."""

import re
from collections import deque
from fractions import Fraction

from router.checks.check_input import NO_EXPECTED, CheckFinding, CheckInput, expected_texts, found, quoted
from router.settings.checks import FinalNumber

MAX_NUMBER_CHARS = 200

_DECIMAL = r"""
    (?P<minus> (?<![\w)\]%-]) [-\u2212] (?:\\?[$€£])? )?   # a dash after a word or a number is no sign
    (?P<size>
        (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d+ ) (?:\.\d+)? (?: e[-+]?\d{1,3} (?!\d) )?
        | (?<![\w.]) \.\d+
    )"""
_NUMBER = re.compile(_DECIMAL, re.VERBOSE | re.IGNORECASE)
_FRACTION = re.compile(_DECIMAL + r"(?: / (?P<over> [1-9]\d* ) (?![.,]?\d) )?", re.VERBOSE | re.IGNORECASE)
# This matches a comma that cannot be a thousands separator.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)(?!\d{3}(?!\d))|(?<=\b0),(?=\d)")
_LATEX_COMMA = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3})")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")


def last_number(text: str, *, fractions: bool = True) -> Fraction | None:
    """Return the last number in the text, with its sign and decimals, ignoring thousands separators."""
    text = _LATEX_FRACTION.sub(r"\1/\2", _LATEX_COMMA.sub(",", text))
    last = deque((_FRACTION if fractions else _NUMBER).finditer(text), maxlen=1)
    if not last or len(last[0][0]) > MAX_NUMBER_CHARS:
        return None
    parts = last[0].groupdict()
    size = Fraction(parts["size"].replace(",", "")) / int(parts.get("over") or 1)
    return -size if parts["minus"] else size


def shown(number: Fraction) -> str:
    return str(number) if number.denominator == 1 or abs(number) > 1e15 else f"{float(number):.12g}"


def final_number(check: FinalNumber, case: CheckInput) -> CheckFinding:
    if not (texts := expected_texts(case)):
        return NO_EXPECTED
    answer = case.reply.answer
    if re.fullmatch(r"-?\d+,\d+", texts[0]):
        answer, *texts = (_DECIMAL_COMMA.sub(".", text) for text in (answer, *texts))
    wanted = [number for text in texts if (number := last_number(text)) is not None]
    if not wanted:
        return CheckFinding("lacking", f"the expected answer holds no number: {quoted(texts[0])}")
    # Where a whole number is expected, a slash is more often "per" or a date than a fraction.
    fractions = any(number.denominator > 1 for number in wanted)
    if (given := last_number(answer, fractions=fractions)) is None:
        return CheckFinding("rejected", f"no number in the answer: expected {shown(wanted[0])}", content=True)
    close = any(abs(given - number) <= Fraction(str(check.tolerance)) for number in wanted)
    return found(close, f"wrong number: {shown(given)}, expected {shown(wanted[0])}", content=True)
