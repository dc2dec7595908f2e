"""The paired sample, reduced to sums and cross-products over its clusters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

COLUMNS = (
    "tasks",
    "baseline_accepted",
    "candidate_accepted",
    "baseline_in_time",
    "candidate_in_time",
    "baseline_usd",
    "baseline_priced",
    "candidate_usd",
    "candidate_priced",
)
"""What is summed within a cluster. Each task is weighted by one over its chance of being paired."""

PRODUCTS = tuple(combinations_with_replacement(COLUMNS, 2))
_INDEX = {column: index for index, column in enumerate(COLUMNS)}

Residual = Mapping[str, float]
"""A cluster's residual, as a coefficient for each column."""


class _Total:
    """Reads the total of the column whose name it is given in the class."""

    def __set_name__(self, owner: type, column: str) -> None:
        self.column = column

    def __get__(self, sums: "PairSums", owner: type) -> float:
        return sums[self.column]


@dataclass(frozen=True, eq=False)
class PairSums:
    clusters: int
    totals: NDArray[np.float64]
    products: NDArray[np.float64]

    tasks = _Total()
    """Tasks that both arms finished and that are graded on both."""
    baseline_accepted = _Total()
    candidate_accepted = _Total()
    baseline_in_time = _Total()
    """Answers that were accepted and also met the SLO, if there is one."""
    candidate_in_time = _Total()
    baseline_usd = _Total()
    """The metered cost, with retries and failures, of the tasks whose cost is known."""
    baseline_priced = _Total()
    """Tasks whose cost is known."""
    candidate_usd = _Total()
    """Zero for a self-hosted candidate, like `candidate_priced`."""
    candidate_priced = _Total()

    @classmethod
    def from_aggregate(cls, clusters: int, totals: Sequence[float], products: Sequence[float]) -> Self:
        """Build the sums from one SQL row, which has the totals of COLUMNS and PRODUCTS in order."""
        upper = np.zeros((len(COLUMNS), len(COLUMNS)))
        upper[np.triu_indices(len(COLUMNS))] = products
        return cls(clusters, np.array(totals, dtype=float), upper + np.triu(upper, 1).T)

    @classmethod
    def from_clusters(cls, **columns: ArrayLike) -> Self:
        """Build the sums from an array per column. By default nothing is late or unpriced."""
        given = {name: np.asarray(values, dtype=float) for name, values in columns.items()}
        none = np.zeros_like(given["tasks"])
        implied = {}
        for arm in ("baseline", "candidate"):
            implied[f"{arm}_in_time"], implied[f"{arm}_usd"] = given[f"{arm}_accepted"], none
            implied[f"{arm}_priced"] = given["tasks"] if f"{arm}_usd" in given else none
        table = np.array([(implied | given)[column] for column in COLUMNS])
        return cls(len(none), table.sum(axis=1), table @ table.T)

    def __getitem__(self, column: str) -> float:
        return float(self.totals[_INDEX[column]])

    def mean(self, column: str, per: str = "tasks") -> float | None:
        return self[column] / self[per] if self[per] else None

    def standard_error(self, residual: Residual) -> float:
        """Return the standard error of the residual's total. It needs at least two clusters."""
        weights = np.array([residual.get(column, 0.0) for column in COLUMNS])
        squares = weights @ self.products @ weights - (weights @ self.totals) ** 2 / self.clusters
        return math.sqrt(max(0.0, squares) * self.clusters / (self.clusters - 1))

    def effective_clusters(self, column: str) -> float:
        """Return how many equal clusters would say as much about this column's total."""
        squares = float(self.products[_INDEX[column], _INDEX[column]])
        return self[column] ** 2 / squares if squares else float(self.clusters)
