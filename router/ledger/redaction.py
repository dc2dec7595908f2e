"""Replace what `[storage] redact` matches, in text and in the text of a request."""

import json
import re
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from router.ledger.schema.rows import AttemptRow, FeedbackRow, GradingRow, Row, TextRow
from router.settings.storage import Storage

# The protocol's own words and identifiers: a request stops working if they change.
_PROTOCOL_SETTINGS = ("model", "tool_choice", "reasoning_effort", "reasoning", "service_tier", "modalities")
_MESSAGE_SETTINGS = ("messages", "input")
_MESSAGE_KEYS = ("role", "type", "id", "tool_call_id", "call_id", "detail", "format", "status")
_SCHEMA_SETTINGS = ("tools", "functions", "response_format", "text")
_SCHEMA_KEYS = ("type", "name", "required", "format", "pattern", "$ref", "$schema", "verbosity")
_BASE64 = re.compile(r"data:[\w/+.-]+;base64,[A-Za-z0-9+/=]*|[A-Za-z0-9+/=]{256,}")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*')


def redact_text(text: str, storage: Storage) -> str:
    for pattern in _compiled(storage.redact):
        text = pattern.sub(lambda found: storage.redact_with if found[0] else "", text)
    return text


def redact_document(text: str, storage: Storage) -> str:
    """Text that may be JSON. JSON stays valid, and its escapes hide nothing from a pattern."""
    if not storage.redact:
        return text
    if not text.lstrip().startswith(("{", "[", '"')):
        return redact_text(text, storage)
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return redact_text(text, storage)
    return _JSON_TOKEN.sub(lambda found: _redact_token(found[0], storage), text)


def redact_request(body: dict[str, Any], storage: Storage) -> dict[str, Any]:
    """A copy of a parsed request with its text redacted; the same object where no pattern is set."""
    if not storage.redact:
        return body
    return {key: _redact_setting(key, value, storage) for key, value in body.items()}


def redact_row(row: Row, storage: Storage) -> Row:
    """The journal applies this to every row. Reasons and error messages may quote a prompt or an answer."""
    if isinstance(row, TextRow):
        return replace(
            row,
            request_json=row.request_json and _redact_request_json(row.request_json, storage),
            expected_json=row.expected_json and _redact_expected(row.expected_json, storage),
            answer=row.answer and redact_document(row.answer, storage),
            tool_calls_json=row.tool_calls_json and _redact_request_json(row.tool_calls_json, storage),
            refusal=row.refusal and redact_text(row.refusal, storage),
        )
    if isinstance(row, GradingRow):
        results = [replace(each, reason=redact_text(each.reason, storage)) for each in row.results]
        return replace(row, results=results)
    if isinstance(row, AttemptRow) and row.error:
        return replace(row, error=redact_text(row.error, storage))
    if isinstance(row, FeedbackRow) and row.reason:
        return replace(row, reason=redact_text(row.reason, storage))
    return row


@lru_cache(maxsize=8)
def _compiled(patterns: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns]


def _redact_token(token: str, storage: Storage) -> str:
    text = json.loads(token) if token.startswith('"') else token
    redacted = redact_document(text, storage)
    return token if redacted == text else json.dumps(redacted, ensure_ascii=False)


def _redact_expected(text: str, storage: Storage) -> str:
    # In a list, a bare number is taken for JSON too.
    return redact_document(f"[{text}]", storage)[1:-1]


def _redact_request_json(text: str, storage: Storage) -> str:
    try:
        body = json.loads(text)
        redacted = redact_request(body, storage) if isinstance(body, dict) else _redact_value(body, storage)
    except (ValueError, RecursionError):
        return redact_text(text, storage)
    return text if redacted == body else json.dumps(redacted, ensure_ascii=False)


def _redact_setting(key: str, value: Any, storage: Storage) -> Any:
    if key in _PROTOCOL_SETTINGS:
        return value
    kept = _SCHEMA_KEYS if key in _SCHEMA_SETTINGS else _MESSAGE_KEYS if key in _MESSAGE_SETTINGS else ()
    return _redact_value(value, storage, kept)


def _redact_value(value: Any, storage: Storage, kept: tuple[str, ...] = (), key: str = "") -> Any:
    if isinstance(value, list):
        return [_redact_value(item, storage, kept, key) for item in value]
    if isinstance(value, dict):
        return {name: _redact_value(item, storage, kept, name) for name, item in value.items()}
    if not isinstance(value, str) or key in kept or _is_encoded_media(key, value):
        return value
    return redact_document(value, storage)


def _is_encoded_media(key: str, value: str) -> bool:
    return key in ("data", "url", "image_url", "file_data") and bool(_BASE64.fullmatch(value))
