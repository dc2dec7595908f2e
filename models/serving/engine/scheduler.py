"""Continuous batching with chunked prefill and a KV limit. It has no clock: its driver keeps the time.

Requests are admitted in order, once the cache has room. None is preempted: for an engine that admits on
present use, a request takes room for its prompt and a fitted share of its answer.
"""

import heapq
import math
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from models.errors import InputError
from models.serving.engine.replica import Replica
from models.serving.engine.step import Batch, StepTime, held, reserved, step_time


@dataclass(eq=False, slots=True)
class ScheduledRequest:
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    """Input tokens that the prefix cache holds, which are not computed again."""
    _prefilled: int = field(default=0, init=False)
    _reserved: int = field(default=0, init=False)
    _first_step: int = field(default=0, init=False)


class SchedulerProgress(NamedTuple):
    """What happened in one step, or in a run of like steps."""

    duration_s: float
    split: StepTime
    """Where the time of one step went."""
    started: list[ScheduledRequest]
    """The requests that got their first token at the end."""
    finished: list[ScheduledRequest]
    """The requests that got their last token at the end."""


class EngineStep(NamedTuple):
    duration_s: float
    split: StepTime
    emitted: list[ScheduledRequest]
    """The requests that each got one token at the end."""
    finished: list[ScheduledRequest]


class Scheduler:
    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        """May be replaced by `replica.degraded(...)` between steps."""
        shard = replica.step_model.shard
        self._prompt_budget = int(shard.max_step_tokens * shard.stages)
        self._step_budget = int(self._prompt_budget * shard.attention_ranks)
        self._max_batch = min(replica.max_batch, self._step_budget)
        self._waiting: deque[ScheduledRequest] = deque()
        self._prefilling: list[ScheduledRequest] = []
        self._decoding: dict[ScheduledRequest, None] = {}
        self._by_last_step: list[tuple[int, int, ScheduledRequest]] = []
        self._order = count()
        self._steps = self._context_tokens = self._reserved_tokens = 0

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def running(self) -> int:
        return len(self._prefilling) + len(self._decoding)

    @property
    def idle(self) -> bool:
        return not (self._decoding or self._prefilling or self._waiting)

    @property
    def kv_share(self) -> float:
        return self._reserved_tokens / self.replica.kv_tokens

    def add(self, request: ScheduledRequest) -> None:
        """Queue a request. The driver should do so `intake_s` after the request was sent."""
        request.input_tokens, request.output_tokens = (
            max(1, request.input_tokens),
            max(1, request.output_tokens),
        )
        tokens = request.input_tokens + request.output_tokens
        if tokens > self.replica.max_request_tokens:
            raise InputError(
                f"A request of {tokens:,} tokens is over the {self.replica.max_request_tokens:,} that the KV "
                "cache can hold. Shorten it, or use more GPUs."
            )
        request._reserved = self._room_for(request)
        request._prefilled = min(max(0, request.cached_tokens), request.input_tokens - 1)
        self._waiting.append(request)

    def cancel(self, request: ScheduledRequest) -> None:
        """Drop a request and free its room. A request that has finished is ignored."""
        if request in self._decoding:
            self._stop_decoding(request)
            self._by_last_step = [entry for entry in self._by_last_step if entry[2] is not request]
            heapq.heapify(self._by_last_step)
        elif request in self._prefilling:
            self._prefilling.remove(request)
            self._reserved_tokens -= request._reserved
        elif request in self._waiting:
            self._waiting.remove(request)

    def generated(self, request: ScheduledRequest) -> int:
        """The tokens that an unfinished request has produced so far."""
        return 1 + self._steps - request._first_step if request in self._decoding else 0

    def step(self) -> EngineStep:
        """Run one step of a scheduler that is not idle. Its tokens are due `duration_s` from now."""
        decoding = list(self._decoding)
        progress = self.advance(0)
        return EngineStep(progress.duration_s, progress.split, decoding + progress.started, progress.finished)

    def advance(self, horizon_s: float) -> SchedulerProgress:
        """Run one step, or repeat plain decode steps until a request finishes or `horizon_s` has passed."""
        decodes = len(self._decoding)
        context = self._context_tokens / decodes if decodes else 0
        started: list[ScheduledRequest] = []
        steps, tokens = 1, 0
        if self._waiting or self._prefilling:
            tokens, looked_back, prompts, started = self._prefill(self._step_budget - decodes)
        if tokens:
            split = step_time(
                self.replica.step_model, Batch(decodes, context, tokens, looked_back / tokens, prompts)
            )
        else:
            steps, split = self._decode_run(decodes, context, horizon_s)
        self._steps += steps
        self._context_tokens += steps * decodes
        for request in started:
            self._start_decoding(request)
        return SchedulerProgress(steps * split.total_s, split, started, self._finish())

    def _room_for(self, request: ScheduledRequest) -> int:
        """The cache that a request reserves. The fewer requests fit, the less they even out, so the more
        each takes."""
        model = self.replica.step_model
        whole = held(model.shard, request.input_tokens + request.output_tokens)
        usual = reserved(model, request.input_tokens, request.output_tokens)
        return math.floor(usual + (whole - usual) * whole / self.replica.kv_tokens)

    def _decode_run(self, decodes: int, context: float, horizon_s: float) -> tuple[int, StepTime]:
        """Count and time a run of decode steps. Time is nearly linear in context, so the middle step
        stands for all."""
        model = self.replica.step_model
        split = step_time(model, Batch(decodes, context))
        steps = self._by_last_step[0][0] - self._steps
        if horizon_s < steps * (step_s := split.total_s):
            steps = max(1, math.ceil(horizon_s / step_s))
        if steps > context / 50:
            split = step_time(model, Batch(decodes, context + (steps - 1) / 2))
        return steps, split

    def _prefill(self, budget: int) -> tuple[int, float, int, list[ScheduledRequest]]:
        """Spend the budget on prompts. Returns tokens, their summed context, prompts touched and those
        completed."""
        tokens, looked_back, prompts, started = 0, 0.0, 0, []
        while tokens < budget and (prompts < len(self._prefilling) or self._admit()):
            request = self._prefilling[prompts]
            chunk = min(request.input_tokens - request._prefilled, budget - tokens, self._prompt_budget)
            looked_back += chunk * (request._prefilled + chunk / 2)
            request._prefilled += chunk
            tokens, prompts = tokens + chunk, prompts + 1
            if request._prefilled == request.input_tokens:
                started.append(request)
        for request in started:
            self._prefilling.remove(request)
        return tokens, looked_back, prompts, started

    def _admit(self) -> bool:
        if not self._waiting or self.running >= self._max_batch:
            return False
        if self._reserved_tokens + self._waiting[0]._reserved > self.replica.kv_tokens:
            return False
        self._reserved_tokens += self._waiting[0]._reserved
        self._prefilling.append(self._waiting.popleft())
        return True

    def _start_decoding(self, request: ScheduledRequest) -> None:
        request._first_step = self._steps
        self._decoding[request] = None
        self._context_tokens += request.input_tokens + 1
        heapq.heappush(
            self._by_last_step, (self._steps + request.output_tokens - 1, next(self._order), request)
        )

    def _stop_decoding(self, request: ScheduledRequest) -> None:
        self._context_tokens -= request.input_tokens + self.generated(request)
        del self._decoding[request]
        self._reserved_tokens -= request._reserved

    def _finish(self) -> list[ScheduledRequest]:
        finished = []
        while self._by_last_step and self._by_last_step[0][0] <= self._steps:
            finished.append(heapq.heappop(self._by_last_step)[2])
            self._stop_decoding(finished[-1])
        return finished
