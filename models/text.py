"""Make users' text safe to show, and give each of their tags one spelling."""

import re
import unicodedata

# Control characters other than tab and newline, and the marks that reorder text on screen.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that nobody's text can send commands to a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def inert_cell(text: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if start.startswith(("=", "+", "-", "@")) or text.startswith("\t") else text


def tag_name(text: str) -> str:
    """Return a tag's one spelling, so that letter case and Unicode form do not make two tags of it."""
    return unicodedata.normalize("NFC", text).strip().lower()
