"""One try on one endpoint: send the request, relay or collect the reply, and meter it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol, cast

import httpx

from router.attempts.attempt import Attempt
from router.attempts.body import Taker
from router.attempts.connection import ClientContext, Connection
from router.attempts.prices import Target
from router.attempts.reply_limits import FULL_READ_BYTES, ReplyLimits, ReplyTooLargeError
from router.attempts.task import Task
from router.attempts.transport import NETWORK_ERRORS, describe, last_body, never_connected, still_connecting
from router.ledger.schema.rows import Role
from router.protocols.dialects import read_reply
from router.protocols.documents import MalformedError, object_in, read_json
from router.protocols.headers import EMULATED, USAGE, towards_client
from router.protocols.outgoing import adds_usage, body_for
from router.protocols.reply import Reply, error_in
from router.protocols.stream import StreamReader

CLIENTS_SHARE_OF_TIMEOUT = 0.1
"""A call that times out is not the endpoint's failure if it waited this long for its client to read."""
EMPTY = "the reply is empty"

Read = Callable[[Taker | None], Awaitable[bytes]]


class Sink(Protocol):
    """A client that takes a stream as it comes."""

    @property
    def hung_up(self) -> bool: ...

    async def open(self, attempt: Attempt) -> None: ...

    def write(self, piece: bytes) -> Awaitable[None]: ...

    def write_now(self, piece: bytes) -> bool: ...


@dataclass(frozen=True, slots=True)
class Delivery:
    """How to hand the reply to a client that is waiting for it."""

    sink: Sink
    caller: ClientContext | None = None
    has_fallback: bool = False
    patience_s: float | None = None
    """How long to wait for the first token or, if not streamed, for the whole reply."""


class Call:
    """One try. Its `attempt` is complete when `run` ends, even if that was cancelled."""

    def __init__(
        self,
        connection: Connection,
        task: Task,
        role: Role,
        delivery: Delivery | None,
        target: Target,
        limits: ReplyLimits,
    ) -> None:
        self.attempt = Attempt.of(task, connection.name, role)
        self.attempt.row.emulated = connection.endpoint.emulate is not None
        self._connection, self._task, self._delivery = connection, task, delivery
        self.attempt.row.other_model, self.attempt.listed = target.other_model, target.listed
        self._target, self._price, self._limits = target, target.price, limits
        self._waited_for_client_s = 0.0
        self._reader: StreamReader | None = None
        self._counts_are_estimates = False

    async def run(self, since: float, *, replaceable: bool) -> None:
        """Latency counts from `since`, on the monotonic clock.

        A `replaceable` stream is held back until its first token, so that another try can take its place.
        """
        attempt, endpoint = self.attempt, self._connection.endpoint
        self._deadline = asyncio.get_running_loop().time() + endpoint.timeout_s
        first_wait_s, limit = self._first_wait()
        try:
            async with asyncio.timeout(first_wait_s) as self._timeout:
                await self._exchange(replaceable)
        except TimeoutError:
            self._time_out(limit)
        except NETWORK_ERRORS as error:
            attempt.unreachable = never_connected(error)
            attempt.fail("error" if self._reader is None else "truncated", describe(error))
        except ReplyTooLargeError as error:
            attempt.fail("error", str(error))
        except asyncio.CancelledError:
            attempt.fail("cancelled", "the call was cancelled")
            raise
        finally:
            self._conclude(since)

    def _time_out(self, first_limit: str) -> None:
        attempt = self.attempt
        if self._waited_for_client_s > CLIENTS_SHARE_OF_TIMEOUT * self._connection.endpoint.timeout_s:
            attempt.fail("cancelled", "the client did not read the reply within timeout_s")
            attempt.row.excuse = "hung_up"
            return
        waiting = self._reader is None or self._reader.first_token_at is None
        attempt.abandoned = waiting and first_limit == "the policy's deadline"
        attempt.fail("timeout", f"no whole reply within {first_limit if waiting else 'timeout_s'}")

    def _first_wait(self) -> tuple[float, str]:
        endpoint = self._connection.endpoint
        limits = [(endpoint.timeout_s, "timeout_s")]
        if endpoint.first_token_timeout_s and self._task.request.streamed:
            limits.append((endpoint.first_token_timeout_s, "first_token_timeout_s"))
        if self._delivery and self._delivery.patience_s is not None:
            limits.append((self._delivery.patience_s, "the policy's deadline"))
        return min(limits)

    async def _exchange(self, replaceable: bool) -> None:
        attempt, request, endpoint = self.attempt, self._task.request, self._connection.endpoint
        if self._target.model not in (None, endpoint.model):
            endpoint = endpoint.model_copy(update={"model": self._target.model})
        body = body_for(request, endpoint, copy=self._delivery is None, keep_model=self._task.keep_model)
        response = await self._connection.post(
            request, body, self._delivery.caller if self._delivery else None, self._target.deployment
        )
        try:
            attempt.row.http_status = response.status_code
            attempt.headers = towards_client(response.headers.raw)
            named = dict(attempt.headers)
            attempt.row.emulated |= EMULATED in named
            self._counts_are_estimates = named.get(USAGE) == b"estimated"
            read: Read = last_body().read
            if named.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
                read = _decompressing(response)
                attempt.headers = [pair for pair in attempt.headers if pair[0] != b"content-encoding"]
            if response.status_code == 200 and _is_event_stream(named.get(b"content-type"), request.streamed):
                await self._follow(read, replaceable)
            else:
                attempt.body = await self._collect(read)
        finally:
            await cast(httpx.AsyncByteStream, response.stream).aclose()

    async def _collect(self, read: Read) -> bytes:
        body = bytearray()
        while chunk := await read(None):
            body += chunk
            self._limits.check(len(body))
        return bytes(body)

    async def _follow(self, read: Read, replaceable: bool) -> None:
        task, delivery = self._task, self._delivery
        hide_usage = adds_usage(task.request, self._connection.endpoint)
        keep_text = task.paired or delivery is None
        reader = self._reader = StreamReader(task.request, keep_text=keep_text, hide_usage=hide_usage)
        held = bytearray()
        if not replaceable:
            await self._release(held)
        while chunk := await read(None):
            read_at = time.monotonic()
            held += reader.feed(chunk, read_at)
            self._limits.check(len(held) + reader.held_bytes)
            if reader.first_token_at is not None:
                self._timeout.reschedule(self._deadline)
                await self._release(held)
                await self._relay(read, reader)
                break
            if not replaceable:
                await self._release(held)
            elif reader.deltas.error is not None:
                return
            await self._pace(chunk, read_at)
        held += reader.close(time.monotonic())
        whole = reader.deltas.ended and reader.deltas.error is None
        if self.attempt.forwarded or (whole and not self._is_empty(reader)):
            await self._release(held)

    def _is_empty(self, reader: StreamReader) -> bool:
        """Say whether an ended stream has no answer. Without a fallback, a proper stop counts as one."""
        return reader.first_token_at is None and (self._has_fallback or reader.reply().finish_reason is None)

    @property
    def _has_fallback(self) -> bool:
        return self._delivery is not None and self._delivery.has_fallback

    async def _relay(self, read: Read, reader: StreamReader) -> None:
        """Relay the stream after its first token. Most chunks are skimmed on arrival and never wake this
        loop."""
        sink = self._delivery.sink if self._delivery else None
        pass_on = sink.write_now if sink else None
        while chunk := await read(lambda piece: reader.skim(piece, time.monotonic(), pass_on)):
            read_at = time.monotonic()
            events = reader.feed(chunk, read_at)
            self._limits.check(reader.held_bytes)
            if sink is None:
                await self._pace(chunk, read_at)
            elif events:
                await self._write(sink, events)

    async def _write(self, sink: Sink, events: bytes) -> None:
        began = time.monotonic()
        try:
            await sink.write(events)
        finally:
            self._waited_for_client_s += time.monotonic() - began

    async def _pace(self, chunk: bytes, read_at: float) -> None:
        if self._limits.pacer is not None and len(chunk) >= FULL_READ_BYTES:
            await self._limits.pacer.rest(read_at)

    async def _release(self, held: bytearray) -> None:
        if self._delivery is not None:
            if not self.attempt.forwarded:
                self.attempt.forwarded = True
                await self._delivery.sink.open(self.attempt)
            if held:
                await self._write(self._delivery.sink, bytes(held))
        held.clear()

    def _conclude(self, since: float) -> None:
        attempt, row, task = self.attempt, self.attempt.row, self._task
        row.latency_ms = (time.monotonic() - since) * 1000
        if attempt.unreachable or still_connecting() or (row.http_status or 200) >= 300:
            attempt.turn_away(error_in(object_in(attempt.body or b"")), self._price)
        elif self._reader is None:
            reply = _whole_reply(task, attempt.body)
            attempt.settle(task, reply, self._price)
            if (
                attempt.ok
                and self._has_fallback
                and not (reply.answer.strip() or reply.tool_calls or reply.refusal)
            ):
                attempt.fail("error", EMPTY)
        else:
            self._conclude_stream(self._reader, since)
        if self._counts_are_estimates and row.usage_source == "reported":
            row.usage_source = "estimated"

    def _conclude_stream(self, reader: StreamReader, since: float) -> None:
        attempt, row = self.attempt, self.attempt.row
        delivered = self._delivery is None or attempt.forwarded
        if reader.deltas.ended and reader.deltas.error is None and self._is_empty(reader):
            attempt.fail("error", EMPTY)
        elif reader.deltas.ended and delivered and row.outcome != "error":
            # The answer is whole, even if the connection closed before the stream's last event.
            row.outcome, row.error = "ok", None
        elif attempt.ok:
            attempt.fail("truncated", "the stream ended before the answer did")
        attempt.settle_stream(self._task, reader, self._price, since)


def _decompressing(response: httpx.Response) -> Read:
    pieces = response.aiter_bytes()
    return lambda _: anext(pieces, b"")


def _is_event_stream(content_type: bytes | None, asked_for: bool) -> bool:
    content_type = (content_type or b"").lower()
    return content_type.startswith(b"text/event-stream") or (asked_for and b"json" not in content_type)


def _whole_reply(task: Task, body: bytes | None) -> Reply:
    if body is None:
        return Reply()
    try:
        return read_reply(task.request.api, read_json(body))
    except MalformedError:
        return Reply(error="the reply is not JSON")
