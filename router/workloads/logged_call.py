"""A call that another program made and logged."""

from dataclasses import dataclass

from router.protocols.reply import Reply
from router.protocols.request import Request


@dataclass(frozen=True, slots=True, kw_only=True)
class LoggedCall:
    request: Request | None
    """The request, or None if the log omits or truncates the prompt."""
    reply: Reply
    """The reply. It has an `error` if the call failed, and no `usage` if the log has none."""
    answer_known: bool = True
    """False if the log omits or truncates the answer, in which case `reply.answer` is meaningless."""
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
    """Why the call is left out, such as being a cache hit or an embedding."""
