"""The most work in flight with which one replica still meets its SLO in a burst, found by simulation.

Capacity is a steady rate. Ten seconds' worth of it, arriving at once, would still miss the SLO.
"""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from models.serving.capacity.admission import InFlight, Limits, Ticket, work_of
from models.serving.engine.pool_scheduler import scheduler_for
from models.serving.engine.replica import Replica
from models.serving.engine.scheduler import ScheduledRequest
from models.serving.engine.step import Batch
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

HEADROOM = 0.9
"""The share of each latency limit that the engine may use. The rest is for the network and for error."""
_BURSTS = ((1.2, 30), (20, 3), (2.5, 20))
"""Each burst's load as a multiple of capacity, and its seconds. They take turns, each after a pause."""
_PAUSE_S = 10
_TRIALS = ((5, 1), (5, 0.6), (5, 0.2), (2, 0.2), (1, 0.6), (1, 0.2), (0.5, 0.2), (2, 0.02))
"""Pairs to try: `burst_s`, and the share of the longest prompt that may wait. A tight TPOT needs smooth
intake."""
_FEWEST_ADMITTED, _MOST_ADMITTED = 1200, 2500
"""Bursts are repeated, or cut short, to keep within these. Cutting them can only lower the limits."""
_BISECTIONS = 5

Arrival = tuple[float, int, int]
"""Seconds from the start, prompt tokens and answer tokens."""


@dataclass
class BurstOutcome:
    admitted: int = 0
    late: int = 0
    work: float = 0
    most_requests: int = 0
    most_tokens: float = 0


def burst_limits(replica: Replica, sample: RequestLengths, slo: Slo, requests_per_s: float) -> Limits:
    """Find the limits that admit the most work while using at most half of the SLO's allowance of late
    requests."""
    slo = _tightened(slo)
    widest = _widest(replica, sample, slo, requests_per_s)
    fitting = sample.within(replica.max_request_tokens) or sample
    arrivals = list(_bursts(fitting, requests_per_s))
    typical_prompt = fitting.quantile(0.5)[0]
    best, most_work = replace(widest, requests=1), 0.0
    readable = min(widest.longest_prompt, widest.tokens)
    all_work = admit(replica, sample, slo, widest, arrivals).work
    for burst_s, share in _TRIALS:
        trial = replace(widest, burst_s=burst_s, waiting_tokens=share * readable)
        found = _most_tokens(replica, sample, slo, trial, arrivals, typical_prompt)
        if found and found[1] > most_work:
            best, most_work = found
        if most_work >= all_work:
            break
    return best


def admit(
    replica: Replica, sample: RequestLengths, slo: Slo, limits: Limits, arrivals: Iterable[Arrival]
) -> BurstOutcome:
    """Play arrivals through the limits and the scheduler, in virtual time."""
    run = _BurstRun(replica, slo)
    for due, read, wrote in arrivals:
        run.advance_to(due)
        ticket = Ticket(read, limits.output_tokens, waiting=True)
        if read <= limits.longest_prompt and run.flight.has_room(limits, ticket, due):
            run.flight.enter(limits, ticket, due)
            run.add(ScheduledRequest(read, wrote, sample.cached_tokens(read)), ticket, due)
    run.advance_to(math.inf)
    return run.outcome


class _BurstRun:
    def __init__(self, replica: Replica, slo: Slo) -> None:
        self.flight, self.outcome = InFlight(), BurstOutcome()
        self._scheduler, self._now = scheduler_for(replica), 0.0
        self._overhead_s = replica.step_model.tuning.request_s
        self._limits_s = slo.limits_s
        self._sent: dict[ScheduledRequest, tuple[Ticket, float]] = {}
        self._first_token: dict[ScheduledRequest, float] = {}
        self._started: list[ScheduledRequest] = []
        self._finished: list[ScheduledRequest] = []
        """By the step under way, which ends at `_now`. A router cannot know of them any sooner."""

    def add(self, request: ScheduledRequest, ticket: Ticket, due: float) -> None:
        self._scheduler.add(request)
        self._sent[request] = ticket, due - self._overhead_s
        outcome = self.outcome
        outcome.admitted += 1
        outcome.work += work_of(request.input_tokens, request.output_tokens)
        outcome.most_requests = max(outcome.most_requests, self.flight.requests)
        outcome.most_tokens = max(outcome.most_tokens, self.flight.tokens)

    def advance_to(self, due: float) -> None:
        while self._now <= due:
            self._end_step()
            if self._scheduler.idle:
                self._now = due
                return
            progress = self._scheduler.advance(due - self._now)
            self._now += progress.duration_s
            self._started, self._finished = progress.started, progress.finished

    def _end_step(self) -> None:
        for request in self._started:
            self._first_token[request] = self._now
            self.flight.begin(self._sent[request][0])
        ttft_s, tpot_s, total_s = self._limits_s
        for request in self._finished:
            (ticket, sent), first = self._sent.pop(request), self._first_token.pop(request)
            self.flight.leave(ticket, work_of(request.input_tokens, request.output_tokens))
            slow = self._now - first > tpot_s * max(1, request.output_tokens - 1)
            self.outcome.late += slow or first - sent > ttft_s or self._now - sent > total_s
        self._started, self._finished = [], []


def _tightened(slo: Slo) -> Slo:
    limits = {"ttft_ms": slo.ttft_ms, "tpot_ms": slo.tpot_ms, "latency_ms": slo.latency_ms}
    return slo.model_copy(update={name: limit * HEADROOM for name, limit in limits.items() if limit})


def _widest(replica: Replica, sample: RequestLengths, slo: Slo, requests_per_s: float) -> Limits:
    """The limits that the engine and the first-token deadline set by themselves."""

    def reading_s(tokens: int) -> float:
        cached = sample.cached_tokens(tokens)
        return replica.prefill_worker.step_time(
            Batch(0, 0, tokens - cached, (tokens + cached) / 2, 1)
        ).total_s

    allowed_s = (slo.ttft_ms or slo.latency_ms or math.inf) / 1e3 - replica.step_model.tuning.request_s
    longest = replica.max_request_tokens
    while longest > 1 and reading_s(longest) > allowed_s:
        longest = int(longest / 1.05)
    reads, writes = (sum(column) / len(column) for column in zip(*sample.requests, strict=True))
    readers = replica.pools.prefill_workers if replica.pools else 1
    return Limits(
        requests=replica.max_batch,
        tokens=replica.kv_tokens,
        longest_prompt=longest,
        work_per_s=requests_per_s * work_of(reads, writes),
        prompt_tokens_per_s=readers * reads / reading_s(round(reads)),
        output_tokens=writes,
    )


def _most_tokens(
    replica: Replica, sample: RequestLengths, slo: Slo, limits: Limits, arrivals: list[Arrival], fewest: float
) -> tuple[Limits, float] | None:
    """The limits with the most tokens in flight that hold, and the work that they admit."""
    found, low, high, tokens = None, fewest, limits.tokens, limits.tokens
    for _ in range(_BISECTIONS + 1):
        outcome = admit(replica, sample, slo, replace(limits, tokens=tokens), arrivals)
        if outcome.late > outcome.admitted * (1 - slo.attainment) / 2:
            high = min(tokens, outcome.most_tokens)
        else:
            # No more is allowed than was tried.
            tried = min(limits.requests, 2 * outcome.most_requests)
            found, low = (
                (replace(limits, tokens=min(tokens, outcome.most_tokens), requests=tried), outcome.work),
                tokens,
            )
            if tokens == high:
                break
        tokens = math.sqrt(low * high)
    return found


def _bursts(sample: RequestLengths, requests_per_s: float) -> Iterator[Arrival]:
    draw, due = random.Random(0), 0.0
    per_round = requests_per_s * sum(seconds for _, seconds in _BURSTS)
    for overload, seconds in _BURSTS * math.ceil(_FEWEST_ADMITTED / per_round):
        end = due + seconds * min(1, _MOST_ADMITTED / per_round)
        while (due := due + draw.expovariate(overload * requests_per_s)) < end:
            yield due, *draw.choice(sample.requests)
        due = end + _PAUSE_S
