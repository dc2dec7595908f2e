"""The state of one serving process, which outlasts reloads of the config."""

import asyncio
from collections import defaultdict

from models.serving.capacity.admission import InFlight
from router.ledger.journal import Journal
from router.proxy.active_config import ActiveConfig
from router.proxy.monitoring.loop_lag import LoopLag
from router.proxy.monitoring.metrics import RouterMetrics
from router.proxy.monitoring.notices import Notices, scrub_log_with
from router.proxy.shadows import Shadows
from router.proxy.worker_config import WorkerConfig


class State:
    def __init__(self, worker_config: WorkerConfig, journal: Journal) -> None:
        self.journal = journal
        self.metrics, self.notices, self.lag, self.shadows = RouterMetrics(), Notices(), LoopLag(), Shadows()
        self.open_requests = 0
        self._in_flight: defaultdict[str, InFlight] = defaultdict(InFlight)
        self.config = self._activate(worker_config)
        self._retiring: set[asyncio.Task[None]] = set()
        self._take_readings(worker_config)

    async def adopt(self, worker_config: WorkerConfig) -> None:
        """Switch to a new config. If this raises, the old one stays in force."""
        if worker_config.revision != self.config.revision:
            new = await asyncio.to_thread(self._activate, worker_config)
            retiring = asyncio.create_task(_close_when_unused(self.config))
            retiring.add_done_callback(self._retiring.discard)
            self._retiring.add(retiring)
            self.config = new
            self.journal.record_settings(worker_config.settings)
        self._take_readings(worker_config)

    async def aclose(self) -> None:
        await asyncio.gather(*self._retiring)
        await self.config.runner.aclose()

    def _activate(self, worker_config: WorkerConfig) -> ActiveConfig:
        config = ActiveConfig(worker_config, self.journal, self._in_flight)
        scrub_log_with(config.runner.scrubber)
        config.runner.recorder.attempt_listeners += (self.metrics.count_attempt, self.notices.note_attempt)
        config.runner.recorder.task_listeners.append(self.metrics.count_task)
        return config

    def _take_readings(self, worker_config: WorkerConfig) -> None:
        for name, reading in worker_config.readings.items():
            self.config.policies[name].take_reading(reading)


async def _close_when_unused(config: ActiveConfig) -> None:
    while config.users:
        await asyncio.sleep(0.2)
    await config.runner.aclose()
