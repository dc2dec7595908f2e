"""The sweep's own search, against the serving model's scheduler in virtual time."""

import asyncio
import random
from itertools import accumulate, islice
from types import SimpleNamespace

from models.serving.engine.pool_scheduler import scheduler_for
from models.serving.engine.scheduler import ScheduledRequest
from models.serving.engine.step import intake_s
from models.serving.lengths import RequestLengths
from router.experiments.sweep.feed import Feed
from router.experiments.sweep.load import SweepLoad
from router.experiments.sweep.options import SweepOptions
from router.experiments.sweep.result import sweep_result
from router.experiments.sweep.search import Findings, Search
from router.experiments.sweep.step import TimedRequest, most_misses
from router.settings.settings import Settings
from router.workloads.entry import Entry
from tests.support.ledgers import attempt

_SETTINGS = Settings(endpoints={"trial": {"model": "m", "emulate": {}}})


def lognormal_mix(input_tokens, output_tokens, sigma):
    draw = random.Random(1).lognormvariate
    return RequestLengths.of(
        (input_tokens * draw(0, sigma), output_tokens * draw(0, sigma)) for _ in range(500)
    )


def virtual_sweep(replica, mix, slo, **given):
    options = SweepOptions(endpoint="trial", experiment=None, slo=slo, **given)
    load, findings = _VirtualLoad(replica, mix, options), Findings()
    asyncio.run(Search(load, options, findings, lambda _: None).run())
    return sweep_result(_SETTINGS, options, findings, load, _feed())


def _feed():
    return Feed([[Entry(input_tokens=1, output_tokens=1)]], output_tokens=None, exactly=True)


def holds_in_the_long_run(replica, mix, slo, rate, requests):
    """Under plain Poisson arrivals."""
    draw = random.Random(5)
    times = accumulate(draw.expovariate(rate) for _ in range(requests))
    misses = sum(timed.miss(slo) is not None for _, timed in _serve(replica, mix, times, draw))
    return misses <= requests * (1 - slo.attainment)


class _VirtualLoad(SweepLoad):
    def __init__(self, replica, mix, options):
        super().__init__(SimpleNamespace(connection=lambda _: None), options, _feed())
        self.emulated, self._served, self._draw = True, (replica, mix), random.Random(options.seed)

    async def warm_up(self, requests):
        return [next(_serve(*self._served, [0], self._draw))[1] for _ in range(requests)]

    async def _offer(self, rate, scored, *, cool_down):
        slo, ended = self._options.slo, {}
        misses_left, ends_left = most_misses(len(scored), slo), len(scored)
        times = islice(self._times(rate, scored), scored.stop + len(scored) * cool_down)
        until_decided = (at for at in times if misses_left > 0 and ends_left)
        for number, timed in _serve(*self._served, until_decided, self._draw):
            ended[number] = timed
            if number in scored:
                misses_left, ends_left = misses_left - (timed.miss(slo) is not None), ends_left - 1
        return [ended[each] for each in sorted(ended)], [ended[each] for each in scored if each in ended]


def _serve(replica, mix, times, draw):
    """Each request's number and timings, as it ends."""
    scheduler, arrivals, now, sent, first_token = scheduler_for(replica), enumerate(times), 0, {}, {}
    arrival = next(arrivals, None)
    while arrival or not scheduler.idle:
        now = max(now, arrival[1]) if scheduler.idle else now
        while arrival and arrival[1] <= now:
            request = ScheduledRequest(*draw.choice(mix.requests))
            scheduler.add(request)
            sent[request], arrival = arrival, next(arrivals, None)
        progress = scheduler.advance(arrival[1] - now if arrival else 1e9)
        now += progress.duration_s
        first_token |= dict.fromkeys(progress.started, now)
        for request in progress.finished:
            (number, due_s), first = sent.pop(request), first_token.pop(request)
            sent_s = due_s - intake_s(replica.step_model, request.input_tokens)
            row = attempt(
                "task",
                ttft_ms=(first - sent_s) * 1e3,
                tpot_ms=(now - first) * 1e3 / max(1, request.output_tokens - 1),
                latency_ms=(now - sent_s) * 1e3,
            )
            yield number, TimedRequest(row, due_s, 0)
