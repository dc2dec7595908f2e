"""What an endpoint answered, in one shape for all three APIs, streamed or not."""

from dataclasses import dataclass
from typing import NamedTuple

from router.protocols.documents import Document, as_dict, as_list, as_text, objects_in, write_json
from router.protocols.request import Api
from router.protocols.usage import Usage, estimate_tokens, normalise_usage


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


def read_reply(api: Api, document: object) -> Reply:
    """Read a whole reply from decoded JSON. One that has the wrong shape gets an `error`."""
    body = as_dict(document)
    if api == "responses" and (isinstance(body.get("output"), list) or "status" in body):
        return _read_response(body)
    choices = objects_in(body.get("choices"))
    if not choices:
        error = error_in(body) or "the reply holds no answer"
        return Reply(error=error, usage=normalise_usage(body.get("usage")))
    first = next((choice for choice in choices if not choice.get("index")), choices[0])
    message = as_dict(first.get("message"))
    return Reply(
        answer=answer_in(message) or as_text(first.get("text")),
        tool_calls=_tool_calls(message),
        refusal=as_text(message.get("refusal")) or None,
        finish_reason=as_text(first.get("finish_reason")) or None,
        usage=(usage := normalise_usage(body.get("usage"))),
        error=error_in(body) or error_in(first),
        service_tier=as_text(body.get("service_tier")) or None,
        estimated_output_tokens=0 if usage else sum(map(_estimate_choice, choices)),
    )


def error_in(body: Document) -> str | None:
    error = body.get("error")
    if not error and "error" in (body.get("object"), body.get("type"), body.get("finish_reason")):
        error = (
            body.get("message") if isinstance(body.get("message"), str) else "the server reported an error"
        )
    if not error:
        return None
    return as_text(error) or as_text(as_dict(error).get("message")) or write_json(error)


def answer_in(message: Document) -> str:
    content = message.get("content")
    return as_text(content) or "".join(as_text(part.get("text")) for part in objects_in(content))


def reasoning_in(message: Document) -> str:
    return as_text(message.get("reasoning")) or as_text(message.get("reasoning_content"))


def tool_calls_json(calls: tuple[ToolCall, ...]) -> str | None:
    """Encode tool calls as the ledger's `texts` table keeps them."""
    return write_json([call._asdict() for call in calls]) if calls else None


def read_tool_calls(stored: object) -> tuple[ToolCall, ...]:
    """Read tool calls from decoded JSON, in the ledger's shape or in a chat message's."""
    return tuple(map(_tool_call, objects_in(stored)))


def _tool_calls(message: Document) -> tuple[ToolCall, ...]:
    return read_tool_calls([*as_list(message.get("tool_calls")), message.get("function_call")])


def _tool_call(call: Document) -> ToolCall:
    spec = as_dict(call.get("function") or call.get("custom")) or call
    arguments = spec.get("arguments", spec.get("input", ""))
    return ToolCall(
        as_text(spec.get("name")), arguments if isinstance(arguments, str) else write_json(arguments)
    )


def _estimate_choice(choice: Document) -> int:
    message = as_dict(choice.get("message"))
    texts = [as_text(choice.get("text")), answer_in(message), reasoning_in(message)]
    return estimate_tokens("".join(texts + [name + arguments for name, arguments in _tool_calls(message)]))


def _read_response(body: Document) -> Reply:
    items = objects_in(body.get("output"))
    messages = [item for item in items if item.get("type") == "message"]
    parts = [part for message in messages for part in objects_in(message.get("content"))]
    calls = read_tool_calls([i for i in items if i.get("type") in ("function_call", "custom_tool_call")])
    answer = "".join(map(answer_in, messages))
    failed = body.get("status") in ("failed", "cancelled")
    return Reply(
        answer=answer,
        tool_calls=calls,
        refusal="".join(as_text(part.get("refusal")) for part in parts) or None,
        finish_reason=_response_finish(body, bool(calls)),
        usage=normalise_usage(body.get("usage")),
        error=error_in(body) or (f"the response {body['status']}" if failed else None),
        service_tier=as_text(body.get("service_tier")) or None,
        estimated_output_tokens=estimate_tokens(answer + "".join(name + text for name, text in calls)),
    )


def _response_finish(body: Document, called_tools: bool) -> str | None:
    if body.get("status") == "incomplete":
        reason = as_dict(body.get("incomplete_details")).get("reason")
        return "content_filter" if reason == "content_filter" else "length"
    if body.get("status") in ("completed", None):
        return "tool_calls" if called_tools else "stop"
    return None
