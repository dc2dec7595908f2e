"""A reply in OpenAI's shapes: whole, or as the events of a stream."""

import time
import uuid
from typing import Any

import msgspec

from router.emulator.answers.answer import EmulatedAnswer
from router.emulator.pacing.generation import Generation
from router.protocols.request import Request


class ReplyWriter:
    def __init__(self, model: str, request: Request, answer: EmulatedAnswer, generation: Generation) -> None:
        self._answer, self._generation = answer, generation
        self._chat, self._with_usage = request.api == "chat", request.asks_for_usage
        identifier = f"{'chatcmpl' if self._chat else 'cmpl'}-{uuid.uuid4().hex}"
        self._head = {"id": identifier, "created": int(time.time()), "model": model}

    def whole(self) -> bytes:
        text = self._answer.text
        message = {"role": "assistant", "content": text, **self._tool_calls()}
        choice = _choice({"message": message} if self._chat else {"text": text}, self._answer.finish_reason)
        kind = "chat.completion" if self._chat else "text_completion"
        return msgspec.json.encode(
            {**self._head, "object": kind, "choices": [choice], "usage": self._usage()}
        )

    def events(self, start: int, end: int) -> bytes:
        """The event that carries these tokens. After the last token come those that end the stream."""
        text, last = self._answer.span(start, end), end == self._answer.tokens
        delta: dict[str, Any] = {"content": text}
        if start == 0:
            delta["role"] = "assistant"
        if last:
            delta |= self._tool_calls()
        content = {"delta": delta} if self._chat else {"text": text}
        event = self._event(choices=[_choice(content, self._answer.finish_reason if last else None)])
        if not last:
            return event
        usage = self._event(choices=[], usage=self._usage()) if self._with_usage else b""
        return event + usage + b"data: [DONE]\n\n"

    def _tool_calls(self) -> dict[str, object]:
        calls = [
            {"index": index, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": call._asdict()}
            for index, call in enumerate(self._answer.tool_calls)
        ]
        return {"tool_calls": calls} if calls else {}

    def _event(self, **fields: object) -> bytes:
        kind = "chat.completion.chunk" if self._chat else "text_completion"
        return b"data: %b\n\n" % msgspec.json.encode({**self._head, "object": kind, **fields})

    def _usage(self) -> dict[str, object]:
        generation = self._generation
        return {
            "prompt_tokens": generation.input_tokens,
            "completion_tokens": generation.output_tokens,
            "total_tokens": generation.input_tokens + generation.output_tokens,
            "prompt_tokens_details": {"cached_tokens": generation.cached_tokens},
        }


def _choice(content: dict[str, Any], finish_reason: str | None) -> dict[str, Any]:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}
