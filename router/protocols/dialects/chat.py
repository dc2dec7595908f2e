"""Requests to OpenAI's chat completions, which nearly every engine and provider speaks."""

from msgspec.structs import replace

from router.protocols.conversation import (
    Attachment,
    Conversation,
    ConversationTurn,
    Part,
    PastCall,
    UntranslatableError,
)
from router.protocols.dialects.chat_replies import SKIM, ChoiceDeltas, read_choices, reasoning_in
from router.protocols.dialects.dialect import Deltas, Dialect, through_first_user_turn
from router.protocols.dialects.openai_requests import (
    conversation_of,
    has_file_id,
    make_copy,
    needs_of,
    read_parts,
    read_tool,
    state_in_fields,
)
from router.protocols.documents import Document, as_list, as_text, objects_in
from router.protocols.reply import Reply, read_tool_call
from router.settings.endpoint import Capability, Endpoint

_CLIENT_TOOLS = ("function", "custom", None)
_SYSTEM_ROLES = ("system", "developer")


class ChatDialect(Dialect):
    api = "chat"
    path = "/chat/completions"
    skim = SKIM
    prompt_fields = ("messages",)
    limit_fields = ("max_completion_tokens", "max_tokens")
    usage_on_request = True

    def read(self, body: Document) -> Conversation:
        offered = objects_in(body.get("tools")) + objects_in(body.get("functions"))
        turns = [_read_turn(message) for message in objects_in(body.get("messages"))]
        return conversation_of(body, turns, list(filter(None, map(read_tool, offered))))

    def write(self, conversation: Conversation, provider: str | None = None) -> Document:
        # Engines take earlier reasoning back, but providers may refuse a field that OpenAI does not have.
        turns = (
            [replace(turn, reasoning="") for turn in conversation.turns] if provider else conversation.turns
        )
        # OpenAI's reasoning models refuse the older name, which is the one that every other server knows.
        limit_field = "max_completion_tokens" if provider in ("openai", "azure") else "max_tokens"
        fields = {
            "messages": _write_turns(turns),
            limit_field: conversation.max_output_tokens,
            "stop": conversation.stop or None,
            "reasoning_effort": conversation.reasoning_effort,
            "response_format": _response_format(conversation),
        }
        # Servers refuse a choice among no tools.
        if conversation.tools:
            forced = conversation.forced_tool and {"name": conversation.forced_tool}
            fields |= {
                "tools": [tool.as_function() for tool in conversation.tools],
                "tool_choice": {"type": "function", "function": forced}
                if forced
                else conversation.tool_choice,
                "parallel_tool_calls": conversation.parallel_calls,
            }
        return conversation.options | {name: value for name, value in fields.items() if value is not None}

    def read_reply(self, body: Document) -> Reply:
        return read_choices(body)

    def deltas(self, choices: int) -> Deltas:
        return ChoiceDeltas(choices)

    def opening(self, body: Document) -> list[tuple[object, object]]:
        return through_first_user_turn(body.get("messages"))

    def why_unmirrorable(self, body: Document) -> str | None:
        if reason := state_in_fields(body):
            return reason
        if "tools" in body and any(
            tool.get("type") not in _CLIENT_TOOLS for tool in objects_in(body["tools"])
        ):
            return "hosted_tool"
        for message in objects_in(body.get("messages")):
            if message.get("audio"):
                return "item_reference"
            if isinstance(content := message.get("content"), list) and has_file_id(content):
                return "file_id"
        return None

    def needs(self, body: Document) -> set[Capability]:
        return needs_of(body, objects_in(body.get("messages")))

    def implies_search(self, body: Document) -> bool:
        return body.get("web_search_options") is not None

    def with_opening(self, body: Document, text: str) -> Document:
        first, *others = objects_in(body.get("messages"))
        if first.get("role") not in _SYSTEM_ROLES:
            opening = [{"role": "system", "content": text}, first]
        elif isinstance(content := first.get("content"), list):
            opening = [{**first, "content": [{"type": "text", "text": text}, *content]}]
        else:
            opening = [{**first, "content": f"{text}{content or ''}"}]
        return {**body, "messages": [*opening, *others]}

    def prepare(self, body: Document, endpoint: Endpoint, *, copy: bool) -> None:
        if endpoint.max_tokens_field is not None:
            limits = [limit for name in self.limit_fields if (limit := body.pop(name, None)) is not None]
            if limits:
                body[endpoint.max_tokens_field] = limits[0]
        if copy:
            make_copy(body, endpoint)


def _read_turn(message: Document) -> ConversationTurn:
    calls = objects_in([*as_list(message.get("tool_calls")), message.get("function_call")])
    return ConversationTurn(
        as_text(message.get("role")) or "assistant",
        read_parts(message.get("content")),
        [PastCall(as_text(call.get("id")), read_tool_call(call), "custom" in call) for call in calls],
        as_text(message.get("tool_call_id")),
        reasoning_in(message),
    )


def _write_turns(turns: list[ConversationTurn]) -> list[Document]:
    # Many chat templates take only one system message, and know no developer role.
    leading = next((at for at, turn in enumerate(turns) if turn.role not in _SYSTEM_ROLES), len(turns))
    system = "\n\n".join(filter(None, (turn.text for turn in turns[:leading])))
    messages: list[Document] = [{"role": "system", "content": system}] if system else []
    # A tool's message holds only text, and the results of parallel calls must stay together.
    from_tools: list[Part] = []
    for turn in turns[leading:]:
        if turn.role == "tool":
            messages.append({"role": "tool", "tool_call_id": turn.answers_call, "content": turn.text})
            if Attachment in map(type, turn.parts):
                from_tools += turn.attachments
            continue
        if turn.role == "user":
            turn = ConversationTurn("user", from_tools + turn.parts)
        elif from_tools:
            messages.append(_write_turn(ConversationTurn("user", from_tools)))
        from_tools = []
        messages.append(_write_turn(turn))
    return [*messages, _write_turn(ConversationTurn("user", from_tools))] if from_tools else messages


def _write_turn(turn: ConversationTurn) -> Document:
    message: Document = {"role": "system" if turn.role in _SYSTEM_ROLES else turn.role, "content": turn.text}
    if Attachment in map(type, turn.parts):
        message["content"] = [_write_part(part) for part in turn.parts if part]
    if turn.reasoning:
        message["reasoning"] = turn.reasoning
    if turn.calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [
            {
                "id": each.call_id,
                "type": "function",
                "function": {"name": each.call.name, "arguments": each.json_arguments},
            }
            for each in turn.calls
        ]
    return message


def _write_part(part: Part) -> Document:
    if not isinstance(part, Attachment):
        return {"type": "text", "text": part}
    if not part.url:
        raise UntranslatableError(f"the conversation has {part.kind} that chat cannot carry")
    if part.kind == "images":
        detail = {"detail": part.detail} if part.detail else {}
        return {"type": "image_url", "image_url": {"url": part.url, **detail}}
    return {"type": "file", "file": {"filename": part.filename, "file_data": part.url}}


def _response_format(conversation: Conversation) -> Document | None:
    if not conversation.json_schema:
        return None if conversation.json_schema is None else {"type": "json_object"}
    spec: Document = {"name": conversation.schema_name or "answer"}
    if conversation.schema_description:
        spec["description"] = conversation.schema_description
    spec |= {"schema": conversation.json_schema, "strict": conversation.strict_schema}
    return {"type": "json_schema", "json_schema": spec}
