"""Put a reply together from a stream's decoded events."""

from dataclasses import replace
from enum import IntEnum
from io import StringIO

from router.protocols.documents import Document, as_count, as_dict, as_list, as_text, objects_in
from router.protocols.reply import Reply, ToolCall, answer_in, error_in, read_reply, reasoning_in
from router.protocols.usage import normalise_usage

RESPONSE_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class Token(IntEnum):
    """What an event carried."""

    NONE = 0
    REASONING = 1
    ANSWER = 2


class Deltas:
    """Accumulates the events of one stream into a reply."""

    def __init__(self) -> None:
        self.ended = False
        """The server said that the answer is whole."""
        self.error: str | None = None
        self.generated = StringIO()
        """Every choice's text, reasoning and tool arguments."""
        self._answer = StringIO()

    def add(self, event: Document) -> Token:
        raise NotImplementedError

    def reply(self) -> Reply:
        raise NotImplementedError


class ChoiceDeltas(Deltas):
    """Accumulates a stream of chat completions or completions."""

    def __init__(self, choices: int) -> None:
        super().__init__()
        self._choices = choices
        self._finish_reasons: dict[int, str] = {}
        self._refusal: list[str] = []
        self._calls: dict[int, tuple[list[str], list[str]]] = {}
        self._usage: object = None
        self._service_tier: object = None

    def add(self, event: Document) -> Token:
        match event:
            # Nearly every event is one more piece of the first answer, and nothing else.
            case {
                "choices": [{"index": 0, "finish_reason": None, "delta": {"content": str(text)} as delta}]
            } if (
                text
                and len(delta) == 1
                and not event.get("usage")
                and "error" not in event
                and self._answer.tell()
            ):
                self._answer.write(text)
                self.generated.write(text)
                return Token.ANSWER
        self.error = self.error or error_in(event)
        self._usage = event.get("usage") or self._usage
        self._service_tier = event.get("service_tier") or self._service_tier
        return max(map(self._add_choice, objects_in(event.get("choices"))), default=Token.NONE)

    def _add_choice(self, choice: Document) -> Token:
        index, delta = as_count(choice.get("index")) or 0, as_dict(choice.get("delta"))
        if reason := as_text(choice.get("finish_reason")):
            self.error = self.error or error_in(choice)
            self._finish_reasons[index] = reason
            self.ended = len(self._finish_reasons) >= self._choices
        answer, refusal = answer_in(delta) or as_text(choice.get("text")), as_text(delta.get("refusal"))
        fragments = objects_in([*as_list(delta.get("tool_calls")), delta.get("function_call")])
        called = "".join([self._add_call(fragment, keep=index == 0) for fragment in fragments])
        if index == 0:
            self._answer.write(answer)
            if refusal:
                self._refusal.append(refusal)
        reasoning = reasoning_in(delta)
        self.generated.write(answer + refusal + called + reasoning)
        if answer or refusal or fragments:
            return Token.ANSWER
        return Token.REASONING if reasoning else Token.NONE

    def _add_call(self, fragment: Document, *, keep: bool) -> str:
        spec = as_dict(fragment.get("function") or fragment.get("custom")) or fragment
        name, arguments = as_text(spec.get("name")), as_text(spec.get("arguments") or spec.get("input"))
        if keep:
            index = as_count(fragment.get("index"))
            if index is None:
                # Gemini and the older `function_call` give calls no index, so a name starts a new one.
                index = len(self._calls) if name else max(self._calls, default=0)
            names, pieces = self._calls.setdefault(index, ([], []))
            if names != [name]:
                names.extend(filter(None, [name]))
            pieces.extend(filter(None, [arguments]))
        return name + arguments

    def reply(self) -> Reply:
        calls = (self._calls[index] for index in sorted(self._calls))
        return Reply(
            answer=self._answer.getvalue(),
            tool_calls=tuple(ToolCall("".join(names), "".join(pieces)) for names, pieces in calls),
            refusal="".join(self._refusal) or None,
            finish_reason=self._finish_reasons.get(0),
            usage=normalise_usage(self._usage),
            error=self.error,
            service_tier=as_text(self._service_tier) or None,
        )


class ResponseDeltas(Deltas):
    """Accumulates a Responses stream, whose last event repeats the whole reply."""

    def __init__(self) -> None:
        super().__init__()
        self._final = Reply()

    def add(self, event: Document) -> Token:
        kind = as_text(event.get("type"))
        self.error = self.error or error_in(event)
        if kind in RESPONSE_ENDINGS:
            status = kind.removeprefix("response.")
            self._final = read_reply("responses", {**as_dict(event.get("response")), "status": status})
            self.ended, self.error = True, self.error or self._final.error
        text = as_text(event.get("delta")) if kind.endswith(".delta") else ""
        if not text:
            return Token.NONE
        self.generated.write(text)
        if kind == "response.output_text.delta":
            self._answer.write(text)
        return Token.REASONING if "reasoning" in kind else Token.ANSWER

    def reply(self) -> Reply:
        return replace(self._final, answer=self._final.answer or self._answer.getvalue(), error=self.error)
