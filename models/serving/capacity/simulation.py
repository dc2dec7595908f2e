"""Poisson arrivals through the scheduler, in virtual time."""

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

from models.serving.engine.pool_scheduler import scheduler_for
from models.serving.engine.replica import Replica
from models.serving.engine.scheduler import ScheduledRequest
from models.serving.engine.step import intake_s
from models.serving.lengths import RequestLengths

BLOCK_REQUESTS = 400
_PACE_TOKENS = 256


class Latency(NamedTuple):
    ttft_s: float
    tpot_s: float
    total_s: float


def simulate(
    replica: Replica,
    sample: RequestLengths,
    rate: float,
    requests: int,
    warm_up: int,
    seed: int = 0,
    *,
    under_way: int = 0,
) -> list[Latency]:
    """Time `requests` that follow `warm_up` others. Arrivals go on while any timed one is still running.

    The run begins with `under_way` requests in the middle of their answers.
    """
    scheduler, arrivals = scheduler_for(replica), poisson_arrivals(sample, rate, seed)
    for request in _under_way(sample, under_way, seed):
        scheduler.add_under_way(request)
    # A large batch is steady, so fewer tokens show its pace.
    pace_tokens = _PACE_TOKENS / 4 if under_way else _PACE_TOKENS
    sent: dict[ScheduledRequest, float] = {}
    first_token: dict[ScheduledRequest, float] = {}
    latencies: list[Latency] = []
    now = 0.0
    number, due, request = next(arrivals)
    while len(latencies) < requests:
        if scheduler.idle:
            now = max(now, due)
        while due <= now:
            scheduler.add(request)
            if warm_up <= number < warm_up + requests:
                sent[request] = due - intake_s(replica.step_model, request.input_tokens)
            number, due, request = next(arrivals)
        progress = scheduler.advance(due - now)
        now += progress.duration_s
        for started in progress.started:
            first_token[started] = now
        for finished in progress.finished:
            first = first_token.pop(finished)
            if finished in sent:
                latencies.append(_latency(finished, sent.pop(finished), first, now, finished.output_tokens))
        # One very long answer must not keep the run going: its pace so far stands for the rest.
        if (
            due <= now
            and number > warm_up + requests
            and all(
                each in first_token and scheduler.generated(each) > pace_tokens for each in reversed(sent)
            )
        ):
            latencies += (
                _latency(each, sent[each], first_token[each], now, scheduler.generated(each)) for each in sent
            )
    return latencies


def _under_way(sample: RequestLengths, requests: int, seed: int) -> Iterator[ScheduledRequest]:
    """Requests as they are found in a running batch: long answers more often, each at a random point."""
    draw = random.Random(seed)
    for read, wrote in draw.choices(sample.requests, [wrote for _, wrote in sample.requests], k=requests):
        written = int(draw.random() * wrote)
        yield ScheduledRequest(read + written, wrote - written)


def _latency(request: ScheduledRequest, sent: float, first: float, now: float, generated: int) -> Latency:
    tpot_s = (now - first) / max(1, generated - 1)
    return Latency(first - sent, tpot_s, first - sent + tpot_s * (request.output_tokens - 1))


def poisson_arrivals(
    sample: RequestLengths, rate: float, seed: int
) -> Iterator[tuple[int, float, ScheduledRequest]]:
    """Yield each request's number, due time and lengths, without end.

    Each block holds the quantiles of gaps and of lengths, shuffled, so a short run has the right means.
    One seed gives every rate and replica the same sequence, so their differences are not noise.
    """
    draw = random.Random(seed)
    gaps = [-math.log(1 - (index + 0.5) / BLOCK_REQUESTS) / rate for index in range(BLOCK_REQUESTS)]
    by_size, number, due = sorted(sample.requests), 0, 0.0
    while True:
        lengths = [
            by_size[int((index + draw.random()) * len(by_size) / BLOCK_REQUESTS)]
            for index in range(BLOCK_REQUESTS)
        ]
        draw.shuffle(gaps)
        draw.shuffle(lengths)
        for gap, (read, wrote) in zip(gaps, lengths, strict=True):
            due += gap
            yield number, due, ScheduledRequest(read, wrote, sample.cached_tokens(read))
            number += 1
