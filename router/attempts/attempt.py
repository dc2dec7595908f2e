"""One call to an endpoint: its row in the ledger, and what came back."""

import time
from dataclasses import dataclass, field, replace

from models.economics.prices.billed_usage import COUNTS, MIXED, STANDARD, counts_of, tier_named
from models.economics.prices.model_steps import charge_steps
from models.economics.prices.price import Price
from router.attempts.task import Task, new_id
from router.ledger.schema.rows import AttemptRow, GradingRow, Outcome, Role
from router.protocols.documents import write_json
from router.protocols.headers import Headers
from router.protocols.reply import Reply
from router.protocols.stream import StreamReader
from router.protocols.translation import in_clients_terms
from router.protocols.usage import Usage, estimate_tokens

NO_REPLY = Reply()


@dataclass(slots=True, eq=False)
class Attempt:
    row: AttemptRow
    reply: Reply = NO_REPLY
    headers: Headers = field(default_factory=list)
    body: bytes | None = None
    """The whole reply as it came, unless it was a stream or never arrived."""
    forwarded: bool = False
    """Bytes of it have gone to the client, so nothing can be tried in its place."""
    unreachable: bool = False
    """No connection was made."""
    abandoned: bool = False
    """The router stopped waiting before the endpoint's own timeouts ran out."""
    has_effects: bool = False
    """Whether the request runs hosted tools or changes stored state, so that it must not be done twice."""
    earlier_cost_usd: float = 0.0
    """What the tries before this one cost."""
    grading: GradingRow | None = None
    listed: dict[str, Price] | None = None
    """The list prices at the endpoint's provider, for other models that work on the call."""

    @classmethod
    def of(cls, task: Task, endpoint: str, role: Role, outcome: Outcome = "ok") -> "Attempt":
        row = AttemptRow(
            attempt_id=new_id(),
            task_id=task.task_id,
            endpoint=endpoint,
            role=role,
            started_at=time.time(),
            outcome=outcome,
            experiment=task.experiment,
            in_pair=task.paired and role != "judge",
        )
        return cls(row, has_effects=task.request.unmirrorable is not None)

    @property
    def ok(self) -> bool:
        return self.row.outcome == "ok"

    @property
    def accepted(self) -> bool | None:
        """Whether the checks accepted the answer, or None while it is ungraded."""
        return None if self.grading is None else self.grading.accepted

    @property
    def spent_usd(self) -> float:
        """What this try and those before it cost. A cost that is only bounded counts as its upper bound."""
        return self.earlier_cost_usd + (self.row.cost_usd or self.row.cost_high_usd or 0.0)

    def fail(self, outcome: Outcome, error: str) -> None:
        self.row.outcome, self.row.error = outcome, error

    def turn_away(self, message: str | None, price: Price | None) -> None:
        """Record that the endpoint refused the request or never got it, which nobody bills."""
        if self.ok:
            self.fail("error", f"HTTP {self.row.http_status}{f': {message}' if message else ''}")
        self.row.cost_usd = None if price is None else 0.0

    def time_tokens(self, task: Task, first_to_last_ms: float, answer_ms: float | None = None) -> None:
        """Record the time per output token. `answer_ms` is the part from the answer's first token on."""
        tokens, span_ms = self.row.output_tokens or 0, first_to_last_ms
        # Reasoning may be hidden or summarised, so only the answer's tokens are known to fall in its time.
        if self.row.reasoning_tokens:
            if answer_ms is None:
                return
            if answer_ms or not first_to_last_ms:
                tokens, span_ms = tokens - self.row.reasoning_tokens, answer_ms
        tokens_per_choice = tokens / task.request.choices
        if tokens_per_choice > 1:
            self.row.tpot_ms = span_ms / (tokens_per_choice - 1)

    def meter(self, usage: Usage, price: Price | None, at_s: float) -> None:
        """Record what the call used, and what that cost at this Unix time."""
        row = self.row
        if usage.billing_tier == STANDARD and (tier := tier_named(row.service_tier)) != STANDARD:
            usage = replace(usage, billing_tier=tier)
        for name, count in zip(COUNTS, counts_of(usage), strict=True):
            if count is not None:
                setattr(row, name, count)
        row.billing_tier = MIXED if usage.steps else usage.billing_tier
        row.region, row.usage_adjusted = usage.region, usage.adjusted
        row.usage_source = "estimated" if usage.estimated else "reported"
        row.usage_json = None if usage.raw is None else write_json(usage.raw)
        if price is not None:
            if usage.steps:
                cost = charge_steps(usage.steps, usage, price, self.listed or {}, at_s)
            else:
                cost = price.charge(usage, at_s)
            row.cost_usd = cost.usd
            if cost.missing:
                row.cost_low_usd, row.cost_high_usd = cost.low_usd, cost.high_usd

    def settle(self, task: Task, reply: Reply, price: Price | None, *, estimate: bool = True) -> None:
        """Take in a reply that the endpoint worked on, whole or not, estimating usage if it gave none."""
        self.reply = in_clients_terms(reply, task.request)
        self.row.finish_reason, self.row.service_tier = reply.finish_reason, reply.service_tier
        if reply.error is not None and self.row.outcome in ("ok", "truncated", "cancelled"):
            self.fail("error", reply.error)
        if reply.usage is not None:
            self.meter(_with_implied_search(reply.usage, task, price), price, task.started_at)
        elif estimate and not task.request.body.get("background"):
            output_tokens = reply.estimated_output_tokens or estimate_tokens(reply.answer)
            estimated = Usage(task.request.estimated_input_tokens, output_tokens, estimated=True)
            self.meter(_with_implied_search(estimated, task, price), price, task.started_at)

    def settle_stream(self, task: Task, reader: StreamReader, price: Price | None, since: float) -> None:
        """Take in a stream that has stopped, and time its tokens from `since`, on the reader's clock."""
        self.settle(task, reader.reply(), price)
        first_at, answer_at, last_at = reader.first_token_at, reader.first_answer_at, reader.last_token_at
        if first_at is None or last_at is None:
            return
        self.row.ttft_ms = (first_at - since) * 1000
        answer_ms = 0.0
        if answer_at is not None:
            self.row.first_answer_ms, answer_ms = (answer_at - since) * 1000, (last_at - answer_at) * 1000
        self.time_tokens(task, (last_at - first_at) * 1000, answer_ms)


def _with_implied_search(usage: Usage, task: Task, price: Price | None) -> Usage:
    if usage.web_searches is not None or not task.request.dialect.implies_search(task.request.body):
        return usage
    # A fee for each request, such as Perplexity's, already pays for its search.
    return usage if price and price.per_request else replace(usage, web_searches=1)
