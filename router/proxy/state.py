"""What one serving process keeps for its whole life."""

import asyncio
from collections import defaultdict
from functools import partial

from models.serving.capacity.admission import InFlight
from router.ledger.journal import Journal
from router.proxy.active_config import ActiveConfig
from router.proxy.monitoring.loop_lag import LoopLag
from router.proxy.monitoring.metrics import RouterMetrics
from router.proxy.monitoring.notices import Notices
from router.proxy.shadows import Shadows
from router.proxy.worker_config import WorkerConfig


class State:
    def __init__(self, worker_config: WorkerConfig, journal: Journal) -> None:
        self.journal = journal
        self.metrics, self.notices, self.lag, self.shadows = RouterMetrics(), Notices(), LoopLag(), Shadows()
        self.open_requests = 0
        self._flights: defaultdict[str, InFlight] = defaultdict(InFlight)
        self.routes = self._routes_for(worker_config)
        self._retiring: set[asyncio.Task[None]] = set()
        self._take_readings(worker_config)

    async def adopt(self, worker_config: WorkerConfig) -> None:
        """If this raises, the old routes stay in force."""
        if worker_config.revision != self.routes.revision:
            new = await asyncio.to_thread(self._routes_for, worker_config)
            retiring = asyncio.create_task(_close_when_unused(self.routes))
            retiring.add_done_callback(self._retiring.discard)
            self._retiring.add(retiring)
            self.routes = new
            self.journal.record_settings(worker_config.settings)
        self._take_readings(worker_config)

    async def aclose(self) -> None:
        await asyncio.gather(*self._retiring)
        await self.routes.runner.aclose()

    def _routes_for(self, worker_config: WorkerConfig) -> ActiveConfig:
        routes = ActiveConfig(worker_config, self.journal, self._flights)
        listeners = (
            self.metrics.count_attempt,
            self.notices.note_attempt,
            partial(self.shadows.charge, routes),
        )
        routes.runner.recorder.attempt_listeners += listeners
        routes.runner.recorder.task_listeners.append(self.metrics.count_task)
        return routes

    def _take_readings(self, worker_config: WorkerConfig) -> None:
        for name, reading in worker_config.readings.items():
            self.routes.policies[name].take_reading(reading)
        for name, experiment in worker_config.settings.experiments.items():
            if experiment.budget_usd is not None:
                self.shadows.budgets[name].take_reading(
                    worker_config.spent_usd.get(name, 0.0), worker_config.read_at
                )


async def _close_when_unused(routes: ActiveConfig) -> None:
    while routes.users:
        await asyncio.sleep(0.2)
    await routes.runner.aclose()
