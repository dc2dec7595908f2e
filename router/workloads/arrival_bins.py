"""Count arrivals in ten-second bins, so that memory grows with the time span and not with the requests."""

import math
from array import array
from collections.abc import Iterator
from itertools import pairwise

from router.workloads.entry import Entry

BIN_S = 10
WEEK_S = 7 * 86_400
MAX_SPAN_YEARS = 3
_ENOUGH_TO_SEE_ROUNDING = 20
_BINS_PER_HOUR = 3600 // BIN_S


class ArrivalBins:
    """Counts single requests, or a usage table's periods. Each bin holds requests, input and output
    tokens."""

    def __init__(self, *, with_tokens: bool = False) -> None:
        self.timed_requests = 0
        self.first_s, self.last_s = float("inf"), float("-inf")
        self.distinct_times: int | None = 0
        """The number of distinct times, or None once the file is out of order."""
        self._width = 3 if with_tokens else 1
        self._periods: dict[float, list[float]] = {}
        self._stated_period_s: float | None = None
        self._origin_s: float | None = None
        self._grain_s = 0
        """The greatest common divisor of the requests' offsets from the first."""
        self._hours: dict[int, array[float]] = {}

    def add(self, entry: Entry) -> None:
        at_s = entry.at_s
        if at_s is None:
            return
        if not self.first_s <= at_s <= self.last_s:
            self._extend(at_s, entry)
        elif at_s < self.last_s:
            self.distinct_times = None
        self.timed_requests += entry.requests
        cells, first = self._period(at_s, entry.until_s) if entry.is_total else self._bin(at_s)
        cells[first] += entry.requests
        if self._width > 1:
            cells[first + 1] += entry.input_tokens or 0
            cells[first + 2] += entry.output_tokens or 0

    def _extend(self, at_s: float, entry: Entry) -> None:
        in_order = at_s > self.last_s and self.distinct_times is not None
        self.distinct_times = (self.distinct_times or 0) + 1 if in_order else None
        self.first_s, self.last_s = min(self.first_s, at_s), max(self.last_s, at_s)
        if self.last_s - self.first_s > MAX_SPAN_YEARS * 366 * 86_400:
            raise entry.error(
                f"this time is over {MAX_SPAN_YEARS} years from another row's. Correct it, or split the file."
            )

    def _period(self, at_s: float, until_s: float | None) -> tuple[list[float], int]:
        self._stated_period_s = None if until_s is None else until_s - at_s
        return self._periods.setdefault(round(at_s), [0] * self._width), 0

    def _bin(self, at_s: float) -> tuple["array[float]", int]:
        if self._origin_s is None:
            self._origin_s = at_s
        offset_s = at_s - self._origin_s
        self._grain_s = math.gcd(self._grain_s, int(offset_s)) if offset_s % 1 == 0 else 1
        hour, position = divmod(int(offset_s // BIN_S), _BINS_PER_HOUR)
        if hour not in self._hours:
            self._hours[hour] = array("f", [0]) * (_BINS_PER_HOUR * self._width)
        return self._hours[hour], position * self._width

    @property
    def period_s(self) -> float | None:
        """The time that a usage table's row covers: as the row states, or else the smallest step between
        rows.

        Single requests have a period if their times were cut to the minute or the day, as a spreadsheet
        does. Read as exact, such times would look like enormous bursts.
        """
        if self._grain_s and self._grain_s % 60 == 0 and self.timed_requests >= _ENOUGH_TO_SEE_ROUNDING:
            return self._grain_s
        steps = (later - earlier for earlier, later in pairwise(sorted(self._periods)))
        least = self._stated_period_s or min(steps, default=None)
        # Daylight saving makes days of 23 and 25 hours.
        return least and (86_400 if least in (82_800, 90_000) else max(1, round(least)))

    @property
    def duration_s(self) -> float | None:
        if self.first_s > self.last_s or (self._periods and self.period_s is None):
            return None
        return self.last_s - self.first_s + (self.period_s or 0)

    @property
    def busiest_minute(self) -> int | None:
        if (self.period_s or 0) > 60:
            return None
        step = 60 // BIN_S * self._width
        minutes = (
            int(sum(cells[first : first + step : self._width]))
            for cells in self._hours.values()
            for first in range(0, len(cells), step)
        )
        return max(minutes, default=None)

    @property
    def busiest_period(self) -> int | None:
        return max(int(requests) for _, requests, *_ in self.bins()) if self.period_s else None

    def bins(self) -> Iterator[tuple[float, ...]]:
        """Yield the start and the counts of each period, or of each bin that has a request, in order of
        time."""
        yield from ((start_s, *cells) for start_s, cells in sorted(self._periods.items()))
        for hour, cells in sorted(self._hours.items()):
            for position, first in enumerate(range(0, len(cells), self._width)):
                if cells[first]:
                    start_s = (self._origin_s or 0) + hour * 3600 + position * BIN_S
                    yield start_s, *cells[first : first + self._width]
