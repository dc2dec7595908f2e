"""One candidate as one process sees it: what it can take, whether it is working, and how full it is."""

import asyncio
import math
import time
from dataclasses import dataclass, replace

from models.serving.capacity.admission import InFlight, Limits, Ticket, work_of
from models.serving.slo import Slo
from router.attempts.attempt import Attempt
from router.policies.breaker import Breaker
from router.policies.evidence import AdmissionLimits
from router.protocols.documents import Document
from router.protocols.request import Request
from router.settings.settings import Settings

USUAL_OUTPUT_TOKENS = 256
"""The output length that is assumed before any reply has been seen."""
LEARNING_RATE = 0.05
SLOWEST_TPOT_MS, LONGEST_OUTPUT_TOKENS = 100, 4096
"""An unstreamed reply's deadline allows for these, where the SLO and the request say nothing."""
SHADOW_POLL_S = 0.1
SHADOW_DEFERS_S = 5
"""How long a shadow call lets clients go first. It then takes the next slot, so no pair is lost."""


@dataclass(slots=True)
class Admission:
    """A request's slot on a candidate."""

    candidate: "Candidate"
    request: Request
    ticket: Ticket

    @property
    def patience_s(self) -> float:
        """How long to wait for the first token or, if not streamed, for the whole reply."""
        return self.candidate.deadline_ms(self.request) / 1000

    def begin(self) -> None:
        self.candidate.flight.begin(self.ticket)

    def leave(self, attempt: Attempt | None) -> None:
        """Free the slot. `attempt` is None if the call was cancelled."""
        self.candidate.release(self, attempt)


class Candidate:
    def __init__(self, settings: Settings, experiment: str, name: str, flight: InFlight) -> None:
        self.flight = flight
        self._endpoint, self._experiment = settings.endpoints[name], settings.experiments[experiment]
        # The shadow queue has its own breaker, since a missed deadline is no reason to shed pairs.
        self._breaker = Breaker(self._experiment.breaker_failures, self._experiment.breaker_pause_s)
        self._share = 1 / (settings.server.workers * settings.server.routers)
        running = settings.costs.running.get(self._endpoint.deployment or "")
        self._replicas = running.replicas if running else 1
        self._tokens_per_estimate, self._output_tokens = 1.0, float(USUAL_OUTPUT_TOKENS)
        self._overdue_shadows = 0
        self._capacity: AdmissionLimits | None = None
        self._limits: Limits | None = None
        if declared := self._experiment.max_in_flight.get(name):
            whole = Limits(requests=declared.requests or math.inf, tokens=declared.tokens or math.inf)
            self._capacity, self._limits = (
                AdmissionLimits(whole, "max_in_flight", "assumed"),
                whole.times(self._share),
            )
        elif self._endpoint.priced or self._experiment.policy == "canary":
            self._limits = Limits()
        self.needs_reading = self._limits is None

    def set_capacity(self, capacity: AdmissionLimits | None) -> None:
        if self.needs_reading:
            self._capacity = capacity
            self._limits = (
                capacity.limits.times(self._replicas * self._share) if capacity and capacity.limits else None
            )

    def admit(self, request: Request) -> Admission | str:
        """Admit the request, or say why the baseline must serve it."""
        # A client that came back for a stored reply would be sent to the baseline, which lacks it.
        if request.unmirrorable or request.dialect.binds_to_provider(request.body):
            return "provider_state"
        if not self._endpoint.serves(request.api):
            return f"lacks_{request.api}"
        if self._endpoint.lacks and (lacking := request.needs.intersection(self._endpoint.lacks)):
            return f"lacks_{min(lacking)}"
        if self._limits is None:
            return "no_capacity"
        ticket, now = self._ticket(request, self._limits), time.monotonic()
        if self._is_too_long(request, ticket, self._limits):
            return "too_long"
        if self._overdue_shadows or not self.flight.has_room(self._limits, ticket, now):
            return "overflow"
        if not self._breaker.admits(now):
            return "breaker"
        self.flight.enter(self._limits, ticket, now)
        return Admission(self, request, ticket)

    async def admit_shadow(self, request: Request) -> Admission:
        """Wait until there is room for a copy, which loads the endpoint as much as a client does."""
        ticket, began = self._ticket(request, self._limits or Limits()), time.monotonic()
        ticket.waiting = False
        while not self._has_room(ticket) and time.monotonic() < began + SHADOW_DEFERS_S:
            await asyncio.sleep(SHADOW_POLL_S)
        self._overdue_shadows += 1
        try:
            # The prompt's length is ignored here, since waiting would not make it fit.
            while not self._has_room(replace(ticket, prompt_tokens=0)):
                await asyncio.sleep(SHADOW_POLL_S)
        finally:
            self._overdue_shadows -= 1
        self.flight.enter(self._limits or Limits(), ticket, time.monotonic())
        return Admission(self, request, ticket)

    def release(self, admission: Admission, attempt: Attempt | None) -> None:
        work = None
        if attempt is not None:
            row = attempt.row
            if row.role == "served" and row.outcome != "cancelled":
                self._breaker.note(attempt, time.monotonic())
            if attempt.ok and row.input_tokens and row.output_tokens is not None:
                work = work_of(row.input_tokens, row.output_tokens)
                self._learn(admission.request, row.input_tokens, row.output_tokens)
        self.flight.leave(admission.ticket, work)

    def deadline_ms(self, request: Request) -> float:
        first_ms, slo = self._experiment.first_token_deadline_ms, self._experiment.slo or Slo()
        if request.streamed:
            return first_ms
        writing_ms = (slo.tpot_ms or SLOWEST_TPOT_MS) * (request.max_output_tokens or LONGEST_OUTPUT_TOKENS)
        return min(first_ms + writing_ms, slo.latency_ms or math.inf)

    def status(self) -> Document:
        status: Document = {"breaker_open": self._breaker.is_open}
        if (capacity := self._capacity) is None:
            return status
        status |= {"capacity_from": capacity.source, "basis": capacity.basis}
        status["requests_per_s"] = capacity.requests_per_s and capacity.requests_per_s * self._replicas
        if limits := self._limits:
            shown = {"requests": limits.requests, "tokens": limits.tokens}
            status["max_in_flight_per_process"] = {
                key: round(value, 1) for key, value in shown.items() if math.isfinite(value)
            }
        return status

    def _has_room(self, ticket: Ticket) -> bool:
        return self._limits is None or self.flight.has_room(self._limits, ticket, time.monotonic())

    def _ticket(self, request: Request, limits: Limits) -> Ticket:
        output_tokens = min(
            limits.output_tokens or self._output_tokens, request.max_output_tokens or math.inf
        )
        prompt_tokens = request.estimated_input_tokens * self._tokens_per_estimate
        return Ticket(prompt_tokens, output_tokens * request.choices, waiting=request.streamed)

    def _is_too_long(self, request: Request, ticket: Ticket, limits: Limits) -> bool:
        """Whether the request overflows the context. Engines count its whole output limit."""
        asked_tokens = ticket.prompt_tokens + (request.max_output_tokens or ticket.output_tokens)
        context_tokens = self._endpoint.max_context_tokens or math.inf
        return asked_tokens > context_tokens or ticket.prompt_tokens > limits.longest_prompt

    def _learn(self, request: Request, input_tokens: int, output_tokens: int) -> None:
        """Correct the token estimates from reported usage. Short prompts count for less, because the chat
        template distorts them."""
        estimate = max(1, request.estimated_input_tokens)
        ratio, weight = min(4, max(0.25, input_tokens / estimate)), min(1, estimate / 500)
        self._tokens_per_estimate += LEARNING_RATE * weight * (ratio - self._tokens_per_estimate)
        self._output_tokens += LEARNING_RATE * (output_tokens / request.choices - self._output_tokens)
