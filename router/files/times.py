"""Parse dates and times, as people and programs spell them, into seconds since the Unix epoch."""

import re
import warnings
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

from router.files.date_order import NUMERIC_DATE, DateOrder
from router.files.numerals import parse_number
from router.files.record import Record

EARLIEST_DATE_S = 4e8
"""A smaller number is an offset from the start of a trace. As a Unix time, this is in 1982."""
_LATEST_DATE_S = 4e9
_SPELLED = re.compile(r"/|\d-|[^\W\deE]|^\s*\d+\.\d\d?\.\d")
_COMPACT = re.compile(r"20[12]\d(0[1-9]|1[0-2])([0-2]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?")
_CLOCK = re.compile(
    r"(?P<hours>\d\d?)(?:[:.h](?P<minutes>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?|h)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt|uhr)?"
    r"\s*(?:(?P<sign>[-+\u2013])\s*(?P<end>\d\d?):?(?P<end_minutes>\d\d)?)?",
    re.IGNORECASE,
)
_RESPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        # dateutil would read JavaScript's GMT-0800 with the opposite sign, as POSIX does.
        (r"\s*(?:GMT|UTC)(?=[-+]\d)", " "),
        # A zone's name after its offset adds nothing.
        (r"([-+]\d\d:?\d\d|Z)\s*(?:\(.*\)|\[.*\]|[A-Z]{2,5})$", r"\1"),
        (r"^(\d{4})\s*年\s*(\d\d?)\s*月\s*(\d\d?)\s*日", r"\1-\2-\3 "),
        (r"(?<=[ T])(\d\d?)\.(\d\d)\.(\d\d)\b", r"\1:\2:\3"),
        (r"(?<=[ T])(\d\d?)[.h](\d\d)$", r"\1:\2"),
        (r"(/\d{4}):(?=\d\d:)", r"\1 "),
    )
]
_SPREADSHEET_DAYS = (36_526, 73_050)  # the years 2000 to 2099
_RECENT_DAYS = (43_831, 49_310)  # the years 2020 to 2034
_SPREADSHEET_EPOCH_DAYS = 25_569
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
_NOT_A_TIME = "is not a date and time. Write it like 2025-03-31 14:05:00"


class Times:
    """Reads one column of times. One without a zone is in UTC.

    A plain number is a date such as 2026030109, a Unix time or, if small, a count of `offset_unit_s` from
    the start of the trace. Without that unit a small number can only be a spreadsheet's count of days.
    """

    def __init__(self, names: tuple[str, ...], offset_unit_s: float | None, day_first: bool | None) -> None:
        self._names, self._offset_unit_s = names, offset_unit_s
        self._order = DateOrder(names, day_first)
        self._unix: bool | None = None
        self._compact: bool | None = None

    def read(self, record: Record) -> float | None:
        value = record.get(*self._names)
        if value is None:
            return None
        try:
            if isinstance(value, str) and (":" in value or _SPELLED.search(value)):
                return self._spelled(value.strip(), record)
            return self._counted(parse_number(value, record.columns.decimal_mark))
        except ValueError as cause:
            raise record.bad_value(self._names, cause) from None

    def _counted(self, number: float) -> float:
        if self._compact is None:
            in_ms = self._offset_unit_s is not None and self._offset_unit_s < 1
            self._compact = not (in_ms or number % 1) and bool(_COMPACT.fullmatch(f"{number:.0f}"))
        if self._compact:
            return _compact_s(f"{number:.0f}")
        if self._unix is None:
            self._unix = number >= EARLIEST_DATE_S
            if self._offset_unit_s == 1 and number % 1 and _RECENT_DAYS[0] <= number < _RECENT_DAYS[1]:
                raise ValueError(
                    "may count a spreadsheet's days, or seconds from the start. "
                    "Format the column as dates, or start it from 0"
                )
        for per_second in (1e9, 1e6, 1e3, 1) if self._unix else ():
            if EARLIEST_DATE_S <= number / per_second < _LATEST_DATE_S:
                return number / per_second
        if self._unix:
            raise ValueError("is not a Unix time, as the first row's is. Correct or remove the row")
        if self._offset_unit_s is not None and 0 <= number * self._offset_unit_s < EARLIEST_DATE_S:
            return number * self._offset_unit_s
        if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
            return round((number - _SPREADSHEET_EPOCH_DAYS) * 86_400, 6)
        raise ValueError(_NOT_A_TIME)

    def _spelled(self, text: str, record: Record) -> float:
        if date := NUMERIC_DATE.match(text):
            text = self._order.iso_date(date, record) + text[date.end() :]
        try:
            # fromisoformat would take the dots of 09.15.03 for a fraction of the hour.
            moment = _parse_loosely(text) if text[13:14] == "." else datetime.fromisoformat(text)
        except ValueError:
            moment = _parse_loosely(text)
        at_s = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if not 0 <= at_s < _LATEST_DATE_S:
            raise ValueError("is not between the years 1970 and 2096. Correct it")
        return at_s


def _compact_s(digits: str) -> float:
    if not _COMPACT.fullmatch(digits):
        raise ValueError("is not a date like 20250331, as the first row's is. Correct or remove the row")
    return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]:0<6}Z").timestamp()


def time_of_day_s(text: str) -> float:
    """Convert 14, 14:05, 14.05.09, 2:05 PM or 14:05+01:00 to seconds after midnight in UTC."""
    text = text.strip()
    if re.fullmatch(r"0[.,]\d{3,}", text):
        # A spreadsheet keeps a time as a fraction of the day.
        return round(float(text.replace(",", ".")) * 86_400)
    clock = _CLOCK.fullmatch(text.removesuffix(".0"))
    parts = clock.group("hours", "minutes", "seconds") if clock else ()
    if not clock or int(parts[0]) > 24 or int(parts[1] or 0) > 59:
        raise ValueError("is not a time of day. Write it like 14:05:00")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].lower() == "p")
    end = int(clock["end"] or 0)
    is_range = clock["sign"] != "+" and not clock["seconds"] and (end - hours) % 24 in (0, 1)
    offset_s = 0 if is_range else end * 3600 + int(clock["end_minutes"] or 0) * 60
    return hours * 3600 + minutes * 60 + seconds + (-offset_s if clock["sign"] == "+" else offset_s)


@lru_cache(64)
def _parse_loosely(text: str) -> datetime:
    """Parse with dateutil twice, with different defaults, so that a missing day or year is noticed."""
    text = text[:120]
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", parser.UnknownTimezoneWarning)
            moment, other = (parser.parse(text, default=each) for each in _DEFAULTS)
        moment.utcoffset()
    except parser.UnknownTimezoneWarning:
        raise ValueError("names a time zone that may mean several things. Write it like +01:00") from None
    except (ValueError, ArithmeticError):
        raise ValueError(_NOT_A_TIME) from None
    if moment != other:
        raise ValueError(_NOT_A_TIME)
    return moment
