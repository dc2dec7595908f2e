"""The tools that Responses defines and the client runs. Other models get them as ordinary functions."""

from router.protocols.conversation import Tool
from router.protocols.documents import Document, as_dict, as_text, write_json
from router.protocols.reply import ToolCall, read_tool_call

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}


def _tool(name: str, description: str, required: list[str], /, **properties: object) -> Tool:
    return Tool(name, {"type": "object", "properties": properties, "required": required}, description)


_TOOLS = (
    _tool(
        "apply_patch",
        "Create, update or delete one file. To create it, give each of its lines in `diff` with + before it. "
        "To update it, give hunks that start with @@, in which each line starts with a space, - or +.",
        ["type", "path"],
        type={"type": "string", "enum": ["create_file", "update_file", "delete_file"]},
        path=_TEXT,
        diff=_TEXT,
    ),
    _tool(
        "shell",
        "Run shell commands in order, and return their output.",
        ["commands"],
        commands=_TEXTS,
        timeout_ms={"type": "integer"},
    ),
    _tool(
        "local_shell",
        "Run one program, given as its name and arguments, and return its output.",
        ["command"],
        command=_TEXTS,
        working_directory=_TEXT,
        timeout_ms={"type": "integer"},
    ),
)
BUILT_IN_TOOLS = {tool.name: tool for tool in _TOOLS}
CALL_ITEMS = ("function_call", "custom_tool_call", *(f"{name}_call" for name in BUILT_IN_TOOLS))


def read_call(item: Document) -> ToolCall:
    """Read a call item. A built-in tool's call reads as a call of the function that stands for it."""
    tool = BUILT_IN_TOOLS.get(as_text(item.get("type")).removesuffix("_call"))
    if tool is None:
        return read_tool_call(item)
    given = as_dict(item.get("operation") or item.get("action"))
    arguments = {name: given[name] for name in tool.parameters["properties"] if given.get(name) is not None}
    return ToolCall(tool.name, write_json(arguments))
