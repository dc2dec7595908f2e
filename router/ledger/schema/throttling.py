"""Tell a failure that comes from a service's limits from one that comes from its model."""

import re

from router.ledger.schema.columns import literal

_STATUSES = (402, 429, 529)
_WORDS = r"(?i)rate.?limit|per (minute|day)|quota|overloaded|throttl|resource.exhausted|too many requests"


def is_throttled(http_status: int | None, error: str) -> bool:
    return http_status in _STATUSES or re.search(_WORDS, error) is not None


def throttled_sql(attempt: str) -> str:
    """Return the same test in SQL, for attempts that were written before they had the column."""
    said = f"{attempt}.http_status IN {_STATUSES} OR regexp_matches({attempt}.error, {literal(_WORDS)})"
    return f"coalesce({attempt}.throttled, {said}, false)"
