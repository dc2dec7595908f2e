"""Traces of calls: Langfuse's observations, and OpenTelemetry's spans in OTLP JSON."""

from collections.abc import Iterator

from router.bills.charge import Charge, known_sum
from router.bills.formats.format import ExportFormat, ExportPass, each_in, inner, label
from router.bills.formats.gateways import FAILED
from router.bills.names import provider_named
from router.files.record import Record
from router.protocols.documents import as_dict

_MODEL_CALLS = ("chat", "text_completion", "generate_content", "embeddings")
_ERROR_STATUS = ("2", "STATUS_CODE_ERROR")


def _read_langfuse(row: Record, reading: ExportPass) -> Iterator[Charge]:
    """Read a generation. Its usage keys do not overlap: `input` leaves out the cached tokens."""
    if not (label(row, "type") or "").upper().startswith(("GENERATION", "EMBEDDING")):
        return
    usage = inner(row, "usage_details")
    counts = {key.lower(): usage.count(key) for key in usage.fields}

    def total(*words: str) -> int | None:
        return known_sum(count for key, count in counts.items() if any(word in key for word in words))

    cached, written = total("cached", "cache_read"), total("cache_creation", "cache_write")
    usd = row.number("total_cost", "calculatedTotalCost") or inner(row, "cost_details").number("total")
    yield Charge(
        report="Langfuse observations",
        at_s=reading.start_s(row, "start_time"),
        model=label(row, "provided_model_name", "model"),
        project=label(row, "project_id"),
        call_id=label(row, "id"),
        requests=1,
        input_tokens=total("input", "prompt", "cache"),
        cached_input_tokens=cached,
        cache_write_tokens=written,
        output_tokens=total("output", "completion"),
        usd=usd or None,
        left_out=FAILED if (label(row, "level") or "").upper() == "ERROR" and not usd else None,
    )


def _read_otlp(document: Record, reading: ExportPass) -> Iterator[Charge]:
    for resource in each_in(document, "resourceSpans"):
        service = label(_attributes(inner(resource, "resource")), "service.name")
        for scope in each_in(resource, "scopeSpans"):
            for span in each_in(scope, "spans"):
                yield from _read_span(span, service, reading)


def _read_span(span: Record, service: str | None, reading: ExportPass) -> Iterator[Charge]:
    """Read a call to a model. An agent's span is skipped, because it repeats its children's counts."""
    given = _attributes(span)
    model = label(given, "gen_ai.response.model", "gen_ai.request.model")
    if model is None or (label(given, "gen_ai.operation.name") or "chat") not in _MODEL_CALLS:
        return

    def tokens(*names: str) -> int | None:
        return given.count(*(f"gen_ai.usage.{name}_tokens" for name in names))

    failed = label(inner(span, "status"), "code") in _ERROR_STATUS or label(given, "error.type")
    span_id, cached = label(span, "spanId"), tokens("cache_read.input")
    written = tokens("cache_creation.input", "cache_write.input")
    yield Charge(
        report="OpenTelemetry spans",
        provider=provider_named(label(given, "gen_ai.provider.name", "gen_ai.system")),
        at_s=reading.start_s(span, "startTimeUnixNano"),
        model=model,
        project=service,
        call_id=span_id and f"{label(span, 'traceId')}/{span_id}",
        requests=1,
        input_tokens=tokens("input", "prompt"),
        cached_input_tokens=cached,
        cache_write_tokens=written if cached is None else written or 0,
        output_tokens=tokens("output", "completion"),
        left_out=FAILED if failed else None,
    )


def _attributes(owner: Record) -> Record:
    """Turn OTLP's list of keys and typed values into a record."""
    pairs = ((each.text("key") or "", as_dict(each.get("value"))) for each in each_in(owner, "attributes"))
    return owner.child({key: next(iter(typed.values()), None) for key, typed in pairs})


LANGFUSE = ExportFormat(
    (("type", "usage_details"), ("type", "start_time", "trace_id")), _read_langfuse, "log", per_call=True
)
OTLP = ExportFormat((("resourceSpans",),), _read_otlp, "log", per_call=True)
