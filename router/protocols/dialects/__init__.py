"""The protocols that the router meters. Each has a file for its requests and a file for its replies."""

from router.protocols.dialects.chat import ChatDialect
from router.protocols.dialects.completions import CompletionsDialect
from router.protocols.dialects.dialect import Dialect
from router.protocols.dialects.messages import MessagesDialect
from router.protocols.dialects.responses import ResponsesDialect
from router.protocols.documents import as_dict
from router.protocols.reply import Reply
from router.settings.endpoint import Api

CHAT, MESSAGES = ChatDialect(), MessagesDialect()
DIALECTS: dict[Api, Dialect] = {
    each.api: each for each in (CHAT, CompletionsDialect(), ResponsesDialect(), MESSAGES)
}


def read_reply(api: Api, document: object) -> Reply:
    """Read a whole reply from decoded JSON. One that has the wrong shape gets an `error`."""
    return DIALECTS[api].read_reply(as_dict(document))


def dialect_of_client(path: str, headers: dict[bytes, bytes]) -> Dialect:
    """Tell whose SDK sent a request to any route, metered or not: Anthropic's or OpenAI's."""
    route = path.removeprefix("/v1")
    return MESSAGES if b"anthropic-version" in headers or route.startswith(MESSAGES.path) else CHAT
