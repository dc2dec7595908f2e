"""The one attempt path. Live traffic, observations, replay, sweep and drill all call endpoints through it."""

import asyncio
import time
from dataclasses import replace
from typing import Self

from models.economics.prices.price import Price
from router.attempts.attempt import Attempt
from router.attempts.call import Call, Delivery
from router.attempts.connection import Connection
from router.attempts.paid_call import reserve_call
from router.attempts.prices import PriceBook, Target, as_the_client_asked, resolve_price
from router.attempts.recorded import RecordedReply
from router.attempts.recorder import Recorder
from router.attempts.reply_limits import ReplyLimits, ShadowThrottle
from router.attempts.retries import pause_before_retry_s
from router.attempts.task import Task
from router.checks.grader import Grader
from router.ledger.journal import Journal
from router.ledger.schema.rows import Excuse, Role
from router.ledger.storage.budget import Budget, BudgetError
from router.privacy.background import scrub_in_child
from router.processes.resident import ChildError
from router.protocols.documents import holds_more_values_than
from router.protocols.request import Request
from router.protocols.translation import copy_for, copy_protocol
from router.settings.endpoint import Endpoint
from router.settings.settings import Settings

TRANSLATED_IN_THREAD_VALUES = 5_000
"""A request with fewer takes a few milliseconds at most, and a thread would keep the GIL for that long."""


class Runner:
    def __init__(self, settings: Settings, journal: Journal, prices: PriceBook | None = None) -> None:
        """Prices that are not given are looked up when first needed."""
        self.settings = settings
        self.recorder = Recorder(journal, settings.storage)
        self.scrubber = settings.scrubber()
        self._connections: dict[str, Connection] = {}
        self._prices = dict(prices.own) if prices else {}
        self._listed = prices.listed if prices else {}
        self.budgets: dict[str, Budget] = {}
        """By experiment, the budget that pays for the calls which no client waits for."""
        self._graders: dict[str, Grader] = {}
        self._limits = ReplyLimits("max_reply_mib", settings.server.max_reply_mib * 2**20)
        self._shadow_limits = ReplyLimits(
            "shadow_reply_mib", settings.server.shadow_reply_mib * 2**20, ShadowThrottle()
        )

    def prepare(self, experiment: str, *, call_baseline: bool = True) -> None:
        """Raises InputError for a missing key or a bad check, before anything is spent."""
        arms = self.settings.experiments[experiment]
        for name in (*([arms.baseline] if call_baseline else []), *arms.candidates):
            self.connection(name)
        for name in (arms.baseline, *arms.candidates):
            self.price(name)
        self.grader(experiment)

    def connection(self, endpoint: str) -> Connection:
        if endpoint not in self._connections:
            self._connections[endpoint] = Connection(endpoint, self.settings)
        return self._connections[endpoint]

    def price(self, endpoint: str) -> Price | None:
        if endpoint not in self._prices:
            self._prices[endpoint] = resolve_price(self.settings, endpoint)
        return self._prices[endpoint]

    def target(self, task: Task, endpoint: str) -> Target:
        """Decide which model the endpoint is asked for. A baseline gets the one that a client named."""
        price, experiment = self.price(endpoint), self.settings.experiments.get(task.experiment or "")
        config = self.settings.endpoints[endpoint]
        # An emulator plays one model, which stands in for any that the experiment takes.
        named = experiment and endpoint == experiment.baseline and not experiment.replace_model
        if task.keep_model or (named and not config.emulate and task.origin in ("live", "observed")):
            target = as_the_client_asked(task, config, price, self._listed.get(endpoint, {}))
            # A gateway's name for the baseline is an alias, unless the provider lists it.
            if target.price or task.keep_model or task.origin == "live":
                return target
        return Target(price, listed=self._listed.get(endpoint))

    def grader(self, experiment: str) -> Grader:
        if experiment not in self._graders:
            self._graders[experiment] = Grader(self.settings, experiment)
        return self._graders[experiment]

    async def run_alone(
        self, task: Task, endpoint: str, *, scheduled_at: float | None = None, retries: int | None = None
    ) -> Attempt:
        """Send a task to one endpoint and record both, with no grading, as a sweep does."""
        attempt = None
        try:
            attempt = await self.attempt(task, endpoint, scheduled_at=scheduled_at, retries=retries)
        finally:
            self.record_task(task, attempt)
        return attempt

    async def attempt(
        self,
        task: Task,
        endpoint: str,
        role: Role = "served",
        *,
        scheduled_at: float | None = None,
        retries: int | None = None,
        delivery: Delivery | None = None,
    ) -> Attempt:
        """Call, meter and record, with the endpoint's retries. Returns the last try, failed or not.

        Latency counts from `scheduled_at`, a time of `time.monotonic`, or else from now. A retry's counts
        from the same moment, since that is how long the answer took.
        """
        began_at, sent = time.monotonic(), None
        since = began_at if scheduled_at is None else scheduled_at
        connection, target = self.connection(endpoint), self.target(task, endpoint)
        budget = self.budgets.get(task.experiment or "") if delivery is None else None
        last_retry = connection.endpoint.retries if retries is None else retries
        retry, spent_usd = 0, 0.0
        while True:
            try:
                sent, paid = sent or await self._as_sent(task, endpoint, delivery), None
                if budget and target.price:
                    paid = await reserve_call(budget, sent.request, connection.endpoint, target.price)
            except (ChildError, TimeoutError, BudgetError, asyncio.CancelledError) as error:
                return self._not_sent(task, endpoint, role, delivery, error)
            if not retry:
                since += time.monotonic() - began_at  # The router's own waits are not the endpoint's latency.
            call = Call(
                connection,
                replace(sent, request=paid.request) if paid else sent,
                role,
                delivery,
                target,
                self._limits if role == "served" else self._shadow_limits,
            )
            attempt, pause_s = call.attempt, None
            attempt.row.retry, attempt.earlier_cost_usd = retry, spent_usd
            try:
                await call.run(
                    since, replaceable=retry < last_retry or bool(delivery and delivery.has_fallback)
                )
                if retry < last_retry and (pause_s := pause_before_retry_s(attempt)) is not None:
                    if delivery and delivery.has_fallback:
                        # The client does not wait for a retry. A pair asks again, in the shadow.
                        attempt.abandoned = True
                        return attempt
                    await asyncio.sleep(pause_s)
                    attempt.row.final = False
            except asyncio.CancelledError:
                if not attempt.ok and attempt.reply.error is None:
                    attempt.row.excuse = _why_cancelled(delivery)
                raise
            finally:
                if paid:
                    paid.settle(attempt)
                self._record(task, attempt, connection, delivery)
            if pause_s is None:
                return attempt
            retry, spent_usd = retry + 1, attempt.spent_usd

    def shed(
        self, task: Task, endpoint: str, excuse: Excuse, role: Role = "shadow", why: str | None = None
    ) -> Attempt:
        """Record a shadow call that was not made."""
        attempt = Attempt.of(task, endpoint, role, "shed")
        attempt.row.excuse, attempt.row.error = excuse, why
        self.recorder.attempt(task, attempt)
        return attempt

    def take_recorded(
        self, task: Task, endpoint: str, recorded: RecordedReply, *, new_task: bool = True
    ) -> Attempt:
        """Record a reply that somebody else got, and its task. The endpoint's key is not needed."""
        target = self.target(task, endpoint)
        attempt = recorded.attempt(task, endpoint, target)
        attempt.row.excuse = self._excuse(task, attempt)
        self.recorder.attempt(task, attempt)
        if new_task:
            self.record_task(task, attempt)
        return attempt

    def record_task(self, task: Task, served: Attempt | None) -> None:
        row = self.recorder.task_row(task)
        if served is not None:
            row.served_by, row.http_status = served.row.endpoint, served.row.http_status
        self.recorder.task(task, row)

    async def aclose(self) -> None:
        for connection in self._connections.values():
            await connection.close()
        for grader in self._graders.values():
            await grader.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _not_sent(
        self, task: Task, endpoint: str, role: Role, delivery: Delivery | None, error: BaseException
    ) -> Attempt:
        """Record a call that could not be scrubbed in time or paid for. A cancellation is raised again."""
        if isinstance(error, asyncio.CancelledError):
            self.shed(task, endpoint, _why_cancelled(delivery), role)
            raise error
        if isinstance(error, BudgetError):
            return self.shed(task, endpoint, "budget", role, why=str(error))
        return self.shed(task, endpoint, "backlog", role, why=f"scrubbing {str(error) or 'took too long'}")

    def _record(
        self, task: Task, attempt: Attempt, connection: Connection, delivery: Delivery | None
    ) -> None:
        row = attempt.row
        if row.error is not None:
            row.error = connection.scrub(row.error, delivery.caller if delivery else None)
            row.excuse = self._excuse(task, attempt) or row.excuse
            # Quality ignores latency, so a call that a policy gave up on does not count for the pair.
            row.in_pair = row.in_pair and not attempt.abandoned
        self.recorder.attempt(task, attempt)

    def _excuse(self, task: Task, attempt: Attempt) -> Excuse | None:
        row = attempt.row
        if row.http_status in (401, 404):
            return "misconfigured"
        self_hosted = not self.settings.endpoints[row.endpoint].priced
        if attempt.unreachable and self_hosted and not self._is_baseline(task, row.endpoint):
            return "switched_off"
        return None

    def _is_baseline(self, task: Task, endpoint: str) -> bool:
        if task.experiment is not None:
            return self.settings.experiments[task.experiment].baseline == endpoint
        return task.keep_model or any(
            each.baseline == endpoint for each in self.settings.experiments.values()
        )

    async def _as_sent(self, task: Task, endpoint: str, delivery: Delivery | None) -> Task:
        """Scrub the request unless it is for the baseline, and translate a copy that needs it.

        Raises ChildError if scrubbing fails, and TimeoutError if it outlasts a client's patience.
        """
        request, baseline = task.request, self._is_baseline(task, endpoint)
        if not baseline and self.scrubber.could_change(encoded := request.encoded):
            async with asyncio.timeout(delivery.patience_s if delivery else None):
                body = await scrub_in_child(self.scrubber, request.body, len(encoded), urgent=bool(delivery))
            request = request.with_body(body)
        # A baseline takes its live clients' protocol, whatever its config says.
        if delivery is None and not (baseline and task.origin == "live"):
            request = await _copy_for(request, self.settings.endpoints[endpoint], baseline=baseline)
        return task if request is task.request else replace(task, request=request)


def _why_cancelled(delivery: Delivery | None) -> Excuse:
    return "hung_up" if delivery and delivery.sink.hung_up else "shutdown"


async def _copy_for(request: Request, endpoint: Endpoint, *, baseline: bool) -> Request:
    """Translate a long conversation in a thread, since it would hold up the clients on the event loop."""
    translates = copy_protocol(request, endpoint, baseline=baseline) != request.api
    if translates and holds_more_values_than(request.body, TRANSLATED_IN_THREAD_VALUES):
        return await asyncio.to_thread(copy_for, request, endpoint, baseline=baseline)
    return copy_for(request, endpoint, baseline=baseline)
