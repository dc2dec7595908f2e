"""Work out whether a column's numeric dates begin with the day, the month or the year."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, islice

from router.files.record import Record
from router.files.records import read_again

NUMERIC_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?!\d),?")
FIRST_LIKELY_YEAR = 2020
"""No one logged calls to an LLM API before this."""
_SAMPLED_DATES = 5000
_REMEDY = "Pass --day-first or --month-first, or write dates like 2025-03-31"


class DateOrder:
    """Settles the order from the other rows of the file, and refuses to guess where they do not."""

    def __init__(self, names: tuple[str, ...], day_first: bool | None) -> None:
        self._names, self._day_first = names, day_first
        self._year_first: bool | None = None if day_first is None else False

    def iso_date(self, date: re.Match[str], record: Record) -> str:
        first, _, second, last = date.groups()
        if len(last) == 2 and self._is_year_first(date, record):
            year, month, day = first, second, last
        elif self._is_day_first(date, record):
            year, month, day = last, second, first
        else:
            year, month, day = last, first, second
        return f"{year if len(year) == 4 else f'20{year:0>2}'}-{month:0>2}-{day:0>2}"

    def _is_year_first(self, date: re.Match[str], record: Record) -> bool:
        if self._year_first is None:
            dates = [date, *islice(self._dates_in_file(record), _SAMPLED_DATES)]
            leading, trailing = ({int(each[part]) for each in dates} for part in (1, 4))
            possible = _are_likely(leading) and all(
                int(each[3]) <= 12 and int(each[4]) <= 31 for each in dates
            )
            if not possible or not _are_likely(trailing):
                self._year_first = possible
            elif len(leading) != len(trailing):
                # Days change more often than years.
                self._year_first = len(leading) < len(trailing)
            elif date[2] == "-" and leading != trailing:
                raise ValueError(f"may have the year or the day first, and no row settles it. {_REMEDY}")
            else:
                self._year_first = False
        return self._year_first

    def _is_day_first(self, date: re.Match[str], record: Record) -> bool:
        if self._day_first is None:
            if int(date[1]) == int(date[3]):
                return True
            orders = map(_order_of, chain([date], self._dates_in_file(record)))
            self._day_first = next((each for each in orders if each is not None), None)
        if self._day_first is None:
            raise ValueError(f"may have the day or the month first, and no row settles it. {_REMEDY}")
        return self._day_first

    def _dates_in_file(self, record: Record) -> Iterator[re.Match[str]]:
        texts = ((row.text(*self._names) or "").strip() for row in read_again(record))
        yield from filter(None, map(NUMERIC_DATE.match, texts))


def _are_likely(short_years: set[int]) -> bool:
    return all(FIRST_LIKELY_YEAR <= 2000 + year <= datetime.now(UTC).year + 1 for year in short_years)


def _order_of(date: re.Match[str]) -> bool | None:
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None
