"""Request bodies in each protocol: a short prompt, and a coding agent's long conversation."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

Document = dict[str, object]

ROUTES = {"chat": "/chat/completions", "messages": "/messages", "responses": "/responses"}
SHORT_BYTES, AGENT_BYTES = 1000, 400_000
MARK = b"MARK"
"""It stands in the first turn of the user, for the caller to replace so that no two requests are the same."""

_SENTENCE = "Summarise the ticket below in one line. "
_CODE = 'def total(self, rows: list[Row]) -> float:\n    return sum(row["usd"] for row in rows if row.ok)\n\n'
_FILE = _CODE * 30
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
_ARGUMENTS = {"path": "src/billing/totals.py"}


@cache
def body(api: str, size_bytes: int, conversation: int | None = None) -> bytes:
    """Return a request of about this size. A long one has 20 tools, and reads a file in each step.

    A numbered conversation reads real files, which take longer to encode and compress than one that repeats.
    """
    asked = {"role": "user", "content": f"{MARK.decode()} {_SENTENCE * 24}"}
    turns, document = [asked], {"model": "big"}
    if size_bytes > SHORT_BYTES:
        document["tools"] = [_tool(api, f"tool_{number}") for number in range(20)]
        steps = (size_bytes - len(json.dumps(document))) // len(
            json.dumps(list(_step(api, "call_100", _FILE)))
        )
        for number in range(steps):
            file = _FILE if conversation is None else _real_file(conversation * steps + number)
            turns += _step(api, f"call_{number}", file)
    document["input" if api == "responses" else "messages"] = turns
    return json.dumps(document, ensure_ascii=False).encode()


def _real_file(number: int) -> str:
    """Return a piece of Python's own library, with an arrow before it as Claude Code writes one."""
    start = number * len(_FILE) % (len(_library()) - len(_FILE))
    return f"1\u2192{_library()[start : start + len(_FILE)]}"


@cache
def _library() -> str:
    paths = sorted(Path(json.__file__).parents[1].glob("*.py"))
    return "".join(path.read_text("utf-8") for path in paths)


def _tool(api: str, name: str) -> Document:
    described = {"name": name, "description": _SENTENCE * 20}
    if api == "messages":
        return described | {"input_schema": _SCHEMA}
    function = described | {"parameters": _SCHEMA}
    return {"type": "function"} | (function if api == "responses" else {"function": function})


def _step(api: str, call_id: str, file: str) -> Iterator[Document]:
    call = {"name": "tool_0", "arguments": json.dumps(_ARGUMENTS)}
    if api == "chat":
        yield {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": call}]}
        yield {"role": "tool", "tool_call_id": call_id, "content": file}
    elif api == "messages":
        used = {"type": "tool_use", "id": call_id, "name": "tool_0", "input": _ARGUMENTS}
        yield {"role": "assistant", "content": [used]}
        yield {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": file}]}
    else:
        yield {"type": "function_call", "call_id": call_id, **call}
        yield {"type": "function_call_output", "call_id": call_id, "output": file}
