"""A circuit breaker, which stops calls to a failing endpoint for a while."""

from router.attempts.attempt import Attempt


class Breaker:
    def __init__(self, failures: int, pause_s: float) -> None:
        self._threshold, self._pause_s = failures, pause_s
        self._failures = 0
        self._next_test_at = 0.0

    @property
    def is_open(self) -> bool:
        return self._failures >= self._threshold

    def admits(self, now: float) -> bool:
        """Whether a call may go ahead. While the breaker is open, one call per pause tests the endpoint."""
        if not self.is_open:
            return True
        if now < self._next_test_at:
            return False
        self._next_test_at = now + self._pause_s
        return True

    def note(self, attempt: Attempt, now: float) -> None:
        if attempt.row.outcome == "shed":
            return
        # An endpoint that refuses one request, as too long for instance, is working.
        if attempt.ok or attempt.row.http_status in (400, 413, 422):
            self._failures = 0
        else:
            self._failures += 1
            self._next_test_at = now + self._pause_s
