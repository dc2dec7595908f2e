"""Small text files that a user names: a config, a `.env`, a schema, a pasted log."""

import json
from pathlib import Path

from models.errors import InputError
from models.text import encoding_of

MAX_TEXT_BYTES = 16 * 2**20


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The file's text with plain newlines, whichever editor saved it."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes / 2**20:g} MiB. Is it the right file?")
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json_file(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. Correct the file.") from None
