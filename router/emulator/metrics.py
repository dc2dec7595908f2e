"""`/metrics`, under the names that vLLM uses."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from router.emulator.pacing.generation import EngineOccupancy, Generation

_BUCKETS_S = (0.001, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 640)
_LABELS = ("model_name",)
_COUNTERS = {
    "prompt_tokens": "Input tokens of requests that reached their first token.",
    "generation_tokens": "Output tokens.",
    "prefix_cache_queries": "Input tokens looked up in the prefix cache.",
    "prefix_cache_hits": "Input tokens found in the prefix cache.",
    "request_success": "Requests that ran to their end.",
}
_GAUGES = {
    "num_requests_running": "Requests in the batch.",
    "num_requests_waiting": "Requests in the queue.",
    "kv_cache_usage_perc": "The share of the KV cache in use, from 0 to 1.",
}
_HISTOGRAMS = {
    "time_to_first_token_seconds": "From arrival to the first token.",
    "e2e_request_latency_seconds": "From arrival to the last token.",
}


class EngineMetrics:
    def __init__(self, model: str) -> None:
        self._model = model
        self._registry = registry = CollectorRegistry()
        self._counters = {
            name: Counter(f"vllm:{name}", text, _LABELS, registry=registry).labels(model)
            for name, text in _COUNTERS.items()
        }
        self._gauges = {
            name: Gauge(f"vllm:{name}", text, _LABELS, registry=registry) for name, text in _GAUGES.items()
        }
        self._histograms = {
            name: Histogram(f"vllm:{name}", text, _LABELS, registry=registry, buckets=_BUCKETS_S).labels(
                model
            )
            for name, text in _HISTOGRAMS.items()
        }

    def count(self, generation: Generation, start: int, end: int, now: float) -> None:
        self._counters["generation_tokens"].inc(end - start)
        if start == 0:
            self._counters["prompt_tokens"].inc(generation.input_tokens)
            self._counters["prefix_cache_queries"].inc(generation.input_tokens)
            self._counters["prefix_cache_hits"].inc(generation.cached_tokens)
            self._histograms["time_to_first_token_seconds"].observe(now - generation.arrived_at)
        if end == generation.output_tokens:
            self._counters["request_success"].inc()
            self._histograms["e2e_request_latency_seconds"].observe(now - generation.arrived_at)

    def text(self, load: EngineOccupancy) -> bytes:
        for gauge, value in zip(
            self._gauges.values(), (load.running, load.waiting, load.kv_share), strict=True
        ):
            if value is not None:
                gauge.labels(self._model).set(value)
        return generate_latest(self._registry)
