"""Requests over time, as they were observed or as a file gives them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.serving.capacity.admission import OUTPUT_TOKEN_WORK

Floats = NDArray[np.float64]

HOUR_S = 3600
DAY_S = 24 * HOUR_S
WEEK_S = 7 * DAY_S


@dataclass(frozen=True)
class Tokens:
    """Totals over some requests whose usage is known."""

    requests: float = 0
    input: float = 0
    cached: float = 0
    """The part of `input` that was read from a prefix cache."""
    output: float = 0

    def per_request(self) -> "Tokens":
        count = self.requests or 1
        return Tokens(1, self.input / count, self.cached / count, self.output / count)

    @property
    def work_per_request(self) -> float:
        """The mean request's load on a server, in input tokens. An output token counts as several."""
        return (self.input + OUTPUT_TOKEN_WORK * self.output) / (self.requests or 1)


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Request counts in time bins. The bins may come in any order, and empty ones may be left out."""

    bin_s: float
    """The width of a bin: 10 for observed traffic and traces, 3,600 or 86,400 for a usage table."""
    starts_s: Floats
    """When each bin starts, in seconds since the Unix epoch or since the trace began."""
    requests: Floats
    input_tokens: Floats | None = None
    """Each bin's total, where it is known, so that hours of longer requests weigh more."""
    output_tokens: Floats | None = None
    usd: Floats | None = None
    """What the API charged for each bin's requests, where that was metered."""

    def select(self, bins: NDArray[Any]) -> "Arrivals":
        """The bins that a mask or an array of indices picks."""
        optional = (self.input_tokens, self.output_tokens, self.usd)
        picked = (None if column is None else column[bins] for column in optional)
        return Arrivals(self.bin_s, self.starts_s[bins], self.requests[bins], *picked)

    @property
    def span_s(self) -> float:
        return float(np.ptp(self.starts_s)) + self.bin_s

    @property
    def requests_per_s(self) -> float:
        return float(self.requests.sum()) / self.span_s
