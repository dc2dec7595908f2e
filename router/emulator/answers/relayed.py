"""Answers that another endpoint writes, to be delivered at the emulated endpoint's pace."""

import time
from contextlib import AsyncExitStack

from models.errors import InputError, suggest
from router.attempts.attempt import Attempt
from router.attempts.call import Call
from router.attempts.connection import Connection
from router.attempts.prices import Target
from router.attempts.reply_limits import ReplyLimits
from router.attempts.task import Task
from router.emulator.answers.answer import EmulatedAnswer
from router.protocols.refusal import RefusalError
from router.protocols.request import Request
from router.protocols.translation import copy_for
from router.settings.settings import Settings

# The source is asked for one whole reply, and a managed API would refuse the fields that pad it.
_HANDLED_HERE = ("stream", "stream_options", "ignore_eos", "min_tokens")


class Relayed:
    def __init__(self, settings: Settings, source: str, stack: AsyncExitStack) -> None:
        _refuse_broken_chain(settings, source)
        self._connection = Connection(source, settings)
        self._limits = ReplyLimits("max_reply_mib", settings.server.max_reply_mib * 2**20)
        stack.push_async_callback(self._connection.close)

    async def answer(self, request: Request) -> EmulatedAnswer:
        body = {field: value for field, value in request.body.items() if field not in _HANDLED_HERE}
        task = Task(copy_for(request.with_body(body), self._connection.endpoint, baseline=True), "live")
        call = Call(self._connection, task, "served", None, Target(price=None), self._limits)
        await call.run(time.monotonic(), replaceable=False)
        row, reply = call.attempt.row, call.attempt.reply
        if not call.attempt.ok:
            raise self._refusal(call.attempt)
        return EmulatedAnswer(
            reply.answer,
            max(1, row.output_tokens or 0),
            reply.finish_reason or "stop",
            reply.tool_calls,
            row.input_tokens if row.usage_source == "reported" else None,
        )

    def _refusal(self, attempt: Attempt) -> RefusalError:
        """Pass on the source's failure with its own status, which tells a bad request from a wrong key."""
        status = attempt.row.http_status or 0
        problem = self._connection.scrub(attempt.row.error or "")
        message = f"The endpoint {self._connection.name!r}, which writes these answers, failed: {problem}"
        return RefusalError(status if status >= 400 else 502, "source_failed", message)


def _refuse_broken_chain(settings: Settings, source: str | None) -> None:
    seen: list[str] = []
    while source is not None:
        if source not in settings.endpoints:
            remedy = suggest(source, settings.endpoints)
            raise InputError(f"answers_from names {source!r}, which is not defined. {remedy}")
        if source in seen:
            circle = " -> ".join([*seen, source])
            raise InputError(
                f"answers_from goes round in a circle: {circle}. Give one of them another source."
            )
        seen.append(source)
        emulate = settings.endpoints[source].emulate
        source = emulate.answers_from if emulate else None
