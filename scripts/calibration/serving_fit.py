"""Fit the serving constants, and predict each fold from the others."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from models.fabric.wiring.collectives import Constants
from scripts.calibration.bounds import FROM_SERVING
from scripts.calibration.serving_rows import METRICS, Row, Table
from scripts.calibration.solve import Array, Errors, solve

_SCALES = np.array([0.15, 0.15, 0.35])
"""The log error, for each of METRICS, past which a row counts as odd."""
_EARLY_WEIGHT = 0.3
"""Nobody will deploy the engines of the static batches, so they have less say."""
_RECENT_WEIGHTS = (0.55, 0.5, 0.1)
"""Recent rows differ more between reruns. Their TTFT mostly tells how the client started, not the engine."""


def fit(
    rows: Sequence[Row], collective_constants: Constants, near: Constants | None = None
) -> dict[str, float]:
    rows = [row for row in rows if row.fitted]
    table, measured = Table(rows), np.array([row.measured for row in rows])
    known = ~np.isnan(measured)
    errors = Errors(
        lambda constants: np.log(np.maximum(table.predicted(constants), 1e-9) / measured)[known],
        np.broadcast_to(_SCALES, known.shape)[known],
        _weights(rows)[known],
    )
    return solve(errors, FROM_SERVING, collective_constants, near)


def held_out(
    rows: Sequence[Row],
    collective_constants: Constants,
    part: Callable[[Row], Hashable],
    near: Constants | None = None,
) -> Array:
    """Predict each row from a fit that saw no row of its part."""
    table, predicted = Table(rows), np.empty((len(rows), len(METRICS)))
    parts = [part(row) for row in rows]
    for left_out in dict.fromkeys(parts):
        inside = np.array([each == left_out for each in parts])
        constants = fit(
            [row for row, hidden in zip(rows, inside, strict=True) if not hidden], collective_constants, near
        )
        predicted[inside] = table.predicted(constants)[inside]
    return predicted


def _weights(rows: Sequence[Row]) -> Array:
    """Each row's weight. A long sweep of one deployment says little more than a short one."""
    sweeps = Counter((row.replica, row.source) for row in rows)
    weights = np.array([sweeps[row.replica, row.source] ** -0.3 for row in rows])
    weights *= [_EARLY_WEIGHT if row.case.load == "static_batch" else 1 for row in rows]
    by_metric = [_RECENT_WEIGHTS if row.recent else (1, 1, 1) for row in rows]
    result: Array = (weights / weights.mean())[:, None] * by_metric
    return result
