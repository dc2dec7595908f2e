"""Find what patterns match in a text, also where escapes for JSON, a URL or HTML would hide it."""

import html
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from html.entities import html5

Span = tuple[int, int]

# JSON inside a JSON string doubles its backslashes at each level.
_ESCAPE = re.compile(
    r"\\{1,8}(?:u[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|[nrtbf/\"])|%[0-7][0-9a-fA-F]"
)
# Text that was escaped for HTML twice has &amp; in place of each &.
_ENTITY = re.compile(r"&(?:amp;){0,8}(#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[A-Za-z][A-Za-z0-9]{1,31};)")


def find_matches(text: str, patterns: Sequence[re.Pattern[str]]) -> list[Span]:
    """Return the matches of all patterns in order, with those that overlap joined."""

    def as_written(text: str) -> list[Span]:
        return [found.span() for pattern in patterns for found in pattern.finditer(text) if found[0]]

    def also_behind_entities(text: str) -> list[Span]:
        return as_written(text) + (_behind(_ENTITY, _entity, text, as_written) if "&" in text else [])

    spans = also_behind_entities(text)
    if "\\" in text or "%" in text:
        spans += _behind(_ESCAPE, _escape, text, also_behind_entities)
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


def _behind(
    escapes: re.Pattern[str],
    read: Callable[[re.Match[str]], str],
    text: str,
    find: Callable[[str], list[Span]],
) -> list[Span]:
    """Search the text with its escapes read, and return where the matches stand in the original."""
    # From each of `starts` in the unescaped text on, the original is longer by the shift with that index.
    starts, shifts = [0], [0]

    def unescape(escape: re.Match[str]) -> str:
        plain = read(escape)
        shifts.append(shifts[-1] + len(escape[0]) - len(plain))
        starts.append(escape.end() - shifts[-1])
        return plain

    def original(position: int) -> int:
        return position + shifts[bisect_right(starts, position) - 1]

    unescaped = escapes.sub(unescape, text)
    if unescaped == text:
        return []
    return [(original(start), original(end)) for start, end in find(unescaped)]


def _escape(found: re.Match[str]) -> str:
    if found[0][0] == "%":
        return chr(int(found[0][1:], 16))
    single = re.sub(r"\\+", r"\\", found[0])
    return str(json.loads(f'"{single}"'))


def _entity(found: re.Match[str]) -> str:
    name = found[1]
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")
