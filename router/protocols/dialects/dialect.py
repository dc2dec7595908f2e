"""What the router needs to know about a protocol."""

import re
from abc import ABC, abstractmethod
from enum import IntEnum
from io import StringIO
from typing import NamedTuple

from router.protocols.conversation import Conversation, UntranslatableError
from router.protocols.documents import Document, as_dict, as_list, write_json
from router.protocols.refusal import RefusalError
from router.protocols.reply import Reply
from router.settings.endpoint import Api, Capability, Endpoint

PREWARM = "cache_prewarm"


class Token(IntEnum):
    """What an event carried."""

    NONE = 0
    REASONING = 1
    ANSWER = 2


class Fluency(IntEnum):
    """How much at home a protocol is at an endpoint, and so how likely its other routes and models are."""

    FOREIGN = 0
    """The vendor has a protocol of its own, and offers this one only for compatibility."""
    ADOPTED = 1
    NATIVE = 2


class Deltas(ABC):
    """Accumulates the events of one stream into a reply."""

    def __init__(self) -> None:
        self.ended = False
        """The server said that the answer is whole."""
        self.error: str | None = None
        self.output_counted = True
        """False while the stream has reported its input tokens, but not yet its output tokens."""
        self.generated = StringIO()
        """Every choice's text, reasoning and tool arguments."""
        self._answer = StringIO()

    @abstractmethod
    def add(self, event: Document) -> Token: ...

    @abstractmethod
    def reply(self) -> Reply: ...


class SkimMarks(NamedTuple):
    """Byte patterns that let most of a stream's events pass without being decoded."""

    notable: re.Pattern[bytes]
    """Matches events that end a stream, fail it or carry usage. Text seldom does: its quotes are escaped."""
    token: bytes
    """Occurs once in each event that carries output."""


class Dialect(ABC):
    """One protocol. The defaults are what OpenAI's three have in common."""

    api: Api
    path: str
    skim: SkimMarks
    prompt_fields: tuple[str, ...]
    """The fields that hold the conversation. The first is the one that every request needs."""
    limit_fields: tuple[str, ...]
    """The names of the output limit, in the order in which servers prefer them."""
    usage_on_request = False
    """Whether a stream reports usage only if `stream_options` asks for it."""
    takes_limit_of_zero = False
    """Whether an output limit of 0 is valid, and only warms the prompt cache."""
    translatable = True
    universal = True
    """Whether nearly every vendor speaks it, so that using it says nothing of whom a prompt is meant for."""

    @abstractmethod
    def read(self, body: Document) -> Conversation: ...

    def write(self, conversation: Conversation, provider: str | None = None) -> Document:
        """Build a request body for this provider or for an engine, or raise UntranslatableError."""
        raise UntranslatableError(f"copies are not translated into {self.api}")

    @abstractmethod
    def read_reply(self, body: Document) -> Reply: ...

    @abstractmethod
    def deltas(self, choices: int) -> Deltas: ...

    @abstractmethod
    def opening(self, body: Document) -> list[tuple[object, object]]:
        """Return the role and content of each turn through the first user turn, without reading the rest."""

    @abstractmethod
    def why_unmirrorable(self, body: Document) -> str | None:
        """Say why no other endpoint can be sent this request, in a word for the ledger."""

    @abstractmethod
    def needs(self, body: Document) -> set[Capability]:
        """List what an endpoint must be able to do. This runs for every request, so it must be cheap."""

    @abstractmethod
    def with_opening(self, body: Document, text: str) -> Document:
        """Return the body with this text at the very start of its prompt."""

    @abstractmethod
    def prepare(self, body: Document, endpoint: Endpoint, *, copy: bool) -> None:
        """Adapt the body's top-level fields in place. No client waits for a `copy`."""

    def with_turns(self, settings: Document, turns: list[Document]) -> Document:
        """Rebuild a body from a log that keeps its settings apart from its list of turns."""
        return {**settings, self.prompt_fields[0]: turns}

    def portable(self, body: Document) -> Document:
        """Return the body without the parts that only the client's own vendor can read."""
        return body

    def binds_to_provider(self, body: Document) -> bool:
        """Whether the client may come back for something that the endpoint keeps, or has encrypted."""
        return bool(body.get("store"))

    def likely_speakers(self, baselines: dict[str, Endpoint]) -> list[str]:
        """List the baselines that may be sent a request whose model none of them is known to sell."""
        return list(baselines)

    def fluency_of(self, endpoint: Endpoint) -> Fluency:
        """Rank a likely speaker. One without a provider may be the vendor itself, or a gateway to it."""
        if belongs_to_anthropic(endpoint) or not endpoint.serves(self.api):
            return Fluency.FOREIGN
        return Fluency.NATIVE if endpoint.provider in ("openai", "azure", None) else Fluency.ADOPTED

    def prompt_count(self, body: Document) -> int:
        return 1

    def implies_search(self, body: Document) -> bool:
        """Whether the request makes the provider search the web, although its reply may count no search."""
        return False

    def session_id(self, body: Document) -> str | None:
        """Return the id that an agent gives its conversation in the body."""
        return None

    def own_headers(self, headers: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Pick the client's headers that say how to read the body, and so must go with every copy."""
        return {}

    def error(self, refusal: RefusalError, *, streamed: bool = False, from_router: bool = True) -> bytes:
        """Encode an error as a whole body, or as the event that makes an SDK raise inside a stream."""
        document = self.error_document(refusal, from_router=from_router)
        return self.event(document) if streamed else write_json(document).encode()

    def error_document(self, refusal: RefusalError, *, from_router: bool) -> Document:
        kind = "rate_limit_error" if refusal.status == 429 else "invalid_request_error"
        if refusal.status >= 500:
            kind = "upstream_error" if from_router else "server_error"
        message = refusal.text(from_router=from_router)
        return {"error": {"message": message, "type": kind, "param": None, "code": refusal.code}}

    def event(self, document: Document) -> bytes:
        return f"data: {write_json(document)}\n\n".encode()


def belongs_to_anthropic(endpoint: Endpoint) -> bool:
    return endpoint.is_anthropic or (endpoint.provider is None and "claude" in endpoint.model.lower())


def named_event(document: Document) -> bytes:
    """Encode an event whose `event:` line repeats its type. Anthropic's SDK ignores one without that line."""
    return f"event: {document['type']}\ndata: {write_json(document)}\n\n".encode()


def through_first_user_turn(turns: object) -> list[tuple[object, object]]:
    opening: list[tuple[object, object]] = []
    for turn in as_list(turns):
        if isinstance(turn, dict):
            opening.append((turn.get("role"), essence(turn.get("content"))))
            if turn.get("role") == "user":
                break
    return opening


def essence(content: object) -> object:
    """Reduce content to what stays the same from turn to turn.

    Clients move their cache marks, and spell one text now as a string and now as a part.
    """
    if not isinstance(content, list):
        return [content]
    return [as_dict(part).get("text", _unmarked(part)) for part in content]


def _unmarked(part: object) -> object:
    if isinstance(part, dict) and "cache_control" in part:
        return {name: value for name, value in part.items() if name != "cache_control"}
    return part
