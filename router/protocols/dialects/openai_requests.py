"""What the requests of OpenAI's protocols have in common: content parts, tools, schemas and storage."""

from router.protocols.conversation import (
    Attachment,
    Conversation,
    ConversationTurn,
    Part,
    Tool,
    shared_options,
)
from router.protocols.dialects.dialect import PREWARM
from router.protocols.documents import Document, as_count, as_dict, as_list, as_text, objects_in
from router.settings.endpoint import Capability, Endpoint

_STATE_FIELDS = ("previous_response_id", "conversation", "background")
_STATE_OR_ACTION = frozenset(
    (*_STATE_FIELDS, "web_search_options", "data_sources", "mcp_servers", "prompt_cache_options", "generate")
)
_ATTACHMENTS: dict[str, Capability] = {
    "image_url": "images",
    "input_image": "images",
    "input_audio": "audio",
    "file": "files",
    "input_file": "files",
}
_PROVIDERS_THAT_REFUSE_STORE = ("google", "mistral", "cerebras")


def read_parts(content: object) -> list[Part]:
    return [content] if isinstance(content, str) else [_part(each) for each in as_list(content)]


def _part(part: object) -> Part:
    fields = as_dict(part)
    match _ATTACHMENTS.get(as_text(fields.get("type"))):
        case "images":
            image = fields.get("image_url")
            url, detail = as_text(image) or as_text(as_dict(image).get("url")), as_dict(image).get("detail")
            return Attachment("images", url, detail=as_text(detail or fields.get("detail")))
        case "audio":
            return Attachment("audio")
        case "files":
            file = as_dict(fields.get("file")) or fields
            return Attachment("files", as_text(file.get("file_data")), as_text(file.get("filename")))
    return as_text(part) or as_text(fields.get("text")) or as_text(fields.get("refusal"))


def read_tool(tool: Document) -> Tool | None:
    """Read a function or a custom tool, whether its fields are nested, as in chat, or flat."""
    spec = as_dict(tool.get("function") or tool.get("custom")) or tool
    if "name" not in spec:
        return None
    description = as_text(spec.get("description"))
    form = as_dict(spec.get("format"))
    if grammar := as_text((as_dict(form.get("grammar")) or form).get("definition")):
        description += f"\n\nThe input must follow this grammar:\n{grammar}"
    return Tool(
        as_text(spec["name"]),
        as_dict(spec.get("parameters")),
        description.strip(),
        free_text=tool.get("type") == "custom",
        strict=spec.get("strict") is True,
    )


def conversation_of(body: Document, turns: list[ConversationTurn], tools: list[Tool]) -> Conversation:
    """Add the request's settings to its turns and tools."""
    conversation = Conversation(turns=turns, tools=tools, options=shared_options(body))
    _read_tool_choice(body.get("tool_choice"), conversation)
    if isinstance(parallel := body.get("parallel_tool_calls"), bool):
        conversation.parallel_calls = parallel
    if wanted := _json_format(body):
        spec = as_dict(wanted.get("json_schema")) or wanted
        conversation.json_schema = as_dict(spec.get("schema"))
        conversation.schema_name = as_text(spec.get("name"))
        conversation.schema_description = as_text(spec.get("description"))
        conversation.strict_schema = spec.get("strict") is True
    stop = body.get("stop")
    conversation.stop = [stop] if isinstance(stop, str) else [as_text(each) for each in as_list(stop)]
    effort = body.get("reasoning_effort") or as_dict(body.get("reasoning")).get("effort")
    conversation.reasoning_effort = as_text(effort) or None
    return conversation


def _json_format(body: Document) -> Document | None:
    if "response_format" not in body and "text" not in body:
        return None
    wanted = as_dict(body.get("response_format") or as_dict(body.get("text")).get("format"))
    return wanted if wanted.get("type") in ("json_schema", "json_object") else None


def needs_of(body: Document, turns: list[Document]) -> set[Capability]:
    needs: set[Capability] = set()
    if body.get("tools") or body.get("functions"):
        needs.add("tools")
    if (wanted := _json_format(body)) and (as_dict(wanted.get("json_schema")) or wanted).get("schema"):
        needs.add("json_schema")
    if "n" in body and (as_count(body["n"]) or 1) > 1:
        needs.add("n")
    for turn in turns:
        if isinstance(content := turn.get("content") or turn.get("output"), list):
            needs.update(
                filter(None, (_ATTACHMENTS.get(as_text(p.get("type"))) for p in objects_in(content)))
            )
    return needs


def _read_tool_choice(choice: object, conversation: Conversation) -> None:
    if not isinstance(choice, dict):
        conversation.tool_choice = as_text(choice) or None
    elif choice.get("type") == "allowed_tools":
        allowed = as_dict(choice.get("allowed_tools")) or choice
        names = {_chosen_name(each) for each in objects_in(allowed.get("tools"))}
        conversation.tools = [tool for tool in conversation.tools if tool.name in names] or conversation.tools
        conversation.tool_choice = as_text(allowed.get("mode")) or None
    elif name := _chosen_name(choice):
        conversation.tool_choice, conversation.forced_tool = "required", name


def _chosen_name(choice: Document) -> str:
    """Read the name of a chosen tool. A built-in one, such as apply_patch, is chosen by its type."""
    spec = as_dict(choice.get("function") or choice.get("custom")) or choice
    return as_text(spec.get("name")) or as_text(choice.get("type"))


def state_in_fields(body: Document) -> str | None:
    """Name the top-level field that uses the provider's state, or has the provider act on the world."""
    if _STATE_OR_ACTION.isdisjoint(body) and body.get("max_tokens") != 0:
        return None
    for field in _STATE_FIELDS:
        if body.get(field):
            return field
    if body.get("web_search_options") is not None or body.get("data_sources") or body.get("mcp_servers"):
        return "hosted_tool"
    prewarms = as_dict(body.get("prompt_cache_options")).get("prewarm") or body.get("max_tokens") == 0
    return PREWARM if prewarms or body.get("generate") is False else None


def has_file_id(content: object) -> bool:
    return any(
        part.get("file_id") or as_dict(part.get("file")).get("file_id") for part in objects_in(content)
    )


def make_copy(body: Document, endpoint: Endpoint) -> None:
    """Keep a copy out of the provider's storage, and off a tier that the client chose for its own call."""
    for field in ("service_tier", "store"):
        body.pop(field, None)
    # Left out, `store` would follow a setting of the provider's project.
    if endpoint.provider not in _PROVIDERS_THAT_REFUSE_STORE:
        body["store"] = False
