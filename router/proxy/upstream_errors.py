"""Take the router's own keys out of an endpoint's errors before a client gets them. Nothing else changes."""

import re
from collections.abc import AsyncIterable, AsyncIterator

import httpx

from router.privacy.scrubber import Scrubber
from router.protocols.events import EventSplitter
from router.protocols.headers import Headers, towards_client

MAX_HELD_BYTES = 8 * 2**20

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


async def read_error(response: httpx.Response, scrubber: Scrubber) -> tuple[Headers, bytes]:
    """Read the error of a route that is only passed through, and return its scrubbed headers and body."""
    headers, body = towards_client(response.headers.raw), bytearray()
    if response.headers.get("content-encoding", "").lower() in ("gzip", "deflate"):
        headers = [pair for pair in headers if pair[0] != b"content-encoding"]
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MAX_HELD_BYTES:
            break
    return scrub_error(headers, bytes(body), scrubber)


async def without_keys(stream: AsyncIterable[bytes], scrubber: Scrubber) -> AsyncIterator[bytes]:
    """Pass a stream on in whole events, since a key may be split between two reads."""
    splitter = EventSplitter()
    async for piece in stream:
        if events := b"".join(splitter.split(piece)):
            yield scrub_error_events(events, scrubber)
        if len(splitter.pending) > MAX_HELD_BYTES:
            yield bytes(splitter.pending)
            splitter.pending.clear()
    yield scrub_error_events(bytes(splitter.pending), scrubber)
