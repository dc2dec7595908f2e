"""A request to chat completions, completions or Responses. Each fact is worked out when first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Literal, NamedTuple

import msgspec

from router.protocols.documents import (
    Document,
    MalformedError,
    as_count,
    as_dict,
    as_list,
    as_text,
    objects_in,
    read_json,
    write_json,
)
from router.protocols.mirroring import why_unmirrorable
from router.protocols.usage import TOKENS_PER_ATTACHMENT, TOKENS_PER_MESSAGE, estimate_tokens
from router.settings.endpoint import Capability

Api = Literal["chat", "completions", "responses"]
PATHS: dict[Api, str] = {
    "chat": "/chat/completions",
    "completions": "/completions",
    "responses": "/responses",
}

_ATTACHMENTS: dict[str, Capability] = {
    "image_url": "images",
    "input_image": "images",
    "input_audio": "audio",
    "file": "files",
    "input_file": "files",
}


class Message(NamedTuple):
    role: str
    text: str


class Tool(NamedTuple):
    name: str
    parameters: Document
    """The JSON schema of its arguments."""


@dataclass(frozen=True)
class Request:
    api: Api
    body: Document
    raw: bytes | None = None
    """The bytes that the client sent, which are forwarded as they are when nothing has to change."""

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
        """`n` for each prompt. Completions may have a list of them, but a list of token ids is one."""
        prompts = as_list(self.body.get("prompt")) if self.api == "completions" else []
        several = len(prompts) if prompts and not isinstance(prompts[0], int) else 1
        return (as_count(self.body.get("n")) or 1) * several

    @property
    def max_output_tokens(self) -> int | None:
        names = ("max_completion_tokens", "max_output_tokens", "max_tokens")
        return next((limit for name in names if (limit := as_count(self.body.get(name)))), None)

    @cached_property
    def items(self) -> list[Document]:
        """The conversation in chat's shape, whichever API carries it."""
        if self.api == "chat":
            return objects_in(self.body.get("messages"))
        if self.api == "completions":
            return [{"role": "user", "content": self.body.get("prompt")}]
        given, instructions = self.body.get("input"), self.body.get("instructions")
        turns = [{"role": "user", "content": given}] if isinstance(given, str) else objects_in(given)
        return [{"role": "system", "content": instructions}, *turns] if instructions else turns

    @cached_property
    def messages(self) -> list[Message]:
        """The text of each turn. Tool calls are spelt out, and attachments left out."""
        return [Message(_role(item), _text(item)) for item in self.items]

    @property
    def prompt_text(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @property
    def last_user_text(self) -> str:
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @cached_property
    def tools(self) -> list[Tool]:
        offered = objects_in(self.body.get("tools")) + objects_in(self.body.get("functions"))
        specs = (as_dict(tool.get("function") or tool.get("custom")) or tool for tool in offered)
        return [Tool(as_text(s["name"]), as_dict(s.get("parameters"))) for s in specs if "name" in s]

    @property
    def json_schema(self) -> Document | None:
        """The schema that the request itself sets for its answer. Empty where any JSON will do."""
        wanted = as_dict(self.body.get("response_format") or as_dict(self.body.get("text")).get("format"))
        if wanted.get("type") not in ("json_schema", "json_object"):
            return None
        return as_dict((as_dict(wanted.get("json_schema")) or wanted).get("schema"))

    @cached_property
    def cluster_id(self) -> str:
        """A hash of the messages through the first user turn, which a whole conversation shares."""
        opening = []
        for item in self.items:
            opening.append((item.get("role"), _essence(item.get("content"))))
            if item.get("role") == "user":
                break
        return blake2b(msgspec.json.encode(opening, order="sorted"), digest_size=8).hexdigest()

    @cached_property
    def unmirrorable(self) -> str | None:
        """Why only the baseline can answer: provider state, or a tool that the provider runs."""
        return why_unmirrorable(self.api, self.body, self.items)

    @cached_property
    def needs(self) -> frozenset[Capability]:
        used: dict[Capability, object] = {
            "tools": self.tools,
            "json_schema": self.json_schema,
            "n": (as_count(self.body.get("n")) or 1) > 1,
            "completions": self.api == "completions",
            "responses": self.api == "responses",
        }
        return frozenset([*(name for name, use in used.items() if use), *self._attachments()])

    @cached_property
    def estimated_input_tokens(self) -> int:
        prompt = as_list(self.body.get("prompt"))
        if prompt and all(isinstance(token, int) for token in prompt):
            return len(prompt)
        tokens = sum(estimate_tokens(message.text) + TOKENS_PER_MESSAGE for message in self.messages)
        tokens += sum(estimate_tokens(write_json(tool)) for tool in objects_in(self.body.get("tools")))
        return tokens + TOKENS_PER_ATTACHMENT * sum(1 for _ in self._attachments())

    def _attachments(self) -> Iterator[Capability]:
        for item in self.items:
            for part in objects_in(item.get("content")):
                if kind := _ATTACHMENTS.get(as_text(part.get("type"))):
                    yield kind


def parse_request(api: Api, raw: bytes) -> Request:
    """Raises MalformedError. Whether the fields make sense is for the endpoint to say."""
    body = read_json(raw)
    if not isinstance(body, dict):
        raise MalformedError("The body must be a JSON object.")
    return Request(api, body, raw)


def request_from(body: Document) -> Request:
    """For a body from a file or the ledger, whose fields tell which API it is for."""
    if "messages" in body:
        return Request("chat", body)
    if "input" in body or not isinstance(body.get("prompt"), str | list):
        return Request("responses", body)
    return Request("completions", body)


def _role(item: Document) -> str:
    return as_text(item.get("role")) or ("tool" if "output" in item else "assistant")


def _text(item: Document) -> str:
    content = item.get("content", item.get("output"))
    parts = [content] if isinstance(content, str) else as_list(content)
    lines = [as_text(part) or as_text(as_dict(part).get("text")) for part in parts]
    calls = [as_dict(call.get("function")) for call in objects_in(item.get("tool_calls"))]
    lines += [f"{c.get('name')}({c['arguments']})" for c in (*calls, item) if "arguments" in c]
    return "\n".join(filter(None, lines))


def _essence(content: object) -> object:
    """Clients move cache marks from turn to turn, and spell one text as a string or as a part."""
    if not isinstance(content, list):
        return [content]
    return [as_dict(part).get("text", part) for part in content]
