"""The bodies that `POST /v1/observations` takes: Breakeven's own records, and LiteLLM's."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from router.protocols.dialects import read_logged_reply
from router.protocols.documents import Document, MalformedError, as_dict, as_text, read_json
from router.protocols.request import request_from
from router.workloads.litellm_record import is_litellm_record, read_litellm_record
from router.workloads.logged_call import LoggedCall

MAX_RECORDS = 10_000
MAX_CLOCK_SKEW_S = 86_400

Amount = Annotated[float, Meta(ge=0, le=1e9)]


class OwnRecord(Struct, forbid_unknown_fields=True):
    request: Document
    response: Document
    latency_ms: Amount | None = None
    ttft_ms: Amount | None = None
    started_at: Annotated[float, Meta(ge=0)] | Annotated[datetime, Meta(tz=True)] | None = None
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    cost_usd: Amount | None = None
    id: Annotated[str, Meta(max_length=200)] | None = None
    tags: tuple[str, ...] = ()
    conversation: str | None = None
    expected: Any = None


@dataclass(frozen=True)
class Observation:
    call: LoggedCall
    expected: object = None


def read_observations(body: bytes) -> list[Observation]:
    """Read one record, a JSON list or JSON lines. One bad record raises MalformedError for the whole
    batch."""
    records = _records(body)
    if len(records) > MAX_RECORDS:
        raise MalformedError(f"A batch may hold {MAX_RECORDS:,} records. Send smaller ones.")
    observations = []
    for number, record in enumerate(records, 1):
        try:
            observations.append(_observation(record))
        except (ValidationError, MalformedError) as error:
            problem = str(error).rstrip(".")
            raise MalformedError(f"Record {number}: {problem}. Correct it: no record was taken.") from None
    return observations


def _records(body: bytes) -> list[Any]:
    try:
        document = read_json(body)
    except MalformedError:
        lines = [line for line in body.strip().split(b"\n", MAX_RECORDS) if line.strip()]
        if len(lines) < 2 or not lines[0].rstrip().endswith(b"}"):
            raise
        return lines if len(lines) > MAX_RECORDS else [read_json(line) for line in lines]
    return document if isinstance(document, list) else [document]


def _observation(record: object) -> Observation:
    if is_litellm_record(as_dict(record)):
        observation = Observation(read_litellm_record(as_dict(record)))
    else:
        observation = _own(convert(record, OwnRecord))
    if (observation.call.started_at or 0) > time.time() + MAX_CLOCK_SKEW_S:
        raise MalformedError("its time is in the future. Give seconds since 1970, not milliseconds")
    return observation


def _own(record: OwnRecord) -> Observation:
    request, began = request_from(record.request, record.response), record.started_at
    if not request.messages:
        raise MalformedError("`request` has no messages, prompt or input")
    reply = read_logged_reply(request.api, record.response)
    if reply.error and record.status < 300 and not record.response.keys() & {"error", "choices", "output"}:
        raise MalformedError(
            "`response` must be the whole reply as the API returns it, with its choices or content"
        )
    call = LoggedCall(
        request=request,
        reply=reply,
        call_id=record.id,
        model=as_text(record.response.get("model")) or None,
        started_at=began.timestamp() if isinstance(began, datetime) else began,
        ttft_ms=record.ttft_ms,
        latency_ms=record.latency_ms,
        cost_usd=record.cost_usd,
        http_status=record.status,
        tags=record.tags,
        conversation=record.conversation,
    )
    return Observation(call, record.expected)
