"""Capacity by formula alone: some hundreds of times faster than the simulation, for screening layouts."""

import math

from models.serving.capacity.steady import Steady, most_running, steady_state
from models.serving.engine.replica import Replica
from models.serving.engine.step import Batch, intake_s
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

_BISECTIONS = 7


def saturated(replica: Replica, sample: RequestLengths) -> Steady:
    """The steady state behind a queue that never empties."""
    running = most_running(replica.step_model, sample.lengths, replica.kv_tokens, replica.max_batch)
    return steady_state(replica.step_model, sample.lengths, running)


def requests_per_s(state: Steady, sample: RequestLengths) -> float:
    return state.running / (sample.lengths.output_tokens * state.step_s)


def estimate_rate(replica: Replica, sample: RequestLengths, slo: Slo | None = None) -> float:
    """Requests a second that one replica serves within the SLO; 0 if it misses even when idle."""
    slo = slo or Slo()
    fitting = sample.within(replica.max_request_tokens)
    if fitting is None or len(fitting.requests) < slo.attainment * len(sample.requests):
        return 0.0
    full = saturated(replica, fitting)
    if not slo.has_limits:
        return requests_per_s(full, fitting)
    tails = _Tails(replica, fitting, slo, full.running)
    low, high, rate = 0.01, full.running, 0.0
    for _ in range(_BISECTIONS + 1):
        running = math.sqrt(low * high) if rate else low
        if within := tails.rate_if_met(running):
            low, rate = running, within
        elif not rate:
            break
        else:
            high = running
    return rate


class _Tails:
    """The latencies that the SLO's share of requests stay within, at a mean number running."""

    def __init__(self, replica: Replica, sample: RequestLengths, slo: Slo, most: float) -> None:
        self._model, self._sample, self._slo, self._most = replica.step_model, sample, slo, most
        self._deviations = slo.tail_deviations
        prompt, self._output_tokens = sample.quantile(slo.attainment)
        # A new request more often finds a long prompt under way than a short one.
        mean_context = (
            sample.lengths.fresh_tokens * (1 + sample.cached_share) / (2 * max(1 - sample.cached_share, 0.01))
        )
        self._size_bias = max(1, sample.lengths.prefill_context / mean_context)
        cached = sample.cached_tokens(prompt)
        long_prompt = Batch(0, 0, prompt - cached, (prompt + cached) / 2, 1)
        self._long_prefill_s = intake_s(self._model, prompt) + replica.step_time(long_prompt).total_s

    def rate_if_met(self, running: float) -> float:
        """The request rate with this mean number running, or 0 if the SLO is then missed."""
        lengths, slo = self._sample.lengths, self._slo
        mean = steady_state(self._model, lengths, max(1, running))
        rate = running / (lengths.output_tokens * mean.step_s)
        # The number running is Poisson, and swings wider because a fuller batch is also slower.
        crowd = running + self._deviations * math.sqrt(running)
        busy = steady_state(self._model, lengths, max(1, min(crowd + 0.5, self._most)))
        queue_s = max(0, crowd - self._most) / max(1, self._most) * lengths.output_tokens * busy.step_s
        stall_s = max(0, mean.mixed.total_s - mean.decode.total_s)
        prefill_s = stall_s * lengths.fresh_tokens / mean.mixed_tokens
        prefilling = min(0.99, rate * prefill_s / self._model.shard.stages)
        # Prompts queue as in M/G/1. The late ones are long themselves, or arrive behind several others.
        ahead_s = prefill_s * self._size_bias / (1 - prefilling)
        behind = max(0, math.log(prefilling / (1 - slo.attainment) + 1e-9))
        late_s = max(self._long_prefill_s + 2 * prefilling * ahead_s, prefill_s + behind * ahead_s / 2)
        ttft_s = late_s + (1 + prefilling) * mean.decode.total_s + queue_s
        pairs = (
            (ttft_s, slo.ttft_ms),
            (busy.step_s if lengths.output_tokens > 1 else 0, slo.tpot_ms),
            (ttft_s + self._output_tokens * mean.step_s, slo.latency_ms),
        )
        return rate if all(limit is None or took_s * 1e3 <= limit for took_s, limit in pairs) else 0.0
