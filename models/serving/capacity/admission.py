"""Whether an endpoint has room for one more request. It has no clock: its driver keeps the time.

The router asks this of live traffic, and `burst_limits` asks it of simulated bursts to find the limits.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

OUTPUT_TOKEN_WORK = 4
"""Where lengths are all that is known, an output token counts as this many input tokens of work."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """How much an endpoint may have in flight and still meet its SLO."""

    requests: float = math.inf
    tokens: float = math.inf
    """The most tokens of prompts and expected answers. They fill the KV cache and slow every step."""
    waiting_tokens: float = math.inf
    """The most prompt tokens whose answer has not begun. They delay first tokens and stall other answers."""
    longest_prompt: float = math.inf
    """The most prompt tokens that are read within the first-token deadline."""
    work_per_s: float = math.inf
    """The capacity at the SLO."""
    burst_s: float = 5
    """How many seconds of work it may be given ahead of that steady rate."""
    prompt_tokens_per_s: float = math.inf
    """The prefill rate, from which the unseen start of an unstreamed answer is estimated."""
    output_tokens: float = 0
    """The usual length of an answer."""

    def times(self, share: float) -> Self:
        """Scale the limits for several replicas, or for one router process of several."""
        pooled = ("requests", "tokens", "waiting_tokens", "work_per_s", "prompt_tokens_per_s")
        return replace(self, **{name: getattr(self, name) * share for name in pooled})


@dataclass(eq=False, slots=True)
class Ticket:
    """One request's claim on an endpoint's limits."""

    prompt_tokens: float
    output_tokens: float
    waiting: bool
    """Whether it awaits its first token. False from the start where that token will not be seen."""
    work_per_s: float = math.inf


def work_of(prompt_tokens: float, output_tokens: float) -> float:
    return prompt_tokens + OUTPUT_TOKEN_WORK * output_tokens


class InFlight:
    """The requests that an endpoint is working on."""

    def __init__(self) -> None:
        self.requests = 0
        self.tokens = 0.0
        self._waiting_tokens = 0.0
        self._unseen_read_at = -math.inf
        """When the prompts of unstreamed requests should all have been read."""
        self._worked_off_at = -math.inf
        """When everything admitted would be done, at the steady rate."""

    def has_room(self, limits: Limits, ticket: Ticket, now: float) -> bool:
        """Whether the request may enter. Its own size counts only towards its first token, or long ones
        never would."""
        waiting_tokens = self._waiting(limits, now)
        return self._worked_off_at - now <= limits.burst_s and (
            not self.requests
            or (
                self.requests + 1 <= limits.requests
                and self.tokens < limits.tokens
                and waiting_tokens < limits.waiting_tokens
                and waiting_tokens + ticket.prompt_tokens <= limits.longest_prompt
            )
        )

    def enter(self, limits: Limits, ticket: Ticket, now: float) -> None:
        self.requests += 1
        self.tokens += ticket.prompt_tokens + ticket.output_tokens
        if ticket.waiting:
            self._waiting_tokens += ticket.prompt_tokens
        else:
            reading_s = ticket.prompt_tokens / limits.prompt_tokens_per_s
            self._unseen_read_at = max(now, self._unseen_read_at) + reading_s
        ticket.work_per_s = limits.work_per_s
        work_s = work_of(ticket.prompt_tokens, ticket.output_tokens) / limits.work_per_s
        self._worked_off_at = max(now, self._worked_off_at) + work_s

    def begin(self, ticket: Ticket) -> None:
        """Record the request's first token."""
        if ticket.waiting:
            ticket.waiting = False
            self._waiting_tokens -= ticket.prompt_tokens

    def leave(self, ticket: Ticket, work: float | None = None) -> None:
        """Release the request. `work` is what it really took, if that is known."""
        self.begin(ticket)
        self.requests -= 1
        self.tokens -= ticket.prompt_tokens + ticket.output_tokens
        if work is not None:
            expected = work_of(ticket.prompt_tokens, ticket.output_tokens)
            self._worked_off_at += (work - expected) / ticket.work_per_s

    def _waiting(self, limits: Limits, now: float) -> float:
        left_s = self._unseen_read_at - now
        if left_s <= 0 or math.isinf(limits.prompt_tokens_per_s):
            return self._waiting_tokens
        return self._waiting_tokens + left_s * limits.prompt_tokens_per_s
