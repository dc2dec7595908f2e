"""The judge check, which asks a model whether an answer is acceptable."""

import asyncio
import time
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING

from models.errors import InputError
from router.checks.check_input import CheckFinding, CheckInput, expected_texts
from router.checks.rubric import (
    DEFAULT_RUBRIC,
    REPLY_FORMAT,
    TooLongError,
    instructions,
    material,
    read_judgement,
)
from router.files.small_files import read_text
from router.ledger.schema.rows import AttemptRow, Outcome
from router.ledger.storage.budget import (
    Budget,
    BudgetError,
    Reservation,
    budget_file,
    machines_sharing,
    worst_cost_usd,
)
from router.ledger.storage.location import locate
from router.privacy.background import scrub_in_background
from router.privacy.scrubber import Scrubber
from router.processes.resident import ChildError
from router.processes.slots import shared_slots
from router.protocols.documents import Document, write_json
from router.protocols.reply import Reply, ToolCall
from router.protocols.usage import Usage
from router.settings.checks import Judge
from router.settings.settings import Settings

if TYPE_CHECKING:
    from router.checks.sdk import SdkResult

MAX_RUBRIC_BYTES = 2**16
UNSEEN = frozenset({"images", "audio", "files"})


@dataclass(frozen=True)
class JudgeCall:
    """One call to the judge, with what the ledger records of it."""

    endpoint: str
    started_at: float
    latency_ms: float
    outcome: Outcome
    http_status: int | None
    error: str | None
    finish_reason: str | None
    usage: Usage | None
    cost_usd: float | None
    emulated: bool

    def row(self, attempt_id: str, task_id: str, experiment: str) -> AttemptRow:
        usage = self.usage
        return AttemptRow(
            attempt_id=attempt_id,
            task_id=task_id,
            experiment=experiment,
            endpoint=self.endpoint,
            role="judge",
            started_at=self.started_at,
            outcome=self.outcome,
            error=self.error,
            http_status=self.http_status,
            finish_reason=self.finish_reason,
            input_tokens=usage.input_tokens if usage else None,
            cached_input_tokens=usage.cached_input_tokens if usage else None,
            cache_write_tokens=usage.cache_write_tokens if usage else None,
            output_tokens=usage.output_tokens if usage else None,
            reasoning_tokens=usage.reasoning_tokens if usage else None,
            usage_source="reported" if usage else "missing",
            usage_json=write_json(usage.raw) if usage else None,
            cost_usd=self.cost_usd,
            latency_ms=self.latency_ms,
            emulated=self.emulated,
        )


def rubric_of(check: Judge) -> str:
    if check.rubric_file is None:
        return check.rubric or DEFAULT_RUBRIC
    if not (rubric := read_text(check.rubric_file, MAX_RUBRIC_BYTES).strip()):
        raise InputError(f"{check.rubric_file} is empty. Write the rubric there, or drop rubric_file.")
    return rubric


def judge_request(check: Judge, case: CheckInput, settings: Settings) -> Document:
    body: Document = {
        "messages": [
            {"role": "system", "content": instructions(rubric_of(check))},
            {"role": "user", "content": material(case, check.max_input_chars)},
        ],
        "max_completion_tokens": check.max_output_tokens,
    }
    if check.temperature is not None:
        body["temperature"] = check.temperature
    if "json_schema" not in settings.endpoints[check.endpoint].lacks:
        body["response_format"] = REPLY_FORMAT
    return body


def judge_budget_of(settings: Settings, experiment: str, name: str, check: Judge) -> Budget:
    path = budget_file(locate(settings), f"{experiment}-{blake2b(name.encode(), digest_size=4).hexdigest()}")
    machines = machines_sharing(settings)
    return Budget(path, check.budget_usd, owner="the judge", max_calls=check.max_calls, machines=machines)


class JudgeCheck:
    def __init__(self, settings: Settings, check: Judge, budget: Budget) -> None:
        from router.checks.sdk import SdkEndpoint

        self._check, self._budget, self._settings = check, budget, settings
        self._sdk = SdkEndpoint(settings, check.endpoint)
        self._price = self._sdk.endpoint.resolved_price()
        self._slots = shared_slots(budget.path)
        self._scrubber = settings.scrubber()
        self._outage: CheckFinding | None = None

    async def run(
        self, case: CheckInput, also_from: Budget | None, *, already_rejected: bool
    ) -> tuple[CheckFinding, JudgeCall | None]:
        """Judge one answer. The call is paid from the judge's own budget and `also_from`."""
        if case.request.needs & UNSEEN and not expected_texts(case):
            return CheckFinding("lacking", "the task has an attachment, which the judge is not shown"), None
        if already_rejected:
            # During an outage this stays ungraded too. Otherwise only rejections would be graded, in every
            # arm.
            return self._outage or CheckFinding("irrelevant", "not asked, as another check rejected it"), None
        await self._slots.acquire(self._check.concurrency)
        try:
            finding, call = await self._ask(case, also_from)
        except TooLongError as error:
            return CheckFinding("unavailable", str(error)), None
        except ChildError as error:
            finding, call = CheckFinding("unavailable", f"scrubbing the text for the judge {error}"), None
        except BudgetError as error:
            finding, call = CheckFinding("unavailable", str(error)), None
        finally:
            self._slots.release()
        self._outage = finding if finding.status == "unavailable" else None
        return finding, call

    async def aclose(self) -> None:
        await self._sdk.aclose()

    async def _ask(self, case: CheckInput, also_from: Budget | None) -> tuple[CheckFinding, JudgeCall]:
        check = self._check
        body = await asyncio.to_thread(
            judge_request, check, await _scrubbed(case, self._scrubber), self._settings
        )
        # No tokenizer makes more than one token of a byte.
        input_tokens = len(write_json(body).encode())
        worst_usd = worst_cost_usd(self._price, input_tokens, check.max_output_tokens) if self._price else 0
        reservations: list[Reservation] = []
        spent_usd, counted = 0.0, False
        try:
            reservations.append(await self._budget.reserve(worst_usd))
            if also_from and worst_usd:
                reservations.append(await also_from.reserve(worst_usd))
            spent_usd, counted, started_at = worst_usd, True, time.time()
            exchange = await self._sdk.chat(body, check.timeout_s)
            call = self._metered(exchange, started_at)
            spent_usd, counted = (
                worst_usd if call.cost_usd is None else call.cost_usd,
                not exchange.turned_away,
            )
        finally:
            for reservation in reservations:
                reservation.settle(spent_usd, counted=counted)
        if call.error:
            return CheckFinding("unavailable", f"the judge failed: {call.error}"), call
        return read_judgement(exchange.reply), call

    def _metered(self, exchange: "SdkResult", started_at: float) -> JudgeCall:
        reply = exchange.reply
        error = reply.error and self._sdk.without_secrets(reply.error)
        return JudgeCall(
            endpoint=self._check.endpoint,
            started_at=started_at,
            latency_ms=exchange.latency_ms,
            outcome="timeout" if exchange.timed_out else "error" if reply.error else "ok",
            http_status=exchange.status,
            error=error,
            finish_reason=reply.finish_reason,
            usage=reply.usage,
            cost_usd=0 if self._price and exchange.turned_away else self._cost_usd(reply.usage),
            emulated=exchange.emulated,
        )

    def _cost_usd(self, usage: Usage | None) -> float | None:
        """Price the call, at the upper bound if a rate is missing, so that no budget is overspent."""
        if usage is None or self._price is None:
            return None
        cost = self._price.charge(usage)
        return cost.high_usd if cost.usd is None else cost.usd


async def _scrubbed(case: CheckInput, scrubber: Scrubber) -> CheckInput:
    reply = case.reply
    parts = [case.request.body, reply.answer, reply.tool_calls, reply.refusal, expected_texts(case)]
    body, answer, calls, refusal, expected = await scrub_in_background(scrubber, parts)
    return CheckInput(
        request=case.request.with_body(body),
        reply=Reply(answer, tuple(ToolCall(*call) for call in calls), refusal),
        expected=expected,
    )
