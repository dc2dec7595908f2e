"""Take users' words out of the rows of figures: error messages and reasons may quote a prompt or an answer.

Writers do it to rows whose text may not be kept, and `prune` does the same in SQL to rows that have expired.
"""

from typing import TypeVar

from msgspec.structs import replace

from router.ledger.schema.rows import AttemptRow, FeedbackRow, GradingRow, Row

AnyOfRows = TypeVar("AnyOfRows", bound=Row)

_UNQUOTED_ERROR = "the endpoint reported an error"

WITHOUT_QUOTES_SQL = {
    "attempts": (
        "error",
        f"""CASE WHEN error IS NULL OR outcome != 'error' OR (http_status IS NULL AND NOT recorded) THEN error
            WHEN http_status >= 300 THEN 'HTTP ' || http_status ELSE '{_UNQUOTED_ERROR}' END""",
    ),
    "gradings": (
        "results",
        "list_transform(results, lambda r: struct_update(r, reason := split_part(r.reason, ': ', 1)))",
    ),
    "feedback": ("reason", "NULL::VARCHAR"),
    # Older versions copied one error message into a sweep's notes.
    "measurements": (
        "result_json",
        r"""regexp_replace(result_json, '(HTTP \d+): ([^"\\]|\\.)*', '\1', 'g')""",
    ),
}
"""By table, the column that may quote, and its value without quotations."""


def without_quotes(row: AnyOfRows) -> AnyOfRows:
    if isinstance(row, AttemptRow) and row.error and row.outcome == "error":
        # Timeouts and failed connections are described in the router's own words.
        if row.http_status is not None or row.recorded:
            failed = (row.http_status or 0) >= 300
            return replace(row, error=f"HTTP {row.http_status}" if failed else _UNQUOTED_ERROR)
    elif isinstance(row, GradingRow):
        results = [replace(each, reason=each.reason.partition(": ")[0]) for each in row.results]
        return replace(row, results=results)
    elif isinstance(row, FeedbackRow):
        return replace(row, reason=None)
    return row
