"""The paired sample, reduced to sums and cross-products over its clusters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

COLUMNS = {
    "m": "tasks that both arms finished and that are graded on both",
    "a": "of those, accepted from the baseline",
    "s": "of those, accepted from the candidate",
    "t": "accepted from the baseline and within the SLO; equal to a without one",
    "u": "accepted from the candidate and within the SLO; equal to s without one",
    "c": "the baseline's cost, retries and failures included, over the tasks where it is known",
    "p": "tasks whose baseline cost is known",
    "h": "the candidate's metered cost, over the tasks where it is known; 0 if it is self-hosted",
    "q": "tasks whose candidate cost is known; 0 if it is self-hosted",
}
"""What is summed within a cluster. Each task counts as one over its probability of being paired."""

PRODUCTS = tuple(combinations_with_replacement(COLUMNS, 2))
_INDEX = {column: index for index, column in enumerate(COLUMNS)}

Residual = Mapping[str, float]
"""A cluster's residual, as a coefficient for each column."""


@dataclass(frozen=True, eq=False)
class PairSums:
    clusters: int
    totals: NDArray[np.float64]
    products: NDArray[np.float64]

    @classmethod
    def from_aggregate(cls, clusters: int, totals: Sequence[float], products: Sequence[float]) -> Self:
        """From one SQL row: the sum of each of COLUMNS, and of each of PRODUCTS, in their order."""
        upper = np.zeros((len(COLUMNS), len(COLUMNS)))
        upper[np.triu_indices(len(COLUMNS))] = products
        return cls(clusters, np.array(totals, dtype=float), upper + np.triu(upper, 1).T)

    @classmethod
    def from_clusters(cls, **columns: ArrayLike) -> Self:
        """From an array per column. Left out, nothing is late and each cost that is given is always known."""
        given = {name: np.asarray(values, dtype=float) for name, values in columns.items()}
        none = np.zeros_like(given["m"])
        implied = {"t": given["a"], "u": given["s"], "c": none, "h": none}
        implied |= {"p": given["m"] if "c" in given else none, "q": given["m"] if "h" in given else none}
        table = np.array([(implied | given)[column] for column in COLUMNS])
        return cls(len(none), table.sum(axis=1), table @ table.T)

    def __getitem__(self, column: str) -> float:
        return float(self.totals[_INDEX[column]])

    def mean(self, column: str, per: str = "m") -> float | None:
        return self[column] / self[per] if self[per] else None

    def standard_error(self, residual: Residual) -> float:
        """sqrt(n * sample variance) of the residual over the clusters. Needs two of them."""
        weights = np.array([residual.get(column, 0.0) for column in COLUMNS])
        squares = weights @ self.products @ weights - (weights @ self.totals) ** 2 / self.clusters
        return math.sqrt(max(0.0, squares) * self.clusters / (self.clusters - 1))

    def effective_clusters(self, column: str) -> float:
        """How many equal clusters would be as informative about this column's total."""
        squares = float(self.products[_INDEX[column], _INDEX[column]])
        return self[column] ** 2 / squares if squares else float(self.clusters)
