"""The body that an endpoint is sent: the client's, with as little changed as possible."""

import msgspec

from router.protocols.documents import as_dict
from router.protocols.request import Request
from router.settings.endpoint import Endpoint

END_USER_FIELDS = (
    *("user", "user_id", "safety_identifier", "prompt_cache_key"),
    *("session_id", "metadata", "client_metadata"),
)
"""Where clients say who is asking, in any protocol or vendor's extension. No answer depends on them."""


def adds_usage(request: Request, endpoint: Endpoint) -> bool:
    """Whether the stream will have a usage event that the client did not ask for."""
    return (
        request.streamed
        and request.dialect.usage_on_request
        and endpoint.stream_usage
        and "stream_options" not in endpoint.drop
        and not request.asks_for_usage
    )


def body_for(request: Request, endpoint: Endpoint, *, copy: bool, keep_model: bool = False) -> bytes:
    """Build the body for an endpoint. No client waits for a `copy`, so the provider must not store it."""
    body = dict(request.body)
    if copy:
        for field in END_USER_FIELDS:
            body.pop(field, None)
    if not keep_model:
        body["model"] = endpoint.model
        request.dialect.prepare(body, endpoint, copy=copy)
        body.update(endpoint.body)
        for field in endpoint.drop:
            body.pop(field, None)
    if adds_usage(request, endpoint):
        body["stream_options"] = {**as_dict(body.get("stream_options")), "include_usage": True}
    if copy and body.get("store"):
        body["store"] = False
    if request.raw is not None and body == request.body:
        return request.raw
    # Only a copy's bytes have been searched already. In some scripts that takes longer than encoding them.
    return request.encode_variant(body) if copy else msgspec.json.encode(body)
