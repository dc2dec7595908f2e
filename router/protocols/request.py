"""A request in any of the protocols. Each fact about it is worked out when it is first asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import msgspec

from router.privacy.quick_search import surely_lacks
from router.protocols.conversation import Conversation, Message, Tool
from router.protocols.dialects import DIALECTS, MESSAGES, dialect_of_reply
from router.protocols.dialects.dialect import Dialect
from router.protocols.documents import (
    Document,
    MalformedError,
    as_count,
    as_dict,
    as_list,
    as_text,
    read_json,
)
from router.settings.endpoint import Api, Capability

# Claude Code sends the first of these headers, and Codex one of the others.
_SESSION_HEADERS = (b"x-claude-code-session-id", b"session-id", b"session_id")
_ENCODED_AGAIN_BYTES = 2**14
"""A body up to this size is encoded as quickly as it is searched."""
# Only the control characters that have no letter of their own need \u. After just two backslashes, a u is
# text. The two patterns are ten times faster apart than as one.
_NEEDLESS_ESCAPES = [
    before + r"\\u(?:[^0]|0[^0]|00[^01]|000[^0-7bef]|001[^0-9a-f])" for before in (r"[^\\]", r"\\\\")
]
_split_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass
class Request:
    api: Api
    body: Document
    raw: bytes | None = None
    """The bytes that the client sent, which are forwarded as they are when nothing has to change."""
    headers: dict[bytes, bytes] | None = None
    """The client's headers that belong to the protocol, such as `anthropic-beta`."""
    free_text_tools: tuple[str, ...] = ()
    """In a translation, the tools that took free text in the original, and are functions here."""

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.api]

    @property
    def model(self) -> str | None:
        return as_text(self.body.get("model")) or None

    @property
    def streamed(self) -> bool:
        return self.body.get("stream") is True

    @property
    def asks_for_usage(self) -> bool:
        return bool(as_dict(self.body.get("stream_options")).get("include_usage"))

    @property
    def choices(self) -> int:
        """The number of answers that the request asks for."""
        return (as_count(self.body.get("n")) or 1) * self.dialect.prompt_count(self.body)

    @property
    def max_output_tokens(self) -> int | None:
        return next(
            (limit for name in self.dialect.limit_fields if (limit := as_count(self.body.get(name)))), None
        )

    @cached_property
    def conversation(self) -> Conversation:
        conversation = self.dialect.read(self.body)
        conversation.max_output_tokens = self.max_output_tokens
        return conversation

    @cached_property
    def messages(self) -> list[Message]:
        """The text of each turn. Tool calls are spelt out, and attachments left out."""
        return [turn.as_message() for turn in self.conversation.turns]

    @property
    def prompt_text(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @property
    def last_user_text(self) -> str:
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @property
    def tools(self) -> list[Tool]:
        return self.conversation.tools

    @property
    def json_schema(self) -> Document | None:
        return self.conversation.json_schema

    @cached_property
    def cluster_id(self) -> str:
        """A hash that a whole conversation shares: of the agent's session id, or else of the opening."""
        if session := self.dialect.session_id(self.body):
            return cluster_named(session)
        opening = msgspec.json.encode(self.dialect.opening(self.body), order="sorted")
        return blake2b(opening, digest_size=8).hexdigest()

    @cached_property
    def unmirrorable(self) -> str | None:
        """Why only the baseline can answer, such as provider state or a tool that the provider runs."""
        return self.dialect.why_unmirrorable(self.body)

    @cached_property
    def needs(self) -> frozenset[Capability]:
        return frozenset(self.dialect.needs(self.body))

    @cached_property
    def estimated_input_tokens(self) -> int:
        prompt = as_list(self.body.get("prompt"))
        if prompt and all(isinstance(token, int) for token in prompt):
            return len(prompt)
        return self.conversation.estimate_tokens()

    @cached_property
    def encoded(self) -> bytes:
        """The body as JSON with no needless escapes, so that a search of it finds what its strings hold."""
        return self._plain_raw or msgspec.json.encode(self.body)

    def encode_variant(self, body: Document) -> bytes:
        """Encode a body that differs in its settings. The conversation keeps the client's bytes if it can."""
        if self._plain_raw:
            fields = _split_fields(self._plain_raw)
            shared = [
                name for name in (*self.dialect.prompt_fields, "tools") if name in fields and name in body
            ]
            body = body | {name: fields[name] for name in shared if body[name] is self.body[name]}
        return msgspec.json.encode(body)

    @cached_property
    def _plain_raw(self) -> bytes | None:
        """The client's bytes, if they are long and spell their strings as the encoder would."""
        raw = self.raw or b""
        usable = len(raw) > _ENCODED_AGAIN_BYTES and raw.startswith(b"{")
        return raw if usable and all(surely_lacks(raw, each) for each in _NEEDLESS_ESCAPES) else None

    def with_body(self, body: Document) -> "Request":
        return replace(self, body=body, raw=None)

    def without_prompt(self) -> "Request":
        """Return just the tools and settings, since the conversation can be megabytes."""
        prompt_fields = self.dialect.prompt_fields
        return Request(self.api, {key: value for key, value in self.body.items() if key not in prompt_fields})


def parse_request(api: Api, raw: bytes, headers: dict[bytes, bytes] | None = None) -> Request:
    """Decode a client's request, or raise MalformedError. Only the endpoint judges its fields."""
    body = read_json(raw)
    if not isinstance(body, dict):
        raise MalformedError("The body must be a JSON object.")
    return Request(api, body, raw, DIALECTS[api].own_headers(headers) if headers else None)


def request_from(body: Document, reply: Document | None = None) -> Request:
    """Wrap a body from a file or a log. Its fields, and the shape of its reply, tell its protocol."""
    if "messages" in body:
        answered_so = dialect_of_reply(reply or {}) is MESSAGES
        return Request("messages" if answered_so or MESSAGES.recognises(body) else "chat", body)
    if "input" in body or not isinstance(body.get("prompt"), str | list):
        return Request("responses", body)
    return Request("completions", body)


def stored_request(api: str | None, request_json: str) -> Request:
    """Read a request from the ledger, by the protocol that its task was recorded with."""
    body = as_dict(read_json(request_json.encode()))
    return Request(api, body) if api in DIALECTS else request_from(body)


def session_in(headers: dict[bytes, bytes]) -> str | None:
    """Return the id that a coding agent gives its conversation in a header."""
    for name in _SESSION_HEADERS:
        if session := headers.get(name):
            return session.decode(errors="replace")
    return None


def cluster_named(conversation: str) -> str:
    return blake2b(conversation.encode(errors="replace"), digest_size=8).hexdigest()
