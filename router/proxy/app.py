"""The router as an ASGI application."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote_from_bytes

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from router.protocols.dialects import DIALECTS
from router.protocols.documents import MalformedError
from router.protocols.refusal import SHUTTING_DOWN, RefusalError
from router.protocols.request import Request, parse_request
from router.proxy.active_config import ActiveConfig
from router.proxy.client import Client, HungUpError
from router.proxy.exchange import Exchange
from router.proxy.observations.feedback import take_feedback
from router.proxy.observations.intake import Observations
from router.proxy.pass_through import pass_through
from router.proxy.state import State
from router.proxy.status import Status
from router.proxy.uploads import BodyMemory, Upload
from router.settings.endpoint import Api

PARSED_IN_THREAD_BYTES = 2**20
OWN_PATHS = ("/health", "/metrics", "/v1/feedback", "/v1/observations")
# Parsing has its own threads, because shadow work can fill asyncio's (a judge's budget on a stuck disk).
_PARSERS = ThreadPoolExecutor(thread_name_prefix="parser")
_APIS = {each.path: api for api, each in DIALECTS.items()}
# Azure's clients put /openai first, and a deployment before the route.
# Anthropic's clients add /v1 themselves, so it comes twice if their base URL has it too.
_PREFIX = re.compile(r"^(?:/openai/v1|/openai|/v1/v1|/v1)(?=/)")
_PATH = re.compile(_PREFIX.pattern + r"(?:/deployments/(?P<deployment>[^/]+))?(?P<route>/.+?)/?")
_TOO_LARGE = (
    "A request over server.max_body_mib was passed on without being metered or copied, so its cost is "
    "missing from the ledger. Raise the limit to include such requests."
)


class App:
    """Relays traffic for the endpoints over plain ASGI, and serves the router's own routes with Starlette."""

    def __init__(self, state: State, status: Status) -> None:
        self._state, self._status = state, status
        self._observations, self._bodies = Observations(state), BodyMemory()
        self._own = Router(
            routes=[
                Route("/health", self._health),
                Route("/metrics", self._metrics),
                Route("/v1/feedback", self._feedback, methods=["POST"]),
                Route("/v1/observations", self._observe, methods=["POST"]),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        config = self._state.config
        upload = Upload(receive, self._bodies, config.settings.server)
        client = Client(scope, upload.receive, send)
        config.users += 1
        try:
            refusal = config.auth.refusal(client.headers)
            if refusal is not None and scope["path"] != "/health":
                raise refusal
            if scope["path"].rstrip("/") in OWN_PATHS:
                scope["state"] = {"client": client, "config": config, "admitted": refusal is None}
                await self._own(scope, receive, send)
            else:
                await self._relay(scope, config, client, upload)
        except RefusalError as refusal:
            await self._refuse(client, refusal)
        except MalformedError as error:
            await self._refuse(client, RefusalError(400, "invalid_body", str(error)))
        except HungUpError:
            pass
        except asyncio.CancelledError:
            if client.status is None:
                await self._refuse(client, SHUTTING_DOWN)
        finally:
            config.users -= 1
            upload.release()

    async def _relay(self, scope: Scope, config: ActiveConfig, client: Client, upload: Upload) -> None:
        state, path = self._state, scope["path"]
        found = _PATH.fullmatch(path)
        if found is None or ".." in path.replace("\\", "/").split("/"):
            raise RefusalError(404, "unknown_route", "there is no such route. End the base URL in /v1.")
        api = _APIS.get(found["route"]) if client.method == "POST" else None
        client.deployment = found["deployment"]
        state.open_requests += 1
        try:
            body = await client.body_within(config.settings.server.max_body_mib) if api else None
            if api and body is not None:
                await Exchange(state, config, client, await _request(api, client, body)).run()
                return
            if api:
                state.notices.warn("too_large", "", _TOO_LARGE)
            raw = _PREFIX.sub("", quote_from_bytes(scope["raw_path"], safe="%/:@!$&'()*+,;="))
            upload.streamed = True
            await pass_through(config, client, raw, too_large_for=api)
        finally:
            state.open_requests -= 1

    async def _refuse(self, client: Client, refusal: RefusalError) -> None:
        self._state.metrics.refusals(refusal.code).inc()
        client.added_headers += [(name.encode(), value.encode()) for name, value in refusal.headers.items()]
        await client.refuse(refusal)

    async def _health(self, request: HttpRequest) -> Response:
        return JSONResponse(await self._status.health(in_full=request.state.admitted))

    async def _metrics(self, _: HttpRequest) -> Response:
        return Response(await self._status.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _feedback(self, request: HttpRequest) -> Response:
        return JSONResponse(await take_feedback(self._state, await _body(request)))

    async def _observe(self, request: HttpRequest) -> Response:
        config, client = request.state.config, request.state.client
        return JSONResponse(await self._observations.take(config, client, await _body(request)))


async def _request(api: Api, client: Client, body: bytes) -> Request:
    if len(body) > PARSED_IN_THREAD_BYTES:
        return await asyncio.get_running_loop().run_in_executor(
            _PARSERS, parse_request, api, body, client.headers
        )
    return parse_request(api, body, client.headers)


async def _body(request: HttpRequest) -> bytes:
    client: Client = request.state.client
    return await client.read_body(request.state.config.settings.server.max_body_mib)
