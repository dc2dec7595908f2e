"""Find the requests that must not be copied, because they use a provider's state or act on the world."""

from router.protocols.documents import Document, as_dict, as_text, objects_in

_STATE_FIELDS = ("previous_response_id", "conversation", "background")
_CLIENT_TOOLS = ("function", "custom", "")
_PORTABLE_ITEMS = (
    "",
    "message",
    "reasoning",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
)


def why_unmirrorable(api: str, body: Document, items: list[Document]) -> str | None:
    for field in _STATE_FIELDS:
        if body.get(field):
            return field
    if api == "responses" and body.get("prompt"):
        return "stored_prompt"
    if body.get("web_search_options") is not None or body.get("data_sources") or body.get("mcp_servers"):
        return "hosted_tool"
    if any(as_text(tool.get("type")) not in _CLIENT_TOOLS for tool in objects_in(body.get("tools"))):
        return "hosted_tool"
    return next(filter(None, map(_state_in, items)), None)


def is_stored(api: str, body: Document) -> bool:
    """Whether the provider keeps the reply. Responses does unless told not to."""
    store = body.get("store")
    return api == "responses" if store is None else bool(store)


def _state_in(item: Document) -> str | None:
    if item.get("encrypted_content"):
        return "encrypted_reasoning"
    if item.keys() == {"id"} or as_text(item.get("type")) not in _PORTABLE_ITEMS or item.get("audio"):
        return "item_reference"
    for part in objects_in(item.get("content") or item.get("output")):
        if part.get("file_id") or as_dict(part.get("file")).get("file_id"):
            return "file_id"
    return None
