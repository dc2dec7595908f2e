"""Send a planned replay's requests to every arm."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal

from models.errors import BreakevenError
from router.attempts.attempt import Attempt
from router.attempts.concurrently import run_concurrently
from router.attempts.pair import Pair
from router.attempts.remedies import explain_failure
from router.attempts.runner import Runner
from router.attempts.task import Task
from router.experiments.replay.budget import ReplayBudget
from router.experiments.replay.caller import ReplayCaller
from router.experiments.replay.earlier import EarlierAnswer
from router.experiments.replay.estimate import Estimator
from router.experiments.replay.jobs import Jobs, ReplayJob
from router.experiments.replay.options import ReplayOptions
from router.experiments.replay.plan import ReplayPlan
from router.experiments.replay.recorder import ReplayRecorder
from router.files.disk import is_held, locked, make_private_folder
from router.ledger.journal import Journal
from router.ledger.schema.rows import GradingRow
from router.ledger.storage.budget import Budget
from router.ledger.storage.location import locate
from router.protocols.reply import Reply
from router.settings.settings import Settings
from router.workloads.rewrite import with_answers

Stopped = Literal["budget", "interrupted", "failure"]


@contextmanager
def only_replay(settings: Settings, experiment: str) -> Iterator[None]:
    """Refuse a second replay of the experiment at the same time, which would pay for the same requests."""
    location = locate(settings)
    location.create()
    folder = make_private_folder(location.folder / "replays" / experiment)
    if is_held(folder):
        raise BreakevenError(f"Another replay of {experiment} is writing to {location}. Wait for it to end.")
    with locked(folder):
        yield


class Replay:
    """One run of a replay. Its figures are valid at any moment, also after it is stopped or cancelled."""

    def __init__(
        self, settings: Settings, options: ReplayOptions, plan: ReplayPlan, journal: Journal
    ) -> None:
        self.finished = 0
        """Requests that every arm has now answered."""
        self.stopped: Stopped | None = None
        self.failure: str | None = None
        self.budget = ReplayBudget(options.budget_usd - plan.spent_before_usd, plan.overrun)
        self._settings, self._options, self._plan = settings, options, plan
        self._estimator = Estimator(settings, options.experiment)
        self._runner = Runner(settings, journal)
        self._runner.budgets[options.experiment] = _hard_limit(settings, options, plan)
        working = [name for name, arm in plan.tally.arms.items() if arm.tasks > arm.errors]
        self._recorder = ReplayRecorder(journal, settings, answered_before=working)
        self._runner.recorder = self._recorder
        self._uncounted: list[dict[str, Attempt]] = []

    async def run(self, stop: asyncio.Event, on_progress: Callable[["Replay"], None]) -> None:
        """Send the requests. Setting `stop` lets the calls in flight finish, since they are paid for
        anyway."""
        self._stop, self._on_progress = stop, on_progress
        self._caller = ReplayCaller(self._runner, self._options, stop)
        async with self._runner:
            self._runner.prepare(self._options.experiment, call_baseline=self._plan.calls_baseline)
            rows = iter(Jobs(self._settings, self._options))
            try:
                await run_concurrently(lambda: self._work(rows), self._options.concurrency)
            finally:
                self._conclude()

    def _conclude(self) -> None:
        self._recorder.finish()
        self._count_what_is_booked()
        if self.finished == self._plan.to_send:
            self.stopped = self.failure = None
        elif self._caller.failure or not (self._stop.is_set() or self.stopped):
            self.stopped, self.failure = "failure", self._caller.failure or self.failure
        elif self._stop.is_set():
            self.stopped = "interrupted"

    async def _work(self, rows: Iterator[list[ReplayJob]]) -> None:
        for row in rows:
            answers: list[str | None] = []
            for job in row:
                if self._stop.is_set() or self.stopped:
                    return
                answers.append(await self._turn(job, answers))

    async def _turn(self, job: ReplayJob, answers: list[str | None]) -> str | None:
        """Replay one turn, and return the baseline's answer, which the next turn may need."""
        past = self._plan.earlier.of(job.task)
        arms = {name: _restored(job.task, name, answer) for name, answer in past.answers.items()}
        if left := past.arms_left(self._plan.arms):
            if job.entry.awaits_answers:
                if None in answers:
                    self.failure = self.failure or _NO_HISTORY
                    return None
                request = with_answers(job.task.request, [answer or "" for answer in answers])
                job = replace(job, task=replace(job.task, request=request))
            await self._within_budget(job, arms, left)
        served = arms.get(self._plan.arms[0])
        return served.reply.answer if served and served.ok and served.reply is not _NOT_STORED else None

    async def _within_budget(self, job: ReplayJob, arms: dict[str, Attempt], left: list[str]) -> None:
        estimate_usd = self._estimator.generous_usd(job, left)
        held_usd = await self.budget.hold(estimate_usd)
        if held_usd is None:
            self.stopped = "budget"
            return
        ask_again = partial(self._caller.answer, job.task, role="judge")
        pair = Pair(self._runner, job.task, self._options.experiment, ask_again)
        pair.arms = arms
        try:
            if self._recorder.journal.is_behind:
                await asyncio.to_thread(self._recorder.journal.flush)
            await self._complete(pair, job)
        finally:
            self.budget.release(held_usd, estimate_usd, pair.spent_usd)
        self._uncounted.append({name: arms[name] for name in left})
        self._count_what_is_booked()

    async def _complete(self, pair: Pair, job: ReplayJob) -> None:
        task, baseline, runner = job.task, self._plan.arms[0], self._runner
        task.started_at = time.time()
        unrecorded = not self._plan.earlier.of(task).recorded
        if baseline in pair.arms and unrecorded:
            runner.record_task(task, pair.arms[baseline])

        async def answer(name: str) -> Attempt:
            if name != baseline:
                return await self._caller.answer(task, name, "shadow")
            if job.recorded and unrecorded:
                return runner.take_recorded(task, name, job.recorded)
            attempt = await self._caller.answer(task, name, "served")
            if unrecorded and attempt.row.excuse is None:
                runner.record_task(task, attempt)
            return attempt

        await pair.complete(answer)

    def _count_what_is_booked(self) -> None:
        tasks, self._uncounted = self._uncounted, []
        for attempts in tasks:
            if any(map(self._recorder.holds, attempts.values())):
                self._uncounted.append(attempts)
            else:
                self._count(attempts)

    def _count(self, attempts: dict[str, Attempt]) -> None:
        for name, attempt in attempts.items():
            row = attempt.row
            if row.excuse is None:
                self._plan.tally.add(name, row.outcome, attempt.accepted, row.emulated)
                self._plan.tally.arms[name].note_reasons(attempt)
            elif row.excuse == "budget" and row.http_status not in (402, 429):
                self.stopped = "budget"
            elif row.excuse != "shutdown":
                self.failure = explain_failure(self._settings, attempt)
        self.finished += all(attempt.row.excuse is None for attempt in attempts.values())
        self._on_progress(self)


def _hard_limit(settings: Settings, options: ReplayOptions, plan: ReplayPlan) -> Budget:
    """Make the budget that each call reserves its worst case from, should the tasks' estimates be too low."""
    path = locate(settings).folder / "replays" / options.experiment / "spend.json"
    path.unlink(missing_ok=True)
    return Budget(path, options.budget_usd - plan.spent_before_usd, owner="the replay")


_NOT_STORED = Reply()
_NO_HISTORY = (
    "A later turn needs the baseline's earlier answer, which failed or was not stored. "
    "Send those conversations anew with --round 2, with storage.text on."
)


def _restored(task: Task, endpoint: str, answer: EarlierAnswer) -> Attempt:
    """Rebuild an earlier run's attempt. It has a grading unless it is still to be graded."""
    attempt = Attempt.of(task, endpoint, "shadow", answer.outcome)
    attempt.row.attempt_id, attempt.row.emulated = answer.attempt_id, answer.emulated
    attempt.reply = answer.reply or _NOT_STORED
    if answer.settled:
        attempt.grading = GradingRow(
            attempt_id=answer.attempt_id,
            task_id=task.task_id,
            endpoint=endpoint,
            graded_at=0,
            checks_hash="",
            accepted=answer.accepted,
        )
    return attempt
