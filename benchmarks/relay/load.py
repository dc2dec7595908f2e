"""Clients for the router's benchmarks. Every reply is checked."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import aiohttp

from benchmarks.relay.bodies import MARK, ROUTES, SHORT_BYTES, body
from benchmarks.relay.targets import KEY

_numbers = count()


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        headers={"authorization": f"Bearer {KEY}", "content-type": "application/json"},
        timeout=aiohttp.ClientTimeout(total=600),
    )


def chat_body(
    script: str = "",
    chunks: int = 0,
    api: str = "chat",
    size_bytes: int = SHORT_BYTES,
    conversation: int | None = None,
) -> bytes:
    """A request that has not been sent before. With `chunks`, a stream."""
    opening = b'{"stream": true, "max_tokens": %d, ' % chunks if chunks else b"{"
    return opening + body(api, size_bytes, conversation)[1:].replace(
        MARK, f"{next(_numbers)} {script}".encode(), 1
    )


async def closed_loop(
    base_url: str,
    clients: int,
    duration_s: float,
    chunks: int = 0,
    api: str = "chat",
    every_s: float = 0,
    size_bytes: int = SHORT_BYTES,
    real_text: bool = False,
    phase: float = 0,
) -> list[float]:
    """Each client sends its next request when the last has ended or, with `every_s`, at the next such beat.

    `phase` delays the beats by this share of their interval.
    With `real_text`, each client has a conversation of its own. Returns their latencies in seconds.
    """
    latencies_s, ends_at = [], time.monotonic() + duration_s

    async def client(session: aiohttp.ClientSession, number: int) -> None:
        while (began := time.monotonic()) < ends_at:
            request = chat_body("gap_ms=5", chunks, api, size_bytes, number if real_text else None)
            async with session.post(base_url + ROUTES[api], data=request) as reply:
                answer = await reply.read()
            latencies_s.append(time.monotonic() - began)
            if reply.status != 200 or answer.count(b"word") != (chunks or 150):
                raise RuntimeError(f"{base_url} gave a wrong reply: {reply.status} {answer[-300:]!r}")
            if every_s:
                # A timer may fire a little early, so the beat is counted from half a beat after the last.
                beat = math.ceil(began / every_s - phase + 0.5)
                await asyncio.sleep((beat + phase) * every_s - time.monotonic())

    async with new_session() as session:
        await asyncio.gather(*(client(session, number) for number in range(clients)))
    return latencies_s


@asynccontextmanager
async def open_streams(base_url: str, streams: int) -> AsyncIterator[None]:
    """Each has had its first tokens and gets no more, so that a slow router can still open the rest."""

    async def open_one() -> None:
        sending = session.post(f"{base_url}/chat/completions", data=chat_body("stall", chunks=1000))
        reply = await replies.enter_async_context(sending)
        reply.raise_for_status()
        await reply.content.readuntil(b"word")

    async with new_session() as session, AsyncExitStack() as replies:
        for opened in range(0, streams, 50):
            await asyncio.gather(*(open_one() for _ in range(min(50, streams - opened))))
        yield
