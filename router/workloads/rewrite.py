"""The few changes that a replay or a sweep makes to a workload's request."""

from collections.abc import Sequence

from router.protocols.documents import Document
from router.protocols.request import Request


def streamed(request: Request, stream: bool) -> Request:
    """Switch streaming on or off. `stream_options` is dropped, because servers refuse it without a stream."""
    body = {key: value for key, value in request.body.items() if key not in ("stream", "stream_options")}
    return Request(request.api, {**body, "stream": True} if stream else body)


def with_answers(request: Request, answers: Sequence[str]) -> Request:
    """Put an answer after each of the user's turns but the last."""
    messages: list[Document] = []
    unused = list(reversed(answers))
    for message in request.body["messages"]:
        messages.append(message)
        if message["role"] == "user" and unused:
            messages.append({"role": "assistant", "content": unused.pop()})
    return request.with_body({**request.body, "messages": messages})


def with_opening(request: Request, text: str) -> Request:
    """Start the prompt with this text, so that it shares no cached prefix with one that starts otherwise."""
    return request.with_body(request.dialect.with_opening(request.body, text))


def with_output_length(request: Request, tokens: int, *, exactly: bool) -> Request:
    """Set the output limit. `exactly` makes vLLM, SGLang and llama.cpp keep generating until they reach
    it."""
    limit = request.dialect.limit_fields[-1]
    body = {key: value for key, value in request.body.items() if key not in request.dialect.limit_fields}
    return Request(request.api, body | {limit: tokens} | ({"ignore_eos": True} if exactly else {}))
