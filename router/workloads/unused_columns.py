"""Name the columns that look like ones Breakeven reads, and were not read."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from router.files.record import Record, column_key
from router.workloads.names import ColumnNames
from router.workloads.token_columns import OTHER_COUNTS, has_counts

_MOST_COLUMNS = 200
_LOOKS_LIKE = {
    "input_tokens": r"(input|prompt|context|^in).*(tok|len)|tok.*(input|prompt|in$)|^usage",
    "cached_tokens": r"cache(?!.*(write|creation|hit$|key|control))",
    "output_tokens": r"(output|completion|generated|response|^out).*(tok|len)|tok.*(output|completion|out$)",
    "requests": r"requests|requestcount|calls",
    "time": r"timestamp|date|(start|creat|arriv|request|event).*(time|at$)",
    "expected": r"expected|answer|truth|gold|correct",
    "tag": r"tags?$|categor",
    "conversation": r"session|conversation|thread",
    "system": r"system.*(prompt|message|instruction)",
}
_MEANINGS = {
    "requests": "the count of requests",
    "expected": "the expected answer",
    "system": "the system prompt",
}
_READ_ELSEWHERE = re.compile(
    r"^max|^total(tokens|requests)|^end|^conversations?$|uncached|^cacheprompt$|fingerprint"
)


def unused_columns(
    first: Record, names: ColumnNames, *, with_text: bool, time_names: tuple[str, ...]
) -> Iterator[str]:
    """Yield a warning for each such column, where the file has no other column for the same thing."""
    used = names._replace(time=time_names)
    known = {column_key(name) for name in (*used.every(), *OTHER_COUNTS)}
    unread = [name for name in first.columns.names[:_MOST_COLUMNS] if column_key(name) not in known]
    for role, pattern in _LOOKS_LIKE.items():
        usual = getattr(used, role)
        counted = role in ("input_tokens", "output_tokens") and has_counts(first, names)
        irrelevant = (
            role == "requests" if with_text else role in ("expected", "system", "tag", "conversation")
        )
        if (
            first.column(*usual)
            or counted
            or irrelevant
            or (role == "cached_tokens" and first.column(*OTHER_COUNTS))
        ):
            continue
        for name in list(unread):
            key = column_key(name)[:80]
            alike = re.search(pattern, key) or get_close_matches(key, list(map(column_key, usual)), 1, 0.88)
            if alike and not _READ_ELSEWHERE.search(key):
                unread.remove(name)
                meaning = _MEANINGS.get(role, f"the {role.replace('_', ' ')}")
                yield f"The column {name[:80]!r} was not used. If it is {meaning}, rename it to {usual[0]}."
