"""Reach the text inside a base64 attachment, where no pattern could match it."""

import base64
import codecs
import re
from collections.abc import Callable

_TEXT_TYPE = re.compile(r"text/|.*[/+-](?:json|jsonl|ndjson|xml|yaml|csv)\b", re.IGNORECASE)
_PAYLOAD = re.compile(r"[A-Za-z0-9+/_\r\n-]++[=\r\n]*+")
_SNIFFED_BYTES = 1024
# A PDF can be all ASCII, but a change of length would break its table of offsets.
_BINARY = re.compile(rb"^%PDF-|[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def scrub_encoded(payload: str, media_type: str, scrub: Callable[[str], str]) -> str:
    """Return the base64 with its text scrubbed, or as it came if it holds no text or nothing matches.

    The content decides as well as the type, because clients label a CSV file as a spreadsheet, or not at all.
    """
    content = _decoded(payload)
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), None)
    if not (marked or _TEXT_TYPE.match(media_type)) and _BINARY.search(content[:_SNIFFED_BYTES]):
        return payload
    try:
        text = content.decode(encoding := marked or "utf-8")
    except UnicodeDecodeError:
        # Latin-1 gives back every byte, so other encodings survive and their ASCII is still scrubbed.
        text = content.decode(encoding := "latin-1")
    scrubbed = scrub(text)
    return payload if scrubbed == text else base64.b64encode(scrubbed.encode(encoding, "replace")).decode()


def _decoded(payload: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(f"{payload}==") if _PAYLOAD.fullmatch(payload) else b""
    except ValueError:
        return b""
