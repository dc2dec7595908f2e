"""Whole conversations: ShareGPT's, with both sides, and MT-Bench's, with the user's turns only.

Each turn of the user is one request, which carries the conversation so far.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from router.files.record import Record, shown
from router.protocols.documents import Document, as_list
from router.protocols.request import Request
from router.protocols.usage import TOKENS_PER_MESSAGE, estimate_tokens
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format

MAX_TURNS = 2_000
_CONVERSATION = ("conversations", "conversation")
_ROLES = {
    **dict.fromkeys(("human", "user", "prompter", "observation", "tool", "function_response"), "user"),
    **dict.fromkeys(("gpt", "assistant", "chatgpt", "bing", "bard", "model", "bot"), "assistant"),
    "function_call": "assistant",
    "system": "system",
}


def _turns(record: Record, *names: str) -> list[Any]:
    turns = record.nested(*names)
    if turns is None:
        raise record.missing(*names)
    if not isinstance(turns, list):
        raise record.bad_value(names, "is not a list of turns. Correct or remove the row")
    if len(turns) > MAX_TURNS:
        raise record.error(f"the conversation is over the limit of {MAX_TURNS:,} turns. Split or remove it.")
    return turns


def _message(turn: Any, record: Record) -> Document:
    cells = record.child(turn if isinstance(turn, dict) else {})
    speaker = (cells.text("from", "role") or "").strip().lower()
    if speaker not in _ROLES or not cells.column("value", "content", "text"):
        raise record.error(
            f"a turn from {shown(speaker)} cannot be read. "
            'Write each like {"from": "human", "value": "..."}, from human, gpt or system.'
        )
    return {"role": _ROLES[speaker], "content": cells.text("value", "content", "text") or ""}


def _opening(record: Record, reading: FilePass) -> list[Document]:
    system = record.text(*reading.names.system)
    return [{"role": "system", "content": system}] if system else []


def _read_sharegpt(record: Record, reading: FilePass) -> Iterator[Entry]:
    messages = _opening(record, reading) + [_message(turn, record) for turn in _turns(record, *_CONVERSATION)]
    asked = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not asked:
        yield Entry(skipped="a conversation with no turn of the user")
    # Counting each request's tokens afresh would take time that grows with the square of the turns.
    tokens = list(accumulate(estimate_tokens(each["content"]) + TOKENS_PER_MESSAGE for each in messages))
    tags = reading.tags(record)
    for index in asked:
        reply = next((each for each in messages[index + 1 : index + 2] if each["role"] == "assistant"), None)
        yield Entry(
            request=Request("chat", {"messages": messages[: index + 1]}),
            estimated_input_tokens=tokens[index],
            sample_answer=reply["content"] if reply else None,
            tags=tags,
        )


def _read_turns(record: Record, reading: FilePass) -> Iterator[Entry]:
    turns, references = _turns(record, "turns"), as_list(record.nested(*reading.names.expected))
    if not turns or not all(isinstance(turn, str) for turn in turns):
        raise record.bad_value(("turns",), "is not a list of texts. Correct or remove the row")
    messages = _opening(record, reading)
    for index, turn in enumerate(turns):
        messages = [*messages, {"role": "user", "content": turn}]
        yield Entry(
            request=Request("chat", {"messages": messages}),
            awaits_answers=index > 0,
            expected=(references[index] or None) if index < len(references) else None,
            tags=reading.tags(record),
        )


def _holds_list(record: Record, reading: FilePass, *names: str) -> bool:
    return "prompt" not in reading.hints.columns and isinstance(record.nested(*names), list)


SHAREGPT = Format(
    "sharegpt",
    "ShareGPT conversations",
    lambda record, reading: _holds_list(record, reading, *_CONVERSATION),
    _read_sharegpt,
)
TURNS = Format(
    "turns",
    "questions of several turns",
    lambda record, reading: _holds_list(record, reading, "turns"),
    _read_turns,
)
