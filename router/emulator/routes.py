"""The HTTP routes of one emulated endpoint."""

from collections.abc import AsyncIterator
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from router.emulator.endpoint import EmulatedEndpoint
from router.emulator.faults import FAULTS_PATH
from router.emulator.replies import ChatWriter, CompletionWriter, MessageWriter, ReplyWriter
from router.emulator.request import parse_strictly
from router.protocols.dialects import DIALECTS, MESSAGES, dialect_of_client
from router.protocols.headers import EMULATED, USAGE
from router.protocols.refusal import RefusalError
from router.settings.endpoint import Api

MAX_BODY_BYTES = 32 * 2**20
_WRITERS: dict[Api, type[ReplyWriter]] = {
    "chat": ChatWriter,
    "completions": CompletionWriter,
    "messages": MessageWriter,
}


def application(worker: EmulatedEndpoint, base_path: str) -> web.Application:
    app = web.Application(middlewares=[_refusals], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(_mark_emulated)
    root = base_path.removesuffix("/v1")
    for api in _WRITERS:
        app.router.add_post(base_path + DIALECTS[api].path, partial(_complete, worker, api))
    app.router.add_post(base_path + MESSAGES.count_path, partial(_count_tokens, worker))
    app.router.add_get(f"{base_path}/models", partial(_models, worker))
    app.router.add_post(f"{base_path}{FAULTS_PATH}", partial(_faults, worker))
    app.router.add_get(f"{root}/health", partial(_health, worker))
    app.router.add_get(f"{root}/metrics", partial(_metrics, worker))
    return app


async def _mark_emulated(request: web.Request, response: web.StreamResponse) -> None:
    response.headers[EMULATED.decode()] = "1"


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException as error:
        code = error.reason.lower().replace(" ", "_")
        refusal = RefusalError(error.status, code, f"{request.method} {request.path}: {error.text}")
    except RefusalError as error:
        refusal = error
    return web.json_response(
        body=dialect_of_client(request.path, {}).error(refusal, from_router=False),
        status=refusal.status,
        headers=refusal.headers,
    )


async def _complete(worker: EmulatedEndpoint, api: Api, request: web.Request) -> web.StreamResponse:
    emulated = parse_strictly(api, await request.read())
    answer = await worker.answer(emulated)
    headers = {} if answer.reported_input_tokens else {USAGE.decode(): "estimated"}
    with worker.generating(emulated, answer) as generation:
        reply = _WRITERS[api](worker.model, emulated.request, answer, generation)
        if emulated.request.streamed:
            return await _stream(request, reply, worker.spans(generation), headers)
        async for _ in worker.spans(generation):
            pass
        return web.Response(body=reply.whole(), content_type="application/json", headers=headers)


async def _stream(
    request: web.Request, reply: ReplyWriter, spans: AsyncIterator[tuple[int, int]], headers: dict[str, str]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream", **headers})
    try:
        await response.prepare(request)
        async for start, end in spans:
            await response.write(reply.events(start, end))
    except (RefusalError, ConnectionError):
        # A real worker that dies sends no error, so the connection is just dropped.
        if request.transport:
            request.transport.abort()
    return response


async def _count_tokens(worker: EmulatedEndpoint, request: web.Request) -> web.Response:
    worker.require_running()
    counted = parse_strictly(MESSAGES.api, await request.read()).request
    return web.json_response({"input_tokens": counted.estimated_input_tokens})


async def _models(worker: EmulatedEndpoint, request: web.Request) -> web.Response:
    worker.require_running()
    model = {"id": worker.model, "object": "model", "created": 0, "owned_by": "breakeven-emulator"}
    return web.json_response({"object": "list", "data": [{**model, "max_model_len": worker.context_tokens}]})


async def _health(worker: EmulatedEndpoint, request: web.Request) -> web.Response:
    worker.require_running()
    return web.json_response({"status": "ok"})


async def _metrics(worker: EmulatedEndpoint, request: web.Request) -> web.Response:
    worker.require_running()
    return web.Response(body=worker.metrics_text(), headers={"content-type": "text/plain; version=0.0.4"})


async def _faults(worker: EmulatedEndpoint, request: web.Request) -> web.Response:
    # Browsers do not send this type to another origin without a preflight, so no page can stop a worker.
    if request.content_type != "application/json":
        raise RefusalError(415, "invalid_fault", "Send the faults with content-type: application/json.")
    worker.change_faults(await request.read())
    return web.json_response(worker.faults.model_dump())
