"""Send the questions that arrive while the checking process is busy to it in one batch.

A round trip takes two turns of the event loop, and a busy router finishes many answers in each turn.
"""

import asyncio
from typing import ClassVar, NamedTuple

import msgspec

from router.checks.check_input import CheckFinding
from router.processes.child import module_command
from router.processes.pipe import LinePipe, PipeError

MAX_BATCH = 128
TIMEOUT_S = 60
TIMEOUT_S_PER_QUESTION = 5
"""These timeouts catch a stuck worker. The worker itself limits each check's processor time."""


class _Waiting(NamedTuple):
    question: object
    findings: asyncio.Future[list[CheckFinding] | PipeError]


class Batches:
    def __init__(self, pipe: LinePipe) -> None:
        self._pipe = pipe
        self._waiting: list[_Waiting] = []
        self._sending: asyncio.Task[None] | None = None

    async def ask(self, question: object, gather_s: float = 0) -> list[CheckFinding]:
        """Return the findings for one question. Raises PipeError if the process gives none.

        If the process is idle, the question waits `gather_s` for others to join it.
        """
        waiting = _Waiting(question, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all(gather_s))
        if isinstance(findings := await waiting.findings, PipeError):
            raise findings
        return findings

    async def aclose(self) -> None:
        if self._sending is not None:
            self._sending.cancel()
            await asyncio.wait([self._sending])
        await self._pipe.aclose()

    async def _send_all(self, gather_s: float) -> None:
        await asyncio.sleep(gather_s)
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            await self._send(batch)

    async def _send(self, batch: list[_Waiting]) -> None:
        answers: list[list[CheckFinding] | PipeError] = []
        try:
            answers += await self._pipe.ask(
                [each.question for each in batch],
                TIMEOUT_S + TIMEOUT_S_PER_QUESTION * len(batch),
                lambda reply: msgspec.convert(reply, list[list[CheckFinding]]),
            )
        except Exception as error:
            if len(batch) > 1:
                # One answer that breaks the worker must not leave its neighbours ungraded.
                for each in batch:
                    await self._send([each])
                return
            answers.append(error if isinstance(error, PipeError) else PipeError(f"failed: {error!r:.200}"))
        for each, answer in zip(batch, answers, strict=True):
            if not each.findings.cancelled():
                each.findings.set_result(answer)


class SharedWorker:
    """One user's handle on the process that runs the built-in checks of every experiment on an event loop."""

    _running: ClassVar[dict[asyncio.AbstractEventLoop, tuple[Batches, set["SharedWorker"]]]] = {}

    async def ask(self, question: object, gather_s: float = 0) -> list[CheckFinding]:
        if (loop := asyncio.get_running_loop()) not in self._running:
            self._running[loop] = Batches(LinePipe(module_command("router.checks.worker"))), set()
        batches, users = self._running[loop]
        users.add(self)
        return await batches.ask(question, gather_s)

    async def aclose(self) -> None:
        """End the process if this was its last user."""
        if (loop := asyncio.get_running_loop()) in self._running:
            batches, users = self._running[loop]
            users.discard(self)
            if not users:
                del self._running[loop]
                await batches.aclose()
