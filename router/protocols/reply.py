"""What an endpoint answered, in one shape for every protocol, streamed or not."""

from dataclasses import dataclass
from typing import NamedTuple

from router.protocols.documents import Document, as_dict, as_text, objects_in, write_json
from router.protocols.usage import Usage

STOPPED_EARLY = (
    *("content_filter", "error", "abort", "insufficient_system_resource", "repetition"),
    *("pause_turn", "schema_enforcement_failed", "server_timeout"),
)
"""The finish reasons, besides `length`, of an answer that the model did not bring to its end."""


class ToolCall(NamedTuple):
    name: str
    arguments: str
    """The arguments as the model wrote them, which need not be valid JSON."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What an endpoint answered. The answer is the first choice's, and usage covers every choice."""

    answer: str = ""
    """The text of the answer, without reasoning."""
    tool_calls: tuple[ToolCall, ...] = ()
    refusal: str | None = None
    finish_reason: str | None = None
    """In chat's words: stop, length, tool_calls, content_filter."""
    usage: Usage | None = None
    error: str | None = None
    """The server's own report of a failure, which may come with status 200."""
    service_tier: str | None = None
    estimated_output_tokens: int = 0
    """An estimate over every choice, reasoning included, for when usage is missing."""


def error_in(body: Document) -> str | None:
    error = body.get("error")
    if not error and "error" in (body.get("object"), body.get("type"), body.get("finish_reason")):
        error = (
            body.get("message") if isinstance(body.get("message"), str) else "the server reported an error"
        )
    if not error:
        return None
    return as_text(error) or as_text(as_dict(error).get("message")) or write_json(error)


def tool_calls_json(calls: tuple[ToolCall, ...]) -> str | None:
    """Encode tool calls as the ledger's `texts` table keeps them."""
    return write_json([call._asdict() for call in calls]) if calls else None


def read_tool_calls(stored: object) -> tuple[ToolCall, ...]:
    """Read tool calls from decoded JSON, in the ledger's shape or in a chat message's."""
    return tuple(map(read_tool_call, objects_in(stored)))


def read_tool_call(call: Document) -> ToolCall:
    spec = as_dict(call.get("function") or call.get("custom")) or call
    arguments = spec.get("arguments", spec.get("input", ""))
    return ToolCall(
        as_text(spec.get("name")), arguments if isinstance(arguments, str) else write_json(arguments)
    )
