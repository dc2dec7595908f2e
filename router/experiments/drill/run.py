"""A drill in order: a healthy stretch, the fault, the repair, and the wait for recovery."""

import asyncio
import time
from collections.abc import Callable

from models.errors import BreakevenError
from models.fabric.acceptance.findings import DrillResult
from router.attempts.runner import Runner
from router.attempts.task import new_id
from router.experiments.drill.faults import POLL_S, Fault, Step
from router.experiments.drill.load import DrillLoad
from router.experiments.drill.timeline import DrillOptions, DrillTimeline
from router.experiments.open_loop import run_open_loop, steady_times
from router.experiments.sweep.feed import Feed
from router.ledger.journal import Journal
from router.ledger.schema.rows import MeasurementRow
from router.settings.settings import Settings

_LOOK_FOR_RECOVERY_EVERY_S = 0.25


class Drill:
    def __init__(self, options: DrillOptions, fault: Fault, report: Callable[[str], None]) -> None:
        self.result: DrillResult | None = None
        """The result, or None if the drill has not ended or was interrupted."""
        self._options, self._fault, self._report = options, fault, report
        self._timeline = DrillTimeline(options, fault.name, time.time())
        self._began = time.monotonic()

    async def run(self, settings: Settings, feed: Feed, journal: Journal, interrupt: asyncio.Event) -> None:
        async with Runner(settings, journal) as runner:
            load, over = DrillLoad(runner, self._options, feed), asyncio.Event()
            await load.check()
            self._began = time.monotonic()
            sending = asyncio.create_task(
                run_open_loop(
                    ((due_s, due_s) for due_s in steady_times(self._options.requests_per_s)),
                    lambda due_s: load.send(due_s, self._began + due_s, self._timeline),
                    stop=over,
                )
            )
            # The load ends early only by raising, and the fault must then be repaired all the same.
            sending.add_done_callback(lambda _: interrupt.set())
            try:
                await self._conduct(interrupt)
                duration_s, finished = self._now_s, not interrupt.is_set()
                over.set()
                await sending
            finally:
                sending.cancel()
                await asyncio.wait([sending])
        if finished:
            self.result = self._timeline.result(duration_s)
            self._record(self.result, settings, journal)

    @property
    def _now_s(self) -> float:
        return time.monotonic() - self._began

    async def _conduct(self, interrupt: asyncio.Event) -> None:
        options, timeline = self._options, self._timeline
        await self._wait(options.before_s, interrupt)
        if interrupt.is_set():
            return
        if errors := sum(probe.state == "error" for probe in timeline.probes):
            raise BreakevenError(
                f"No fault was made, since {errors:,} requests to {options.endpoint} failed without one. "
                "Lower --rate, or raise --timeout."
            )
        timeline.fault_at_s = self._now_s
        try:
            await self._take("Making the fault", self._fault.make)
            await self._wait(options.hold_s, interrupt)
        finally:
            timeline.held_until_s, timeline.repaired = self._now_s, self._fault.repair is not None
            if self._fault.repair:
                await self._take("Repairing", self._fault.repair)
        self._say("Waiting for recovery")
        deadline_s = self._now_s + options.max_wait_s
        while timeline.recovered_at_s() is None and self._now_s < deadline_s and not interrupt.is_set():
            await asyncio.sleep(_LOOK_FOR_RECOVERY_EVERY_S)

    async def _wait(self, seconds: float, interrupt: asyncio.Event) -> None:
        until_s = self._now_s + seconds
        while self._now_s < until_s and not interrupt.is_set():
            await asyncio.sleep(POLL_S)

    async def _take(self, doing: str, step: Step) -> None:
        self._say(doing)
        if warning := await step():
            self._timeline.warnings.append(warning)

    def _say(self, doing: str) -> None:
        probes = self._timeline.probes
        errors = sum(probe.state == "error" for probe in probes)
        self._report(f"{self._now_s:6.1f} s  {doing}. So far {len(probes):,} sent, {errors:,} failed.")

    def _record(self, result: DrillResult, settings: Settings, journal: Journal) -> None:
        row = MeasurementRow(
            measurement_id=new_id(),
            written_at=time.time(),
            kind="drill",
            endpoint=result.endpoint,
            result_json=result.model_dump_json(),
            experiment=self._options.experiment,
            deployment=settings.endpoints[result.endpoint].deployment,
            emulated=result.basis == "emulated",
        )
        journal.append_waiting(row)
        journal.flush()
