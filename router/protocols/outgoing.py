"""The body that an endpoint is sent: the client's, with as little changed as possible."""

import msgspec

from router.protocols.documents import Document, as_dict
from router.protocols.mirroring import is_stored
from router.protocols.request import Request
from router.settings.endpoint import Endpoint

_LIMIT_NAMES = ("max_completion_tokens", "max_tokens")


def adds_usage(request: Request, endpoint: Endpoint) -> bool:
    """Whether the stream will have a usage event that the client did not ask for."""
    return (
        request.streamed
        and request.api != "responses"
        and endpoint.stream_usage
        and "stream_options" not in endpoint.drop
        and not request.asks_for_usage
    )


def body_for(request: Request, endpoint: Endpoint, *, copy: bool, keep_model: bool = False) -> bytes:
    """Build the body for an endpoint. No client waits for a `copy`, so the provider must not store it."""
    body = dict(request.body)
    if not keep_model:
        body["model"] = endpoint.model
        _rename_limit(body, endpoint.max_tokens_field if request.api == "chat" else None)
        body.update(endpoint.body)
        for field in endpoint.drop:
            body.pop(field, None)
    if adds_usage(request, endpoint):
        body["stream_options"] = {**as_dict(body.get("stream_options")), "include_usage": True}
    if copy and is_stored(request.api, body):
        body["store"] = False
        # OpenAI refuses metadata on a chat that is not stored.
        body.pop("metadata", None)
    return request.raw if request.raw is not None and body == request.body else msgspec.json.encode(body)


def _rename_limit(body: Document, wanted: str | None) -> None:
    if wanted is None:
        return
    limits = [limit for name in _LIMIT_NAMES if (limit := body.pop(name, None)) is not None]
    if limits:
        body[wanted] = limits[0]
