"""Read the tags and the expected answer that a caller attaches to a task."""

from collections.abc import Iterable

from models.text import tag_name
from router.protocols.documents import MalformedError, read_json

EXPECTED_HEADER = "x-breakeven-expected"
MAX_TAGS = 16
MAX_TAG_CHARACTERS = 64


def clean_tags(tags: Iterable[str]) -> list[str]:
    """Trim the tags and drop repeats. Tags past the limits are cut, since a label should not fail a
    request."""
    return list(dict.fromkeys(filter(None, (tag_name(tag)[:MAX_TAG_CHARACTERS] for tag in tags))))[:MAX_TAGS]


def read_expected(header: str | None) -> object:
    """Read the expected answer as JSON if it is a JSON string, list or object, and otherwise as text."""
    if header is None or not header.startswith(('"', "[", "{")):
        return header
    try:
        return read_json(header.encode())
    except MalformedError:
        return header
