"""The protocols that the router meters. Each has a file for its requests and a file for its replies."""

from router.protocols.dialects.chat import ChatDialect
from router.protocols.dialects.completions import CompletionsDialect
from router.protocols.dialects.dialect import Dialect
from router.protocols.dialects.messages import MessagesDialect
from router.protocols.dialects.responses import ResponsesDialect
from router.protocols.documents import Document, as_dict
from router.protocols.reply import Reply
from router.settings.endpoint import Api

CHAT, MESSAGES = ChatDialect(), MessagesDialect()
DIALECTS: dict[Api, Dialect] = {
    each.api: each for each in (CHAT, CompletionsDialect(), ResponsesDialect(), MESSAGES)
}


def read_reply(api: Api, document: object) -> Reply:
    """Read a whole reply from decoded JSON. One that has the wrong shape gets an `error`."""
    return DIALECTS[api].read_reply(as_dict(document))


def dialect_of_reply(document: Document) -> Dialect | None:
    """Tell a whole reply's protocol from its shape. A gateway may log it in another than the request's."""
    if "choices" in document:
        return CHAT
    if isinstance(document.get("output"), list):
        return DIALECTS["responses"]
    marked = document.get("type") in ("message", "error") or "stop_reason" in document
    return MESSAGES if marked and (isinstance(document.get("content"), list) or "error" in document) else None


def read_logged_reply(api: Api, document: object) -> Reply:
    """Read a reply from a log, by its own shape or else by the protocol of its request."""
    return (dialect_of_reply(as_dict(document)) or DIALECTS[api]).read_reply(as_dict(document))


def dialect_of_client(path: str, headers: dict[bytes, bytes]) -> Dialect:
    """Tell whose SDK sent a request to any route, metered or not: Anthropic's or OpenAI's."""
    route = path.removeprefix("/v1")
    if route.startswith(MESSAGES.path):
        return MESSAGES
    own_route = any(route.endswith(each.path) for each in DIALECTS.values() if each is not MESSAGES)
    return MESSAGES if b"anthropic-version" in headers and not own_route else CHAT
