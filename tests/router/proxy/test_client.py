"""The shortcut to the client, on uvicorn's own connection."""

import asyncio
import gc
import socket
import weakref

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from router.proxy.client import Client

PIECE = b"x" * 4000


async def test_the_shortcut_stops_for_a_client_that_does_not_read():
    loop = asyncio.get_running_loop()
    pieces_taken = loop.create_future()

    async def app(scope, receive, send):
        client = Client(scope, receive, send)
        await client.begin(200, [])
        pieces_taken.set_result(sum(client.write_now(PIECE) for _ in range(5000)))
        await client.end()

    config, state = uvicorn.Config(app, log_config=None, proxy_headers=False, ws="none"), ServerState()
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(b"GET / HTTP/1.1\r\n\r\n")
        transport, _ = await loop.connect_accepted_socket(lambda: HttpToolsProtocol(config, state, {}), ours)
        assert 0 < await pieces_taken < 5000
        transport.abort()
        await asyncio.gather(*state.tasks)


async def test_a_client_that_was_watched_is_freed_without_the_garbage_collector():
    client = Client(
        {"method": "POST", "path": "/", "headers": [], "query_string": b""}, asyncio.Event().wait, None
    )
    client.watch()
    await asyncio.sleep(0)
    gc.disable()
    try:
        client.stop_watching()
        freed, client = weakref.ref(client), None
        for _ in range(3):
            await asyncio.sleep(0)
        assert freed() is None
    finally:
        gc.enable()
