"""A paired task: every arm answers it, and the same checks grade each answer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from router.attempts.attempt import Attempt
from router.attempts.runner import Runner
from router.attempts.task import Task, new_id
from router.protocols.reply import Reply

Answerer = Callable[[str], Awaitable[Attempt]]

GATHER_LIVE_ANSWERS_S = 0.05
"""Nobody waits for a live answer's grade, and a trip to the checking process costs more than a check."""


class Pair:
    def __init__(
        self, runner: Runner, task: Task, experiment: str, ask_again: Answerer | None = None
    ) -> None:
        """`ask_again` fetches the baseline's second answer, for callers that must keep it within limits."""
        self.task = task
        self._ask_again = ask_again or (lambda baseline: runner.attempt(task, baseline, "judge"))
        self.arms: dict[str, Attempt] = {}
        """Each endpoint's last try, by name. `accepted` on it is its grade."""
        self.checking_cost_usd = 0.0
        """The judge, and the baseline's second answer."""
        self._runner, self._name = runner, experiment
        self._experiment = runner.settings.experiments[experiment]
        self._grader = runner.grader(experiment)
        self._reference: Attempt | None = None
        self._one_reference = asyncio.Lock()

    @property
    def spent_usd(self) -> float:
        """What Breakeven's own calls for this task cost. A recorded reply was paid for already."""
        called = (attempt for attempt in self.arms.values() if not attempt.row.recorded)
        return self.checking_cost_usd + sum(attempt.spent_usd for attempt in called)

    async def complete(self, answer: Answerer, only: Sequence[str] | None = None) -> None:
        """Get an answer from each arm that has none in `arms` yet, and grade each as it comes."""
        *others, last = only or self._experiment.arms
        async with asyncio.TaskGroup() as group:
            for name in others:
                group.create_task(self._complete_arm(name, answer))
            await self._complete_arm(last, answer)

    async def _complete_arm(self, name: str, answer: Answerer) -> None:
        if name not in self.arms:
            self.arms[name] = await answer(name)
        if self.arms[name].row.excuse is None and self.arms[name].grading is None:
            await self._grade(self.arms[name])

    async def _grade(self, attempt: Attempt) -> None:
        task, row, recorder = self.task, attempt.row, self._runner.recorder
        grade = await self._grader.grade(
            task.request,
            attempt.reply if attempt.ok else replace(attempt.reply, error=row.error or row.outcome),
            expected=task.expected,
            tags=task.tags,
            budget=self._runner.budgets.get(self._name),
            reference=await self._second_answer() if attempt.ok else None,
            gather_s=GATHER_LIVE_ANSWERS_S if task.origin == "live" else 0,
        )
        for call in grade.judge_calls:
            recorder.row(task, call.row(new_id(), task.task_id, self._name))
            self.checking_cost_usd += call.cost_usd or 0.0
        attempt.grading = grade.row(row.attempt_id, task.task_id, row.endpoint)
        recorder.journal.append(attempt.grading)

    async def _second_answer(self) -> Reply | None:
        """Ask the baseline again. Agreement checks compare every arm with this second answer, so that the
        baseline does not score 100% by agreeing with itself."""
        if not self._grader.needs_reference(self.task.request, self.task.tags):
            return None
        async with self._one_reference:
            if self._reference is None:
                self._reference = await self._ask_again(self._experiment.baseline)
                self.checking_cost_usd += self._reference.spent_usd
        return self._reference.reply if self._reference.ok else None
