"""What a caller says about a task: its tags and its expected answer."""

from collections.abc import Iterable

from router.protocols.documents import MalformedError, read_json

EXPECTED_HEADER = "x-breakeven-expected"
MAX_TAGS = 16
MAX_TAG_CHARACTERS = 64


def clean_tags(tags: Iterable[str]) -> list[str]:
    """Past the limits, tags are cut. A label is no reason to fail a request."""
    return list(dict.fromkeys(filter(None, (tag.strip()[:MAX_TAG_CHARACTERS] for tag in tags))))[:MAX_TAGS]


def read_expected(header: str | None) -> object:
    """Plain text, unless it is a JSON string, list or object."""
    if header is None or not header.startswith(('"', "[", "{")):
        return header
    try:
        return read_json(header.encode())
    except MalformedError:
        return header
