"""Grade an answer by an experiment's checks, without blocking the event loop or raising for a bad answer."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Self

import msgspec

from models.errors import InputError
from router.checks.batches import SharedWorker
from router.checks.check_input import CheckFinding, CheckInput
from router.checks.judge import JudgeCall, JudgeCheck, judge_budget_of
from router.checks.plan import check_hash, checks_hash, named_checks
from router.checks.program import ProgramCheck
from router.checks.selection import Selection
from router.checks.text import finished
from router.ledger.schema.rows import CheckResult, GradingRow
from router.ledger.storage.budget import Budget
from router.processes.pipe import PipeError
from router.protocols.reply import Reply
from router.protocols.request import Request
from router.settings.checks import Judge, Program, Rule
from router.settings.settings import Settings

_PASSED = {"passed": True, "rejected": False}


class Grade(msgspec.Struct, frozen=True):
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
        self._select = lru_cache(256)(partial(Selection, self._checks))
        self._worker = SharedWorker()

    def needs_reference(self, request: Request, tags: Sequence[str] = ()) -> bool:
        """Tell whether the baseline must answer this task a second time, for an agreement check."""
        selection = self._select(tuple(tags))
        return selection.compares_answers or (selection.compares_calls and bool(request.tools))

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
        selection = self._select(tuple(tags))
        ending = finished(reply, allow_length=selection.allows_length)
        results, hashes = [self._result(request, "finished", "finished", ending)], [""]
        if reply.error:
            return Grade(False, results, self.checks_hash)
        case = CheckInput(
            request=request, reply=reply, expected=expected, tags=tuple(tags), reference=reference
        )
        findings = self._found_earlier(selection, earlier) if earlier else {}
        if due := [name for name in selection.rules if name not in findings]:
            findings |= await self._run_rules(due, selection.for_rules(case), gather_s)
        for name in selection.programs:
            if name not in findings:
                findings[name] = await self._programs[name].run(case)
        calls, spared = [], False
        for name in selection.judges:
            if name not in findings:
                rejected = any(each.status == "rejected" for each in (ending, *findings.values()))
                findings[name], call = await self._judges[name].run(case, budget, already_rejected=rejected)
                calls += [call] if call else []
                spared |= findings[name].status == "irrelevant"
        for name, check in selection.checks.items():
            if name in findings:
                results.append(self._result(request, name, check.kind, findings[name]))
                hashes.append(self._hashes[name])
        accepted = _accepted([ending, *findings.values()], spared)
        return Grade(accepted, results, self.checks_hash, tuple(calls), tuple(hashes))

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

    def _found_earlier(
        self, selection: Selection, earlier: Mapping[str, CheckResult]
    ) -> dict[str, CheckFinding]:
        return {
            name: CheckFinding("passed" if result.passed else "rejected", result.reason, result.content)
            for name in selection.checks
            if (result := earlier.get(self._hashes[name]))
        }

    def _result(self, request: Request, name: str, kind: str, finding: CheckFinding) -> CheckResult:
        storage, reason = self._storage, finding.reason
        # A truncated quotation may escape a pattern, so only the judge, which saw redacted text, may quote.
        if reason and not (storage.keeps_text_of(request.body) and (not storage.redact or kind == "judge")):
            reason = reason.partition(": ")[0]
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
        question = ([self._rules[name] for name in names], case)
        try:
            findings = await self._worker.ask(question, gather_s)
        except PipeError as error:
            findings = [CheckFinding("unavailable", f"the checking process {error}")] * len(names)
        return dict(zip(names, findings, strict=True))


def _accepted(findings: list[CheckFinding], judge_spared: bool) -> bool | None:
    """Combine the findings. An answer that could not have been accepted is ungraded, to avoid a bias."""
    statuses = {finding.status for finding in findings}
    content_seen = judge_spared or any(finding.content for finding in findings)
    if "unavailable" in statuses or ("lacking" in statuses and not content_seen):
        return None
    return "rejected" not in statuses
