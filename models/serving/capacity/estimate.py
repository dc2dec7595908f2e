"""Capacity by formula alone: some hundreds of times faster than the simulation, for screening layouts."""

import math
from collections.abc import Callable

from models.serving.capacity.steady import Steady, decoding_state, full_prefill, most_running, steady_state
from models.serving.engine.pools import Pools, kv_transfer
from models.serving.engine.replica import Replica
from models.serving.engine.scheduler import ACCEPTANCE_SIGMA
from models.serving.engine.step import Batch, StepModel, accepted_tokens, intake_s, step_time, steps_for
from models.serving.lengths import MeanLengths, RequestLengths
from models.serving.slo import Slo

_BISECTIONS = 6
_SHORT_ANSWERS = 0.25
"""The quantile of answer lengths that stands for those too short to make up for a stall."""
_PROMPT_TOKENS_PER_OUTPUT_TOKEN = 200
"""Roughly how many prompt tokens are read in the time of one output token. It splits a latency limit."""


def steady_of(replica: Replica, sample: RequestLengths, running: float) -> Steady:
    """The steps of a replica, or of its decode pool, with this many requests running."""
    if not replica.deployment.prefill:
        return steady_state(replica.step_model, sample.lengths, max(1, running))
    workers = replica.deployment.decode_workers
    state = decoding_state(replica.step_model, sample.lengths, max(1, running / workers))
    return state._replace(running=max(1, running))


def most_in_batch(replica: Replica, sample: RequestLengths) -> float:
    """The number running behind a queue that never empties."""
    if replica.deployment.prefill:
        return replica.deployment.decode_workers * _most_decoding(replica.decode_worker, sample.lengths)
    return most_running(replica.step_model, sample.lengths, replica.kv_tokens, replica.max_batch)


def estimate_rate(replica: Replica, sample: RequestLengths, slo: Slo | None = None) -> float:
    """Requests a second that one replica serves within the SLO; 0 if it misses even when idle."""
    slo = slo or Slo()
    if not (fitting := _fitting(replica, sample, slo)):
        return 0.0
    if pools := replica.pools:
        return min(
            pools.prefill_workers * prefill_rate(replica.prefill_worker, fitting, slo),
            pools.decode_workers * decode_rate(replica.decode_worker, fitting, slo, pools.decode_workers),
            link_rate(pools, fitting, slo),
        )
    most = most_in_batch(replica, fitting)
    if not slo.has_limits:
        return steady_of(replica, fitting, most).requests_per_s
    return _highest_rate(_Tails(replica.step_model, fitting, slo, most).at, 0.01, most)


def decode_rate(worker: Replica, sample: RequestLengths, slo: Slo, workers: float) -> float:
    """Requests a second that one decode worker serves within the SLO, in a pool of `workers`."""
    if not (fitting := _fitting(worker, sample, slo)):
        return 0.0
    most = _most_decoding(worker, fitting.lengths)
    if not slo.has_limits:
        return decoding_state(worker.step_model, fitting.lengths, most).requests_per_s
    return _highest_rate(_Tails(worker.step_model, fitting, slo, most, workers).decoding_at, 0.01, most)


def prefill_rate(worker: Replica, sample: RequestLengths, slo: Slo) -> float:
    """Prompts a second that one prefill worker reads in time."""
    if not (fitting := _fitting(worker, sample, slo)):
        return 0.0
    model, lengths = worker.step_model, fitting.lengths
    full, allowed_s = full_prefill(model, lengths, worker.kv_tokens), _first_token_s(lengths, slo)
    if math.isinf(allowed_s):
        return 1 / full.request_s
    tails = _Tails(model, fitting, slo, 1)
    alone_s = step_time(model, Batch(0, 0, lengths.fresh_tokens, lengths.prefill_context, 1)).total_s

    def at(busy: float) -> tuple[float, float]:
        # A prompt waits for the step under way, and steps lengthen as more prompts gather during each.
        step_s = min(max(full.step_s, alone_s), alone_s / (1 - busy))
        waiting_s = min(1, busy * alone_s / full.request_s) * step_s + step_s - alone_s
        return busy / full.request_s, (tails.late_s(full.request_s, busy) + waiting_s) / allowed_s

    return _highest_rate(at, 0.002, 0.97)


def link_rate(pools: Pools, sample: RequestLengths, slo: Slo) -> float:
    """Requests a second whose caches cross between the pools in the time that prefill leaves."""
    lengths = sample.lengths
    busy_s = kv_transfer(pools, lengths.fresh_tokens / max(1 - sample.cached_share, 0.01)).busy_s
    if math.isinf(allowed_s := _first_token_s(lengths, slo)):
        return 1 / busy_s
    longest_s = kv_transfer(pools, sample.quantile(slo.attainment)[0]).duration_s
    spare_s = max(0, allowed_s - longest_s - _long_prefill_s(pools.prefill, sample, slo))
    # The link is an M/D/1 queue, whose wait has an exponential tail.
    return spare_s / (spare_s - busy_s * math.log(1 - slo.attainment) / 2) / busy_s


def _fitting(replica: Replica, sample: RequestLengths, slo: Slo) -> RequestLengths | None:
    """The requests that the cache can hold, unless they are fewer than the SLO asks for."""
    fitting = sample.within(replica.max_request_tokens)
    return fitting if fitting and len(fitting.requests) >= slo.attainment * len(sample.requests) else None


def _most_decoding(worker: Replica, lengths: MeanLengths) -> float:
    return most_running(
        worker.step_model, lengths._replace(fresh_tokens=0), worker.kv_tokens, worker.max_batch
    )


def _first_token_s(lengths: MeanLengths, slo: Slo) -> float:
    """The time that the SLO leaves for a prefill pool and the transfer."""
    ttft_s, _, total_s = slo.limits_s
    share = lengths.fresh_tokens / (
        lengths.fresh_tokens + _PROMPT_TOKENS_PER_OUTPUT_TOKEN * lengths.output_tokens
    )
    return min(ttft_s, total_s * min(max(share, 0.15), 0.9))


def _long_prefill_s(model: StepModel, sample: RequestLengths, slo: Slo) -> float:
    """How long an idle engine takes over the longest prompt that the SLO covers."""
    prompt = sample.quantile(slo.attainment)[0]
    cached = sample.cached_tokens(prompt)
    return (
        intake_s(model, prompt)
        + step_time(model, Batch(0, 0, prompt - cached, (prompt + cached) / 2, 1)).total_s
    )


def _highest_rate(at: Callable[[float], tuple[float, float]], low: float, high: float) -> float:
    """The rate at which latency reaches its limit. `at` gives a load's rate and latency over limit."""
    met = at(low)
    if met[1] > 1:
        return 0.0
    missed = at(high)
    if missed[1] <= 1:
        return missed[0]
    for _ in range(_BISECTIONS):
        middle = math.sqrt(max(low, high / 64) * high)
        if (found := at(middle))[1] <= 1:
            low, met = middle, found
        else:
            high, missed = middle, found
    return met[0] + (missed[0] - met[0]) * (1 - met[1]) / (missed[1] - met[1])


class _Tails:
    """The latencies that the SLO's share of requests stay within, at a mean number running."""

    def __init__(
        self, model: StepModel, sample: RequestLengths, slo: Slo, most: float, workers: float = 1
    ) -> None:
        self._workers = workers
        self._model, self._lengths, self._slo, self._most = model, sample.lengths, slo, most
        self._deviations, self._limits_s = slo.tail_deviations, slo.limits_s
        self._long_steps = steps_for(model, sample.quantile(slo.attainment)[1])
        self._short_steps = steps_for(model, sample.quantile(_SHORT_ANSWERS)[1])
        unlucky = math.exp(-ACCEPTANCE_SIGMA * self._deviations)
        self._fewest_accepted = max(1, accepted_tokens(model) * unlucky)
        # A new request more often finds a long prompt under way than a short one.
        mean_context = (
            sample.lengths.fresh_tokens * (1 + sample.cached_share) / (2 * max(1 - sample.cached_share, 0.01))
        )
        self._size_bias = max(1, sample.lengths.prefill_context / mean_context)
        # A pipeline reads short prompts side by side, but one long prompt fills its stages.
        chunks = max(1, sample.lengths.fresh_tokens / model.shard.max_step_tokens)
        self._prompts_abreast = max(1, model.shard.stages / chunks)
        self._long_prefill_s = _long_prefill_s(model, sample, slo)

    def at(self, running: float) -> tuple[float, float]:
        """The request rate of a worker that also reads prompts, and its worst latency over the limit."""
        mean, busy, rate, queue_s = self._states(steady_state, running)
        stall_s = max(0, mean.mixed.total_s - mean.decode.total_s)
        prefill_s = stall_s * self._lengths.fresh_tokens / mean.mixed_tokens
        prefilling = min(0.99, rate * prefill_s / self._prompts_abreast)
        ttft_s = self.late_s(prefill_s, prefilling) + (1 + prefilling) * mean.decode.total_s + queue_s
        stalled_s = self._stalled_step_s(mean, prefill_s * self._size_bias, prefilling)
        return rate, self._strain(ttft_s, mean, max(busy.step_s, stalled_s))

    def _stalled_step_s(self, mean: Steady, prefill_s: float, prefilling: float) -> float:
        """The mean step of a short answer that meets a run of other requests' prompts.

        The prompts are a Poisson count, and each stall gives more of them time to arrive.
        """
        if not prefill_s:
            return 0
        steps, deviations = self._short_steps, self._deviations
        exposed_s = prefill_s + steps * mean.decode.total_s
        # The mean count n solves n = rate x (exposed + prefill x (n + deviations x sqrt(n))).
        half = prefilling * deviations / (2 * (1 - prefilling))
        root = half + math.sqrt(half**2 + prefilling * exposed_s / prefill_s / (1 - prefilling))
        stalls_s = (root**2 + deviations * root) * prefill_s
        return min(mean.mixed.total_s, mean.decode.total_s + stalls_s / steps)

    def decoding_at(self, running: float) -> tuple[float, float]:
        """The same for a decode worker, whose requests have used most of their time to the first token."""
        mean, busy, rate, queue_s = self._states(decoding_state, running)
        allowed_s = _first_token_s(self._lengths, self._slo)
        return rate, self._strain(
            queue_s + (0 if math.isinf(allowed_s) else 0.75 * allowed_s), mean, busy.step_s
        )

    def late_s(self, prefill_s: float, prefilling: float) -> float:
        """Prompts queue as in M/G/1. The late ones are long themselves, or arrive behind several others."""
        ahead_s = prefill_s * self._size_bias / (1 - prefilling)
        behind = max(0, math.log(prefilling / (1 - self._slo.attainment) + 1e-9))
        return max(self._long_prefill_s + 2 * prefilling * ahead_s, prefill_s + behind * ahead_s / 2)

    def _states(
        self, state: Callable[[StepModel, MeanLengths, float], Steady], running: float
    ) -> tuple[Steady, Steady, float, float]:
        """The mean and the crowded steps, the request rate, and the wait for a place in a crowded batch."""
        mean = state(self._model, self._lengths, max(1, running))
        # The number running is Poisson, and swings wider because a fuller batch is also slower.
        # Each request goes to the emptiest worker, so a pool's workers share its swings.
        crowd = running + self._deviations * math.sqrt(running / self._workers)
        busy = state(self._model, self._lengths, max(1, min(crowd + 0.5, self._most)))
        queue_s = max(0, crowd - self._most) / max(1, self._most) * busy.steps * busy.step_s
        return mean, busy, running / (mean.steps * mean.step_s), queue_s

    def _strain(self, ttft_s: float, mean: Steady, slow_step_s: float) -> float:
        ttft_limit_s, tpot_limit_s, total_limit_s = self._limits_s
        tpot_s = slow_step_s / self._fewest_accepted if self._lengths.output_tokens > 1 else 0
        total_s = ttft_s + self._long_steps * mean.step_s
        return max(ttft_s / ttft_limit_s, tpot_s / tpot_limit_s, total_s / total_limit_s)
