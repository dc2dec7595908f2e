"""The test behind every sampled interval. It holds at every look, however heavy the upper tail is.

To test whether a ratio of two totals is at most some value, bet a fixed share of one's wealth against that
claim on each unit. If the claim is true, wealth reaches 2/alpha with a chance of at most alpha/2 (Ville's
inequality). Eight stakes are tried at once, each with an eighth of the starting wealth.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

STAKES = 0.9 / 2.0 ** np.arange(8)
MOST_GROWTH = 1e6
"""No likely sample is more than this many times the one at hand."""
_LOWEST_LOG_SHARE = -14.0
_LOG_PRECISION = 1e-7
_TERMS_PER_ROUND = 128


@dataclass(frozen=True)
class Bet:
    """A bet that the total of `gains`, which are never negative, is a high multiple of that of `sizes`."""

    gains: Floats
    sizes: Floats
    """Both are divided by the largest possible size, so that no unit loses more than its stake."""
    counts: Floats

    @classmethod
    def on(cls, gains: Floats, sizes: Floats, counts: Floats, largest: float) -> Self:
        """Merge the units that are alike. Single tasks have only a handful of outcomes."""
        distinct, index = np.unique(gains + 1j * sizes, return_inverse=True)
        return cls(distinct.real / largest, distinct.imag / largest, np.bincount(index, counts).astype(float))

    def proves_above(self, ratio: float, alpha: float) -> bool:
        if ratio <= 0:
            return ratio < 0 or bool(self.gains.any())
        return bool(_wins(self._log_wealth(np.array([ratio])), alpha)[0])

    def lowest_ratio(self, alpha: float) -> float:
        """Return the low end of the ratio's interval."""
        gained, staked = self.gains @ self.counts, self.sizes @ self.counts
        if gained <= 0 or staked <= 0:
            return 0.0
        estimate, low, high = gained / staked, _LOWEST_LOG_SHARE, 0.0
        steps = np.linspace(0, 1, max(1, _TERMS_PER_ROUND // len(self.counts)) + 2)
        while high - low > _LOG_PRECISION:
            tried = low + (high - low) * steps
            proven = int(_wins(self._log_wealth(estimate * np.exp(tried[1:-1])), alpha).sum())
            low, high = tried[proven], tried[proven + 1]
        return float(estimate * math.exp(low)) if low > _LOWEST_LOG_SHARE else 0.0

    def growth_to_prove(self, ratio: float, alpha: float) -> float | None:
        """Return by what factor a sample like this must grow to prove it, or None if it never would."""
        factors = np.geomspace(1, MOST_GROWTH, 1400)
        wins = _wins(factors[:, None] * self._log_wealth(np.array([max(ratio, 1e-9)])), alpha)
        return float(factors[wins.argmax()]) if wins.any() else None

    def _log_wealth(self, ratios: Floats) -> Floats:
        """Return the logarithm of the final wealth, with a row for each ratio and a column for each stake."""
        returns = self.gains / ratios[:, None] - self.sizes
        return np.asarray(np.log1p(returns[:, None, :] * STAKES[:, None]) @ self.counts)


def _wins(log_wealth: Floats, alpha: float) -> NDArray[np.bool_]:
    return np.asarray(np.logaddexp.reduce(log_wealth, axis=1) >= math.log(2 * len(STAKES) / alpha))
