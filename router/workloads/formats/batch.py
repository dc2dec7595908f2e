"""Batch input: a request body on each line, with its route at OpenAI, and under `params` at Anthropic."""

from collections.abc import Iterator

from router.files.record import Record
from router.protocols.dialects import DIALECTS, MESSAGES
from router.protocols.documents import as_dict
from router.protocols.request import Request, request_from
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.formats.chat import checked


def _matches(record: Record, _reading: FilePass) -> object:
    return record.column("custom_id", "url") and isinstance(record.nested("body"), dict)


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    body = record.nested("body")
    if not isinstance(body, dict):
        raise record.error("body must be a JSON object that holds the request. Correct or remove the line.")
    route = (record.text("url") or "").partition("?")[0].strip().rstrip("/").lower()
    api = next((api for api, each in DIALECTS.items() if route.endswith(each.path)), None)
    if route and api is None:
        yield Entry(skipped="not a text generation call")
        return
    request = checked(Request(api, body) if api else request_from(body), record)
    yield reading.annotated(Entry(request=request), record)


def _is_anthropics(record: Record, _reading: FilePass) -> object:
    return record.column("custom_id") and "messages" in as_dict(record.nested("params"))


def _read_anthropics(record: Record, reading: FilePass) -> Iterator[Entry]:
    request = checked(Request(MESSAGES.api, as_dict(record.nested("params"))), record)
    yield reading.annotated(Entry(request=request), record)


ANTHROPIC_BATCH = Format("anthropic_batch", "Anthropic batch input", _is_anthropics, _read_anthropics)
BATCH = Format("openai_batch", "OpenAI Batch input", _matches, _read)
