"""A baseline's reply that was already paid for: from a log, or from an observation."""

from dataclasses import dataclass

from router.attempts.attempt import Attempt
from router.attempts.prices import Target
from router.attempts.task import Task
from router.protocols.reply import Reply


@dataclass(frozen=True)
class RecordedReply:
    reply: Reply
    latency_ms: float | None = None
    ttft_ms: float | None = None
    cost_usd: float | None = None
    """What the log says it cost. Without it, the endpoint's price applies."""
    http_status: int | None = None
    has_text: bool = True
    """False if the log left out the prompt or the answer, in which case tokens cannot be estimated."""

    def attempt(self, task: Task, endpoint: str, target: Target) -> Attempt:
        attempt = Attempt.of(task, endpoint, "served")
        row, price = attempt.row, target.price
        row.other_model, attempt.listed = target.other_model, target.listed
        row.recorded, row.started_at, row.http_status = True, task.started_at, self.http_status
        row.latency_ms, row.ttft_ms = self.latency_ms, self.ttft_ms
        if (self.http_status or 200) >= 300:
            attempt.turn_away(self.reply.error, price)
        else:
            attempt.settle(task, self.reply, price, estimate=self.has_text)
        if self.cost_usd is not None:
            row.cost_usd, row.cost_low_usd, row.cost_high_usd = self.cost_usd, None, None
        if self.latency_ms is not None and self.ttft_ms is not None and self.latency_ms >= self.ttft_ms:
            attempt.time_tokens(task, self.latency_ms - self.ttft_ms)
        return attempt
