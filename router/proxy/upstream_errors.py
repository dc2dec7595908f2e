"""Take the router's own keys out of an endpoint's errors before a client gets them. Nothing else changes."""

import re

from router.privacy.scrubber import Scrubber
from router.protocols.headers import Headers

_ERROR_EVENT = re.compile(rb'"error"|"response\.failed"|^event: ?error', re.MULTILINE)
_AFTER_BLANK_LINE = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


def scrub_error(headers: Headers, body: bytes, scrubber: Scrubber) -> tuple[Headers, bytes]:
    return [(name, scrubber.for_client(value)) for name, value in headers], scrubber.for_client(body)


def scrub_error_events(events: bytes, scrubber: Scrubber) -> bytes:
    """Scrub the error events among whole events of a stream."""
    if b"error" not in events and b"failed" not in events:
        return events
    each_event = _AFTER_BLANK_LINE.split(events)
    return b"".join(scrubber.for_client(each) if _ERROR_EVENT.search(each) else each for each in each_event)
