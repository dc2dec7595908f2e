"""Relay the routes that are not metered, such as embeddings and files, without reading either body."""

import asyncio
import time
from typing import cast

import httpx

from router.attempts.connection import Connection
from router.attempts.task import new_id
from router.attempts.transport import NETWORK_ERRORS, describe
from router.ledger.schema.rows import TaskRow
from router.protocols.headers import naming, towards_client
from router.protocols.refusal import SHUTTING_DOWN, RefusalError, no_answer
from router.proxy.active_config import ActiveConfig
from router.proxy.client import Client

REASON = "passed_through"


async def pass_through(config: ActiveConfig, client: Client, path: str) -> None:
    endpoint, task_id = config.matcher.endpoint_for_other_route(client.headers), new_id()
    row = TaskRow(
        task_id=task_id,
        run_id=config.runner.recorder.journal.run_id,
        started_at=time.time(),
        origin="live",
        cluster_id=task_id,
        api="other",
        served_by=endpoint,
        route_reason=REASON,
    )
    client.added_headers = naming(task_id, endpoint, REASON)
    try:
        refusal = await _relay(config.runner.connection(endpoint), client, path)
        # A response that has begun is left unfinished, so the client sees the same broken connection.
        if refusal is not None and client.status is None and not client.hung_up:
            await client.refuse(refusal)
    finally:
        client.stop_watching()
        row.http_status = client.status
        config.runner.recorder.task_without_text(row)


async def _relay(connection: Connection, client: Client, path: str) -> RefusalError | None:
    has_body = b"transfer-encoding" in client.headers or int(client.headers.get(b"content-length", 0))
    if not has_body:
        client.watch()
    try:
        async with asyncio.timeout(connection.endpoint.timeout_s):
            body = client.stream_body() if has_body else b""
            await _forward(await connection.pass_on(client.method, path, client.caller, body), client)
    except TimeoutError:
        return no_answer(connection.name, "no whole reply within timeout_s", timed_out=True)
    except NETWORK_ERRORS as error:
        return no_answer(connection.name, describe(error), timed_out=False)
    except asyncio.CancelledError:
        return SHUTTING_DOWN
    return None


async def _forward(response: httpx.Response, client: Client) -> None:
    stream = cast(httpx.AsyncByteStream, response.stream)
    try:
        length = [(b"content-length", size.encode()) for size in response.headers.get_list("content-length")]
        await client.begin(response.status_code, towards_client(response.headers.raw) + length[:1])
        async for piece in stream:
            await client.write(piece)
        await client.end()
    finally:
        await stream.aclose()
