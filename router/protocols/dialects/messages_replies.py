"""Replies of Anthropic's Messages API, whole and streamed."""

import re

from router.protocols.dialects.dialect import Deltas, SkimMarks, Token
from router.protocols.documents import Document, as_count, as_dict, as_text, objects_in
from router.protocols.reply import Reply, ToolCall, error_in, read_tool_call, read_tool_calls
from router.protocols.usage import estimate_tokens, normalise_usage

SKIM = SkimMarks(re.compile(rb'"(?:message_(?:start|delta|stop)|error)"'), b'content_block_delta"')
FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
"""Chat's word for each stop reason. Others, such as `pause_turn`, are recorded as they are."""


def read_message(body: Document) -> Reply:
    usage = as_dict(body.get("usage"))
    if not isinstance(body.get("content"), list):
        return Reply(error=error_in(body) or "the reply holds no answer", usage=normalise_usage(usage))
    blocks = objects_in(body["content"])
    answer = "".join(as_text(block.get("text")) for block in blocks if block.get("type") == "text")
    calls = read_tool_calls([block for block in blocks if block.get("type") == "tool_use"])
    unseen = [as_text(block.get("thinking")) for block in blocks] + [name + text for name, text in calls]
    return Reply(
        answer=answer,
        tool_calls=calls,
        finish_reason=_finish_reason(body),
        usage=normalise_usage(usage),
        error=error_in(body),
        service_tier=as_text(usage.get("service_tier")) or None,
        estimated_output_tokens=estimate_tokens(answer + "".join(unseen)),
    )


def _finish_reason(fields: Document) -> str | None:
    reason = as_text(fields.get("stop_reason"))
    return FINISH_REASONS.get(reason, reason) or None


class MessageDeltas(Deltas):
    def __init__(self) -> None:
        super().__init__()
        self.output_counted = False
        self._usage: Document = {}
        self._finish_reason: str | None = None
        self._calls: dict[int | None, tuple[ToolCall, list[str]]] = {}

    def add(self, event: Document) -> Token:
        # Nearly every event is one more piece of text.
        if (
            isinstance(delta := event.get("delta"), dict)
            and isinstance(text := delta.get("text"), str)
            and text
        ):
            self._answer.write(text)
            self.generated.write(text)
            return Token.ANSWER
        match event.get("type"):
            case "content_block_delta":
                return self._add_output(as_dict(event.get("delta")), as_count(event.get("index")))
            case "content_block_start":
                return self._start_block(as_dict(event.get("content_block")), as_count(event.get("index")))
            case "message_start":
                self._overlay(as_dict(as_dict(event.get("message")).get("usage")))
            case "message_delta":
                self._overlay(usage := as_dict(event.get("usage")))
                self.output_counted |= usage.get("output_tokens") is not None
                self._finish_reason = _finish_reason(as_dict(event.get("delta"))) or self._finish_reason
                self.ended |= self._finish_reason is not None
            case "message_stop":
                self.ended = True
            case _:
                self.error = self.error or error_in(event)
        return Token.NONE

    def _overlay(self, usage: Document) -> None:
        """Take in running totals, which replace earlier ones. No total falls, so a later 0 is a default."""
        self._usage |= {
            name: value
            for name, value in usage.items()
            if value or (value is not None and name not in self._usage)
        }

    def _start_block(self, block: Document, index: int | None) -> Token:
        kind = block.get("type")
        if kind == "tool_use":
            self._calls[index] = (call := read_tool_call(block), [])
            self.generated.write(call.name)
            return Token.ANSWER
        # Thinking may be hidden, in which case the start of its block is the only sign of it.
        if kind in ("thinking", "redacted_thinking", "server_tool_use"):
            return Token.REASONING
        return self._add_output(block, index)

    def _add_output(self, delta: Document, index: int | None) -> Token:
        if text := as_text(delta.get("text")):
            self._answer.write(text)
        elif (text := as_text(delta.get("partial_json"))) and index in self._calls:
            self._calls[index][1].append(text)
        else:
            text = text or as_text(delta.get("thinking"))
            return Token.REASONING if self.generated.write(text) else Token.NONE
        self.generated.write(text)
        return Token.ANSWER

    def reply(self) -> Reply:
        calls = (
            ToolCall(call.name, "".join(pieces) or call.arguments) for call, pieces in self._calls.values()
        )
        return Reply(
            answer=self._answer.getvalue(),
            tool_calls=tuple(calls),
            finish_reason=self._finish_reason,
            usage=normalise_usage({"output_tokens": 0} | self._usage),
            error=self.error,
            service_tier=as_text(self._usage.get("service_tier")) or None,
        )
