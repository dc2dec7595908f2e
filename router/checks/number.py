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
        (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d\d? (?:,\d\d)+ ,\d{3} (?!\d) | \d+ )
        (?:\.\d+)? (?: e[-+]?\d{1,3} (?!\d) )?
        | (?<![\w.]) \.\d+
    )"""
_NUMBER = re.compile(_DECIMAL, re.VERBOSE | re.IGNORECASE)
_FRACTION = re.compile(_DECIMAL + r"(?: / (?P<over> [1-9]\d* ) (?![.,]?\d) )?", re.VERBOSE | re.IGNORECASE)
# This matches a comma that cannot be a thousands separator.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)(?!\d{3}(?!\d))|(?<=\b0),(?=\d)")
_OTHER_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,|['\u2019\u00a0\u2009\u202f])(?=\d{3}(?!\d))")
_CONTINENTAL = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:[. ]\d{3})+(?:,\d+)?|\d+,\d+)(?![.,]?\d)")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_ENGLISH = re.compile(r"\b(?:the|is|are|of|and|it|answer|has|will|result|total is)\b", re.IGNORECASE)
_HEDGE = re.compile(r"(\d[\d.,]*+)\s+(?:or|oder|ou|o|или)\s+(?:maybe\s+)?[$€£]?(\d[\d.,]{0,30})\W*$")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")


def last_number(text: str, *, fractions: bool = True) -> Fraction | None:
    """Return the last number in the text, with its sign and decimals, ignoring thousands separators."""
    text = _LATEX_FRACTION.sub(r"\1/\2", _OTHER_THOUSANDS.sub(",", text))
    last = deque((_FRACTION if fractions else _NUMBER).finditer(text), maxlen=1)
    if not last or len(last[0][0]) > MAX_NUMBER_CHARS:
        return None
    parts = last[0].groupdict()
    size = Fraction(parts["size"].replace(",", "")) / int(parts.get("over") or 1)
    return -size if parts["minus"] else size


def _in_english_style(text: str) -> str:
    """Respell 1.234,5 and 1 234,5 as 1234.5. 1.234 is respelled only among words that are not English."""
    foreign = bool(re.search(r"[^\W\d_]{2,}\W+[^\W\d_]{2,}|€", text)) and not _ENGLISH.search(text)

    def respelled(found: re.Match[str]) -> str:
        if _EITHER_WAY.fullmatch(found[0]) and not foreign:
            return found[0]
        return re.sub(r"[. ]", "", found[0]).replace(",", ".")

    return _CONTINENTAL.sub(respelled, re.sub("[\u00a0\u2009\u202f]", " ", text))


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
    readings = {given, last_number(_in_english_style(answer), fractions=fractions) or given}
    close = any(
        abs(each - number) <= Fraction(str(check.tolerance)) for each in readings for number in wanted
    )
    hedge = _HEDGE.search(answer[-MAX_NUMBER_CHARS:])
    if close and hedge and "%" not in hedge[0] and not fractions and last_number(hedge[1]) != given:
        return CheckFinding("rejected", f"no single number: expected {shown(wanted[0])}", content=True)
    return found(close, f"wrong number: {shown(given)}, expected {shown(wanted[0])}", content=True)
