"""Replies of OpenAI's Responses API, whole and streamed."""

import re
from dataclasses import replace

from router.protocols.dialects.dialect import Deltas, SkimMarks, Token
from router.protocols.dialects.responses_tools import CALL_ITEMS, read_call
from router.protocols.documents import Document, as_dict, as_text, objects_in
from router.protocols.reply import Reply, error_in
from router.protocols.usage import estimate_tokens, read_usage

SKIM = SkimMarks(re.compile(rb'"(?:error|response\.(?:completed|incomplete|failed))"'), b'.delta"')
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def read_response(body: Document) -> Reply:
    if not isinstance(body.get("output"), list) and "status" not in body:
        return Reply(error=error_in(body) or "the reply holds no answer", usage=read_usage(body))
    items = objects_in(body.get("output"))
    messages = [item for item in items if item.get("type") == "message"]
    parts = [part for message in messages for part in objects_in(message.get("content"))]
    calls = tuple(read_call(item) for item in items if item.get("type") in CALL_ITEMS)
    texts = [as_text(each.get("content")) for each in messages] + [as_text(p.get("text")) for p in parts]
    failed = body.get("status") in ("failed", "cancelled")
    return Reply(
        answer="".join(texts),
        tool_calls=calls,
        refusal="".join(as_text(part.get("refusal")) for part in parts) or None,
        finish_reason=_finish_reason(body, bool(calls)),
        usage=read_usage(body),
        error=error_in(body) or (f"the response {body['status']}" if failed else None),
        service_tier=as_text(body.get("service_tier")) or None,
        estimated_output_tokens=estimate_tokens("".join(texts + [name + text for name, text in calls])),
    )


def _finish_reason(body: Document, called_tools: bool) -> str | None:
    if body.get("status") == "incomplete":
        reason = as_dict(body.get("incomplete_details")).get("reason")
        return "content_filter" if reason == "content_filter" else "length"
    if body.get("status") in ("completed", None):
        return "tool_calls" if called_tools else "stop"
    return None


class ResponseDeltas(Deltas):
    """Accumulates a Responses stream, whose last event usually repeats the whole reply."""

    def __init__(self) -> None:
        super().__init__()
        self._final = Reply()
        self._items: list[object] = []

    def add(self, event: Document) -> Token:
        kind = as_text(event.get("type"))
        self.error = self.error or error_in(event)
        if kind == "response.output_item.done":
            self._items.append(item := as_dict(event.get("item")))
            # A built-in tool's call may come whole, with no deltas before it.
            if item.get("type") in CALL_ITEMS and not self.generated.tell():
                self.generated.write(read_call(item).arguments)
                return Token.ANSWER
        elif kind in _ENDINGS:
            response, status = as_dict(event.get("response")), kind.removeprefix("response.")
            output = response.get("output") or self._items
            self._final = read_response({**response, "status": status, "output": output})
            self.ended, self.error = True, self.error or self._final.error
        text = as_text(event.get("delta")) if kind.endswith(".delta") else ""
        if not text:
            return Token.NONE
        self.generated.write(text)
        if kind == "response.output_text.delta":
            self._answer.write(text)
        return Token.REASONING if "reasoning" in kind else Token.ANSWER

    def reply(self) -> Reply:
        return replace(self._final, answer=self._final.answer or self._answer.getvalue(), error=self.error)
