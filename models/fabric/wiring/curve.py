"""A collective's measured time against message size."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Literal, Self

from models.errors import InputError

Collective = Literal["all_reduce", "reduce_scatter", "all_gather", "all_to_all", "point_to_point"]


@dataclass(frozen=True)
class MeasuredCurve:
    collective: Collective
    ranks: int
    nodes: int
    sizes_bytes: tuple[float, ...]
    """The whole buffer's sizes in ascending order, as in the size column of nccl-tests."""
    times_us: tuple[float, ...]
    source: str = ""

    @classmethod
    def of(
        cls,
        collective: Collective,
        ranks: int,
        nodes: int,
        points: Iterable[tuple[float, float]],
        source: str = "",
    ) -> Self:
        """Build a curve from (bytes, microseconds) in any order. Repeats give their median; empty messages
        are dropped."""
        times_by_size = defaultdict(list)
        for size_bytes, time_us in points:
            if 0 < size_bytes < math.inf and 0 < time_us < math.inf:
                times_by_size[size_bytes].append(time_us)
        if not times_by_size:
            raise InputError(f"{source or 'The curve'} holds no timed message. Run the test again.")
        sizes = tuple(sorted(times_by_size))
        return cls(
            collective, ranks, nodes, sizes, tuple(median(times_by_size[size]) for size in sizes), source
        )

    def time_s(self, size_bytes: float) -> float:
        """Interpolate on log axes. Below the first point the time is flat, and above the last the rate is."""
        sizes, times = self.sizes_bytes, self.times_us
        above = bisect_left(sizes, size_bytes)
        if above == 0:
            return times[0] * 1e-6
        if above == len(sizes):
            return times[-1] * 1e-6 * size_bytes / sizes[-1]
        along = math.log(size_bytes / sizes[above - 1]) / math.log(sizes[above] / sizes[above - 1])
        return times[above - 1] * math.pow(times[above] / times[above - 1], along) * 1e-6
