"""Requests to Anthropic's Messages API."""

from collections.abc import Iterator

from router.protocols.conversation import (
    Attachment,
    Conversation,
    ConversationTurn,
    Part,
    PastCall,
    Tool,
    UntranslatableError,
    shared_options,
)
from router.protocols.dialects.dialect import (
    PREWARM,
    Deltas,
    Dialect,
    Fluency,
    belongs_to_anthropic,
    essence,
    named_event,
    through_first_user_turn,
)
from router.protocols.dialects.messages_replies import SKIM, MessageDeltas, read_message
from router.protocols.documents import Document, as_dict, as_list, as_text, object_in, objects_in, write_json
from router.protocols.refusal import RefusalError
from router.protocols.reply import Reply, read_tool_call
from router.settings.endpoint import Capability, Endpoint

DEFAULT_VERSION = b"2023-06-01"
DEFAULT_MAX_TOKENS = 4096
"""Messages requires an output limit. A copy of a request that has none gets this."""
# Claude Code's first system block. It differs between conversations, so it would spoil a shared prefix.
_BILLING_BLOCK = "x-anthropic-billing-header:"
_STATE_FIELDS = ("container", "thread", "compaction", "resumption")
_SERVER_TOOLS = ("web_search", "web_fetch", "code_execution", "tool_search", "mcp_", "advisor")
_PLAIN_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking", "tool_reference", "search_result")
_OWN_BLOCKS = ("tool_use", "tool_result", "image", "document", "redacted_thinking")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class MessagesDialect(Dialect):
    api = "messages"
    path = "/messages"
    count_path = "/messages/count_tokens"
    skim = SKIM
    prompt_fields = ("messages", "system")
    limit_fields = ("max_tokens",)
    takes_limit_of_zero = True
    universal = False
    own_fields = (
        *("system", "stop_sequences", "thinking", "output_config", "cache_control", "mcp_servers"),
        *_STATE_FIELDS,
    )
    """The top-level fields that chat does not have."""

    def recognises(self, body: Document) -> bool:
        """Whether a body with `messages` has something that only this protocol has."""
        messages = objects_in(body.get("messages"))
        if any(each.get("role") == "tool" or "tool_calls" in each for each in messages):
            return False
        blocks = (block for each in messages for block in objects_in(each.get("content")))
        return bool(
            body.keys() & {"stop_sequences", "output_config", "anthropic_version"}
            or (body.get("system") and ("max_tokens" in body or isinstance(body["system"], list)))
            or self.session_id(body)
            or any("input_schema" in each or _is_server_tool(each) for each in objects_in(body.get("tools")))
            or any(block.get("type") in _OWN_BLOCKS or "signature" in block for block in blocks)
        )

    def read(self, body: Document) -> Conversation:
        turns = [ConversationTurn("system", _read_parts(system))] if (system := _system(body)) else []
        for message in objects_in(body.get("messages")):
            _add_turns(message, turns)
        choice = as_dict(body.get("tool_choice"))
        form = _json_format(body)
        return Conversation(
            turns=turns,
            tools=[_read_tool(tool) for tool in objects_in(body.get("tools")) if "name" in tool],
            tool_choice=_TOOL_CHOICES.get(as_text(choice.get("type"))),
            forced_tool=as_text(choice.get("name")) or None,
            parallel_calls=False if choice.get("disable_parallel_tool_use") else None,
            json_schema=as_dict(form.get("schema")) if form else None,
            stop=[as_text(each) for each in as_list(body.get("stop_sequences"))],
            options=shared_options(body),
        )

    def write(self, conversation: Conversation, provider: str | None = None) -> Document:
        system = [turn.text for turn in conversation.turns if turn.role in ("system", "developer")]
        schema = _described_schema(conversation)
        fields = {
            "system": "\n\n".join(system),
            "messages": _write_turns(conversation.turns),
            "max_tokens": conversation.max_output_tokens,
            "stop_sequences": conversation.stop,
            "output_config": schema and {"format": {"type": "json_schema", "schema": schema}},
            "tools": [_write_tool(tool) for tool in conversation.tools],
            "tool_choice": conversation.tools and _write_tool_choice(conversation),
        }
        return conversation.options | {name: value for name, value in fields.items() if value}

    def read_reply(self, body: Document) -> Reply:
        return read_message(body)

    def deltas(self, choices: int) -> Deltas:
        return MessageDeltas()

    def opening(self, body: Document) -> list[tuple[object, object]]:
        turns, system = through_first_user_turn(body.get("messages")), _system(body)
        return [("system", essence(system)), *turns] if system else turns

    def why_unmirrorable(self, body: Document) -> str | None:
        if body.get("max_tokens") == 0:
            return PREWARM
        for field in _STATE_FIELDS:
            if body.get(field) and as_dict(body[field]).get("type") != "disabled":
                return field
        typed = [tool for tool in objects_in(body.get("tools")) if tool.get("type") not in (None, "custom")]
        if body.get("mcp_servers") or any(map(_is_server_tool, typed)):
            return "hosted_tool"
        # Claude was trained on the schemas of tools such as bash, and the request does not carry them.
        if typed:
            return "tool_without_schema"
        messages = as_list(body.get("messages"))
        if reason := next(filter(None, map(_why_untranslatable, _rich_blocks(messages))), None):
            return reason
        # Messages continues a closing assistant turn, whereas chat would start a new one.
        return "prefill" if messages and as_dict(messages[-1]).get("role") == "assistant" else None

    def needs(self, body: Document) -> set[Capability]:
        needs: set[Capability] = {"tools"} if body.get("tools") else set()
        if _json_format(body).get("schema"):
            needs.add("json_schema")
        for block in _rich_blocks(body.get("messages")):
            if block.get("type") == "image":
                needs.add("images")
            elif block.get("type") == "document" and as_dict(block.get("source")).get("type") != "text":
                needs.add("files")
        return needs

    def with_opening(self, body: Document, text: str) -> Document:
        system = _system(body)
        if isinstance(system, list):
            return {**body, "system": [{"type": "text", "text": text}, *system]}
        return {**body, "system": f"{text}{system or ''}"}

    def prepare(self, body: Document, endpoint: Endpoint, *, copy: bool) -> None:
        if not copy:
            return
        # `context_management` is refused without its beta header, which a stored request no longer has.
        for field in ("service_tier", "speed", "context_management"):
            body.pop(field, None)
        body.setdefault("max_tokens", DEFAULT_MAX_TOKENS)
        if system := _system(body):
            body["system"] = system
        else:
            body.pop("system", None)

    def with_turns(self, settings: Document, turns: list[Document]) -> Document:
        if turns[0].get("role") == "system":
            return {**settings, "system": turns[0].get("content"), "messages": turns[1:]}
        return {**settings, "messages": turns}

    def likely_speakers(self, baselines: dict[str, Endpoint]) -> list[str]:
        declared = [name for name, each in baselines.items() if each.serves(self.api)]
        undeclared = {name: each for name, each in baselines.items() if each.protocols is None}
        claudes = [name for name, each in undeclared.items() if "claude" in each.model.lower()]
        # If all traffic goes to one address that is no vendor's, it is a gateway or an engine.
        one_address = len({each.base_url for each in baselines.values()}) == 1
        gateways = [
            name
            for name, each in undeclared.items()
            if one_address and each.provider is None and "openai." not in (each.base_url or "")
        ]
        return declared or claudes or gateways

    def fluency_of(self, endpoint: Endpoint) -> Fluency:
        return Fluency.NATIVE if belongs_to_anthropic(endpoint) else Fluency.ADOPTED

    def session_id(self, body: Document) -> str | None:
        """Read Claude Code's session from `metadata.user_id`, which is JSON or, in old versions, text."""
        user = as_text(as_dict(body.get("metadata")).get("user_id"))
        if user.startswith("{"):
            return as_text(object_in(user.encode(errors="replace")).get("session_id")) or None
        return user.partition("_session_")[2] or None

    def own_headers(self, headers: dict[bytes, bytes]) -> dict[bytes, bytes]:
        own = {name: headers[name] for name in (b"anthropic-version", b"anthropic-beta") if name in headers}
        return {b"anthropic-version": DEFAULT_VERSION} | own

    def error_document(self, refusal: RefusalError, *, from_router: bool) -> Document:
        usual = "api_error" if refusal.status >= 500 else "invalid_request_error"
        error = {
            "type": _ERROR_TYPES.get(refusal.status, usual),
            "message": refusal.text(from_router=from_router),
        }
        return {"type": "error", "error": error}

    def event(self, document: Document) -> bytes:
        return named_event(document)


def _is_server_tool(tool: Document) -> bool:
    return as_text(tool.get("type")).startswith(_SERVER_TOOLS) and "name" in tool


def _system(body: Document) -> object:
    """Return the system prompt without Claude Code's billing block."""
    system = body.get("system")
    if isinstance(system, str):
        return system.partition("\n")[2].lstrip("\n") if system.startswith(_BILLING_BLOCK) else system
    return [each for each in objects_in(system) if not as_text(each.get("text")).startswith(_BILLING_BLOCK)]


def _json_format(body: Document) -> Document:
    return as_dict(as_dict(body.get("output_config")).get("format") or body.get("output_format"))


def _rich_blocks(messages: object) -> Iterator[Document]:
    """Yield the blocks that are more than text and tool calls, including those inside tool results."""
    for message in as_list(messages):
        if isinstance(message, dict) and isinstance(blocks := message.get("content"), list):
            for block in blocks:
                kind = block.get("type") if isinstance(block, dict) else "text"
                if kind == "tool_result":
                    if isinstance(block.get("content"), list):
                        yield from _rich_blocks([block])
                elif kind not in _PLAIN_BLOCKS:
                    yield block


def _why_untranslatable(block: Document) -> str | None:
    kind, source = as_text(block.get("type")), as_dict(block.get("source")).get("type")
    if source == "file":
        return "file_id"
    if kind == "document":
        return None if source == "text" else "document"
    if kind == "image":
        return None
    return "hosted_tool" if "tool" in kind else "unknown_block"


def _read_tool(tool: Document) -> Tool:
    schema, description = as_dict(tool.get("input_schema")), as_text(tool.get("description"))
    # No other protocol has a field for examples, so they go where the model reads about the tool.
    if examples := as_list(tool.get("input_examples")):
        description = "\n".join((description, "", "Examples of input:", *map(write_json, examples))).strip()
    return Tool(as_text(tool["name"]), schema, description, strict=tool.get("strict") is True)


def _add_turns(message: Document, turns: list[ConversationTurn]) -> None:
    """Read one message. Each tool result in it is a turn of its own, ahead of the user's text."""
    role, content = as_text(message.get("role")) or "user", message.get("content")
    if not isinstance(content, list):
        turns.append(ConversationTurn(role, _read_parts(content)))
        return
    turn, has_results = ConversationTurn(role, []), False
    for block in content:
        match block.get("type") if isinstance(block, dict) else None:
            case "tool_use":
                turn.calls.append(PastCall(as_text(block.get("id")), read_tool_call(block)))
            case "tool_result":
                has_results, parts = True, _read_parts(block.get("content"))
                if block.get("is_error"):
                    parts.insert(0, "Error:")
                turns.append(ConversationTurn("tool", parts, answers_call=as_text(block.get("tool_use_id"))))
            case "thinking":
                turn.reasoning += as_text(block.get("thinking"))
            case str():
                turn.parts += _read_block(block)
    if turn.parts or not has_results:
        turns.append(turn)


def _read_parts(content: object) -> list[Part]:
    if isinstance(content, str):
        return [content]
    return [part for block in objects_in(content) for part in _read_block(block)]


def _read_block(block: Document) -> list[Part]:
    match block.get("type"):
        case "text":
            return [as_text(block.get("text"))]
        case "image":
            return [Attachment("images", _url(as_dict(block.get("source"))))]
        case "document" if (source := as_dict(block.get("source"))).get("type") == "text":
            return [as_text(block.get("title")), as_text(block.get("context")), as_text(source.get("data"))]
        case "document":
            return [Attachment("files")]
        case "search_result":
            heading = as_text(block.get("title")), as_text(block.get("source"))
            return [*heading, *_read_parts(block.get("content"))]
        case "tool_reference":
            return [as_text(block.get("tool_name"))]
    return []


def _url(source: Document) -> str:
    if source.get("type") == "base64":
        return f"data:{source.get('media_type')};base64,{source.get('data')}"
    return as_text(source.get("url"))


def _write_turns(turns: list[ConversationTurn]) -> list[Document]:
    messages: list[Document] = []
    for turn in turns:
        if turn.role in ("system", "developer"):
            continue
        blocks = [_write_part(part) for part in turn.parts if part]
        if turn.role == "tool":
            blocks = [{"type": "tool_result", "tool_use_id": turn.answers_call, "content": blocks}]
        for each in turn.calls:
            arguments = object_in(each.json_arguments.encode(errors="replace"))
            blocks.append(
                {"type": "tool_use", "id": each.call_id, "name": each.call.name, "input": arguments}
            )
        role = "assistant" if turn.role == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    return messages


def _write_part(part: Part) -> Document:
    if not isinstance(part, Attachment):
        return {"type": "text", "text": part}
    if part.kind == "audio" or not part.url:
        raise UntranslatableError(f"the conversation has {part.kind} that Messages cannot carry")
    head, inline, data = part.url.partition(";base64,")
    source = {"type": "base64", "media_type": head.removeprefix("data:"), "data": data}
    kind = "image" if part.kind == "images" else "document"
    return {"type": kind, "source": source if inline else {"type": "url", "url": part.url}}


def _described_schema(conversation: Conversation) -> Document | None:
    """Put a format's name and description into its schema, since Messages has no fields for them."""
    if not (schema := conversation.json_schema):
        return schema
    descriptions = (conversation.schema_description, as_text(schema.get("description")))
    words = {
        "title": schema.get("title") or conversation.schema_name,
        "description": "\n\n".join(dict.fromkeys(filter(None, descriptions))),
    }
    return schema | {name: text for name, text in words.items() if text}


def _write_tool(tool: Tool) -> Document:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "input_schema": tool.json_parameters or {"type": "object"}}


def _write_tool_choice(conversation: Conversation) -> Document:
    if conversation.tool_choice == "none":
        return {"type": "none"}
    choice: Document = {"type": "any" if conversation.tool_choice == "required" else "auto"}
    if conversation.forced_tool:
        choice = {"type": "tool", "name": conversation.forced_tool}
    return choice | {"disable_parallel_tool_use": True} if conversation.parallel_calls is False else choice
