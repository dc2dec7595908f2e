"""The pace of one replica of a deployment: the serving model's scheduler, run against the clock."""

import asyncio
from collections import deque

from models.fabric.wiring.interconnect import Degradation
from models.serving.engine.pool_scheduler import scheduler_for
from models.serving.engine.replica import Replica
from models.serving.engine.scheduler import ScheduledRequest
from models.serving.engine.step import intake_s
from router.emulator.pacing.generation import EngineOccupancy, Generation
from router.emulator.pacing.prefix_cache import PrefixCache
from router.settings.emulate import Emulate

_MAX_STEPS_PER_TURN = 256
"""Catching up pauses after this many steps, so that sockets are still served."""


class DeployedPacer:
    """Runs the scheduler in real time. Steps follow each other's deadlines, so lateness does not add up."""

    def __init__(self, replica: Replica, emulate: Emulate) -> None:
        self.context_tokens = min(
            replica.max_request_tokens, emulate.context_tokens or replica.max_request_tokens
        )
        self._healthy, self._speed = replica, emulate.speed
        self._scheduler, self._cache = scheduler_for(replica), PrefixCache()
        self._loop = asyncio.get_running_loop()
        self._arriving: deque[Generation] = deque()
        self._requests: dict[Generation, ScheduledRequest] = {}
        self._generations: dict[ScheduledRequest, Generation] = {}
        self._in_this_step: list[ScheduledRequest] = []
        self._deadline: float | None = None
        """When the step under way ends, or the next request arrives. None while there is neither."""

    def start(self, generation: Generation) -> None:
        self._arriving.append(generation)
        if self._deadline is None:
            self._deadline = self._reaches_engine_at(generation)
            self._loop.call_at(self._deadline, self._catch_up)

    def release(self, generation: Generation) -> None:
        if request := self._requests.pop(generation, None):
            del self._generations[request]
            self._scheduler.cancel(request)
        else:
            self._arriving.remove(generation)

    def load(self) -> EngineOccupancy:
        scheduler = self._scheduler
        return EngineOccupancy(scheduler.running, scheduler.waiting + len(self._arriving), scheduler.kv_share)

    def slow_links(self, factor: float) -> None:
        self._scheduler.replica = self._healthy.degraded(Degradation(1 / factor, 1 / factor))

    def forget_prefixes(self) -> None:
        self._cache = PrefixCache()

    def _reaches_engine_at(self, generation: Generation) -> float:
        return (
            generation.arrived_at + intake_s(self._healthy.step_model, generation.input_tokens) / self._speed
        )

    def _catch_up(self) -> None:
        now = self._loop.time()
        for _ in range(_MAX_STEPS_PER_TURN):
            assert self._deadline is not None
            self._deliver(now)
            self._deadline = self._next_step(self._deadline)
            if self._deadline is None:
                return
            if self._deadline > now:
                break
        assert self._deadline is not None
        self._loop.call_at(self._deadline, self._catch_up)

    def _deliver(self, now: float) -> None:
        for request in self._in_this_step:
            if generation := self._generations.get(request):
                if not generation.produced:
                    # Running requests have first claim on the KV cache.
                    self._cache.keep(
                        generation.prompt, self._healthy.kv_tokens * (1 - self._scheduler.kv_share)
                    )
                generation.advance(generation.produced + 1, now)
        self._in_this_step = []

    def _next_step(self, starts_at: float) -> float | None:
        # A step that is being caught up with may not take a request that came after it was due.
        while self._arriving and self._reaches_engine_at(self._arriving[0]) <= starts_at:
            self._enqueue(self._arriving.popleft())
        if self._scheduler.idle:
            return self._reaches_engine_at(self._arriving[0]) if self._arriving else None
        step = self._scheduler.step()
        self._in_this_step = step.emitted
        return starts_at + step.duration_s / self._speed

    def _enqueue(self, generation: Generation) -> None:
        held = int(self._cache.share_held(generation.prompt) * generation.input_tokens)
        generation.cached_tokens = min(held, generation.input_tokens - 1)
        request = ScheduledRequest(
            generation.input_tokens, generation.output_tokens, generation.cached_tokens
        )
        self._requests[generation], self._generations[request] = request, generation
        self._scheduler.add(request)
