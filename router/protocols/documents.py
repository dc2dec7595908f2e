"""JSON from clients and servers, in which any field may be missing or have the wrong type."""

from gc import get_referents
from typing import Any

import msgspec

from router.files.half_characters import mend_half_characters
from router.files.nesting import nests_deeper_than

Document = dict[str, Any]

MAX_NESTING = 128

_decode = msgspec.json.Decoder().decode


class MalformedError(ValueError):
    """A body cannot be read. The message says why, in words fit for the sender."""


def read_json(raw: bytes) -> Any:
    try:
        value = _decode_leniently(raw)
    except msgspec.DecodeError as error:
        raise MalformedError(f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        raise _too_deep() from None
    if nests_deeper_than(value, MAX_NESTING):
        raise _too_deep()
    return value


def object_in(raw: bytes) -> Document:
    """Decode a JSON object. Anything else gives an empty one."""
    try:
        return as_dict(read_json(raw)) if raw else {}
    except MalformedError:
        return {}


def _decode_leniently(raw: bytes) -> Any:
    try:
        return _decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Text cut inside an emoji leaves half a character, which servers and SDKs let pass.
        return _decode(mend_half_characters(raw.decode("utf-8-sig", "replace")))


def _too_deep() -> MalformedError:
    return MalformedError(f"The body nests deeper than the limit of {MAX_NESTING} levels.")


def holds_more_values_than(document: Document, limit: int) -> bool:
    """Count the values at every depth, which says how long a walk through them would take."""
    level: list[Any] = [document]
    while level and limit >= 0:
        level = get_referents(*level)
        limit -= len(level)
    return limit < 0


def write_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_dict(value: object) -> Document:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: object) -> int | None:
    """Return the value as a whole number that a ledger column can hold, or None."""
    # Protocol buffers write 64-bit numbers as strings in JSON, and so do some logs.
    if isinstance(value, str) and value.isdecimal() and len(value) <= 10:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**31:
        return None
    return int(value)


def objects_in(value: object) -> list[Document]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
