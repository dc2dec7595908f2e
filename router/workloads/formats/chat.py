"""Request bodies, one to a line. A closing assistant message, as in a fine-tuning file, is the answer."""

from collections.abc import Container, Iterator
from typing import Any

from router.files.record import Record, shown
from router.protocols.dialects import MESSAGES
from router.protocols.documents import Document, as_dict, objects_in
from router.protocols.request import Request
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.names import ColumnNames

_NUMBERS = ("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty")
_COUNTS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n", "seed", "top_logprobs")
_FLAGS = ("stream", "logprobs", "parallel_tool_calls")
_OTHERS = (
    *("model", "tools", "tool_choice", "functions", "function_call", "response_format", "stop"),
    *("logit_bias", "reasoning_effort", "verbosity", "prediction", "modalities", "web_search_options"),
    *("service_tier", "prompt_cache_key", "chat_template_kwargs", "repetition_penalty", "cache_prompt"),
)
_RESPONSES_TEXTS = ("previous_response_id", "conversation", "truncation")
_RESPONSES_OBJECTS = ("text", "reasoning")
_USUAL = ColumnNames()
_OF_A_QUESTION = (
    *(name for name in _USUAL.prompt if name not in ("input", "text")),
    *("context", "passage", "choices", "options", "A", "option_a", "choice_a"),
)
_MESSAGES = ("messages", "prompt", "input")


def parameters(record: Record, without: Container[str] = ()) -> Document:
    """Read the request's parameters. Other columns are left out, because an API would refuse them."""
    found: Document = {}
    for names, read in ((_NUMBERS, record.number), (_COUNTS, record.count), (_FLAGS, record.flag)):
        if record.column(*names):
            found |= {name: read(name) for name in names if name not in without}
    if record.column(*_OTHERS):
        found |= {name: record.nested(name) for name in _OTHERS if name not in without}
    return {name: value for name, value in found.items() if value is not None}


def _is_responses(record: Record) -> bool:
    """Tell a Responses body from a table of questions, whose prompt may also be called `input`."""
    if record.column("messages") or not record.column("input"):
        return False
    if objects_in(record.nested("input")):
        if record.column("model"):
            return True
    elif record.column(*_OF_A_QUESTION) or (record.text("input") or "").isdecimal():
        return False
    return bool(
        record.column("instructions", "max_output_tokens", "previous_response_id")
        or any(isinstance(record.nested(name), dict) for name in _RESPONSES_OBJECTS)
        or any("type" in tool and "function" not in tool for tool in objects_in(record.nested("tools")))
    )


def _responses_request(record: Record) -> Request:
    items = record.nested("input")
    fields = {name: record.get(name) for name in _RESPONSES_TEXTS}
    fields |= {name: as_dict(record.nested(name)) or None for name in _RESPONSES_OBJECTS}
    fields["instructions"] = record.get("instructions", *_USUAL.system)
    fields["input"] = items if objects_in(items) else record.text("input")
    given = {name: value for name, value in fields.items() if value is not None}
    return Request("responses", parameters(record, without=("n", "prediction")) | given)


def chat_request(record: Record) -> Request:
    if _is_responses(record):
        return checked(_responses_request(record), record)
    messages = record.nested(*_MESSAGES)
    if messages is None:
        raise record.missing("messages")
    if isinstance(messages, list):
        messages = [_lower_case_keys(message) for message in messages]
        if anthropic := _messages_request(record, messages):
            return checked(anthropic, record)
        # Some logs keep the system prompt beside the messages.
        system = record.get("system", "system_prompt")
        roles = [as_dict(message).get("role") for message in messages]
        if system and roles and roles[0] not in ("system", "developer"):
            messages.insert(0, {"role": "system", "content": system})
    return checked(Request("chat", {**parameters(record), "messages": messages}), record)


def _messages_request(record: Record, messages: list[Any]) -> Request | None:
    """Read the row as a request to Anthropic's Messages, if it has something that only they have."""
    body = parameters(record) | {"messages": messages}
    if record.column(*MESSAGES.own_fields):
        body |= {name: record.get(name) for name in MESSAGES.own_fields if record.get(name)}
    # Other metadata is the log's own, and Anthropic would refuse it.
    if user := as_dict(record.get("metadata")).get("user_id"):
        body["metadata"] = {"user_id": user}
    return Request(MESSAGES.api, body) if MESSAGES.recognises(body) else None


def checked(request: Request, record: Record) -> Request:
    """Return the request, or raise if every endpoint would refuse it, so that no money is spent first."""
    field = request.dialect.prompt_fields[0]
    prompt = request.body.get(field)
    if field != "messages":
        if not (prompt and isinstance(prompt, str | list)) and not request.unmirrorable:
            raise record.error(f"the request has no {field}. Add it or remove the line.")
    elif not isinstance(prompt, list) or not prompt:
        example = '[{"role": "user", "content": "..."}]'
        raise record.error(f"messages = {shown(prompt)} is not a list of messages. Write it like {example}.")
    elif bad := next((number for number, each in enumerate(prompt, 1) if not _is_message(each)), None):
        raise record.error(
            f"message {bad} needs a role, and text as its content. Correct or remove the line."
        )
    return request


def has_messages(record: Record) -> bool:
    given = record.nested(*_MESSAGES)
    listed = isinstance(given, list) and bool(given) and isinstance(given[0], dict)
    return listed or record.column("messages") is not None or _is_responses(record)


def _is_message(message: Any) -> bool:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        return False
    return message["role"] == "assistant" or isinstance(message.get("content"), str | list)


def _lower_case_keys(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    lowered = {key.lower(): value for key, value in message.items()}
    if isinstance(role := lowered.get("role"), str):
        lowered["role"] = role.strip().lower()
    return lowered


def _matches(record: Record, reading: FilePass) -> bool:
    return "prompt" not in reading.hints.columns and has_messages(record)


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    request = chat_request(record)
    entry = Entry(request=request)
    turns = request.body.get("messages", [])
    if len(request.messages) > 1 and turns and turns[-1]["role"] == "assistant":
        entry.request = request.with_body({**request.body, "messages": turns[:-1]})
        entry.sample_answer = request.messages[-1].text
        entry.expected = None if request.conversation.turns[-1].calls else entry.sample_answer
    elif isinstance(request.body.get("input"), str):
        entry.expected = entry.sample_answer = record.text(*reading.names.answer)
    yield reading.annotated(entry, record)


CHAT = Format("chat", "chat requests", _matches, _read)
