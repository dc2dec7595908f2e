"""Put a request into a protocol that an endpoint speaks, and its reply back into the client's terms."""

from contextlib import suppress
from dataclasses import replace

from router.protocols.conversation import FREE_TEXT_ARGUMENT, UntranslatableError
from router.protocols.dialects import DIALECTS
from router.protocols.documents import object_in
from router.protocols.reply import Reply, ToolCall
from router.protocols.request import Request
from router.settings.endpoint import Api, Endpoint


def copy_protocol(request: Request, endpoint: Endpoint, *, baseline: bool) -> Api:
    """Choose the protocol in which an endpoint is sent a call that no client waits for."""
    spoken = endpoint.spoken_protocols
    if (
        request.api in spoken
        or not request.dialect.translatable
        or (baseline and endpoint.serves(request.api))
    ):
        return request.api
    return "messages" if "messages" in spoken and "chat" not in spoken else "chat"


def copy_for(request: Request, endpoint: Endpoint, *, baseline: bool) -> Request:
    """Return the request as this endpoint can read it. This reads the whole conversation."""
    api = copy_protocol(request, endpoint, baseline=baseline)
    if api != request.api:
        # Sent as it is, the request is refused, and the ledger shows the endpoint's own reason.
        with suppress(UntranslatableError):
            return translated(request, api, endpoint.provider)
    body = request.body if baseline else request.dialect.portable(request.body)
    return request if body is request.body else request.with_body(body)


def translated(request: Request, api: Api, provider: str | None = None) -> Request:
    """Write the request in another protocol, or raise UntranslatableError."""
    free_text = tuple(tool.name for tool in request.tools if tool.free_text)
    copy = Request(api, DIALECTS[api].write(request.conversation, provider), free_text_tools=free_text)
    copy.unmirrorable = None  # A Conversation has no place for hosted tools or a provider's state.
    return copy


def in_clients_terms(reply: Reply, sent: Request) -> Reply:
    """Undo what translation did to the tools, so that every arm's calls are graded alike."""
    if not sent.free_text_tools:
        return reply
    calls = (_unwrapped(call) if call.name in sent.free_text_tools else call for call in reply.tool_calls)
    return replace(reply, tool_calls=tuple(calls))


def _unwrapped(call: ToolCall) -> ToolCall:
    text = object_in(call.arguments.encode(errors="replace")).get(FREE_TEXT_ARGUMENT)
    return ToolCall(call.name, text) if isinstance(text, str) else call
