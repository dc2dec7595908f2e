"""A bounded, robust least-squares fit on the logarithms of the constants."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import approx_fprime

from models.fabric.wiring.collectives import Constants
from scripts.calibration.bounds import Bound

Array = NDArray[np.float64]

_PRIOR_SHARE_OF_BOUNDS = 0.25
"""A constant that no row bears on stays at its start: the prior's width, as a share of its log range."""
_MOST_JACOBIANS, _STEPS_PER_JACOBIAN = 20, 8
_SETTLED = 1e-3
"""The fit ends when a new Jacobian lowers the cost by less than this share."""


@dataclass(frozen=True)
class Errors:
    """What to minimise. Past its scale an error's cost grows logarithmically, so odd runs steer little."""

    log_errors: Callable[[Constants], Array]
    scales: Array | float
    weights: Array | float = 1


def solve(
    errors: Errors, bounds: Mapping[str, Bound], fixed: Constants, near: Constants | None = None
) -> dict[str, float]:
    """Fit the constants in `bounds`. Searching from `near` is quicker, and leaves the prior where it is.

    These are damped Gauss-Newton steps on reweighted errors. A Jacobian takes one evaluation a constant,
    so each serves several steps; scipy's least_squares takes a new one for every step.
    """
    start, low, high = np.log(np.array(list(bounds.values()))).T
    prior = 1 / ((high - low) * _PRIOR_SHARE_OF_BOUNDS) ** 2

    def constants(logs: Array) -> dict[str, float]:
        return {**fixed, **dict(zip(bounds, np.exp(logs).tolist(), strict=True))}

    def evaluated(logs: Array) -> tuple[float, Array, Array]:
        found = errors.log_errors(constants(logs))
        cost = np.sum(errors.weights * np.log1p((found / errors.scales) ** 2)) + prior @ (logs - start) ** 2
        return float(cost), logs, found

    cost, logs, found = evaluated(
        np.clip(np.log([near[name] for name in bounds]), low, high) if near else start
    )
    for _ in range(_MOST_JACOBIANS):
        jacobian = approx_fprime(logs, lambda each: errors.log_errors(constants(each)), 1e-5)
        before, damping = cost, 3.0
        for _ in range(_STEPS_PER_JACOBIAN):
            weighted = jacobian.T * (errors.weights / (errors.scales**2 + found**2))
            slope = weighted @ found + prior * (logs - start)
            free = ~((logs <= low) & (slope > 0) | (logs >= high) & (slope < 0))
            step = np.zeros(len(logs))
            step[free] = np.linalg.solve(
                (weighted @ jacobian + np.diag(prior + damping))[np.ix_(free, free)], slope[free]
            )
            trial = evaluated(np.clip(logs - step, low, high))
            damping = damping / 2 if trial[0] < cost else damping * 10
            if trial[0] < cost:
                cost, logs, found = trial
        if before - cost < _SETTLED * cost:
            break
    return {name: float(f"{value:.4g}") for name, value in constants(logs).items()}
