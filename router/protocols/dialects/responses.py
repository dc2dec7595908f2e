"""Requests to OpenAI's Responses API."""

from collections.abc import Iterator

from router.protocols.conversation import Conversation, ConversationTurn, PastCall, Tool
from router.protocols.dialects.dialect import Deltas, Dialect, essence, named_event, through_first_user_turn
from router.protocols.dialects.openai_requests import (
    conversation_of,
    has_file_id,
    make_copy,
    needs_of,
    read_parts,
    read_tool,
    state_in_fields,
)
from router.protocols.dialects.responses_replies import SKIM, ResponseDeltas, read_response
from router.protocols.dialects.responses_tools import BUILT_IN_TOOLS, CALL_ITEMS, read_call
from router.protocols.documents import Document, as_dict, as_text, objects_in, write_json
from router.protocols.reply import Reply
from router.settings.endpoint import Capability, Endpoint

_CLIENT_TOOLS = ("function", "custom", None, *BUILT_IN_TOOLS)
_OUTPUT_ITEMS = tuple(f"{kind}_output" for kind in CALL_ITEMS)
_PORTABLE_ITEMS = (None, "message", "reasoning", *CALL_ITEMS, *_OUTPUT_ITEMS)


class ResponsesDialect(Dialect):
    api = "responses"
    path = "/responses"
    skim = SKIM
    prompt_fields = ("input", "instructions")
    limit_fields = ("max_output_tokens",)

    def read(self, body: Document) -> Conversation:
        turns = []
        if instructions := body.get("instructions"):
            turns.append(ConversationTurn("system", read_parts(instructions)))
        for item in _items(body):
            _add_item(item, turns)
        tools = (BUILT_IN_TOOLS.get(as_text(each.get("type"))) or read_tool(each) for each in _tools(body))
        conversation = conversation_of(body, turns, [tool for tool in tools if isinstance(tool, Tool)])
        for namespace in objects_in(body.get("tools")):
            if namespace.get("type") == "namespace":
                _describe_namespace(namespace, conversation.tools)
        return conversation

    def read_reply(self, body: Document) -> Reply:
        return read_response(body)

    def deltas(self, choices: int) -> Deltas:
        return ResponseDeltas()

    def opening(self, body: Document) -> list[tuple[object, object]]:
        turns, instructions = through_first_user_turn(_items(body)), body.get("instructions")
        return [("system", essence(instructions)), *turns] if instructions else turns

    def why_unmirrorable(self, body: Document) -> str | None:
        if reason := state_in_fields(body):
            return reason
        if body.get("prompt"):
            return "stored_prompt"
        tools = list(_tools(body))
        if any(tool.get("type") not in _CLIENT_TOOLS or _runs_in_container(tool) for tool in tools):
            return "hosted_tool"
        # Chat has no namespaces, so two tools of one name could not be told apart.
        names = [name for tool in tools if (name := as_text(tool.get("name")))]
        if len(set(names)) < len(names):
            return "tool_name_clash"
        return next(filter(None, map(_state_in, _items(body))), None)

    def needs(self, body: Document) -> set[Capability]:
        return needs_of(body, _items(body)) | {"responses"}

    def with_opening(self, body: Document, text: str) -> Document:
        return {**body, "instructions": f"{text}{body.get('instructions') or ''}"}

    def prepare(self, body: Document, endpoint: Endpoint, *, copy: bool) -> None:
        if copy:
            make_copy(body, endpoint)

    def portable(self, body: Document) -> Document:
        """Drop reasoning, which only its author can decrypt, and the item ids that tie other items to it."""
        items = _items(body)
        if all(item.get("type") != "reasoning" for item in items):
            return body
        kept = (item for item in items if item.get("type") != "reasoning")
        return {
            **body,
            "input": [{key: value for key, value in each.items() if key != "id"} for each in kept],
        }

    def binds_to_provider(self, body: Document) -> bool:
        """Responses stores a reply unless it is told not to."""
        return body.get("store") is not False or any(item.get("encrypted_content") for item in _items(body))

    def event(self, document: Document) -> bytes:
        # The protocol has an error's fields at the top of its event, but the SDK raises only on `error`.
        return named_event({**document["error"], "type": "error", **document})


def _items(body: Document) -> list[Document]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else objects_in(given)


def _tools(body: Document) -> Iterator[Document]:
    for tool in objects_in(body.get("tools")):
        yield from objects_in(tool.get("tools")) if tool.get("type") == "namespace" else (tool,)


def _describe_namespace(namespace: Document, tools: list[Tool]) -> None:
    """Add the description to the namespace's first tool. On every tool it would lengthen a copy's prompt."""
    names = {as_text(each.get("name")) for each in objects_in(namespace.get("tools"))}
    members = [at for at, tool in enumerate(tools) if tool.name in names]
    if members and (description := as_text(namespace.get("description"))):
        first, listed = tools[members[0]], ", ".join(tools[at].name for at in members)
        about = f"The namespace {as_text(namespace.get('name'))} holds {listed}: {description}"
        tools[members[0]] = first._replace(description=f"{first.description}\n\n{about}".strip())


def _runs_in_container(tool: Document) -> bool:
    return as_dict(tool.get("environment")).get("type") not in (None, "local")


def _state_in(item: Document) -> str | None:
    kind, content = item.get("type"), item.get("content") or item.get("output")
    if kind not in _PORTABLE_ITEMS or (len(item) == 1 and "id" in item):
        return "encrypted_reasoning" if item.get("encrypted_content") else "item_reference"
    if not isinstance(content, list):
        return None
    if has_file_id(content):
        return "file_id"
    untranslatable = any(part.get("file_url") or "input_audio" in part for part in objects_in(content))
    return "attachment" if untranslatable else None


def _add_item(item: Document, turns: list[ConversationTurn]) -> None:
    kind, call_id = item.get("type"), as_text(item.get("call_id") or item.get("id"))
    role = "assistant" if kind in CALL_ITEMS else as_text(item.get("role"))
    if kind in _OUTPUT_ITEMS or (not role and "output" in item):
        turns.append(ConversationTurn("tool", read_parts(_output(item)), answers_call=call_id))
    elif role:
        # One turn of the assistant comes as an item for its text and an item for each of its calls.
        if not (role == "assistant" and turns and turns[-1].role == role):
            turns.append(ConversationTurn(role, []))
        turns[-1].parts += read_parts(item.get("content"))
        if kind in CALL_ITEMS:
            turns[-1].calls.append(PastCall(call_id, read_call(item), kind == "custom_tool_call"))


def _output(item: Document) -> object:
    output = item.get("output")
    if item.get("type") == "shell_call_output":
        return write_json(output)
    # A patch's result may have nothing but its status.
    if item.get("type") == "apply_patch_call_output":
        return [item.get("status"), output]
    return output
