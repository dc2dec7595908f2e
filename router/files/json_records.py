"""Stream records from JSON Lines, and from JSON documents that hold an array of any length."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import ijson
import msgspec

from models.errors import InputError
from router.files.lines import MAX_RECORD_CHARS, too_long
from router.files.nesting import nests_deeper_than
from router.files.record import Record, load_json, object_record, shown

MAX_DEPTH = 100
REMARKS = ("#", "//", "```")
"""A line that starts with one of these is a comment or a code fence, and is skipped."""
_WRAPPERS = ("data", "rows", "records", "items", "examples", "requests", "logs")
_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|(\\?)\Z)|[^"\[\]{}]+')


class _Depth:
    """Follows how deeply a JSON document is nested as its text arrives."""

    def __init__(self) -> None:
        self._depth, self._open_string = 0, ""

    def deepest_in(self, piece: str) -> int:
        text, self._open_string = self._open_string + piece, ""
        brackets = _BUT_BRACKETS.sub(self._drop, text)
        depths = list(accumulate((1 if each in "[{" else -1 for each in brackets), initial=self._depth))
        self._depth = depths[-1]
        return max(depths)

    def _drop(self, found: re.Match[str]) -> str:
        if found[1] is not None:
            self._open_string = f'"{found[1]}'
        return ""


def line_records(path: Path, lines: Iterator[str]) -> Iterator[Record]:
    decode = msgspec.json.Decoder().decode
    for line, text in enumerate(lines, 1):
        try:
            value = decode(text)
        except (ValueError, RecursionError):
            # A byte order mark stands in the middle of files that were joined with `cat`.
            if not (text := text.strip().lstrip("\ufeff").removesuffix(",")) or text.startswith(REMARKS):
                continue
            value = _decode_leniently(text, f"{path}, line {line}")
        yield from _records(path, value, line, None, brackets=text.count("[") + text.count("{"))


def document_records(path: Path, pieces: Iterator[str], *, array: bool) -> Iterator[Record]:
    """Stream the objects of a JSON document. Each record carries the line on which it ends."""
    found = ijson.sendable_list()
    parser = ijson.items_coro(found, "item" if array else "", use_float=True, multiple_values=True)
    line, item, pending_chars, next_line = 1, 0, 0, 1
    depth = _Depth()
    try:
        for piece in pieces:
            line, next_line = next_line, next_line + (piece[-1] == "\n")
            # The parser's memory grows with the square of the depth, so this is checked first.
            if depth.deepest_in(piece) > MAX_DEPTH + 1:
                raise _too_deep(f"{path}, line {line}")
            parser.send(piece.encode())
            pending_chars = 0 if found else pending_chars + len(piece)
            if pending_chars > MAX_RECORD_CHARS:
                raise too_long(path, line)
            for value in found:
                item += 1
                yield from _records(path, value, line, item, brackets=0)
            found.clear()
        parser.close()
    except (ijson.JSONError, ValueError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(
            f"{path}, line {line}: this is not valid JSON ({cause.splitlines()[0].rstrip('.')}). "
            "Correct it, or copy the file again if it was cut off."
        ) from None


def _decode_leniently(text: str, place: str) -> Any:
    """Decode a line that the fast decoder refused, as it does the NaN that Python writes."""
    try:
        return load_json(text)
    except RecursionError:
        raise _too_deep(place) from None
    except ValueError as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{place}: this is not valid JSON ({cause}). Correct or remove the line.") from None


def _records(path: Path, value: Any, line: int, item: int | None, brackets: int) -> Iterator[Record]:
    if brackets >= MAX_DEPTH and nests_deeper_than(value, MAX_DEPTH):
        raise _too_deep(f"{path}, line {line}")
    if not isinstance(value, dict):
        raise InputError(f"{path}, line {line}: {shown(value)} is not a JSON object. Write each as {{...}}.")
    if line == 1 or item == 1:
        if labels := _pandas_index(value):
            for index, label in enumerate(labels, 1):
                yield object_record(path, {name: cells[label] for name, cells in value.items()}, line, index)
            return
        for wrapper in _WRAPPERS:
            inner: Any = value.get(wrapper)
            if _is_wrapped(inner, value):
                envelope = object_record(path, value, line, item)
                for index, each in enumerate(inner, 1):
                    record = object_record(path, each, line, index)
                    record.envelope = envelope
                    yield record
                return
    yield object_record(path, value, line, item)


def _pandas_index(document: dict[str, Any]) -> list[str]:
    """Return the rows' numbers if each column maps them to its cells, as pandas writes by default."""
    first = next(iter(document.values()), None)
    if not isinstance(first, dict) or not all(map(str.isdecimal, first)):
        return []
    alike = all(isinstance(cells, dict) and cells.keys() == first.keys() for cells in document.values())
    return list(first) if alike else []


def _is_wrapped(inner: Any, outer: dict[str, Any]) -> bool:
    """Tell a wrapper such as `{"data": [...]}` from a record that has such a field beside its own text."""
    if not isinstance(inner, list) or not inner or not all(isinstance(each, dict) for each in inner):
        return False
    return not outer.keys() & {"messages", "conversations", "prompt", "question", "input", "body"}


def _too_deep(place: str) -> InputError:
    return InputError(f"{place}: the JSON is nested over {MAX_DEPTH} levels deep. Flatten or remove it.")
