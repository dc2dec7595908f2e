"""The least that relays a reply on the router's stack: Starlette, uvicorn, and httpx over aiohttp.

Run: python -m benchmarks.relay.bare_relay PORT BASE_URL
"""

import sys
from collections.abc import AsyncIterator

import httpx
import uvicorn
from httpx_aiohttp import HttpxAiohttpClient
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

client = HttpxAiohttpClient(limits=httpx.Limits(max_connections=None), timeout=None, trust_env=False)


async def relay(request: Request) -> Response:
    url, headers = f"{sys.argv[2]}/{request.path_params['route']}", {"content-type": "application/json"}
    reply = await client.send(
        client.build_request("POST", url, content=await request.body(), headers=headers), stream=True
    )
    media_type = reply.headers["content-type"]
    if media_type != "text/event-stream":
        return Response(await reply.aread(), reply.status_code, media_type=media_type)

    async def chunks() -> AsyncIterator[bytes]:
        try:
            async for chunk in reply.aiter_raw():
                yield chunk
        finally:
            await reply.aclose()

    return StreamingResponse(chunks(), reply.status_code, media_type=media_type)


if __name__ == "__main__":
    app = Starlette(routes=[Route("/v1/{route:path}", relay, methods=["POST"])])
    uvicorn.run(
        app,
        port=int(sys.argv[1]),
        log_level="error",
        loop="uvloop",
        http="httptools",
        backlog=4096,
        timeout_keep_alive=75,
    )
