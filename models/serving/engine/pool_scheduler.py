"""Two pools as one engine: a scheduler for each worker, and the KV transfer from one pool to the other."""

import heapq
import math
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

from models.serving.engine.pools import kv_transfer
from models.serving.engine.replica import Replica
from models.serving.engine.scheduler import ScheduledRequest, Scheduler, SchedulerProgress, check_length

_LONGEST_STEP_S = 0.002
"""While a prefill worker is free, `step` returns this often, so that new requests need not wait."""
_ASSIGNED = attrgetter("assigned")


def scheduler_for(replica: Replica) -> "Scheduler | PoolScheduler":
    return PoolScheduler(replica) if replica.pools else Scheduler(replica)


@dataclass(eq=False, slots=True)
class _PlainRun:
    """Decode steps that have not been taken yet, so that a request which arrives can cut them short."""

    began: float
    steps: int
    step_s: float


@dataclass(eq=False, slots=True)
class _PoolMember:
    scheduler: Scheduler
    reads_prompts: bool
    assigned: int = 0
    """The requests that it has been given and has not finished."""
    under_way: SchedulerProgress | _PlainRun | None = None
    event: int = 0
    """The number of the event that ends what is under way. Its other events are stale."""


class PoolScheduler:
    """Driven as a `Scheduler` is. Each request goes to the worker of each pool that has the fewest.

    Workers step apart from each other, so this keeps a clock of its own, which only `advance` moves.
    """

    def __init__(self, replica: Replica) -> None:
        assert replica.deployment.prefill
        self._replica = replica
        self._prefill = [
            _PoolMember(Scheduler(replica.prefill_worker), reads_prompts=True)
            for _ in range(replica.deployment.prefill.workers)
        ]
        self._decode = [
            _PoolMember(Scheduler(replica.decode_worker, prefilled=True), reads_prompts=False)
            for _ in range(replica.deployment.decode_workers)
        ]
        self._places: dict[ScheduledRequest, tuple[_PoolMember, ScheduledRequest]] = {}
        """Each open request's worker, and what stands for the request there."""
        self._owners: dict[ScheduledRequest, ScheduledRequest] = {}
        """The request behind each prompt in the prefill pool."""
        self._to_start: dict[_PoolMember, None] = {}
        self._step_ends: list[tuple[float, int, _PoolMember]] = []
        self._transfer_ends: list[tuple[float, int, ScheduledRequest]] = []
        self._order = count()
        self._now = self._link_free_at = 0.0

    @property
    def replica(self) -> Replica:
        return self._replica

    @replica.setter
    def replica(self, replica: Replica) -> None:
        self._replica = replica
        for worker in (*self._prefill, *self._decode):
            worker.scheduler.replica = (
                replica.prefill_worker if worker.reads_prompts else replica.decode_worker
            )

    @property
    def waiting(self) -> int:
        return sum(worker.scheduler.waiting for worker in (*self._prefill, *self._decode))

    @property
    def running(self) -> int:
        return len(self._places) - self.waiting

    @property
    def idle(self) -> bool:
        return not self._places

    @property
    def kv_share(self) -> float:
        return sum(worker.scheduler.kv_share for worker in self._decode) / len(self._decode)

    def add(self, request: ScheduledRequest) -> None:
        check_length(request, self._replica)
        prompt = ScheduledRequest(request.input_tokens, 1, request.cached_tokens)
        self._owners[prompt] = request
        worker = self._assign(request, prompt, self._prefill)
        self._hand_to(worker, prompt)

    def add_under_way(self, request: ScheduledRequest) -> None:
        self._hand_to(self._assign(request, request, self._decode), request)

    def cancel(self, request: ScheduledRequest) -> None:
        if request in self._places:
            worker, stand_in = self._places[request]
            worker.scheduler.cancel(stand_in)
            self._owners.pop(stand_in, None)
            self._release(request)

    def generated(self, request: ScheduledRequest) -> int:
        if request not in self._places:
            return 0
        worker = self._places[request][0]
        run = worker.under_way
        taken = int((self._now - run.began) / run.step_s) if isinstance(run, _PlainRun) else 0
        return worker.scheduler.generated(request, taken)

    def step(self) -> SchedulerProgress:
        """Move on to the next end of any worker's step, noting each token that it gives."""
        free = any(not worker.under_way for worker in self._prefill)
        return self._advance(_LONGEST_STEP_S if free else math.inf, token_by_token=True)

    def advance(self, horizon_s: float) -> SchedulerProgress:
        """Move on to the next end of a step or a transfer, or by `horizon_s` if that is sooner."""
        return self._advance(horizon_s or math.inf, token_by_token=False)

    def _advance(self, horizon_s: float, *, token_by_token: bool) -> SchedulerProgress:
        began, limit = self._now, self._now + horizon_s
        if self._to_start:
            self._start_steps(limit, token_by_token=token_by_token)
        step_end = self._step_ends[0][0] if self._step_ends else math.inf
        transfer_end = self._transfer_ends[0][0] if self._transfer_ends else math.inf
        self._now = min(step_end, transfer_end, limit)
        progress = None
        if transfer_end == self._now:
            request = heapq.heappop(self._transfer_ends)[2]
            if request in self._places:
                self._hand_to(self._places[request][0], request)
        elif step_end == self._now:
            _, event, worker = heapq.heappop(self._step_ends)
            progress = self._end_step(worker) if event == worker.event else None
        # The driver's clock must reach its horizon exactly, whatever rounding does to this one.
        duration_s = horizon_s if self._now == limit else self._now - began
        return SchedulerProgress(duration_s, *(progress[1:] if progress else ([], [], [])))

    def _start_steps(self, limit: float, *, token_by_token: bool) -> None:
        for worker in self._to_start:
            scheduler = worker.scheduler
            if worker.under_way or scheduler.idle:
                continue
            if not (token_by_token or worker.reads_prompts) and (run := scheduler.plain_run()):
                worker.under_way = _PlainRun(self._now, *run)
                self._end_at(self._now + math.prod(run), worker)
                continue
            # A decode worker that has a queue takes in no later request before one of its own finishes.
            horizon_s = limit - self._now if worker.reads_prompts else math.inf
            worker.under_way = scheduler.step() if token_by_token else scheduler.advance(horizon_s)
            self._end_at(self._now + worker.under_way.duration_s, worker)
        self._to_start.clear()

    def _end_at(self, moment: float, worker: _PoolMember) -> None:
        worker.event = next(self._order)
        heapq.heappush(self._step_ends, (moment, worker.event, worker))

    def _end_step(self, worker: _PoolMember) -> SchedulerProgress | None:
        """Take in a step's results, and return those that a client would see."""
        progress, worker.under_way = worker.under_way, None
        if isinstance(progress, _PlainRun):
            progress = worker.scheduler.decode(progress.steps, progress.step_s)
        assert progress
        self._to_start[worker] = None
        if worker.reads_prompts:
            for prompt in progress.finished:
                if request := self._owners.pop(prompt, None):
                    self._transfer(request)
            return None
        for request in progress.finished:
            if request in self._places:
                self._release(request)
        return progress

    def _transfer(self, request: ScheduledRequest) -> None:
        assert self._replica.pools
        self._release(request)
        self._assign(request, request, self._decode)
        duration_s, busy_s = kv_transfer(self._replica.pools, request.input_tokens)
        begins = max(self._now, self._link_free_at)
        self._link_free_at = begins + busy_s
        heapq.heappush(self._transfer_ends, (begins + duration_s, next(self._order), request))

    def _assign(
        self, request: ScheduledRequest, stand_in: ScheduledRequest, pool: list[_PoolMember]
    ) -> _PoolMember:
        worker = min(pool, key=_ASSIGNED)
        worker.assigned += 1
        self._places[request] = worker, stand_in
        return worker

    def _hand_to(self, worker: _PoolMember, request: ScheduledRequest) -> None:
        worker.scheduler.add(request)
        if not (run := worker.under_way):
            self._to_start[worker] = None
        elif (
            isinstance(run, _PlainRun)
            and (steps := 1 + int((self._now - run.began) / run.step_s)) < run.steps
        ):
            run.steps = steps
            self._end_at(run.began + steps * run.step_s, worker)

    def _release(self, request: ScheduledRequest) -> None:
        self._places.pop(request)[0].assigned -= 1
