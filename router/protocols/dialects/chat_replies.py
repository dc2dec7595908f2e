"""Replies of chat completions and completions, whole and streamed."""

import re
from dataclasses import dataclass, field

from router.protocols.dialects.dialect import Deltas, SkimMarks, Token
from router.protocols.documents import Document, as_count, as_dict, as_list, as_text, objects_in
from router.protocols.reply import Reply, ToolCall, error_in, read_tool_calls
from router.protocols.usage import estimate_tokens, find_usage, normalise_usage, read_usage

SKIM = SkimMarks(
    re.compile(
        rb'"(?:usage(?:Metadata|_metadata)?"\s*:\s*\{|finish_reason"\s*:\s*"[^"]|error"|amazon-bedrock-)'
    ),
    b"data:",
)
_PLAIN_EVENT = frozenset(
    (
        "id",
        "object",
        "created",
        "model",
        "choices",
        "usage",
        "service_tier",
        "system_fingerprint",
        "obfuscation",
    )
)
_REASONING_PARTS = ("thinking", "reasoning")


def read_choices(body: Document) -> Reply:
    choices, usage = objects_in(body.get("choices")), read_usage(body)
    if not choices:
        return Reply(error=error_in(body) or "the reply holds no answer", usage=usage)
    first = next((choice for choice in choices if not choice.get("index")), choices[0])
    message = as_dict(first.get("message"))
    return Reply(
        answer=_answer_in(message) or as_text(first.get("text")),
        tool_calls=read_tool_calls(_calls_in(message)),
        refusal=as_text(message.get("refusal")) or None,
        finish_reason=as_text(first.get("finish_reason")) or None,
        usage=usage,
        error=error_in(body) or error_in(first),
        service_tier=as_text(body.get("service_tier")) or None,
        estimated_output_tokens=0 if usage else sum(map(_estimate_choice, choices)),
    )


def reasoning_in(message: Document) -> str:
    """Read a message's reasoning from its own field or, as Mistral sends it, from parts of the content."""
    if reasoning := as_text(message.get("reasoning")) or as_text(message.get("reasoning_content")):
        return reasoning
    parts = (part for part in objects_in(message.get("content")) if part.get("type") in _REASONING_PARTS)
    return "".join(_text_of(part.get(part["type"]) or part.get("text")) for part in parts)


def _answer_in(message: Document) -> str:
    """Read a message's text. A spoken reply's transcript is its answer."""
    return _text_of(message.get("content")) or as_text(as_dict(message.get("audio")).get("transcript"))


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    parts = (part for part in objects_in(content) if part.get("type") not in _REASONING_PARTS)
    return "".join(as_text(part.get("text")) for part in parts)


def _calls_in(message: Document) -> list[Document]:
    if "tool_calls" not in message and "function_call" not in message:
        return []
    return objects_in([*as_list(message.get("tool_calls")), message.get("function_call")])


def _estimate_choice(choice: Document) -> int:
    message = as_dict(choice.get("message"))
    calls = [name + arguments for name, arguments in read_tool_calls(_calls_in(message))]
    return estimate_tokens(
        "".join([as_text(choice.get("text")), _answer_in(message), reasoning_in(message), *calls])
    )


@dataclass(slots=True)
class _StreamedCall:
    index: int
    call_id: str
    names: list[str] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)


class ChoiceDeltas(Deltas):
    def __init__(self, choices: int) -> None:
        super().__init__()
        self._choices = choices
        self._finish_reasons: dict[int, str] = {}
        self._refusal: list[str] = []
        self._calls: list[_StreamedCall] = []
        self._call_at: dict[int, _StreamedCall] = {}
        self._usage: Document | None = None
        self._service_tier: object = None

    def add(self, event: Document) -> Token:
        match event:
            # Nearly every event is one more piece of the first answer, and nothing else.
            case {
                "choices": [
                    {"index": 0, "finish_reason": None, "delta": {"content": str(text)} as delta} as choice
                ]
            } if (
                text
                and len(delta) == 1
                and self._answer.tell()
                and event.keys() <= _PLAIN_EVENT
                and not (event.get("usage") or choice.get("usage"))
            ):
                self._answer.write(text)
                self.generated.write(text)
                return Token.ANSWER
        self.error = self.error or error_in(event)
        self._usage = find_usage(event) or self._usage
        self._service_tier = event.get("service_tier") or self._service_tier
        return max(map(self._add_choice, objects_in(event.get("choices"))), default=Token.NONE)

    def _add_choice(self, choice: Document) -> Token:
        index, delta = as_count(choice.get("index")) or 0, as_dict(choice.get("delta"))
        if reason := as_text(choice.get("finish_reason")):
            self.error = self.error or error_in(choice)
            self._finish_reasons[index] = reason
            self.ended = len(self._finish_reasons) >= self._choices
        answer, refusal = _answer_in(delta) or as_text(choice.get("text")), as_text(delta.get("refusal"))
        fragments = _calls_in(delta)
        called = "".join([self._add_call(fragment, keep=index == 0) for fragment in fragments])
        if index == 0:
            self._answer.write(answer)
            if refusal:
                self._refusal.append(refusal)
        reasoning = reasoning_in(delta)
        self.generated.write(answer + refusal + called + reasoning)
        if answer or refusal or fragments or as_dict(delta.get("audio")).get("data"):
            return Token.ANSWER
        return Token.REASONING if reasoning else Token.NONE

    def _add_call(self, fragment: Document, *, keep: bool) -> str:
        spec = as_dict(fragment.get("function") or fragment.get("custom")) or fragment
        name, arguments = as_text(spec.get("name")), as_text(spec.get("arguments") or spec.get("input"))
        if keep:
            call = self._call_for(fragment, named=bool(name), continued=bool(arguments and not name))
            if name and call.names != [name]:
                call.names.append(name)
            call.pieces.append(arguments)
        return name + arguments

    def _call_for(self, fragment: Document, *, named: bool, continued: bool) -> _StreamedCall:
        index, call_id = as_count(fragment.get("index")), as_text(fragment.get("id"))
        if index is None:
            # Gemini and the older `function_call` give calls no index, so a name starts a new one.
            index = len(self._calls) if named or not self._calls else self._calls[-1].index
        call = self._call_at.get(index)
        # Some servers give every call the same index. Others give each piece of one call a new id.
        if call is None or (call_id and call.call_id not in ("", call_id) and not continued):
            call = self._call_at[index] = _StreamedCall(index, call_id)
            self._calls.append(call)
        return call

    def reply(self) -> Reply:
        calls = sorted(self._calls, key=lambda call: call.index)
        return Reply(
            answer=self._answer.getvalue(),
            tool_calls=tuple(ToolCall("".join(call.names), "".join(call.pieces)) for call in calls),
            refusal="".join(self._refusal) or None,
            finish_reason=self._finish_reasons.get(0),
            usage=normalise_usage(self._usage),
            error=self.error,
            service_tier=as_text(self._service_tier) or None,
        )
