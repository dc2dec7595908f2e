"""One configured endpoint, ready to be called: its address, key and open connections."""

from collections.abc import AsyncIterable
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

import httpx

from models.errors import InputError
from router.attempts.azure import address_of
from router.attempts.transport import Transport
from router.protocols.access import Access
from router.protocols.dialects import DIALECTS
from router.protocols.headers import CREDENTIALS, Headers, towards_endpoint
from router.protocols.request import Request
from router.settings.settings import Settings

_JSON = {b"content-type": b"application/json"}


class ClientContext(NamedTuple):
    """What a client sent besides its body. Only the baseline that serves it sees any of this."""

    headers: Headers
    query: bytes = b""


class Connection:
    def __init__(self, name: str, settings: Settings) -> None:
        """Raises InputError where a key or a certificate file is missing."""
        self.name, self.endpoint = name, settings.endpoints[name]
        place = f"{settings.path}: endpoints.{name}"
        if self.endpoint.base_url is None:
            raise InputError(f"{place} is emulated, and the emulator is not running.")
        self.base_url = self.endpoint.base_url
        self._access = Access(settings, name)
        self._headers = {b"accept-encoding": b"identity"}
        self._headers |= {header.encode(): value.encode() for header, value in self._access.headers.items()}
        self._timeouts = {"timeout": {"connect": self.endpoint.connect_timeout_s}}
        try:
            self._urls = {
                api: self._url(address_of(self.base_url, each.path), b"") for api, each in DIALECTS.items()
            }
            self._transport = Transport(self._access, reuse_connections=self.endpoint.reuse_connections)
        except (httpx.InvalidURL, ValueError):
            raise InputError(
                f"{place}: its base_url or its proxy is not an HTTP address. Correct it."
            ) from None

    async def post(
        self,
        request: Request,
        body: bytes,
        caller: ClientContext | None = None,
        deployment: str | None = None,
    ) -> httpx.Response:
        url, headers = self._urls[request.api], self._headers_for(caller) | _JSON
        query = caller.query if caller else b""
        if caller is None:
            headers = (request.headers or request.dialect.own_headers({})) | headers
        if query or deployment:
            url = self._url(address_of(self.base_url, request.dialect.path, deployment), query)
        return await self._send("POST", url, headers, body, repeatable=not request.unmirrorable)

    async def pass_on(
        self,
        method: str,
        path: str,
        caller: ClientContext,
        body: AsyncIterable[bytes] | bytes = b"",
        deployment: str | None = None,
    ) -> httpx.Response:
        """Call any other route. `path` is below the base address, and already percent-encoded."""
        url = self._url(address_of(self.base_url, path, deployment), caller.query)
        headers = self._headers_for(caller)
        if isinstance(body, bytes):
            return await self._send(method, url, headers, body, method in ("GET", "HEAD"))
        headers |= {name: value for name, value in caller.headers if name == b"content-length"}
        request = httpx.Request(method, url, headers=headers, content=body, extensions=self._timeouts)
        return await self._transport.send(request)

    def scrub(self, message: str, caller: ClientContext | None = None) -> str:
        presented = (value for name, value in (caller.headers if caller else []) if name in CREDENTIALS)
        return self._access.scrub(message, (value.decode("latin-1") for value in presented))

    async def close(self) -> None:
        await self._transport.close()

    async def _send(
        self, method: str, url: httpx.URL, headers: dict[bytes, bytes], body: bytes, repeatable: bool
    ) -> httpx.Response:
        # Given a stream, httpx leaves Host and Content-Length to aiohttp instead of working them out too.
        request = httpx.Request(
            method, url, headers=headers, stream=httpx.ByteStream(body), extensions=self._timeouts
        )
        request.read()
        if b"".join([*headers, *headers.values()]).isascii():
            request.headers.encoding = "ascii"  # httpx would find this out by decoding each header again.
        return await self._transport.send(request, repeatable=repeatable)

    def _headers_for(self, caller: ClientContext | None) -> dict[bytes, bytes]:
        if caller is None:
            return self._headers
        headers: dict[bytes, bytes] = {}
        for name, value in towards_endpoint(caller.headers):
            headers[name] = headers[name] + b", " + value if name in headers else value
        headers |= self._headers
        presented = {name: value for name, value in caller.headers if name in CREDENTIALS}
        if not (presented and self.endpoint.forward_client_key):
            return headers
        # With the router's key in one header and the client's in another, either might be billed.
        return {
            name: value for name, value in headers.items() if name not in self._access.key_headers
        } | presented

    def _url(self, address: str, client_query: bytes) -> httpx.URL:
        query, own = client_query.decode("latin-1"), self._access.query
        if own:
            others = [pair for pair in parse_qsl(query, keep_blank_values=True) if pair[0] not in own]
            query = urlencode([*others, *own.items()])
        return httpx.URL(f"{address}?{query}" if query else address)
