"""Parse numbers as spreadsheets write them. A bad value raises ValueError with the cause."""

import math
import re
import unicodedata
from collections.abc import Iterable

MAX_COUNT = 10**15
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,. ])\d{3}(\1\d{3})*")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# This matches a number whose mark must be a decimal mark, because it cannot be grouping thousands.
_DECIMAL = re.compile(r"-?(?:[\d., ]*\d([.,])(?:\d{1,2}|\d{4,})|(?:0|\d{4,})([.,])\d{3})")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that a table's cells prove it uses, or None if they prove none."""
    found = (_DECIMAL.fullmatch(cell.strip()) for cell in cells if len(cell) < 32)
    marks = {each[1] or each[2] for each in found if each and each[0].count(each[1] or each[2]) == 1}
    return marks.pop() if len(marks) == 1 else None


def parse_number(value: object, mark: str | None = ".") -> float:
    """Parse a number. The file's decimal `mark`, if known, says whether 1,234 is near 1 or near 1,000."""
    if isinstance(value, str):
        value = _without_grouping(_tidy(value), mark)
        if not _PLAIN.fullmatch(value):
            raise ValueError("is not a number. Write digits only, with no unit")
    elif isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("is not a number. Write digits only, with no unit")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError("is not a finite number. Correct it or remove the row")
    return number


def parse_count(value: object, mark: str | None = ".") -> int:
    """Parse a whole number. If the decimal mark is unknown, both 1,234 and 1.234 are read as 1234."""
    if type(value) is int and 0 <= value <= MAX_COUNT:
        return value
    if isinstance(value, str):
        if len(value) < 16 and value.isdecimal():
            return int(value)
        value = _tidy(value)
        if grouped := _GROUPED.fullmatch(value):
            if grouped[1] == mark and not grouped[2]:
                raise ValueError("may be in ones or in thousands. Write it with digits only")
            value = value.replace(grouped[1], "")
    number = parse_number(value, mark)
    if not 0 <= number <= MAX_COUNT or number != int(number):
        raise ValueError("is not a count. Write a whole number from 0 to 10^15")
    return int(number)


def parse_amount(typed: str) -> float | None:
    """Read an amount that a person typed, such as $60,000, 60k or 1.5M. Return None if it is unclear."""
    text = _tidy(typed).lower().removesuffix("usd").replace("_", "").strip()
    scale = {"k": 1e3, "m": 1e6, "b": 1e9}.get(text[-1:])
    digits = text[:-1].strip() if scale else text
    if "," in digits and not _GROUPED.fullmatch(digits.partition(".")[0]):
        return None
    try:
        return parse_number(parse_number(digits) * (scale or 1))
    except ValueError:
        return None


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip().removeprefix("$")
    return text.replace("\u2212", "-").replace("'", " ").replace("\u2019", " ")


def _without_grouping(text: str, mark: str | None) -> str:
    if grouped := _GROUPED.fullmatch(text):
        separator = grouped[1]
        if separator == " " or grouped[2]:
            return text.replace(separator, "")
        if mark is None:
            raise ValueError("may have a decimal mark or a thousands mark. Write it as 1234 or as 1.2340")
        return text.replace(separator, "." if separator == mark else "")
    cut = max(text.rfind(","), text.rfind("."))
    if cut < 0:
        return text
    whole = text[:cut]
    if (grouped := _GROUPED.fullmatch(whole)) and grouped[1] != text[cut]:
        whole = whole.replace(grouped[1], "")
    return f"{whole}.{text[cut + 1 :]}"
