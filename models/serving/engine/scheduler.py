"""Continuous batching with chunked prefill and a KV limit. It has no clock: its driver keeps the time.

Requests are admitted in order, once the cache has room. None is preempted: for an engine that admits on
present use, a request takes room for its prompt and a fitted share of its answer.
"""

import heapq
import math
from collections import deque
from dataclasses import dataclass, field
from itertools import count, cycle
from statistics import NormalDist
from typing import NamedTuple

from models.errors import InputError
from models.serving.engine.replica import Replica
from models.serving.engine.step import Batch, StepModel, accepted_tokens, held, reserved, step_time

ACCEPTANCE_SIGMA = 0.096
"""How acceptance varies between requests, on a log scale: measured p99 TPOT is 1.25 times the mean."""
_ACCEPTANCE_QUANTILES = [NormalDist().inv_cdf((index * 62 % 101 + 0.5) / 101) for index in range(50, 151)]
"""Normal quantiles, in an order that spreads any few of them evenly."""


@dataclass(eq=False, slots=True)
class ScheduledRequest:
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    """Input tokens that the prefix cache holds, which are not computed again."""
    _prefilled: int = field(default=0, init=False)
    _reserved: int = field(default=0, init=False)
    _first_step: int = field(default=0, init=False)
    _tokens_per_step: float = field(default=1, init=False)


class SchedulerProgress(NamedTuple):
    """What happened in one step, or in a run of like steps."""

    duration_s: float
    started: list[ScheduledRequest]
    """The requests that got their first token at the end."""
    finished: list[ScheduledRequest]
    """The requests that got their last token at the end."""
    emitted: list[ScheduledRequest]
    """Each request once for every token that it got. Only `step` fills this."""


def check_length(request: ScheduledRequest, replica: Replica) -> None:
    """Give an empty prompt or answer one token, and refuse a request that the cache could never hold."""
    request.input_tokens, request.output_tokens = max(1, request.input_tokens), max(1, request.output_tokens)
    tokens = request.input_tokens + request.output_tokens
    if tokens > replica.max_request_tokens:
        raise InputError(
            f"A request of {tokens:,} tokens is over the {replica.max_request_tokens:,} that the KV "
            "cache can hold. Shorten it, or use more GPUs."
        )


class Scheduler:
    """One worker's queue and batch. If requests come `prefilled`, they bring their cache and only decode."""

    def __init__(self, replica: Replica, *, prefilled: bool = False) -> None:
        self.replica = replica
        """May be replaced by `replica.degraded(...)` between steps."""
        shard = replica.step_model.shard
        self._come_prefilled = prefilled
        self._checked = 1 + int(shard.draft_tokens)
        self._paces = cycle(_paces(replica.step_model))
        self._prompt_budget = int(shard.max_step_tokens * shard.stages)
        self._step_budget = int(self._prompt_budget * shard.attention_ranks)
        self._max_batch = max(1, min(replica.max_batch, self._step_budget // self._checked))
        self._waiting: deque[ScheduledRequest] = deque()
        self._prefilling: list[ScheduledRequest] = []
        self._decoding: dict[ScheduledRequest, None] = {}
        self._by_last_step: list[tuple[int, int, ScheduledRequest]] = []
        self._order = count()
        self._steps = self._reserved_tokens = 0
        self._context_tokens = self._tokens_per_step = 0.0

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
        check_length(request, self.replica)
        request._reserved = self._room_for(request)
        request._prefilled = min(max(0, request.cached_tokens), request.input_tokens - 1)
        self._waiting.append(request)

    def add_under_way(self, request: ScheduledRequest) -> None:
        """Queue a request whose prompt has been read, so that a simulation can begin with a full batch."""
        request.cached_tokens = request.input_tokens
        self.add(request)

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

    def generated(self, request: ScheduledRequest, steps_ahead: int = 0) -> int:
        """The tokens that an unfinished request has produced so far, or will have in some more steps."""
        if request not in self._decoding:
            return 0
        return 1 + int((self._steps + steps_ahead - request._first_step) * request._tokens_per_step)

    def step(self) -> SchedulerProgress:
        """Run one step of a scheduler that is not idle. Its tokens are due `duration_s` from now."""
        before = {request: self.generated(request) for request in self._decoding}
        progress = self.advance(0)
        for request, had in before.items():
            # Only a request that has finished counts none.
            progress.emitted.extend([request] * ((self.generated(request) or request.output_tokens) - had))
        progress.emitted.extend(progress.started)
        return progress

    def advance(self, horizon_s: float) -> SchedulerProgress:
        """Run one step, or repeat like steps until a request starts or finishes or `horizon_s` has passed."""
        decodes = len(self._decoding)
        context = self._context_tokens / decodes if decodes else 0
        chunks = self._chunks(decodes) if self._waiting or self._prefilling else []
        if not chunks:
            steps, step_s = self._run(Batch(decodes, context), self._until_finish(), horizon_s)
        elif self._come_prefilled:
            context = (self._context_tokens + sum(each.input_tokens for each, _ in chunks)) / self.running
            steps, step_s = self._run(Batch(self.running, context), 1, horizon_s)
        else:
            tokens, looked_back, like_steps = 0, 0.0, self._until_finish()
            for request, chunk in chunks:
                tokens += chunk
                looked_back += chunk * (request._prefilled + chunk / 2)
                like_steps = min(like_steps, (request.input_tokens - request._prefilled) // chunk)
            batch = Batch(decodes, context, tokens, looked_back / tokens, len(chunks))
            steps, step_s = self._run(batch, like_steps, horizon_s)
        return self._take(steps, step_s, chunks)

    def plain_run(self) -> tuple[int, float] | None:
        """The number and time of the decode steps up to the next finish, unless a request is yet to start."""
        if self._waiting or self._prefilling:
            return None
        decodes = len(self._decoding)
        return self._run(Batch(decodes, self._context_tokens / decodes), self._until_finish(), math.inf)

    def decode(self, steps: int, step_s: float) -> SchedulerProgress:
        """Take some or all of the steps of a `plain_run`."""
        return self._take(steps, step_s, [])

    def _take(
        self, steps: int, step_s: float, chunks: list[tuple[ScheduledRequest, int]]
    ) -> SchedulerProgress:
        self._steps += steps
        self._context_tokens += steps * self._tokens_per_step
        started = []
        for request, chunk in chunks:
            request._prefilled += steps * chunk
            if request._prefilled == request.input_tokens:
                self._start_decoding(request)
                started.append(request)
        if started:
            self._prefilling = [each for each in self._prefilling if each not in self._decoding]
        return SchedulerProgress(steps * step_s, started, self._finish(), [])

    def _room_for(self, request: ScheduledRequest) -> int:
        """The cache that a request reserves. The fewer requests fit, the less they even out, so the more
        each takes."""
        model = self.replica.step_model
        whole = held(model.shard, request.input_tokens + request.output_tokens)
        usual = reserved(model, request.input_tokens, request.output_tokens)
        return math.floor(usual + (whole - usual) * whole / self.replica.kv_tokens)

    def _until_finish(self) -> int:
        return self._by_last_step[0][0] - self._steps if self._by_last_step else 2**62

    def _run(self, batch: Batch, most_steps: int, horizon_s: float) -> tuple[int, float]:
        """Count and time a run of like steps. Time is nearly linear in context, so the middle step stands
        for all."""
        model, steps = self.replica.step_model, most_steps
        step_s = step_time(model, batch).total_s
        if horizon_s < steps * step_s:
            steps = max(1, math.ceil(horizon_s / step_s))
        decoded = (steps - 1) / 2 * self._tokens_per_step / max(1, batch.decodes)
        read = (steps - 1) / 2 * batch.prefill_tokens / max(1, batch.prompts)
        if read or decoded > batch.decode_context / 100:
            middle = batch._replace(
                decode_context=batch.decode_context + decoded, prefill_context=batch.prefill_context + read
            )
            step_s = step_time(model, middle).total_s
        return steps, step_s

    def _chunks(self, decodes: int) -> list[tuple[ScheduledRequest, int]]:
        """Admit what fits, and share out the step's spare tokens among the prompts in order."""
        spare = self._step_budget - decodes * self._checked
        chunks: list[tuple[ScheduledRequest, int]] = []
        while spare > 0 and (len(chunks) < len(self._prefilling) or self._admit()):
            request = self._prefilling[len(chunks)]
            chunk = min(request.input_tokens - request._prefilled, spare, self._prompt_budget)
            chunks.append((request, chunk))
            spare -= chunk
        return chunks

    def _admit(self) -> bool:
        if not self._waiting or self.running >= self._max_batch:
            return False
        request = self._waiting[0]
        if self._reserved_tokens + request._reserved > self.replica.kv_tokens:
            return False
        self._reserved_tokens += request._reserved
        if self._come_prefilled:
            request._prefilled = request.input_tokens - 1
        self._prefilling.append(self._waiting.popleft())
        return True

    def _start_decoding(self, request: ScheduledRequest) -> None:
        request._first_step, request._tokens_per_step = self._steps, next(self._paces)
        self._decoding[request] = None
        self._context_tokens += request.input_tokens + 1
        self._tokens_per_step += request._tokens_per_step
        last_step = self._steps + math.ceil((request.output_tokens - 1) / request._tokens_per_step)
        heapq.heappush(self._by_last_step, (last_step, next(self._order), request))

    def _stop_decoding(self, request: ScheduledRequest) -> None:
        grown = (self._steps - request._first_step) * request._tokens_per_step
        self._context_tokens -= request.input_tokens + 1 + grown
        self._tokens_per_step -= request._tokens_per_step
        del self._decoding[request]
        self._reserved_tokens -= request._reserved

    def _finish(self) -> list[ScheduledRequest]:
        finished = []
        while self._by_last_step and self._by_last_step[0][0] <= self._steps:
            finished.append(heapq.heappop(self._by_last_step)[2])
            self._stop_decoding(finished[-1])
        return finished


def _paces(model: StepModel) -> list[float]:
    """The tokens that requests gain in a step. They are multiples of 1/1024, whose sums are exact."""
    mean, most = accepted_tokens(model), 1 + model.shard.draft_tokens
    paces = (mean * math.exp(ACCEPTANCE_SIGMA * each) for each in _ACCEPTANCE_QUANTILES)
    return [round(1024 * min(max(1, pace), most)) / 1024 for pace in paces]
