"""Limit one process's shadow calls to one endpoint. Calls beyond the concurrency wait, and those beyond
the backlog are shed."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from router.attempts.attempt import Attempt
from router.attempts.runner import Runner
from router.attempts.task import Task
from router.ledger.schema.rows import Role
from router.policies.breaker import Breaker
from router.policies.candidate import Candidate
from router.processes.slots import shared_slots

T = TypeVar("T")


class ShadowQueue:
    def __init__(
        self, runner: Runner, experiment: str, endpoint: str, processes: int, serving: Candidate | None = None
    ) -> None:
        """Pass `serving` if a policy also sends clients to the endpoint, so that both share its capacity."""
        self._runner, self._endpoint, self._serving = runner, endpoint, serving
        limits = runner.settings.experiments[experiment]
        self._concurrency = max(1, limits.shadow_concurrency // processes)
        self._slots = shared_slots((ShadowQueue, experiment, endpoint))
        self._max_unfinished = self._concurrency + limits.shadow_backlog // processes
        self.breaker = Breaker(limits.breaker_failures, limits.breaker_pause_s)

    async def answer(self, task: Task, role: Role = "shadow") -> Attempt:
        if len(self._slots) >= self._max_unfinished:
            return self._runner.shed(task, self._endpoint, "backlog", role)
        await self._queued(self._slots.acquire(self._concurrency), task, role)
        try:
            return await self._call(task, role)
        finally:
            self._slots.release()

    async def _queued(self, waiting: Awaitable[T], task: Task, role: Role) -> T:
        """Record the task as shed if it is cancelled while queued. A running call records its own
        cancellation."""
        try:
            return await waiting
        except asyncio.CancelledError:
            self._runner.shed(task, self._endpoint, "shutdown", role)
            raise

    async def _call(self, task: Task, role: Role) -> Attempt:
        if not self.breaker.admits(time.monotonic()):
            return self._runner.shed(task, self._endpoint, "breaker", role)
        serving = self._serving
        admission = await self._queued(serving.admit_shadow(task.request), task, role) if serving else None
        attempt = None
        try:
            attempt = await self._runner.attempt(task, self._endpoint, role)
        finally:
            if admission:
                admission.leave(attempt)
        self.breaker.note(attempt, time.monotonic())
        return attempt
