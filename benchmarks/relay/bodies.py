"""Request bodies in each protocol: a short prompt, and a coding agent's long conversation."""

import json
from collections.abc import Iterator
from functools import cache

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
def body(api: str, size_bytes: int) -> bytes:
    """Return a request of about this size. A long one has 20 tools, and reads a file in each step."""
    asked = {"role": "user", "content": f"{MARK.decode()} {_SENTENCE * 24}"}
    turns, document = [asked], {"model": "big"}
    if size_bytes > SHORT_BYTES:
        document["tools"] = [_tool(api, f"tool_{number}") for number in range(20)]
        steps = (size_bytes - len(json.dumps(document))) // len(json.dumps(list(_step(api, "call_100"))))
        turns += [turn for number in range(steps) for turn in _step(api, f"call_{number}")]
    return json.dumps(document | {"input" if api == "responses" else "messages": turns}).encode()


def _tool(api: str, name: str) -> Document:
    described = {"name": name, "description": _SENTENCE * 20}
    if api == "messages":
        return described | {"input_schema": _SCHEMA}
    function = described | {"parameters": _SCHEMA}
    return {"type": "function"} | (function if api == "responses" else {"function": function})


def _step(api: str, call_id: str) -> Iterator[Document]:
    call = {"name": "tool_0", "arguments": json.dumps(_ARGUMENTS)}
    if api == "chat":
        yield {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": call}]}
        yield {"role": "tool", "tool_call_id": call_id, "content": _FILE}
    elif api == "messages":
        used = {"type": "tool_use", "id": call_id, "name": "tool_0", "input": _ARGUMENTS}
        yield {"role": "assistant", "content": [used]}
        yield {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": _FILE}]}
    else:
        yield {"type": "function_call", "call_id": call_id, **call}
        yield {"type": "function_call_output", "call_id": call_id, "output": _FILE}
