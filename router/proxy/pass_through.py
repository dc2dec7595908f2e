"""Relay routes that are not metered, such as embeddings and files, and the requests too large to meter."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from typing import cast

import httpx

from router.attempts.azure import DEPLOYMENT_ROUTES
from router.attempts.recorder import MAX_NAME_CHARACTERS
from router.attempts.runner import Runner
from router.attempts.task import new_id
from router.attempts.transport import NETWORK_ERRORS, describe
from router.ledger.schema.rows import TaskRow
from router.privacy.scrubber import Scrubber
from router.protocols.headers import naming, towards_client
from router.protocols.refusal import SHUTTING_DOWN, RefusalError, no_answer
from router.proxy.active_config import ActiveConfig
from router.proxy.client import Client
from router.proxy.spool import Spool, check_size
from router.proxy.upstream_errors import read_error, without_keys
from router.settings.endpoint import Api

_IN_A_DEPLOYMENT = re.compile(r"/deployments/[^/]+(?=/)")


async def pass_through(
    config: ActiveConfig, client: Client, path: str, too_large_for: Api | None = None
) -> None:
    """Relay the request and record it as a task. `too_large_for` names the API of one too large to meter."""
    task_id, matcher = new_id(), config.matcher
    row = TaskRow(
        task_id=task_id,
        run_id=config.runner.recorder.journal.run_id,
        started_at=time.time(),
        origin="live",
        cluster_id=task_id,
        api=too_large_for or "other",
        route_reason="too_large" if too_large_for else "passed_through",
        unmirrorable="too_large" if too_large_for else None,
    )
    declared_bytes = int(client.headers.get(b"content-length", 0))
    has_body = declared_bytes or b"transfer-encoding" in client.headers
    body: AsyncIterator[bytes] | None = client.stream_body() if has_body else None
    dialect, content_type = client.dialect, client.headers.get(b"content-type", b"json")
    may_name_model = too_large_for or b"json" in content_type
    model_matters = len(matcher.baselines) > 1 or matcher.has_deployments or not dialect.universal
    check_size(declared_bytes if too_large_for else 0)
    with Spool() as spool:
        try:
            model = None
            if body and may_name_model and model_matters:
                model, body = await spool.fill(body), spool.pieces()
            row.requested_model = model and model[:MAX_NAME_CHARACTERS]
            row.served_by = matcher.endpoint_for_other_route(
                client.headers, model, client.deployment, dialect
            )
            client.added_headers = naming(task_id, row.served_by, row.route_reason or "")
            refusal = await _relay(config.runner, row.served_by, client, path, body, model)
            # A response that has begun is left unfinished, so the client sees the same broken connection.
            if refusal is not None and client.status is None and not client.hung_up:
                await client.refuse(refusal)
            elif refusal is not None and client.is_stalled:
                client.let_go()
        finally:
            client.stop_watching()
            row.http_status = client.status
            config.runner.recorder.task_without_text(row)


async def _relay(
    runner: Runner,
    endpoint: str,
    client: Client,
    path: str,
    body: AsyncIterator[bytes] | None,
    model: str | None,
) -> RefusalError | None:
    connection, scrubber = runner.connection(endpoint), runner.scrubber
    asked, route = (
        client.deployment or model,
        _IN_A_DEPLOYMENT.sub("", path, count=1) if client.deployment else path,
    )
    deployment = None if asked == connection.endpoint.model else asked
    # An address below a deployment that Azure's client does not know stays as the client wrote it.
    path = route if route in DEPLOYMENT_ROUTES else path
    if body is None:
        client.watch()
    try:
        async with asyncio.timeout(connection.endpoint.timeout_s):
            response = await connection.pass_on(client.method, path, client.caller, body or b"", deployment)
            await _forward(response, client, scrubber)
    except TimeoutError:
        return no_answer(connection.name, "no whole reply within timeout_s", timed_out=True)
    except NETWORK_ERRORS as error:
        _raise_refusal_behind(error)
        return no_answer(connection.name, describe(error), timed_out=False)
    except asyncio.CancelledError:
        return SHUTTING_DOWN
    return None


def _raise_refusal_behind(error: BaseException | None) -> None:
    """aiohttp reports the router's own refusal of a stalled upload as a broken connection."""
    while error is not None:
        if isinstance(error, RefusalError):
            raise error from None
        error = error.__cause__


async def _forward(response: httpx.Response, client: Client, scrubber: Scrubber) -> None:
    stream = cast(httpx.AsyncByteStream, response.stream)
    try:
        if response.status_code >= 300 and client.method != "HEAD":
            await client.respond(response.status_code, *await read_error(response, scrubber))
            return
        length = [(b"content-length", size.encode()) for size in response.headers.get_list("content-length")]
        await client.begin(response.status_code, towards_client(response.headers.raw) + length[:1])
        is_events = not length and response.headers.get("content-type", "").startswith("text/event-stream")
        async for piece in without_keys(stream, scrubber) if is_events else stream:
            await client.write(piece)
        await client.end()
    finally:
        await stream.aclose()
