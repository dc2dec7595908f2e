"""Run a sweep, and keep its result in the ledger however it ends."""

import asyncio
from collections.abc import Callable

from models.errors import BreakevenError
from models.evidence.sweep import SweepResult
from router.attempts.open_files import allow_open_files
from router.attempts.runner import Runner
from router.attempts.task import new_id
from router.experiments.open_loop import MAX_IN_FLIGHT
from router.experiments.sweep.feed import Feed
from router.experiments.sweep.load import SweepLoad
from router.experiments.sweep.options import SweepOptions
from router.experiments.sweep.result import sweep_result
from router.experiments.sweep.search import Findings, Search
from router.experiments.sweep.step import SweepStep
from router.ledger.journal import Journal
from router.ledger.schema.rows import MeasurementRow
from router.settings.settings import Settings


class Sweep:
    def __init__(self, settings: Settings, options: SweepOptions, feed: Feed, journal: Journal) -> None:
        self.findings = Findings()
        self.result: SweepResult | None = None
        """The result, or None if the sweep has not ended or ended before any answer."""
        self.spent_usd = 0.0
        self.interrupted = False
        self._settings, self._options, self._feed, self._journal = settings, options, feed, journal

    async def run(self, on_step: Callable[[SweepStep], None]) -> None:
        # Running out of file descriptors would look like errors of the endpoint.
        allow_open_files(2 * MAX_IN_FLIGHT)
        async with Runner(self._settings, self._journal) as runner:
            load = SweepLoad(runner, self._options, self._feed)
            try:
                await Search(load, self._options, self.findings, on_step).run()
            except asyncio.CancelledError:
                self.interrupted, self.findings.cut_short_by = True, "An interruption"
                raise
            except BreakevenError:
                self.findings.cut_short_by = "The endpoint's failure"
                raise
            finally:
                self.spent_usd = load.spent_usd
                if self.findings.answered:
                    self.result = sweep_result(self._settings, self._options, self.findings, load, self._feed)
                    self._record(self.result)

    def _record(self, result: SweepResult) -> None:
        row = MeasurementRow(
            measurement_id=new_id(),
            written_at=result.measured_at,
            kind="sweep",
            endpoint=result.endpoint,
            result_json=result.model_dump_json(),
            experiment=self._options.experiment,
            deployment=result.deployment_name,
            emulated=result.emulated,
        )
        self._journal.append_waiting(row)
        self._journal.flush()
