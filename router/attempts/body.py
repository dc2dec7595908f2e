"""A reply's body as it arrives, with a shortcut for the common read: a few small HTTP chunks, whole.

Parsing such a read, buffering it and waking a task costs more than the system calls that relay it.
"""

import re
from collections.abc import Callable

import aiohttp
from aiohttp.client_proto import ResponseHandler

from router.attempts.reply_limits import FULL_READ_BYTES

SHORTCUT_BYTES = 2**12
"""More than any token's event. Larger reads go through the parser, where memory and time are limited."""

_BLANK_LINE = re.compile(rb"\n\r?\n")

Taker = Callable[[bytes], bool]
"""Deals with a piece of the body at once, or returns False and does nothing."""


class Handler(ResponseHandler):
    """aiohttp's end of a connection, extended so that whole HTTP chunks can bypass the parser."""

    take: Taker | None = None
    last_parsed = b""
    content: aiohttp.StreamReader | None = None
    head_so_far: bytes | None = None
    """The last bytes of a response's headers while they are arriving, and otherwise None."""

    def data_received(self, data: bytes) -> None:
        if self.head_so_far is not None:
            data = self._without_nul_in_head(self.head_so_far, data)
        if data:
            if self.take is not None and (piece := _payload(data)) and self.take(piece):
                return
            self.take, self.last_parsed = None, data if len(data) <= SHORTCUT_BYTES else b""
        super().data_received(data)

    def _without_nul_in_head(self, before: bytes, data: bytes) -> bytes:
        """aiohttp would discard a whole answer, which has been paid for, over one NUL in a header."""
        blank_line = _BLANK_LINE.search(before + data)
        self.head_so_far = None if blank_line else (before + data)[-2:]
        end = blank_line.end() - len(before) if blank_line else len(data)
        return data if data.find(0, 0, end) < 0 else data[:end].replace(b"\0", b"") + data[end:]

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        # The body refers back to this, so keeping it would leave its buffer to the garbage collector.
        content, self.content = self.content, None
        # After a garbled chunk aiohttp closes the connection, but leaves the body's reader waiting.
        if content is not None and not (content.is_eof() or content.exception()):
            content.set_exception(aiohttp.ClientPayloadError("the body is garbled"))


class Body:
    def __init__(self, content: aiohttp.StreamReader, handler: object) -> None:
        self._content = content
        self._handler = handler if isinstance(handler, Handler) else None
        self._parsed_whole: bytes | None = None
        if self._handler is not None:
            self._handler.content = content

    async def read(self, take: Taker | None = None) -> bytes:
        """Return the next piece that `take` does not handle, or empty bytes at the end."""
        handler = self._handler
        # At its end, the connection may already carry another reply.
        if take is None or handler is None or self._content.is_eof():
            return await self._content.read(FULL_READ_BYTES)
        if handler.last_parsed is self._parsed_whole:
            handler.take = take
        try:
            piece = await self._content.read(FULL_READ_BYTES)
        finally:
            handler.take = None
        # A read that gave just its own chunks shows that the parser is between chunks and the buffer empty.
        self._parsed_whole = handler.last_parsed if _payload(handler.last_parsed) == piece else None
        return piece


def _payload(data: bytes) -> bytes | None:
    """Return the payload of a short read of whole chunks. It is None if one is the last or holds a CRLF."""
    if len(data) > SHORTCUT_BYTES:
        return None
    payload = b""
    while data:
        size, _, rest = data.partition(b"\r\n")
        piece, ended, data = rest.partition(b"\r\n")
        if not (piece and ended and size.lower() == b"%x" % len(piece)):
            return None
        payload += piece
    return payload
