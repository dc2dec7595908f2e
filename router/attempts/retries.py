"""Whether to try again, and after how long."""

import math
import random
import time
from email.utils import parsedate_to_datetime

from router.attempts.attempt import Attempt

FIRST_PAUSE_S = 0.5
LONGEST_BACKOFF_S = 8
LONGEST_RETRY_AFTER_S = 60
"""A server that asks for more is not tried again: its answer goes to the client."""
_NOT_ACTED_ON = (429, 503, 529)
"""Only after these is a request that runs hosted tools or changes stored state sent again."""


def pause_before_retry_s(attempt: Attempt) -> float | None:
    """Return how long to wait before a retry, or None if one is pointless or no longer possible."""
    status, headers = attempt.row.http_status or 200, dict(attempt.headers)
    if attempt.ok or attempt.forwarded or attempt.abandoned or headers.get(b"x-should-retry") == b"false":
        return None
    if 300 <= status < 500 and status not in (408, 409, 429):
        return None
    if attempt.has_effects and not attempt.unreachable and status not in _NOT_ACTED_ON:
        return None
    asked_s = _retry_after_s(headers)
    if asked_s is None or math.isnan(asked_s):
        return min(LONGEST_BACKOFF_S, FIRST_PAUSE_S * 2.0**attempt.row.retry) * random.uniform(0.75, 1)
    return max(0.0, asked_s) if asked_s <= LONGEST_RETRY_AFTER_S else None


def _retry_after_s(headers: dict[bytes, bytes]) -> float | None:
    for name, per_second in ((b"retry-after-ms", 1000), (b"retry-after", 1)):
        try:
            return float(headers[name]) / per_second
        except (KeyError, ValueError):
            continue
    try:
        return parsedate_to_datetime(headers[b"retry-after"].decode()).timestamp() - time.time()
    except (KeyError, ValueError, OverflowError):
        return None
