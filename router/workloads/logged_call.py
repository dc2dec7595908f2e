"""A call that somebody else made and wrote down."""

from dataclasses import dataclass

from router.protocols.reply import Reply
from router.protocols.request import Request


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedCall:
    request: Request | None
    """None where the log left the prompt out or cut it, so that only lengths are known."""
    reply: Reply
    """Has an `error` where the call failed, and no `usage` where the log has none."""
    answer_known: bool = True
    """False where the log left the answer out or cut it. `reply.answer` then says nothing."""
    call_id: str | None = None
    model: str | None = None
    started_at: float | None = None
    ttft_ms: float | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    http_status: int | None = None
    tags: tuple[str, ...] = ()
    conversation: str | None = None
    skipped: str | None = None
    """Why this is no call to a language model: a cache hit, an embedding."""
