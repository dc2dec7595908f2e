"""One metered request: route it, relay the reply, record it, and hand a paired task on to shadow work."""

import asyncio
import time
from collections.abc import Awaitable

from router.attempts.attempt import Attempt
from router.attempts.call import Delivery
from router.attempts.task import Task
from router.ledger.schema.rows import Excuse
from router.policies import Route
from router.policies.candidate import Admission
from router.protocols.headers import naming
from router.protocols.refusal import SHUTTING_DOWN, RefusalError, no_answer
from router.protocols.request import Request, session_in
from router.proxy.active_config import ActiveConfig
from router.proxy.client import Client
from router.proxy.state import State
from router.proxy.task_labels import EXPECTED_HEADER, clean_tags, read_expected
from router.proxy.upstream_errors import scrub_error, scrub_error_events


class Exchange:
    def __init__(self, state: State, config: ActiveConfig, client: Client, request: Request) -> None:
        self._state, self._config, self._client = state, config, client
        self._began = time.monotonic()
        self._task = task = _task_for(config, client, request)
        self._row = config.runner.recorder.task_row(task)
        self._answered: list[Attempt] = []
        self._streaming: Attempt | None = None
        self._admission: Admission | None = None
        self.write_now = client.write_now

    def write(self, piece: bytes) -> Awaitable[None]:
        return self._client.write(scrub_error_events(piece, self._config.runner.scrubber))

    @property
    def hung_up(self) -> bool:
        return self._client.hung_up

    async def open(self, attempt: Attempt) -> None:
        self._streaming = attempt
        if self._admission:
            self._admission.begin()
        await self._client.begin(200, attempt.headers)

    async def run(self) -> None:
        self._client.watch()
        try:
            await self._serve()
            last = self._answered[-1]
            self._note_another_model(last)
            await (self._deliver_to_stalled(last) if self._client.is_stalled else self._deliver(last))
        except RefusalError as refusal:
            self._state.metrics.refusals(refusal.code).inc()
            await self._client.refuse(refusal)
        except asyncio.CancelledError:
            # The cancellation is not raised again, because the request is over and uvicorn would print a
            # traceback.
            await self._break_off()
        finally:
            self._client.stop_watching()
            self._record()

    async def _serve(self) -> None:
        task, config = self._task, self._config
        if task.experiment is None:
            endpoint = config.matcher.endpoint_for_unmatched(
                task.request.model, task.deployment, task.request.dialect
            )
            await self._try(Route(endpoint, "unmatched"))
            return
        experiment, policy = config.settings.experiments[task.experiment], config.policies[task.experiment]
        route, attempt = policy.choose(task), None
        self._row.policy, self._row.canary_arm = experiment.policy, route.canary_arm
        try:
            attempt = await self._try(route)
        finally:
            if route.admission:
                route.admission.leave(attempt or self._streaming)
        if route.admission and not attempt.ok and not attempt.forwarded:
            reason = "fallback_late" if attempt.row.outcome == "timeout" else "fallback_error"
            await self._try(Route(experiment.baseline, reason))

    async def _try(self, route: Route) -> Attempt:
        task, client, self._admission = self._task, self._client, route.admission
        self._row.served_by, self._row.route_reason = route.endpoint, route.reason
        client.added_headers = naming(task.task_id, route.endpoint, route.reason)
        if route.admission:
            delivery = Delivery(self, has_fallback=True, patience_s=route.admission.patience_s)
        else:
            delivery = Delivery(self, client.caller)
        self._answered.append(await self._config.runner.attempt(task, route.endpoint, delivery=delivery))
        return self._answered[-1]

    async def _deliver(self, attempt: Attempt) -> None:
        row = attempt.row
        if attempt.forwarded:
            explained = attempt.ok or attempt.reply.error is not None
            await self._client.end(
                b"" if explained else self._error_event(f"endpoint {row.endpoint}: {row.error}.")
            )
        elif attempt.body is not None and row.http_status is not None:
            headers, body = attempt.headers, attempt.body
            if not attempt.ok:
                headers, body = scrub_error(headers, body, self._config.runner.scrubber)
            await self._client.respond(row.http_status, headers, body)
        else:
            await self._client.refuse(no_answer(row.endpoint, row.error, timed_out=row.outcome == "timeout"))

    async def _deliver_to_stalled(self, attempt: Attempt) -> None:
        """Give a client that is not reading what is left of `timeout_s`, and then drop it."""
        timeout_s = self._config.settings.endpoints[attempt.row.endpoint].timeout_s
        try:
            async with asyncio.timeout(self._began + timeout_s - time.monotonic()):
                await self._deliver(attempt)
        except TimeoutError:
            self._client.let_go()

    async def _break_off(self) -> None:
        """End a request that was cancelled because the client left or the router is stopping."""
        stream = self._streaming
        # SDKs hang up as soon as they have read the last event.
        if stream is not None and stream.row.excuse is None and stream not in self._answered:
            self._answered.append(stream)
        if self.hung_up or self._client.is_stalled:
            self._client.let_go()
            return
        if self._client.status is None:
            await self._client.refuse(SHUTTING_DOWN)
        elif stream is not None:
            await self._client.end(b"" if stream.ok else self._error_event(str(SHUTTING_DOWN)))

    def _error_event(self, message: str) -> bytes:
        return self._task.request.dialect.error(
            RefusalError(502, "stream_interrupted", message), streamed=True
        )

    def _record(self) -> None:
        state, task, row = self._state, self._task, self._row
        row.http_status, row.loop_lag_ms = self._client.status, state.lag.worst_ms(self._began)
        retry_count = self._client.headers.get(b"x-stainless-retry-count", b"")[:9]
        row.client_retry = int(retry_count) if retry_count.isdigit() else None
        self._config.runner.recorder.task(task, row)
        if row.unmirrorable:
            state.metrics.unmirrorable_cost(row.unmirrorable).inc(sum(a.spent_usd for a in self._answered))
        if not task.paired:
            return
        called = [attempt.row.endpoint for attempt in self._answered]
        if row.served_by in called and self._answered[-1].row.excuse != "hung_up":
            state.shadows.start(self._config, task, self._answered, len(task.request.raw or b""))
        else:
            excuse: Excuse = "hung_up" if self.hung_up else "shutdown"
            state.shadows.shed(self._config, task, excuse, except_for=[*called, row.served_by or ""])

    def _note_another_model(self, attempt: Attempt) -> None:
        name, asked = self._task.experiment, attempt.row.other_model
        if name is None and self._config.settings.experiments:
            message = (
                f"Requests for {self._row.requested_model!r} match no experiment, so they are passed on and "
                "not copied. `breakeven verdict` shows their spend by model."
            )
            self._state.notices.warn("unmatched", "live", message)
        elif name and asked and not (experiment := self._config.settings.experiments[name]).match.models:
            own = self._config.settings.endpoints[experiment.baseline].model
            message = (
                f"Experiment {name} took a request for {asked!r}, and the baseline was asked for that model. "
                f'To leave other models out, set match = {{ models = ["{own}"] }}. '
                f"To send them to {own!r}, set replace_model = true."
            )
            self._state.notices.warn("model", name, message)


def _task_for(config: ActiveConfig, client: Client, request: Request) -> Task:
    server = config.settings.server
    experiment = config.matcher.experiment_for(
        request.model, client.headers, client.deployment, request.dialect
    )
    tags = client.header(server.tags_header)
    task = Task(
        request,
        "live",
        experiment,
        tags=clean_tags(tags.split(",")) if tags else [],
        expected=read_expected(client.header(EXPECTED_HEADER)),
        conversation=client.header(server.conversation_header) or session_in(client.headers),
        deployment=client.deployment,
        keep_model=experiment is None,
    )
    if experiment is not None:
        routing = config.settings.experiments[experiment]
        task.draw_pair(routing.sample, routing.sample_by)
    return task
