"""Parse dates and times, as people and programs spell them, into seconds since the Unix epoch."""

import re
import warnings
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

from router.files.numerals import parse_number
from router.files.record import Record
from router.files.records import read_records

EARLIEST_DATE_S = 4e8
"""A smaller number is an offset from the start of a trace. As a Unix time, this is in 1982."""
_LATEST_DATE_S = 4e9
_NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?!\d),?")
_SPELLED = re.compile(r"/|\d-|[a-df-zA-DF-Z]|^\s*\d+\.\d\d?\.\d")
_CLOCK = re.compile(r"\s*(\d\d?)(?::(\d\d)(?::(\d\d(?:\.\d+)?))?)?\s*(?:([ap])\.?m|-|z|utc|$)", re.IGNORECASE)
_SPREADSHEET_DAYS = (36_526, 73_050)  # the years 2000 to 2099
_RECENT_DAYS = (43_831, 49_310)  # the years 2020 to 2034
_SPREADSHEET_EPOCH_DAYS = 25_569
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
_NOT_A_TIME = "is not a date and time. Write it like 2025-03-31 14:05:00"


class Times:
    """Reads one column of times. One without a zone is in UTC.

    A plain number is a Unix time or, if small, a count of `offset_unit_s` from the start of the trace.
    Without that unit a small number can only be a spreadsheet's count of days.
    """

    def __init__(self, names: tuple[str, ...], offset_unit_s: float | None, day_first: bool | None) -> None:
        self._names, self._offset_unit_s, self._day_first = names, offset_unit_s, day_first
        self._unix: bool | None = None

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
        if date := _NUMERIC_DATE.match(text):
            day, month = (date[1], date[3]) if self._is_day_first(date, record) else (date[3], date[1])
            year = date[4] if len(date[4]) == 4 else f"20{date[4]}"
            text = f"{year}-{month:0>2}-{day:0>2}{text[date.end() :]}"
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _parse_loosely(text)
        at_s = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if not 0 <= at_s < _LATEST_DATE_S:
            raise ValueError("is not between the years 1970 and 2096. Correct it")
        return at_s

    def _is_day_first(self, date: re.Match[str], record: Record) -> bool:
        if self._day_first is None:
            if int(date[1]) == int(date[3]):
                return True
            self._day_first = _order_of(date)
        if self._day_first is None:
            self._day_first = self._order_in_file(record)
        return self._day_first

    def _order_in_file(self, record: Record) -> bool:
        path = record.columns.path
        for row in read_records(path, record.columns.names) if path.is_file() else ():
            date = _NUMERIC_DATE.match((row.text(*self._names) or "").strip())
            if date and (day_first := _order_of(date)) is not None:
                return day_first
        raise ValueError(
            "may have the day or the month first, and no row settles it. "
            "Pass --day-first or --month-first, or write dates like 2025-03-31"
        )


def time_of_day_s(text: str) -> float:
    """Convert 14, 14:05, 14:05:09 or 2:05 PM to seconds after midnight. Anything else gives zero."""
    if not (clock := _CLOCK.match(text)):
        return 0
    hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:3])
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4].lower() == "p")
    return hours * 3600 + minutes * 60 + seconds


def _order_of(date: re.Match[str]) -> bool | None:
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None


@lru_cache(64)
def _parse_loosely(text: str) -> datetime:
    """Parse with dateutil twice, with different defaults, so that a missing day or year is noticed."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", parser.UnknownTimezoneWarning)
            moment, other = (parser.parse(text[:80], default=each) for each in _DEFAULTS)
        moment.utcoffset()
    except parser.UnknownTimezoneWarning:
        raise ValueError("names a time zone that may mean several things. Write it like +01:00") from None
    except (ValueError, ArithmeticError):
        raise ValueError(_NOT_A_TIME) from None
    if moment != other:
        raise ValueError(_NOT_A_TIME)
    return moment
