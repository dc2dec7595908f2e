"""Stream a text file of any size line by line, decompressing it if it is gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from models.errors import InputError
from models.text import encoding_of

MAX_RECORD_CHARS = 32 * 2**20
"""The longest line, cell or JSON item. A request with a few inline images fits."""
_PIECE_CHARS = 2**16
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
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
                yield piece
                line += piece[-1] == "\n"
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{path}, line {line}: the gzip data is cut off or damaged. Copy it again."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None


def whole_lines(path: Path, pieces: Iterator[str]) -> Iterator[str]:
    for number, piece in enumerate(pieces, 1):
        if len(piece) < _PIECE_CHARS:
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
    raw: io.BufferedReader | gzip.GzipFile = stack.enter_context(path.open("rb"))
    if raw.peek(2).startswith(b"\x1f\x8b"):
        raw = stack.enter_context(gzip.GzipFile(fileobj=raw))
    head = raw.peek(4)[:4]
    if head in _OTHER_FORMATS:
        raise InputError(f"{path} is {_OTHER_FORMATS[head]}. Save it as CSV or JSONL; gzip is fine.")
    return stack.enter_context(io.TextIOWrapper(raw, encoding=encoding_of(head)))
