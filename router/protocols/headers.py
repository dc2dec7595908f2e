"""Which headers cross the router, in either direction. Names are in lower case."""

from collections.abc import Iterable

Headers = list[tuple[bytes, bytes]]

EMULATED = b"x-breakeven-emulated"
USAGE = b"x-breakeven-usage"
CREDENTIALS = frozenset((b"authorization", b"api-key", b"x-api-key", b"x-goog-api-key"))

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade content-length".split()
)
_NOT_TO_ENDPOINTS = _HOP_BY_HOP | CREDENTIALS | {b"host", b"accept-encoding", b"expect", b"cookie"}
_NAMING = (b"x-breakeven-task", b"x-breakeven-endpoint", b"x-breakeven-route")
_NOT_TO_CLIENTS = _HOP_BY_HOP | {b"alt-svc", *_NAMING}


def towards_endpoint(headers: Headers) -> Headers:
    return [pair for pair in _without(headers, _NOT_TO_ENDPOINTS) if not pair[0].startswith(b"x-breakeven-")]


def towards_client(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return _without([(name.lower(), value) for name, value in headers], _NOT_TO_CLIENTS)


def _without(headers: Headers, unwanted: frozenset[bytes]) -> Headers:
    for name, value in headers:
        if name == b"connection" and value != b"keep-alive":
            unwanted = unwanted.union(each.strip() for each in value.lower().split(b","))
    return [pair for pair in headers if pair[0] not in unwanted]


def naming(task_id: str, endpoint: str, reason: str) -> Headers:
    """Build the response headers that name the task, the endpoint and the reason for the route."""
    return list(zip(_NAMING, (task_id.encode(), endpoint.encode(), reason.encode()), strict=True))
