"""A bounded, robust least-squares fit on the logarithms of the constants."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from models.fabric.wiring.collectives import Constants
from scripts.calibration.bounds import Bound

Array = NDArray[np.float64]

_PRIOR_SHARE_OF_BOUNDS = 0.25
"""A constant that no row bears on stays at its start: the prior's width, as a share of its log range."""


def robust(log_errors: Array, scale: float | Array) -> Array:
    """Residuals whose squares grow only logarithmically past `scale`, so odd runs do not steer the fit."""
    result: Array = np.sign(log_errors) * np.sqrt(np.log1p((log_errors / scale) ** 2))
    return result


def solve(
    residuals: Callable[[Constants], Array], bounds: Mapping[str, Bound], fixed: Constants
) -> dict[str, float]:
    start, low, high = np.log(np.array(list(bounds.values()))).T

    def constants(logs: Array) -> dict[str, float]:
        return {**fixed, **dict(zip(bounds, np.exp(logs).tolist(), strict=True))}

    def with_prior(logs: Array) -> Array:
        return np.concatenate(
            [residuals(constants(logs)), (logs - start) / (high - low) / _PRIOR_SHARE_OF_BOUNDS]
        )

    fitted = least_squares(with_prior, start, bounds=(low, high), x_scale=high - low, ftol=1e-4, max_nfev=60)
    return {name: float(f"{value:.4g}") for name, value in constants(fitted.x).items()}
