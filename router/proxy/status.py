"""Build `/health` and `/metrics`. The worker that gets the request collects the figures of all workers."""

import asyncio
import os
import pickle
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from router.ledger.journal import JournalHealth
from router.protocols.documents import Document
from router.proxy.state import State

PEER_TIMEOUT_S = 3
RECENT_S = 10


@dataclass(frozen=True)
class WorkerStatus:
    pid: int
    ledger: JournalHealth
    revision: int
    open_requests: int
    shadow_tasks: int
    loop_lag_ms: float | None
    open_breakers: list[str]
    routing: Document
    metrics: list[Metric]


class Status:
    def __init__(self, state: State, worker: int, peers_folder: Path | None) -> None:
        """Workers reach each other by sockets in `peers_folder`, which only this user may enter."""
        self._state, self._worker, self._folder = state, worker, peers_folder

    async def listen(self) -> asyncio.Server | None:
        if self._folder is None:
            return None
        return await asyncio.start_unix_server(self._tell_peer, self._folder / str(self._worker))

    async def health(self, *, in_full: bool) -> Document:
        """Report health. A degraded router still serves, so it answers 200 and a load balancer keeps it."""
        snapshots = await self._gather()
        live = [each for each in snapshots if each is not None]
        errors = sorted(
            {e for each in live for e in (each.ledger.write_error, each.ledger.upkeep_error) if e}
        )
        summary = {"status": "degraded" if errors or len(live) < len(snapshots) else "ok"}
        if not in_full:
            return summary
        counts = ("rows_written", "rows_dropped", "rows_queued")
        return summary | {
            "ledger": {key: sum(getattr(each.ledger, key) for each in live) for key in counts}
            | {"errors": errors},
            "workers": [each and each.pid for each in snapshots],
            "reloads": min(each.revision for each in live),
            "open_requests": sum(each.open_requests for each in live),
            "shadow_tasks": sum(each.shadow_tasks for each in live),
            "open_breakers": sorted({name for each in live for name in each.open_breakers}),
            "routing": live[0].routing,
            "loop_lag_ms": max(
                (each.loop_lag_ms for each in live if each.loop_lag_ms is not None), default=None
            ),
        }

    async def metrics(self) -> bytes:
        """Render the metrics with a label per worker, so that Prometheus sees a restart as a counter
        reset."""
        up = GaugeMetricFamily("breakeven_worker_up", "Whether the worker answered.", labels=["worker"])
        families: dict[str, Metric] = {up.name: up}
        for worker, snapshot in enumerate(await self._gather()):
            up.add_metric([str(worker)], snapshot is not None)
            for family in snapshot.metrics if snapshot else ():
                merged = families.setdefault(
                    family.name, Metric(family.name, family.documentation, family.type)
                )
                for sample in family.samples:
                    if not sample.name.endswith("_created"):
                        merged.add_sample(sample.name, sample.labels | {"worker": str(worker)}, sample.value)
        return generate_latest(_Collected(families.values()))

    async def _gather(self) -> list[WorkerStatus | None]:
        return await asyncio.gather(*map(self._ask, range(self._state.config.settings.server.workers)))

    async def _ask(self, worker: int) -> WorkerStatus | None:
        if worker == self._worker or self._folder is None:
            return _snapshot(self._state)
        try:
            async with asyncio.timeout(PEER_TIMEOUT_S):
                reader, writer = await asyncio.open_unix_connection(str(self._folder / str(worker)))
                try:
                    snapshot: WorkerStatus = pickle.loads(await reader.read())
                finally:
                    writer.close()
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return snapshot

    def _tell_peer(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(pickle.dumps(_snapshot(self._state)))
        writer.close()


@dataclass(frozen=True)
class _Collected:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _snapshot(state: State) -> WorkerStatus:
    ledger = state.journal.health()
    return WorkerStatus(
        pid=os.getpid(),
        ledger=ledger,
        revision=state.config.revision,
        open_requests=state.open_requests,
        shadow_tasks=len(state.shadows),
        loop_lag_ms=state.lag.worst_ms(time.monotonic() - RECENT_S),
        open_breakers=[
            endpoint for (_, endpoint), queue in state.config.shadow_queues.items() if queue.breaker.is_open
        ],
        routing={name: policy.status() for name, policy in state.config.policies.items()},
        metrics=[*state.metrics.registry.collect(), *_levels(state, ledger), *_limits(state)],
    )


def _levels(state: State, ledger: JournalHealth) -> Iterator[Metric]:
    yield CounterMetricFamily("breakeven_ledger_rows_written", "Rows on disk.", ledger.rows_written)
    yield CounterMetricFamily("breakeven_ledger_rows_dropped", "Rows lost to the disk.", ledger.rows_dropped)
    yield GaugeMetricFamily("breakeven_ledger_rows_queued", "Rows waiting for the disk.", ledger.rows_queued)
    failing = bool(ledger.write_error or ledger.upkeep_error)
    yield GaugeMetricFamily("breakeven_ledger_failing", "Whether writing or sealing fails.", failing)
    yield GaugeMetricFamily("breakeven_open_requests", "Requests being served.", state.open_requests)
    yield GaugeMetricFamily("breakeven_shadow_tasks", "Paired tasks not yet graded.", len(state.shadows))


def _limits(state: State) -> Iterator[Metric]:
    config = state.config
    breakers = GaugeMetricFamily(
        "breakeven_breaker_open",
        "Whether an endpoint is being left alone.",
        labels=["experiment", "endpoint"],
    )
    for names, queue in config.shadow_queues.items():
        breakers.add_metric(names, queue.breaker.is_open)
    budgets = GaugeMetricFamily("breakeven_budget_left_usd", "This worker's share.", labels=["experiment"])
    for name, budget in config.runner.budgets.items():
        budgets.add_metric([name], budget.left_usd / config.settings.server.workers)
    yield from (breakers, budgets)
