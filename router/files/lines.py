"""Stream a text file of any size line by line, decompressing it if it is gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from math import inf
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from models.errors import InputError

MAX_RECORD_CHARS = 32 * 2**20
"""The longest line, cell or JSON item. A request with a few inline images fits."""
_PIECE_CHARS = 2**16
_SAMPLE_BYTES = 2**20
_MOST_CHAOS = {"utf_8": inf, "utf_16": inf, "cp1252": 0.7}
"""The encodings, best first. Valid Unicode is read however odd it looks, but most bytes are valid cp1252."""
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"PAR1": "a Parquet file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zX": "compressed with xz",
}


def read_pieces(path: Path) -> Iterator[str]:
    """Yield the file's lines with plain newlines. A long line comes in pieces, so memory stays flat."""
    line = 1
    try:
        with ExitStack() as stack:
            text = _open_text(path, stack)
            while piece := text.readline(_PIECE_CHARS):
                yield (piece.removeprefix("\ufeff") or "\n") if line == 1 else piece
                line += piece[-1] == "\n"
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(
            f"{path}, line {line}: the text cannot be decoded. Save the file as UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{path}, line {line}: the gzip data is cut off or damaged. Copy it again."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None


def whole_lines(path: Path, pieces: Iterator[str]) -> Iterator[str]:
    for number, piece in enumerate(pieces, 1):
        if len(piece) < _PIECE_CHARS - 1:
            yield piece
            continue
        parts = [piece]
        while parts[-1][-1] != "\n" and (more := next(pieces, "")):
            parts.append(more)
            if (len(parts) - 1) * _PIECE_CHARS + len(more) > MAX_RECORD_CHARS:
                raise too_long(path, number)
        yield "".join(parts)


def too_long(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: a record is over the limit of {MAX_RECORD_CHARS // 2**20} MiB. "
        "Put each record on a line of its own, or all of them in one JSON array."
    )


def _open_text(path: Path, stack: ExitStack) -> io.TextIOWrapper:
    raw: io.BufferedReader[Any] = stack.enter_context(io.BufferedReader(io.FileIO(path), _SAMPLE_BYTES))
    if raw.peek(2).startswith(b"\x1f\x8b"):
        raw = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=raw), _SAMPLE_BYTES))
    head = raw.peek(_SAMPLE_BYTES)
    if head[:4] in _OTHER_FORMATS:
        raise InputError(f"{path} is {_OTHER_FORMATS[head[:4]]}. Save it as plain text, CSV or JSONL.")
    # A sample that was cut from a longer file must not end inside a character.
    end = len(head)
    while len(head) >= _PIECE_CHARS and end > 1 and head[end - 1] > 0x7F:
        end -= 2
    found = from_bytes(head[:end], cp_isolation=list(_MOST_CHAOS), threshold=inf, preemptive_behaviour=False)
    fitting = {each.encoding for each in found if each.chaos < _MOST_CHAOS[each.encoding]}
    encoding = next((name for name in _MOST_CHAOS if name in fitting), "utf_8")
    return stack.enter_context(io.TextIOWrapper(raw, encoding=encoding))
