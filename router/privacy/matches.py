"""Find what patterns match in a text, also where escapes for JSON or a URL would hide it."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

Span = tuple[int, int]

# JSON inside a JSON string doubles its backslashes at each level.
_ESCAPE = re.compile(
    r"\\{1,8}(?:u[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|[nrtbf/\"])|%[0-7][0-9a-fA-F]"
)


def find_matches(text: str, patterns: Sequence[re.Pattern[str]]) -> list[Span]:
    """Return the matches of all patterns in order, with those that overlap joined."""
    spans = list(_spans(text, patterns))
    if "\\" in text or "%" in text:
        spans += _spans_when_unescaped(text, patterns)
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def replace_spans(text: str, spans: Iterable[Span], replacement: str) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return replacement.join([*kept, text[position:]])


def _spans(text: str, patterns: Sequence[re.Pattern[str]]) -> Iterator[Span]:
    return (found.span() for pattern in patterns for found in pattern.finditer(text) if found[0])


def _spans_when_unescaped(text: str, patterns: Sequence[re.Pattern[str]]) -> list[Span]:
    # From each of `starts` in the unescaped text on, the original is longer by the shift with that index.
    starts, shifts = [0], [0]

    def unescape(escape: re.Match[str]) -> str:
        code = escape[0]
        plain: str = chr(int(code[1:], 16)) if code[0] == "%" else json.loads(f'"{_single(code)}"')
        shifts.append(shifts[-1] + len(code) - len(plain))
        starts.append(escape.end() - shifts[-1])
        return plain

    def original(position: int) -> int:
        return position + shifts[bisect_right(starts, position) - 1]

    unescaped = _ESCAPE.sub(unescape, text)
    if unescaped == text:
        return []
    return [(original(start), original(end)) for start, end in _spans(unescaped, patterns)]


def _single(escape: str) -> str:
    return re.sub(r"\\+", r"\\", escape)
