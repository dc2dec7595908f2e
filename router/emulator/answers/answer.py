"""The text of a reply, and its length in tokens."""

from dataclasses import dataclass, replace
from typing import Protocol

from router.emulator.request import EmulatedRequest
from router.protocols.reply import ToolCall
from router.protocols.request import Request
from router.protocols.usage import estimate_tokens

_FILLER_TOKEN = " the"


@dataclass(frozen=True)
class EmulatedAnswer:
    text: str
    tokens: int
    finish_reason: str = "stop"
    tool_calls: tuple[ToolCall, ...] = ()
    reported_input_tokens: int | None = None
    """Set where a real server counted both the prompt and this answer."""

    def span(self, start: int, end: int) -> str:
        """The text of these tokens. There is no tokenizer, so each is an equal share of the characters."""
        size = len(self.text)
        return self.text[-(-size * start // self.tokens) : -(-size * end // self.tokens)]

    def fitted(self, emulated: EmulatedRequest, room_tokens: int) -> "EmulatedAnswer":
        """Return the answer cut or padded to the length that the request allows."""
        most = emulated.request.max_output_tokens or room_tokens
        least = most if emulated.ignore_eos else min(most, emulated.min_tokens)
        if self.tokens > most:
            return replace(self, text=self.span(0, most), tokens=most, finish_reason="length", tool_calls=())
        if self.tokens < least:
            text = self.text + _FILLER_TOKEN * (least - self.tokens)
            return replace(self, text=text, tokens=least, finish_reason="length" if least == most else "stop")
        return self


def answer_of(text: str) -> EmulatedAnswer:
    """Wrap a text as an answer. Even an empty one takes a token, which ends it."""
    return EmulatedAnswer(text, max(1, estimate_tokens(text)))


def filler(tokens: int, finish_reason: str) -> EmulatedAnswer:
    return EmulatedAnswer(_FILLER_TOKEN * tokens, tokens, finish_reason)


class Source(Protocol):
    async def answer(self, request: Request) -> EmulatedAnswer: ...
