"""A client's request, checked as strictly as an inference engine would."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from router.protocols.dialects.dialect import PREWARM
from router.protocols.documents import MalformedError
from router.protocols.refusal import RefusalError
from router.protocols.request import Request, parse_request
from router.settings.endpoint import Api

_Limit = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]


class _StrictMessage(msgspec.Struct):
    role: str
    content: str | list[dict[str, object]] | None = None


class _Fields(msgspec.Struct):
    model: str | None = None
    messages: list[_StrictMessage] | None = None
    prompt: str | list[int | str] | None = None
    stream: bool | None = None
    n: _Limit | None = None
    max_tokens: _Limit | None = None
    max_completion_tokens: _Limit | None = None
    min_tokens: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None
    ignore_eos: bool | None = None


@dataclass(frozen=True)
class EmulatedRequest:
    request: Request
    min_tokens: int
    ignore_eos: bool

    @property
    def prefix_text(self) -> str:
        """What a prefix cache compares: the prompt in the order in which the model reads it."""
        if isinstance(prompt := self.request.body.get("prompt"), list):
            return "".join(f"{token:>7}" for token in prompt)
        turns = "".join(f"<{role}>{text}" for role, text in self.request.messages)
        return f"{self.request.body.get('tools') or ''}{turns}"


def parse_strictly(api: Api, raw: bytes) -> EmulatedRequest:
    try:
        request = parse_request(api, raw)
        is_valid = request.dialect.takes_limit_of_zero or request.body.get("max_tokens") != 0
        if request.unmirrorable == PREWARM and is_valid:
            request = request.with_body({**request.body, "max_tokens": 1})
        fields = msgspec.convert(request.body, _Fields)
    except (MalformedError, msgspec.ValidationError) as error:
        raise _invalid(str(error)) from None
    if not request.body.get(needed := request.dialect.prompt_fields[0]):
        raise _invalid(f"`{needed}` is missing or empty.")
    batched = isinstance(fields.prompt, list) and sum(isinstance(each, str) for each in fields.prompt) > 1
    if request.choices > 1 or batched:
        raise _invalid("The emulator writes one choice for one prompt. Send a request for each.")
    min_tokens, limit = fields.min_tokens or 0, request.max_output_tokens
    if limit and min_tokens > limit:
        raise _invalid(f"`min_tokens` is {min_tokens}, over the output limit of {limit}.")
    return EmulatedRequest(request, min_tokens, bool(fields.ignore_eos))


def _invalid(message: str) -> RefusalError:
    return RefusalError(400, "invalid_request", message)
