"""An application's own log: each request with its answer and usage."""

import re
from collections.abc import Iterator
from dataclasses import replace

from router.files.record import Record
from router.protocols.dialects import dialect_of_reply, read_logged_reply, read_reply
from router.protocols.documents import Document, as_dict
from router.protocols.reply import Reply
from router.protocols.request import Request, request_from
from router.protocols.usage import Usage, normalise_usage
from router.workloads.entry import Entry, logged_entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.formats.chat import chat_request, checked, has_messages
from router.workloads.formats.questions import question_request
from router.workloads.logged_call import LoggedCall
from router.workloads.names import REPLY_ID, Names
from router.workloads.token_columns import USAGE

_REQUEST = ("request", "request_body", "body")
_FAILED = ("error", "failed", "failure", "timeout")


def _answer_names(reading: FilePass) -> Names:
    return (
        *reading.names.answer,
        *(() if "answer" in reading.hints.columns else ("response_body", "answer")),
    )


def _response(record: Record, reading: FilePass) -> Document | None:
    """Return the endpoint's whole reply, if the log holds that and not only the answer's text."""
    response = as_dict(record.nested(*_answer_names(reading)))
    response = as_dict(response.get("body")) or response
    whole = dialect_of_reply(response) or response.keys() == {"error"}
    return response if whole else None


def _matches(record: Record, reading: FilePass) -> object:
    names = reading.names
    if isinstance(record.nested(*_REQUEST), dict):
        return True
    metered = record.column(*USAGE, *names.output_tokens) and record.column(*_answer_names(reading))
    answered = metered or "answer" in reading.hints.columns or _response(record, reading)
    return (answered or record.column(*USAGE)) and (has_messages(record) or record.column(*names.prompt))


def _request(record: Record, reading: FilePass) -> Request:
    body = record.nested(*_REQUEST)
    if isinstance(body, dict):
        return checked(request_from(as_dict(body.get("body")) or body, _response(record, reading)), record)
    if has_messages(record) and "prompt" not in reading.hints.columns:
        return chat_request(record)
    return question_request(record, reading)


def _usage(record: Record, reading: FilePass) -> Usage | None:
    counts = reading.counts(record)
    counted = {
        "prompt_tokens": counts.input,
        "completion_tokens": counts.output,
        "cached_tokens": counts.cached,
    }
    written = {"cache_write_tokens": record.count("cache_creation_input_tokens")}
    return normalise_usage(record.nested(*USAGE)) or normalise_usage(
        counted | {"prompt_tokens_details": written}
    )


def _reply(record: Record, reading: FilePass, request: Request) -> tuple[Reply, bool]:
    usage = _usage(record, reading)
    if response := _response(record, reading):
        reply = read_logged_reply(request.api, response)
        return replace(reply, usage=reply.usage or usage), True
    answer = record.get(*_answer_names(reading))
    if answer is None:
        error = record.text("error") if record.get("error") else None
        return Reply(usage=usage, error=error), error is not None
    finish_reason = record.text("finish_reason") or "stop"
    if isinstance(answer, dict) and answer.keys() & {"content", "tool_calls"}:
        reply = read_reply("chat", {"choices": [{"message": answer, "finish_reason": finish_reason}]})
        return replace(reply, usage=usage), True
    return Reply(
        answer=record.text(*_answer_names(reading)) or "", finish_reason=finish_reason, usage=usage
    ), True


def _http_status(record: Record) -> int | None:
    """Read the HTTP status, ignoring a `status` column that holds a word."""
    status = record.text("http_status", "status_code", "status") or ""
    found = re.match(r"\s*([2-5]\d\d)(?:[.,]0+)?(?:\s|$)", status)
    return int(found[1]) if found else None


def _amount(record: Record, *names: str) -> float | None:
    amount = record.number(*names)
    if amount is not None and amount < 0:
        raise record.bad_value(names, "is negative. Correct it or leave it empty")
    return amount


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    request = _request(record, reading)
    reply, answer_known = _reply(record, reading, request)
    response = _response(record, reading) or {}
    started_at = reading.request_s(record)
    status, word = _http_status(record), (record.text("status") or "").strip().lower()
    if reply.error is None and ((status or 200) >= 400 or word in _FAILED):
        # What such a row holds in place of an answer is the error's text.
        reply, answer_known = Reply(usage=reply.usage, error=reply.answer or f"status {status or word}"), True
    call = LoggedCall(
        request=request,
        reply=reply,
        answer_known=answer_known,
        call_id=record.child(response).text("id") or record.text(*REPLY_ID),
        model=request.model or record.child(response).text("model"),
        http_status=status,
        started_at=reading.time_s(record.child(response), ("created",), 1)
        if started_at is None
        else started_at,
        ttft_ms=_amount(record, "ttft_ms"),
        latency_ms=_amount(record, "latency_ms", "duration_ms"),
        cost_usd=_amount(record, "cost_usd", "cost", "response_cost"),
    )
    entry = reading.annotated(logged_entry(call), record)
    entry.at_s = call.started_at
    # An answer must not be checked against itself.
    if record.column(*reading.names.expected) == record.column(*_answer_names(reading)):
        entry.expected = None
    yield entry


LOGS = Format("log", "logged requests with their answers", _matches, _read)
