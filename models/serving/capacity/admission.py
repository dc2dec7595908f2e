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
    requests: float = math.inf
    tokens: float = math.inf
    """Of prompts and expected answers in flight. They fill the KV cache and slow every step."""
    waiting_tokens: float = math.inf
    """Of prompts whose answer has not begun. They delay first tokens, and stall the answers under way."""
    longest_prompt: float = math.inf
    """The most prompt tokens that are read within the first-token deadline."""
    work_per_s: float = math.inf
    """The capacity at the SLO."""
    burst_s: float = 5
    """How far ahead of that steady rate it may be given work."""
    prompt_tokens_per_s: float = math.inf
    """Tells when the answer to an unstreamed request begins, which cannot be seen."""
    output_tokens: float = 0
    """The usual answer."""

    def times(self, share: float) -> Self:
        """For several replicas, or for one process of several."""
        pooled = ("requests", "tokens", "waiting_tokens", "work_per_s", "prompt_tokens_per_s")
        return replace(self, **{name: getattr(self, name) * share for name in pooled})


@dataclass(eq=False, slots=True)
class Ticket:
    prompt_tokens: float
    output_tokens: float
    waiting: bool
    """For its first token. False from the start where that will not be seen."""
    work_per_s: float = math.inf


def work_of(prompt_tokens: float, output_tokens: float) -> float:
    return prompt_tokens + OUTPUT_TOKEN_WORK * output_tokens


class InFlight:
    def __init__(self) -> None:
        self.requests = 0
        self.tokens = 0.0
        self._waiting_tokens = 0.0
        self._unseen_read_at = -math.inf
        """When the prompts of unstreamed requests should all have been read."""
        self._worked_off_at = -math.inf
        """When everything admitted would be done, at the steady rate."""

    def has_room(self, limits: Limits, ticket: Ticket, now: float) -> bool:
        """A request's own size counts only towards its own first token, or long ones would never get in."""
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
        if ticket.waiting:
            ticket.waiting = False
            self._waiting_tokens -= ticket.prompt_tokens

    def leave(self, ticket: Ticket, work: float | None = None) -> None:
        """`work` is what it turned out to be, if that is known."""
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
