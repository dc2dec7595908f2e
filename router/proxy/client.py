"""The client's side of one request, over plain ASGI."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable

from starlette.types import Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from router.attempts.connection import ClientContext
from router.protocols.dialects import dialect_of_client
from router.protocols.dialects.dialect import Dialect
from router.protocols.headers import Headers
from router.protocols.refusal import RefusalError

JSON: Headers = [(b"content-type", b"application/json")]

_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")


class HungUpError(Exception):
    """The client disconnected before it had sent the whole request."""


class Client:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self._path: str = scope["path"]
        self.caller = ClientContext(scope["headers"], scope["query_string"])
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.added_headers: Headers = []
        """The router's own headers, which are added to whatever response is sent."""
        self.status: int | None = None
        """The response's status, or None until it has begun."""
        self.hung_up = False
        self.deployment: str | None = None
        """The Azure deployment in the request's path."""
        self._receive, self._server_send = receive, send
        self._read_ahead, self._more_body = b"", True
        cycle = getattr(send, "__self__", None)
        self._cycle = cycle if isinstance(cycle, RequestResponseCycle) else None
        self._handler = asyncio.current_task()
        self._watcher: asyncio.Task[None] | None = None

    @property
    def dialect(self) -> Dialect:
        return dialect_of_client(self._path, self.headers)

    def header(self, name: str) -> str | None:
        value = self.headers.get(name.encode())
        return value.decode(errors="replace") if value else None

    async def read_body(self, max_mib: float) -> bytes:
        body = await self.body_within(max_mib)
        if body is None:
            message = (
                f"the body is over the limit of {max_mib:g} MiB. Send less, or raise server.max_body_mib."
            )
            raise RefusalError(413, "request_too_large", message)
        return body

    async def body_within(self, max_mib: float) -> bytes | None:
        """Read the whole body, or return None if it is too large. `stream_body` then gives all of it."""
        max_bytes, size_bytes = max_mib * 2**20, 0
        pieces: list[bytes] = []
        if int(self.headers.get(b"content-length", 0)) <= max_bytes:
            while self._more_body and size_bytes <= max_bytes:
                pieces.append(await self._next_piece())
                size_bytes += len(pieces[-1])
            if size_bytes <= max_bytes:
                return b"".join(pieces)
        self._read_ahead = b"".join(pieces)
        return None

    async def stream_body(self) -> AsyncIterator[bytes]:
        if self._read_ahead:
            yield self._read_ahead
            self._read_ahead = b""
        while self._more_body:
            yield await self._next_piece()
        self.watch()

    def watch(self) -> None:
        """Cancel the handler if the client disconnects, so that the endpoint stops generating and billing."""
        self._watcher = asyncio.create_task(self._cancel_when_gone())

    def stop_watching(self) -> None:
        if self._watcher is not None:
            self._watcher.cancel()
            self._watcher = None  # Its traceback refers back to this, which would leave a cycle to collect.

    async def begin(self, status: int, headers: Headers) -> None:
        """Begin the response. What HTTP forbids is corrected, or uvicorn would close the connection."""
        self.status = status = status if status < 600 else 502
        if _CONTROL_BYTES.search(b"".join([value for _, value in headers])):
            headers = [(name, _CONTROL_BYTES.sub(b"", value)) for name, value in headers]
        if headers and not _HEADER_NAME.fullmatch(b"".join([name for name, _ in headers])):
            headers = [pair for pair in headers if _HEADER_NAME.fullmatch(pair[0])]
        await self._send(
            {"type": "http.response.start", "status": status, "headers": headers + self.added_headers}
        )

    def write(self, piece: bytes) -> Awaitable[None]:
        return self._send({"type": "http.response.body", "body": piece, "more_body": True})

    def write_now(self, piece: bytes) -> bool:
        """Write a chunk straight to the socket, which takes an eighth less CPU. Return False if it would
        have to wait."""
        cycle = self._cycle
        if not (cycle and cycle.chunked_encoding) or cycle.flow.write_paused or cycle.transport.is_closing():
            return False
        cycle.transport.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        return True

    async def end(self, piece: bytes = b"") -> None:
        self.stop_watching()
        await self._send({"type": "http.response.body", "body": piece})

    @property
    def is_stalled(self) -> bool:
        """Whether the client has not been reading, so that nothing more can be written for now."""
        return self._cycle is not None and self._cycle.flow.write_paused

    def let_go(self) -> None:
        """Drop the connection. Closing it would wait for the client to read what has been written."""
        self.stop_watching()
        self.hung_up = True
        if self._cycle is not None:
            self._cycle.disconnected = True
            self._cycle.transport.abort()

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        await self.begin(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.end(body)

    async def refuse(self, refusal: RefusalError) -> None:
        await self.respond(refusal.status, JSON, self.dialect.error(refusal))

    async def _send(self, message: Message) -> None:
        try:
            await self._server_send(message)
        except RuntimeError:
            if self._cycle is None or not self._cycle.transport.is_closing():
                raise
            # Of pipelined requests, uvicorn tells only the last that the client has gone.
            self._cycle.disconnected = True
            self._cycle.message_event.set()

    async def _next_piece(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self.hung_up = True
            raise HungUpError
        self._more_body = message.get("more_body", False)
        piece: bytes = message.get("body", b"")
        return piece

    async def _cancel_when_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.hung_up = True
        if self._handler is not None:
            self._handler.cancel()
