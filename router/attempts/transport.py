"""httpx over aiohttp, with no limit on connections, and a second try when a kept connection proves stale."""

import asyncio
import time
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakSet

import aiohttp
import httpx
from aiohttp.client_proto import ResponseHandler
from httpx_aiohttp import AiohttpTransport

from router.attempts.body import Body, Handler
from router.protocols.access import Access

NETWORK_ERRORS = (
    httpx.HTTPError,
    aiohttp.ClientError,
    aiohttp.http.HttpProcessingError,
    OSError,
    UnicodeError,
)
"""httpx_aiohttp raises UnicodeError for a status line that is not UTF-8."""
KEEP_ALIVE_S = 30
STALE_WITHIN_S = 0.25
"""A stale connection fails within one round trip. After that, the endpoint may have begun the work."""
MAX_HEADER_BYTES = 2**16

_reused: ContextVar[bool] = ContextVar("reused", default=False)
_connecting: ContextVar[bool] = ContextVar("connecting", default=False)
_body: ContextVar[Body] = ContextVar("body")


class _Response(aiohttp.ClientResponse):
    """Tells the calling task where its body arrives."""

    async def start(self, connection: aiohttp.connector.Connection) -> aiohttp.ClientResponse:
        handler = connection.protocol
        await super().start(connection)
        _body.set(Body(self.content, handler))
        return self


class _Connector(aiohttp.TCPConnector):
    """Tells the calling task whether it has a connection yet, and whether that was used before."""

    _known: WeakSet[Any] = WeakSet()

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # aiohttp has no option for this. If it stops reading the attribute, only the shortcut is lost.
        handler: type[ResponseHandler] = Handler
        self._factory = partial(handler, loop=asyncio.get_running_loop())

    async def connect(self, *arguments: Any, **options: Any) -> aiohttp.connector.Connection:
        _connecting.set(True)
        connection = await super().connect(*arguments, **options)
        _connecting.set(False)
        handler = connection.protocol
        _reused.set(reused := handler in self._known)
        if not reused:
            self._known.add(handler)
        if isinstance(handler, Handler):
            handler.head_so_far = b""
        return connection


class Transport:
    """Sends requests with no httpx client, since a client would keep one caller's cookies for the next."""

    def __init__(self, access: Access, *, reuse_connections: bool) -> None:
        context, proxy = access.ssl_context, httpx.Proxy(access.proxy) if access.proxy else None

        def transport(**connector_options: Any) -> AiohttpTransport:
            return AiohttpTransport(
                verify=context, proxy=proxy, client=lambda: _session(ssl=context, **connector_options)
            )

        self._fresh = transport(force_close=True)
        self._usual = transport(keepalive_timeout=KEEP_ALIVE_S) if reuse_connections else self._fresh

    async def send(self, request: httpx.Request, *, repeatable: bool = False) -> httpx.Response:
        """Return once the headers have come. Only a `repeatable` request, which does no harm if it was acted
        on, is sent again after a stale connection."""
        if not isinstance(request.stream, httpx.ByteStream):
            return await self._fresh.handle_async_request(request)
        sent_at = time.monotonic()
        _reused.set(False)
        try:
            return await self._usual.handle_async_request(request)
        except httpx.ConnectError:
            if not (repeatable and _reused.get()) or time.monotonic() - sent_at > STALE_WITHIN_S:
                raise
        return await self._fresh.handle_async_request(request)

    async def close(self) -> None:
        await self._usual.aclose()
        await self._fresh.aclose()


def last_body() -> Body:
    """Return the body of this task's latest response. httpx's own stream adds three coroutines per chunk."""
    return _body.get()


def still_connecting() -> bool:
    """Whether this task's last call ended before any of it could be sent."""
    return _connecting.get()


def never_connected(error: BaseException) -> bool:
    """Whether no connection was made. httpx reports a refusal and a later disconnection alike."""
    causes = aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError
    return isinstance(error.__cause__ or error, causes)


def describe(error: BaseException) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, aiohttp.ClientSSLError):
        return f"TLS failed ({cause.args[1]}). For a private authority, set ca_file"
    if isinstance(cause, aiohttp.ClientConnectorError):
        refused = isinstance(cause.os_error, ConnectionRefusedError)
        return f"{cause.host}:{cause.port}: {'connection refused' if refused else cause.strerror}"
    if isinstance(cause, aiohttp.ConnectionTimeoutError):
        return "no connection within connect_timeout_s"
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {cause.status}"
    # Other messages quote the address, whose query may hold a key.
    return f"the connection broke ({type(cause).__name__})"


def _session(**connector_options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=_Connector(limit=0, **connector_options),
        cookie_jar=aiohttp.DummyCookieJar(),
        response_class=_Response,
        max_field_size=MAX_HEADER_BYTES,
    )
