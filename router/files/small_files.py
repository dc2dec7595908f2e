"""Read the small text files that a user names, such as a config, a `.env`, a schema or a log."""

import json
from pathlib import Path

from models.errors import InputError
from router.files.lines import read_pieces

MAX_TEXT_BYTES = 16 * 2**20


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return the file's text with plain newlines."""
    pieces, size = [], 0
    for piece in read_pieces(path):
        pieces.append(piece)
        size += len(piece)
        if size > max_bytes:
            raise InputError(f"{path} is over the limit of {max_bytes / 2**20:g} MiB. Is it the right file?")
    return "".join(pieces)


def read_json_file(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. Correct the file.") from None
