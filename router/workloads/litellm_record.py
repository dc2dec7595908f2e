"""LiteLLM's StandardLoggingPayload, as its callbacks send it (checked against 1.114).

Rows of its spend log have nearly the same fields and are read too.
"""

from dataclasses import replace
from typing import Any

from models.text import tag_name
from router.protocols.dialects import DIALECTS, read_logged_reply
from router.protocols.documents import Document, MalformedError, as_dict, as_list, as_text, objects_in
from router.protocols.reply import Reply
from router.protocols.request import Request
from router.protocols.usage import Usage, normalise_usage
from router.settings.endpoint import Api
from router.workloads.logged_call import LoggedCall

_APIS: dict[str, Api] = {
    "completion": "chat",
    "acompletion": "chat",
    "text_completion": "completions",
    "atext_completion": "completions",
    "responses": "responses",
    "aresponses": "responses",
    "anthropic_messages": "messages",
    "aanthropic_messages": "messages",
}
_OTHER_DIALECTS = ("generate_content",)
"""These calls count as demand, but are not in a form that can be sent to a candidate."""
_CUT_MARKS = ("redacted-by-litellm", "litellm_truncated", "truncated by litellm", "[base64_data truncated: ")
_NOT_FOR_THE_MODEL = ("model", "extra_headers", "extra_body", "timeout", "max_retries", "stream_options")


def is_litellm_record(document: Document) -> bool:
    return "call_type" in document and "startTime" in document


def read_litellm_record(record: Document) -> LoggedCall:
    """Read one LiteLLM record. Raises MalformedError if it is not one."""
    if not is_litellm_record(record):
        raise MalformedError("A LiteLLM record needs call_type and startTime.")
    call_type = as_text(record["call_type"]).strip().lower()
    failed = as_text(record.get("status")).strip().lower() == "failure"
    # A call that fails before it is routed has no type.
    api = _APIS.get(call_type, "chat" if failed and not call_type else None)
    request = _request(record, api) if api else None
    reply, answer_known = _failure(record) if failed else _reply(record, api)
    started_at = _number(record["startTime"])
    return LoggedCall(
        request=request,
        reply=reply,
        answer_known=answer_known,
        call_id=as_text(record.get("litellm_call_id") or record.get("id") or record.get("request_id"))
        or None,
        model=as_text(record.get("model")) or None,
        started_at=started_at,
        # Without a stream, LiteLLM sets the first token's time to the end.
        ttft_ms=_since_ms(started_at, record.get("completionStartTime")) if record.get("stream") else None,
        latency_ms=_since_ms(started_at, record.get("endTime")),
        # LiteLLM writes 0 for a model whose price it does not know.
        cost_usd=_number(record.get("response_cost", record.get("spend"))) or None,
        http_status=_error_status(record) if failed else 200,
        tags=_tags(record),
        conversation=_conversation(record),
        skipped=_why_skipped(record, call_type, api),
    )


def _why_skipped(record: Document, call_type: str, api: Api | None) -> str | None:
    if str(record.get("cache_hit")).lower() == "true":
        return "answered from LiteLLM's cache"
    if api is None and not any(dialect in call_type for dialect in _OTHER_DIALECTS):
        return "not a text generation call"
    return None


def _request(record: Document, api: Api) -> Request | None:
    sent = as_dict(record.get("proxy_server_request"))
    prompt = record.get("messages") or sent.get("messages")
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else objects_in(prompt)
    if not messages or _was_cut(messages):
        return None
    given = as_dict(record.get("model_parameters")) or sent
    body = {key: value for key, value in given.items() if value is not None and key not in _NOT_FOR_THE_MODEL}
    # LiteLLM adds metadata of its own. An agent's session id is all that is worth keeping.
    metadata = as_dict(body.pop("metadata", None))
    if DIALECTS[api].session_id({"metadata": metadata}):
        body["metadata"] = {"user_id": metadata["user_id"]}
    if model := as_text(record.get("model_group") or record.get("model")):
        body["model"] = model
    return Request(api, DIALECTS[api].with_turns(body, messages))


def _reply(record: Document, api: Api | None) -> tuple[Reply, bool]:
    response, usage = record.get("response"), _usage(record)
    reply = read_logged_reply(api or "chat", response)
    if isinstance(response, str) and response:
        reply = Reply(answer=response, finish_reason="stop")
    if reply.error or _was_cut(response):
        return Reply(finish_reason=None if reply.error else reply.finish_reason, usage=usage), False
    return replace(reply, usage=usage), True


def _usage(record: Document) -> Usage | None:
    """Find the record's usage. LiteLLM's top-level totals default to 0, so 0 there means unknown."""
    detailed = (
        as_dict(record.get("metadata")).get("usage_object"),
        as_dict(record.get("response")).get("usage"),
    )
    totals = {key: record.get(key) for key in ("prompt_tokens", "completion_tokens", "total_tokens")}
    found = map(normalise_usage, (*detailed, totals))
    return next((usage for usage in found if usage and usage.input_tokens + usage.output_tokens), None)


def _failure(record: Document) -> tuple[Reply, bool]:
    details = as_dict(record.get("error_information"))
    error = as_text(details.get("error_class")) or "the call failed"
    return Reply(error=error, usage=_usage(record)), True


def _error_status(record: Document) -> int | None:
    code = str(as_dict(record.get("error_information")).get("error_code"))
    return int(code) if len(code) == 3 and code.isdecimal() else None


def _tags(record: Document) -> tuple[str, ...]:
    """Read the record's tags, without the two that LiteLLM adds for the client's user agent."""
    tags = map(as_text, as_list(record.get("request_tags")))
    return tuple(tag_name(tag) for tag in tags if tag and not tag.startswith("User-Agent: "))


def _conversation(record: Document) -> str | None:
    """Read the session's id, except from the spend log, which makes one up for each call that has none."""
    session = as_text(record.get("session_id"))
    return session if session and "trace_id" in record else None


def _was_cut(value: Any) -> bool:
    if isinstance(value, str):
        return any(mark in value for mark in _CUT_MARKS)
    return any(map(_was_cut, value.values() if isinstance(value, dict) else as_list(value)))


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e12:
        return None
    return float(value)


def _since_ms(started_at: float | None, moment: object) -> float | None:
    ended_at = _number(moment)
    if started_at is None or ended_at is None or ended_at < started_at:
        return None
    return (ended_at - started_at) * 1000
