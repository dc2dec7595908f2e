"""A managed API's limits per minute."""

import math

from router.protocols.refusal import RefusalError
from router.settings.emulate import Emulate


class _Bucket:
    """Holds a minute's allowance, and refills steadily."""

    def __init__(self, per_minute: float, speed: float) -> None:
        self.size = self.level = per_minute
        self.per_s = per_minute / 60 * speed
        self._filled_at = -math.inf

    def wait_s(self, amount: float, now: float) -> float:
        self.level = min(self.size, self.level + (now - self._filled_at) * self.per_s)
        self._filled_at = now
        return max(0, (amount - self.level) / self.per_s)


class RateLimits:
    def __init__(self, emulate: Emulate) -> None:
        limits = {"requests": emulate.requests_per_minute, "tokens": emulate.tokens_per_minute}
        self._buckets = {unit: _Bucket(limit, emulate.speed) for unit, limit in limits.items() if limit}

    def take(self, tokens: int, now: float) -> None:
        """Use up one request and its tokens, or raise RefusalError and use up nothing."""
        amounts = {"requests": 1, "tokens": tokens}
        waits_s = {unit: bucket.wait_s(amounts[unit], now) for unit, bucket in self._buckets.items()}
        if any(waits_s.values()):
            unit = max(waits_s, key=waits_s.__getitem__)
            raise self._refusal(unit, amounts[unit], waits_s[unit])
        for unit, bucket in self._buckets.items():
            bucket.level -= amounts[unit]

    def _refusal(self, unit: str, amount: int, wait_s: float) -> RefusalError:
        limit = self._buckets[unit].size
        if amount > limit:
            message = f"This request's {amount} {unit} can never fit the limit of {limit:g} a minute."
            return RefusalError(429, "rate_limit_exceeded", message, {"x-should-retry": "false"})
        headers = {"retry-after": str(math.ceil(wait_s)), "retry-after-ms": str(math.ceil(wait_s * 1000))}
        message = f"Rate limit of {limit:g} {unit} a minute reached. Try again in {wait_s:.3f} s."
        return RefusalError(429, "rate_limit_exceeded", message, headers)
