"""Write an emulated reply in each protocol's shape: whole, or as the events of a stream."""

import time
import uuid
from abc import ABC, abstractmethod

import msgspec

from router.emulator.answers.answer import EmulatedAnswer
from router.emulator.pacing.generation import Generation
from router.protocols.dialects import CHAT, MESSAGES
from router.protocols.dialects.messages_replies import FINISH_REASONS
from router.protocols.documents import Document, object_in
from router.protocols.request import Request

_STOP_REASONS = {word: reason for reason, word in reversed(FINISH_REASONS.items())}


class ReplyWriter(ABC):
    id_prefix: str

    def __init__(self, model: str, request: Request, answer: EmulatedAnswer, generation: Generation) -> None:
        self._request, self._answer, self._generation = request, answer, generation
        self._head: Document = {"id": f"{self.id_prefix}{uuid.uuid4().hex}", "model": model}
        self._created = int(time.time())

    @abstractmethod
    def whole(self) -> bytes: ...

    @abstractmethod
    def events(self, start: int, end: int) -> bytes:
        """Return the event that carries these tokens, with any that open or end the stream."""


class ChatWriter(ReplyWriter):
    id_prefix, whole_kind, event_kind = "chatcmpl-", "chat.completion", "chat.completion.chunk"

    def whole(self) -> bytes:
        choice = self._choice("message", self._answer.text, first=True, last=True)
        return msgspec.json.encode(self._document(self.whole_kind, choices=[choice], usage=self._usage()))

    def events(self, start: int, end: int) -> bytes:
        last = end == self._answer.tokens
        choice = self._choice("delta", self._answer.span(start, end), first=start == 0, last=last)
        events = CHAT.event(self._document(self.event_kind, choices=[choice]))
        if last and self._request.asks_for_usage:
            events += CHAT.event(self._document(self.event_kind, choices=[], usage=self._usage()))
        return events + b"data: [DONE]\n\n" if last else events

    def _choice(self, field: str, text: str, *, first: bool, last: bool) -> Document:
        content = self._content(field, text, first=first, last=last)
        finish_reason = self._answer.finish_reason if last else None
        return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}

    def _content(self, field: str, text: str, *, first: bool, last: bool) -> Document:
        message: Document = {"role": "assistant", "content": text} if first else {"content": text}
        if last and self._answer.tool_calls:
            message["tool_calls"] = [
                {
                    "index": at,
                    "id": f"call_{uuid.uuid4().hex}",
                    "type": "function",
                    "function": call._asdict(),
                }
                for at, call in enumerate(self._answer.tool_calls)
            ]
        return {field: message}

    def _document(self, kind: str, **fields: object) -> Document:
        return {**self._head, "created": self._created, "object": kind, **fields}

    def _usage(self) -> Document:
        generation = self._generation
        return {
            "prompt_tokens": generation.input_tokens,
            "completion_tokens": generation.output_tokens,
            "total_tokens": generation.input_tokens + generation.output_tokens,
            "prompt_tokens_details": {"cached_tokens": generation.cached_tokens},
        }


class CompletionWriter(ChatWriter):
    id_prefix, whole_kind, event_kind = "cmpl-", "text_completion", "text_completion"

    def _content(self, field: str, text: str, *, first: bool, last: bool) -> Document:
        return {"text": text}


class MessageWriter(ReplyWriter):
    id_prefix = "msg_"

    def whole(self) -> bytes:
        content = [{"type": "text", "text": self._answer.text}] if self._answer.text else []
        content += [
            _tool_use(name, object_in(arguments.encode())) for name, arguments in self._answer.tool_calls
        ]
        return msgspec.json.encode(self._message(content, self._generation.output_tokens) | self._ending())

    def events(self, start: int, end: int) -> bytes:
        events: list[Document] = []
        if start == 0:
            events.append({"type": "message_start", "message": self._message([], 1)})
            events.append(_block("start", 0, content_block={"type": "text", "text": ""}))
        events.append(_block("delta", 0, delta={"type": "text_delta", "text": self._answer.span(start, end)}))
        if end == self._answer.tokens:
            events.append(_block("stop", 0))
            for index, (name, arguments) in enumerate(self._answer.tool_calls, 1):
                events.append(_block("start", index, content_block=_tool_use(name, {})))
                events.append(
                    _block("delta", index, delta={"type": "input_json_delta", "partial_json": arguments})
                )
                events.append(_block("stop", index))
            usage = {"output_tokens": self._generation.output_tokens}
            events += [
                {"type": "message_delta", "delta": self._ending(), "usage": usage},
                {"type": "message_stop"},
            ]
        return b"".join(map(MESSAGES.event, events))

    def _message(self, content: list[Document], output_tokens: int) -> Document:
        cached = self._generation.cached_tokens
        usage = {
            "input_tokens": self._generation.input_tokens - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": output_tokens,
        }
        fields = {"type": "message", "role": "assistant", "content": content, "usage": usage}
        return self._head | fields | {"stop_reason": None, "stop_sequence": None}

    def _ending(self) -> Document:
        reason = "tool_calls" if self._answer.tool_calls else self._answer.finish_reason
        return {"stop_reason": _STOP_REASONS.get(reason, "end_turn"), "stop_sequence": None}


def _block(stage: str, index: int, **fields: object) -> Document:
    return {"type": f"content_block_{stage}", "index": index, **fields}


def _tool_use(name: str, arguments: Document) -> Document:
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": arguments}
