"""Grade an answer by an experiment's checks, without blocking the event loop or raising for a bad answer."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec

from models.errors import InputError
from router.checks.batches import SharedWorker
from router.checks.check_input import CheckFinding, CheckInput
from router.checks.judge import JudgeCall, JudgeCheck, judge_budget_of
from router.checks.plan import check_hash, checks_hash, named_checks
from router.checks.program import ProgramCheck
from router.checks.text import finished
from router.ledger.schema.rows import CheckResult, GradingRow
from router.ledger.storage.budget import Budget
from router.processes.pipe import PipeError
from router.protocols.reply import Reply
from router.protocols.request import Request
from router.settings.checks import AnyCheck, Finished, Judge, Program, Rule, SameAnswer, SameToolCall
from router.settings.settings import Settings

_PASSED = {"passed": True, "rejected": False}


@dataclass(frozen=True)
class Grade:
    """The outcome of all checks on one answer."""

    accepted: bool | None
    """None means that the answer could not be graded."""
    results: list[CheckResult]
    checks_hash: str
    judge_calls: tuple[JudgeCall, ...] = ()
    check_hashes: tuple[str, ...] = ()

    def row(self, attempt_id: str, task_id: str, endpoint: str) -> GradingRow:
        return GradingRow(
            attempt_id=attempt_id,
            task_id=task_id,
            endpoint=endpoint,
            graded_at=time.time(),
            checks_hash=self.checks_hash,
            accepted=self.accepted,
            results=self.results,
            check_hashes=list(self.check_hashes),
        )


class Grader:
    """Grades one experiment's answers. Build it before serving: it reads files, and raises for a bad
    check."""

    def __init__(self, settings: Settings, experiment: str) -> None:
        self._checks = named_checks(settings, experiment)
        self.checks_hash = checks_hash(settings, self._checks)
        self._storage = settings.storage
        self._programs: dict[str, ProgramCheck] = {}
        self._judges: dict[str, JudgeCheck] = {}
        for name, check in self._checks.items():
            try:
                if isinstance(check, Program):
                    self._programs[name] = ProgramCheck(check, settings)
                elif isinstance(check, Judge):
                    budget = judge_budget_of(settings, experiment, name, check)
                    self._judges[name] = JudgeCheck(settings, check, budget)
            except InputError as error:
                raise InputError(
                    f"{settings.path}: experiments.{experiment}, check {name}: {error}"
                ) from None
        self._hashes = {name: check_hash(settings, check) for name, check in self._checks.items()}
        self._rules = {
            name: check.model_dump_json() for name, check in self._checks.items() if isinstance(check, Rule)
        }
        self._worker = SharedWorker()

    def needs_reference(self, request: Request, tags: Sequence[str] = ()) -> bool:
        """Tell whether the baseline must answer this task a second time, for an agreement check."""
        return any(
            isinstance(check, SameAnswer) or (isinstance(check, SameToolCall) and bool(request.tools))
            for check in self._covering(tags).values()
        )

    async def grade(
        self,
        request: Request,
        reply: Reply,
        *,
        expected: Any = None,
        tags: Sequence[str] = (),
        reference: Reply | None = None,
        budget: Budget | None = None,
        earlier: Mapping[str, CheckResult] | None = None,
        gather_s: float = 0,
    ) -> Grade:
        """Grade one reply. A reply with an `error`, such as a timeout or a broken stream, is rejected.

        `reference` is the baseline's second answer. Every arm is given the same one, the baseline
        included. `budget` also pays for a judge.
        A check with a result in `earlier`, by its hash, is not run again. The built-in checks may wait
        `gather_s`, so as to run with those of other answers.
        """
        checks = self._covering(tags)
        allow_length = any(isinstance(check, Finished) and check.allow_length for check in checks.values())
        ending = finished(reply, allow_length=allow_length)
        results = [self._result(request, "finished", "finished", ending)]
        if reply.error:
            return Grade(False, results, self.checks_hash)
        case = CheckInput(
            request=request, reply=reply, expected=expected, tags=tuple(tags), reference=reference
        )
        findings = {
            name: CheckFinding("passed" if result.passed else "rejected", result.reason, result.content)
            for name in checks
            if earlier and (result := earlier.get(self._hashes[name]))
        }
        due = checks.keys() - findings.keys()
        findings |= await self._run_rules([name for name in self._rules if name in due], case, gather_s)
        for name in self._programs:
            if name in due:
                findings[name] = await self._programs[name].run(case)
        calls = []
        for name in self._judges:
            if name in due:
                rejected = any(each.status == "rejected" for each in (ending, *findings.values()))
                findings[name], call = await self._judges[name].run(case, budget, already_rejected=rejected)
                calls += [call] if call else []
        results += [
            self._result(request, name, check.kind, findings[name])
            for name, check in checks.items()
            if name in findings
        ]
        spared = any(findings[name].status == "irrelevant" for name in self._judges if name in checks)
        hashes = ("", *(self._hashes[name] for name in checks if name in findings))
        return Grade(
            _accepted([ending, *findings.values()], spared), results, self.checks_hash, tuple(calls), hashes
        )

    async def aclose(self) -> None:
        await self._worker.aclose()
        for program in self._programs.values():
            await program.aclose()
        for judge in self._judges.values():
            await judge.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _covering(self, tags: Iterable[str]) -> dict[str, AnyCheck]:
        return {name: check for name, check in self._checks.items() if check.covers(tags)}

    def _result(self, request: Request, name: str, kind: str, finding: CheckFinding) -> CheckResult:
        storage = self._storage
        # A truncated quotation may escape a pattern, so only the judge, which saw redacted text, may quote.
        quotes = storage.keeps_text_of(request.body) and (not storage.redact or kind == "judge")
        reason = finding.reason if quotes else finding.reason.partition(": ")[0]
        return CheckResult(
            check=name,
            kind=kind,
            passed=_PASSED.get(finding.status),
            reason=reason.encode(errors="replace").decode(),  # JSON may spell half a character
            content=finding.content,
        )

    async def _run_rules(
        self, names: list[str], case: CheckInput, gather_s: float
    ) -> dict[str, CheckFinding]:
        if not names:
            return {}
        if any(_reads_question(self._checks[name]) for name in names):
            case = msgspec.structs.replace(case, question=case.request.last_user_text)
        question = ([self._rules[name] for name in names], _without_prompt(case))
        try:
            findings = await self._worker.ask(question, gather_s)
        except PipeError as error:
            findings = [CheckFinding("unavailable", f"the checking process {error}")] * len(names)
        return dict(zip(names, findings, strict=True))


def _reads_question(check: AnyCheck) -> bool:
    """The question lists the choices, and may say that a number is wanted in millions."""
    if check.kind == "final_number":
        return True
    return (check.compare if isinstance(check, SameAnswer) else check.kind) == "multiple_choice"


def _without_prompt(case: CheckInput) -> CheckInput:
    """Drop the conversation, which can be megabytes."""
    return msgspec.structs.replace(
        case,
        request=case.request.without_prompt(),
        reply=replace(case.reply, usage=None),
        reference=case.reference and replace(case.reference, usage=None),
    )


def _accepted(findings: list[CheckFinding], judge_spared: bool) -> bool | None:
    """Combine the findings. An answer that could not have been accepted is ungraded, to avoid a bias."""
    statuses = {finding.status for finding in findings}
    content_seen = judge_spared or any(finding.content for finding in findings)
    if "unavailable" in statuses or ("lacking" in statuses and not content_seen):
        return None
    return "rejected" not in statuses
