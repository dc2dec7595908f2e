"""Run today's checks on stored answers. No arm is called again, though a judge may be."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from router.attempts.concurrently import run_concurrently
from router.attempts.task import new_id
from router.checks.grader import Grade, Grader
from router.ledger.journal import Journal, open_journal
from router.ledger.reader import Ledger, open_ledger
from router.review.earlier_gradings import EarlierGradings
from router.review.stored_tasks import StoredAnswer, StoredTask, count_paired_tasks, stored_tasks
from router.settings.settings import Settings

TASKS_AT_ONCE = 64
MOST_REASONS = 5


@dataclass
class RegradeTally:
    """Counts of one endpoint's paired answers after the run."""

    accepted: int = 0
    rejected: int = 0
    ungraded: int = 0
    accepted_before: int = 0
    regraded: int = 0
    changed: int = 0
    kept: int = 0
    """Answers that today's checks could not grade, so their earlier grade stands."""
    without_text: int = 0
    """Answers that were due for grading but have no stored text, so their earlier grade stands."""


@dataclass
class Regrading:
    """The result of `breakeven grade`."""

    experiment: str
    checks_hash: str
    arms: dict[str, RegradeTally] = field(default_factory=dict)
    judge_calls: int = 0
    judge_usd: float | None = 0
    """What the judge cost, or null if the cost of an answered call is unknown."""
    ungraded_reasons: Counter[str] = field(default_factory=Counter)
    feedback_answers: int = 0
    """Served answers that have both a grade and the application's feedback."""
    feedback_agrees: int = 0
    warnings: list[str] = field(default_factory=list)


async def regrade(
    settings: Settings, experiment: str, *, everything: bool, on_progress: Callable[[int, int], None]
) -> Regrading:
    """Grade the stored answers. Unless `everything` is set, only checks that have changed are run."""
    async with Grader(settings, experiment) as grader:
        with open_ledger(settings) as ledger:
            total = count_paired_tasks(ledger, experiment)
            feedback, earlier = _feedback_by_answer(ledger), EarlierGradings(ledger, settings, experiment)
            with open_journal(settings, "grade") as journal:
                run = _RegradeRun(
                    grader, journal, Regrading(experiment, grader.checks_hash), feedback, earlier, everything
                )
                tasks = _reporting(stored_tasks(ledger, settings, experiment), total, on_progress)
                await run_concurrently(lambda: run.work_through(tasks), TASKS_AT_ONCE)
                journal.flush()
            run.result.warnings += [*ledger.warnings, *_warnings(settings, run.result)]
    run.result.ungraded_reasons = Counter(dict(run.result.ungraded_reasons.most_common(MOST_REASONS)))
    return run.result


@dataclass
class _RegradeRun:
    grader: Grader
    journal: Journal
    result: Regrading
    feedback: dict[tuple[str, str], bool]
    earlier: EarlierGradings
    everything: bool

    async def work_through(self, tasks: Iterator[StoredTask]) -> None:
        for task in tasks:
            for answer in task.answers:
                arm = self.result.arms.setdefault(answer.endpoint, RegradeTally())
                accepted = await self._regraded(task, answer, arm)
                arm.accepted += accepted is True
                arm.rejected += accepted is False
                arm.ungraded += accepted is None
                arm.accepted_before += answer.accepted is True
                arm.changed += accepted != answer.accepted
                if accepted is not None and (task.task_id, answer.endpoint) in self.feedback:
                    self.result.feedback_answers += 1
                    self.result.feedback_agrees += accepted == self.feedback[task.task_id, answer.endpoint]
            await asyncio.sleep(0)  # lets Ctrl-C in when nothing is due

    async def _regraded(self, task: StoredTask, answer: StoredAnswer, arm: RegradeTally) -> bool | None:
        history = self.earlier.of(answer.attempt_id)
        current = history.checks_hash == self.grader.checks_hash and answer.accepted is not None
        if current and not self.everything:
            return answer.accepted
        if answer.reply and answer.reply.error:
            if task.request and history.checks_hash and not current:
                # The verdict leaves out pairs graded by other checks, which would drop this failure.
                rejection = await self.grader.grade(task.request, answer.reply)
                self.journal.append_waiting(rejection.row(answer.attempt_id, task.task_id, answer.endpoint))
            return answer.accepted
        if task.request is None or answer.reply is None:
            arm.without_text += 1
            return answer.accepted
        grade = await self.grader.grade(
            task.request,
            answer.reply,
            expected=task.expected,
            tags=task.tags,
            reference=task.reference,
            earlier=None if self.everything else history.results,
        )
        self._note(task, grade)
        if grade.accepted is None and answer.accepted is not None:
            arm.kept += not current
            return answer.accepted
        self.journal.append_waiting(grade.row(answer.attempt_id, task.task_id, answer.endpoint))
        arm.regraded += 1
        return grade.accepted

    def _note(self, task: StoredTask, grade: Grade) -> None:
        result = self.result
        for call in grade.judge_calls:
            self.journal.append_waiting(call.row(new_id(), task.task_id, result.experiment))
            result.judge_calls += 1
            unknown = result.judge_usd is None or call.cost_usd is None
            result.judge_usd = None if unknown else (result.judge_usd or 0) + (call.cost_usd or 0)
        if grade.accepted is None:
            result.ungraded_reasons.update(
                f"{each.check}: {each.reason}" for each in grade.results if each.passed is None
            )


def _reporting(
    tasks: Iterator[StoredTask], total: int, on_progress: Callable[[int, int], None]
) -> Iterator[StoredTask]:
    for taken, task in enumerate(tasks, 1):
        on_progress(taken, total)
        yield task


def _feedback_by_answer(ledger: Ledger) -> dict[tuple[str, str], bool]:
    rows = ledger.connection.execute("""
        SELECT task_id, served_by, arg_max(accepted, written_at)
        FROM feedback JOIN tasks USING (task_id) WHERE paired GROUP BY ALL
    """).fetchall()
    return {(task_id, endpoint): accepted for task_id, endpoint, accepted in rows}


def _warnings(settings: Settings, result: Regrading) -> Iterator[str]:
    if missing := sum(arm.without_text for arm in result.arms.values()):
        yield (
            f"{missing:,} answers have no stored text, so they keep their earlier grades and the verdict "
            "leaves them out. Text is kept while `storage.text` is on, until it is pruned."
        )
    if kept := sum(arm.kept for arm in result.arms.values()):
        yield (
            f"{kept:,} answers could not be graded by today's checks, so they keep their earlier grades. "
            "Remove the cause, and run `breakeven grade` again."
        )
    if settings.storage.redact and any(arm.regraded for arm in result.arms.values()):
        yield "Stored text is redacted, so a check may grade it differently from the original."
