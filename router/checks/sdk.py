"""Make Breakeven's own calls through the openai SDK. It takes a second to import, so import this late."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2
import openai

from router.protocols.access import Access
from router.protocols.dialects import CHAT, MESSAGES, read_reply
from router.protocols.dialects.dialect import Dialect
from router.protocols.documents import Document, object_in, read_json
from router.protocols.headers import EMULATED
from router.protocols.outgoing import body_for
from router.protocols.reply import Reply, error_in
from router.protocols.request import Request
from router.protocols.translation import translated
from router.settings.endpoint import Api
from router.settings.settings import Settings

MAX_REPLY_BYTES = 8 * 2**20
MAX_ERROR_CHARS = 400
_KEPT_HEADERS = ("host", "accept", "content-type", "content-length", "user-agent")


@dataclass(frozen=True)
class SdkResult:
    api: Api
    latency_ms: float
    status: int | None = None
    body: bytes = b""
    error: str | None = None
    """The server's or the network's error message, without the endpoint's secrets."""
    timed_out: bool = False
    reached: bool = True
    """False if no connection was made."""
    emulated: bool = False

    @property
    def turned_away(self) -> bool:
        """Whether the call never connected or was refused, in which case it is not billed."""
        return not self.reached or (self.status or 0) >= 300

    @property
    def document(self) -> Document:
        return object_in(self.body)

    @property
    def reply(self) -> Reply:
        return Reply(error=self.error) if self.error else read_reply(self.api, self.document)


class SdkEndpoint:
    def __init__(self, settings: Settings, name: str) -> None:
        self.endpoint = endpoint = settings.endpoints[name]
        self._access = access = Access(settings, name)
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.base_url or "",
            api_key="replaced",
            max_retries=0,
            timeout=openai.Timeout(None, connect=endpoint.connect_timeout_s),
            default_query=access.query,
            http_client=openai.DefaultAsyncHttpxClient(
                verify=access.ssl_context,
                proxy=access.proxy,
                trust_env=False,
                follow_redirects=False,
                # llama.cpp drops connections unannounced, and nothing here is retried.
                limits=httpx2.Limits(max_keepalive_connections=0),
                event_hooks={"request": [self._own_headers]},
            ),
        )
        spoken = endpoint.spoken_protocols
        # Anthropic's chat route ignores `response_format` and reports no cache use, so Messages is better.
        prefers_messages = MESSAGES.api in spoken and (endpoint.is_anthropic or CHAT.api not in spoken)
        self._dialect: Dialect = MESSAGES if prefers_messages else CHAT

    async def chat(self, body: Document, timeout_s: float) -> SdkResult:
        """Send a chat request, translated if the endpoint is better called in another protocol."""
        result = await self.send(self._dialect, body, timeout_s)
        # A gateway that bills at Anthropic's prices may still have only a chat route.
        if result.status == 404 and self._dialect is not CHAT and self.endpoint.serves(CHAT.api):
            as_chat = await self.send(CHAT, body, timeout_s)
            if not as_chat.error:
                self._dialect = CHAT
                return as_chat
        return result

    async def send(self, dialect: Dialect, chat_body: Document, timeout_s: float) -> SdkResult:
        request = Request(CHAT.api, chat_body)
        request = request if dialect is CHAT else translated(request, dialect.api)
        body = read_json(body_for(request, self.endpoint, copy=True))
        return await self._exchange(dialect, partial(self._client.post, dialect.path, body=body), timeout_s)

    async def models(self, timeout_s: float) -> SdkResult:
        return await self._exchange(self._dialect, partial(self._client.get, "/models"), timeout_s)

    async def aclose(self) -> None:
        await self._client.close()

    async def _own_headers(self, request: httpx2.Request) -> None:
        # The SDK adds OpenAI's key, organisation and project from the environment, whoever the host is.
        for header in [header for header in request.headers if header not in _KEPT_HEADERS]:
            del request.headers[header]
        dialect = MESSAGES if request.url.path.endswith(MESSAGES.path) else self._dialect
        request.headers.update(dialect.own_headers({}))
        request.headers.update({"accept-encoding": "identity"} | self._access.headers)

    async def _exchange(
        self, dialect: Dialect, call: Callable[..., Awaitable[Any]], timeout_s: float
    ) -> SdkResult:
        began = time.perf_counter()
        facts: dict[str, Any]
        try:
            async with asyncio.timeout(timeout_s):
                # Asked for a raw stream, the SDK leaves the body unread, so that its size can be limited.
                async with aclosing(await call(cast_to=httpx2.Response, stream=True)) as response:
                    facts = await _read(response)
        except openai.APIStatusError as error:
            said = error_in(object_in(error.response.content)) or error.response.text
            facts = {"status": error.status_code, "error": f"HTTP {error.status_code}: {said}"}
        except TimeoutError:
            facts = {"error": f"no whole reply in {timeout_s:g} s", "timed_out": True}
        except (openai.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            unreached = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            facts = {"error": _root_cause(cause), "reached": not unreached}
        if "error" in facts:
            facts["error"] = self.without_secrets(facts["error"])
        return SdkResult(dialect.api, latency_ms=(time.perf_counter() - began) * 1000, **facts)

    def without_secrets(self, message: str) -> str:
        return " ".join(self._access.scrub(message).split())[:MAX_ERROR_CHARS]


def _root_cause(error: BaseException) -> str:
    """Describe the innermost error, since the outer ones say only that every attempt failed."""
    while inner := error.__cause__ or error.__context__:
        if isinstance(inner, asyncio.CancelledError):
            break
        error = inner
    return (
        "connection refused"
        if isinstance(error, ConnectionRefusedError)
        else str(error) or type(error).__name__
    )


async def _read(response: httpx2.Response) -> dict[str, Any]:
    facts = {"status": response.status_code, "emulated": EMULATED.decode() in response.headers}
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            return facts | {"error": f"the reply is over {MAX_REPLY_BYTES // 2**20} MiB"}
    return facts | {"body": bytes(body)}
