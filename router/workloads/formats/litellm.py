"""A file of LiteLLM's logging records, or an export of its spend log."""

from collections.abc import Iterator

from router.files.record import Record
from router.workloads.entry import Entry, logged_entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.litellm_record import read_litellm_record

_TEXTS = ("id", "request_id", "litellm_call_id", "call_type", "model", "model_group", "status", "session_id")
_OBJECTS = (
    *("messages", "response", "metadata", "model_parameters", "request_tags", "error_information"),
    "proxy_server_request",
)


def _unwrapped(record: Record) -> Record:
    """A custom callback often writes down all of its arguments, of which the record is one."""
    inner = record.get("standard_logging_object")
    return record.child(inner) if isinstance(inner, dict) else record


def _matches(record: Record, _reading: FilePass) -> object:
    record = _unwrapped(record)
    return record.column("call_type") and record.column("startTime")


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    record = _unwrapped(record)
    if not record.column("call_type"):
        raise record.missing("call_type")
    document = {name: record.get(name) for name in (*_TEXTS, "cache_hit")}
    document |= {name: record.nested(name) for name in _OBJECTS}
    document |= {name: reading.tokens(record, (name,)) for name in ("prompt_tokens", "completion_tokens")}
    document |= {
        name: reading.time_s(record, (name,), 1) for name in ("startTime", "endTime", "completionStartTime")
    }
    document |= {"stream": record.flag("stream"), "response_cost": record.number("response_cost", "spend")}
    if record.column("trace_id"):
        document["trace_id"] = record.get("trace_id")
    entry = logged_entry(read_litellm_record(document))
    entry.expected = reading.expected(record)
    yield entry


LITELLM = Format("litellm", "LiteLLM logging records", _matches, _read)
