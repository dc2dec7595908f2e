"""The paired sample, reduced to a table of its independent units and how often each occurs.

A unit, or cluster, is a task that was drawn on its own, or else all the sampled tasks of one conversation.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from models.statistics.betting import Bet, Floats

COLUMNS = (
    "tasks",
    "baseline_accepted",
    "candidate_accepted",
    "baseline_in_time",
    "candidate_in_time",
    "candidate_timely",
    "baseline_usd",
    "baseline_priced",
    "candidate_usd",
    "candidate_priced",
)
"""What is summed within a cluster. Tasks are weighted only where the sample's mix is not the demand's."""

_INDEX = {column: index for index, column in enumerate(COLUMNS)}

Residual = Mapping[str, float]
"""A figure of each cluster, as a coefficient for each column."""


class _Total:
    """Reads the total of the column whose name it is given in the class."""

    def __set_name__(self, owner: type, column: str) -> None:
        self.column = column

    def __get__(self, sums: "PairSums", owner: type) -> float:
        return sums[self.column]


@dataclass(frozen=True, eq=False)
class PairSums:
    table: Floats
    """A row for each of COLUMNS, and a column for each distinct cluster."""
    counts: Floats
    bounds: "tuple[PairSums, PairSums] | None" = None
    """The sample with its missing grades filled in against the candidate, and then in its favour."""
    _lowest: dict[object, float] = field(default_factory=dict, init=False, repr=False)

    tasks = _Total()
    """Tasks that both arms finished and that are graded on both."""
    baseline_accepted = _Total()
    candidate_accepted = _Total()
    baseline_in_time = _Total()
    """Answers that were accepted and also met the SLO, if there is one."""
    candidate_in_time = _Total()
    candidate_timely = _Total()
    """Accepted answers that the model's own reasoning did not make late, which no larger fleet would cure."""
    baseline_usd = _Total()
    """The metered cost, with retries and failures, of the tasks whose cost is known."""
    baseline_priced = _Total()
    """Tasks whose cost is known."""
    candidate_usd = _Total()
    """Zero for a self-hosted candidate, like `candidate_priced`."""
    candidate_priced = _Total()

    @classmethod
    def from_clusters(
        cls,
        *,
        counts: ArrayLike | None = None,
        bounds: "tuple[PairSums, PairSums] | None" = None,
        **columns: ArrayLike,
    ) -> Self:
        """Build the sums from an array per column. By default nothing is late or unpriced."""
        given = {name: np.asarray(values, dtype=float) for name, values in columns.items()}
        none = np.zeros_like(given["tasks"])
        implied = {"candidate_timely": given["candidate_accepted"]}
        for arm in ("baseline", "candidate"):
            implied[f"{arm}_in_time"], implied[f"{arm}_usd"] = given[f"{arm}_accepted"], none
            implied[f"{arm}_priced"] = given["tasks"] if f"{arm}_usd" in given else none
        table, kept = np.array([(implied | given)[column] for column in COLUMNS]), given["tasks"] > 0
        return cls(table[:, kept], np.asarray(none + 1 if counts is None else counts, float)[kept], bounds)

    @cached_property
    def clusters(self) -> int:
        return round(float(self.counts.sum()))

    @cached_property
    def totals(self) -> Floats:
        return self.table @ self.counts

    @cached_property
    def largest(self) -> float:
        """The most tasks in one cluster."""
        return float(self.table[_INDEX["tasks"]].max(initial=0)) or 1

    @property
    def worst(self) -> "PairSums":
        return self.bounds[0] if self.bounds else self

    @property
    def best(self) -> "PairSums":
        return self.bounds[1] if self.bounds else self

    def __getitem__(self, column: str) -> float:
        return float(self.totals[_INDEX[column]])

    def mean(self, column: str, per: str = "tasks") -> float | None:
        return self[column] / self[per] if self[per] else None

    def bet(self, counted: Residual, per: str) -> Bet:
        """Set up the test of a total that is never negative, over a total that counts tasks."""
        gains = np.maximum(0, self._values(counted))
        return Bet.on(gains, self.table[_INDEX[per]], self.counts, self.largest)

    def lowest(self, counted: Residual, per: str, alpha: float) -> float:
        """Return the low end of that ratio. Many options ask the same of one sample, so it is kept."""
        key = (*counted.items(), per, alpha)
        if key not in self._lowest:
            self._lowest[key] = self.bet(counted, per).lowest_ratio(alpha)
        return self._lowest[key]

    def standard_error(self, residual: Residual) -> float:
        """Return the standard error of the residual's total. It needs at least two clusters."""
        values = self._values(residual)
        squares = (values - values @ self.counts / self.clusters) ** 2 @ self.counts
        return math.sqrt(squares * self.clusters / (self.clusters - 1))

    def _values(self, residual: Residual) -> Floats:
        return np.asarray(np.array([residual.get(column, 0.0) for column in COLUMNS]) @ self.table)
