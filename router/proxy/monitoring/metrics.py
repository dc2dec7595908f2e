"""One process's Prometheus metrics. Labels hold names from the config only, never a client's text."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from router.ledger.schema.rows import AttemptRow, TaskRow

_LATENCY_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 600)
_LAG_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class RouterMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._tasks = self._counter("tasks", "Client requests.", "experiment", "origin", "api", "status")
        self._attempts = self._counter("attempts", "Calls to endpoints.", "endpoint", "role", "outcome")
        self._shed = self._counter("shed", "Shadow calls that were not made.", "endpoint", "reason")
        self._tokens = self._counter("tokens", "Tokens, estimates included.", "endpoint", "role", "kind")
        self._cost = self._counter("cost_usd", "Spend at priced endpoints.", "endpoint", "role")
        self.unmirrorable_cost = self._counter(
            "unmirrorable_cost_usd", "Spend on requests that only the baseline can answer.", "reason"
        )
        self.refusals = self._counter("refusals", "Requests that the router turned away.", "code")
        self.feedback = self._counter("feedback", "The application's accepts and rejects.", "accepted")
        self._latency = cache(
            self._histogram("latency", "Successful calls.", _LATENCY_S, "endpoint", "role").labels
        )
        self._ttft = cache(
            self._histogram(
                "ttft", "First token of successful streams.", _LATENCY_S, "endpoint", "role"
            ).labels
        )
        self.loop_lag = self._histogram("event_loop_lag", "How late the router's own loop runs.", _LAG_S)

    def count_task(self, row: TaskRow) -> None:
        self._tasks(row.experiment or "", row.origin, row.api, row.http_status or "").inc()

    def count_attempt(self, row: AttemptRow) -> None:
        endpoint, role = row.endpoint, row.role
        self._attempts(endpoint, role, row.outcome).inc()
        if row.outcome == "shed":
            self._shed(endpoint, row.excuse).inc()
        if row.input_tokens is not None and row.output_tokens is not None:
            self._tokens(endpoint, role, "input").inc(row.input_tokens)
            self._tokens(endpoint, role, "output").inc(row.output_tokens)
        if row.cost_usd is not None:
            self._cost(endpoint, role).inc(row.cost_usd)
        if row.outcome == "ok" and row.latency_ms is not None:
            self._latency(endpoint, role).observe(row.latency_ms / 1000)
        if row.outcome == "ok" and row.ttft_ms is not None:
            self._ttft(endpoint, role).observe(row.ttft_ms / 1000)

    def _counter(self, name: str, help_text: str, *labels: str) -> Callable[..., Counter]:
        """Make a counter and return a cached look-up of its series, since the library's costs more than
        counting."""
        return cache(Counter(f"breakeven_{name}", help_text, labels, registry=self.registry).labels)

    def _histogram(self, name: str, help_text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(
            f"breakeven_{name}_seconds", help_text, labels, registry=self.registry, buckets=buckets
        )
