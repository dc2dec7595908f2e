"""The logs of gateways, OpenRouter's and LiteLLM's, and any plain table of models and tokens."""

import re
from collections.abc import Iterator

from models.economics.arrivals import DAY_S
from router.bills.charge import Charge
from router.bills.formats.format import ExportFormat, ExportPass, inner, label, tier_of
from router.bills.names import provider_named
from router.files.record import Record, column_key
from router.protocols.documents import as_dict
from router.protocols.usage import normalise_usage
from router.workloads.names import ColumnNames
from router.workloads.token_columns import OTHER_COUNTS, cache_writes, token_counts

FAILED = "failed calls"
_USUAL = ColumnNames()
_MODEL = ("model", "model_name", "model_id")
_WRITES = ("cache_write_tokens", "input_cache_write_tokens")
_COST = ("usd", "cost_usd", "cost", "spend")
_CURRENCY = ("currency", "currency_code", "billing_currency", "cost_currency")
_LOOKS_BILLED = re.compile(r"token|cache|cost|spend|price|amount|usd|currency|requests|calls")
_MOST_COLUMNS_NAMED = 10


def _read_openrouter(row: Record, reading: ExportPass) -> Iterator[Charge]:
    usd, tokens = row.number("cost_total"), row.count("tokens_completion")
    failed = (label(row, "finish_reason_normalized") or "").lower() == "error" and not usd
    yield Charge(
        report="OpenRouter activity",
        provider="openrouter",
        at_s=reading.start_s(row, "created_at"),
        model=label(row, "model_permaslug", "model"),
        project=label(row, "api_key_name", "app_name"),
        call_id=label(row, "generation_id"),
        requests=1,
        input_tokens=row.count("tokens_prompt"),
        cached_input_tokens=row.count("tokens_cached"),
        output_tokens=tokens,
        usd=usd,
        left_out=FAILED if failed else None,
    )


def _read_litellm_call(row: Record, reading: ExportPass) -> Iterator[Charge]:
    metadata = inner(row, "metadata")
    usage = normalise_usage(metadata.nested("usage_object"))
    left_out = FAILED if (label(row, "status") or "").lower() == "failure" else None
    if (label(row, "cache_hit") or "").lower() == "true":
        left_out = "calls answered from LiteLLM's cache"
    yield Charge(
        report="LiteLLM spend logs",
        provider=provider_named(label(row, "custom_llm_provider")),
        at_s=reading.start_s(row, "startTime"),
        model=label(row, "model", "model_group"),
        project=label(metadata, "user_api_key_team_alias", "user_api_key_alias") or label(row, "team_id"),
        call_id=label(row, "request_id", "id"),
        requests=1,
        input_tokens=row.count("prompt_tokens"),
        cached_input_tokens=(usage.cached_input_tokens or 0) if usage else None,
        cache_write_tokens=(usage.cache_write_tokens or 0) if usage else None,
        cache_write_1h_tokens=usage.cache_write_1h_tokens if usage else None,
        output_tokens=row.count("completion_tokens"),
        # LiteLLM writes 0 for a model whose price it does not know.
        usd=row.number("spend", "response_cost") or None,
        left_out=left_out,
    )


def _read_litellm_day(day: Record, reading: ExportPass) -> Iterator[Charge]:
    """Read the breakdown by model alone, since the other breakdowns repeat the same traffic."""
    at_s, breakdown = reading.start_s(day, "date"), inner(day, "breakdown")
    providers = list(as_dict(breakdown.get("providers")))
    for model, entry in as_dict(breakdown.get("models")).items():
        metrics = day.child(as_dict(as_dict(entry).get("metrics") or entry))
        yield Charge(
            report="LiteLLM daily activity",
            provider=provider_named(providers[0]) if len(providers) == 1 else None,
            at_s=at_s,
            until_s=at_s + DAY_S,
            model=model or None,
            requests=metrics.count("successful_requests", "api_requests"),
            input_tokens=metrics.count("prompt_tokens"),
            cached_input_tokens=metrics.count("cache_read_input_tokens"),
            cache_write_tokens=metrics.count("cache_creation_input_tokens"),
            output_tokens=metrics.count("completion_tokens"),
            usd=metrics.number("spend") or None,
        )


def _read_table(row: Record, reading: ExportPass) -> Iterator[Charge]:
    at_s = reading.start_s(row, *_USUAL.time)
    # Totals start on a whole minute, so a row at any other time is a single call.
    uncounted = 1 if at_s % 60 else None
    counts = token_counts(row, _USUAL, lambda cells, names: cells.count(*names))
    written, written_1h = cache_writes(row)
    yield Charge(
        report="a table of usage",
        provider=provider_named(label(row, "provider")),
        at_s=at_s,
        until_s=reading.end_s(row, "end_time", "bucket_end", "period_end"),
        model=label(row, *_MODEL),
        project=label(row, "project", "project_id", "workspace", "team"),
        tier=tier_of(row, "service_tier"),
        requests=row.count(*_USUAL.requests) if row.column(*_USUAL.requests) else uncounted,
        input_tokens=counts.input,
        cached_input_tokens=counts.cached,
        cache_write_tokens=row.count(*_WRITES) if written is None else written,
        cache_write_1h_tokens=written_1h,
        output_tokens=counts.output,
        usd=_table_usd(row, reading),
    )


def _table_usd(row: Record, reading: ExportPass) -> float | None:
    """A column that is named for dollars holds dollars, whatever currency the invoice was in."""
    usd = row.number(*_COST[:2])
    return reading.dollars(row.number(*_COST), label(row, *_CURRENCY)) if usd is None else usd


def unused_table_columns(first: Record) -> Iterator[str]:
    """Warn of the columns of a plain table that look like counts or money, and are not read."""
    counts = (*_USUAL.input_tokens, *_USUAL.cached_tokens, *_USUAL.output_tokens, *_USUAL.requests)
    known = set(map(column_key, (*counts, *OTHER_COUNTS, *_WRITES, *_COST, *_CURRENCY, "total_tokens")))
    unused = [
        repr(name[:80])
        for name in first.columns.names
        if column_key(name) not in known and _LOOKS_BILLED.search(column_key(name))
    ]
    if named := ", ".join(unused[:_MOST_COLUMNS_NAMED]):
        yield (
            f"{first.columns.path} has columns that were not used: {named}. "
            "If one holds requests, input_tokens, cached_input_tokens, cache_write_tokens, output_tokens or "
            "usd, give it that name."
        )


OPENROUTER = ExportFormat((("model_permaslug", "tokens_prompt"),), _read_openrouter, per_call=True)
LITELLM_CALLS = ExportFormat(
    (("startTime", "spend"), ("startTime", "response_cost")), _read_litellm_call, "log", per_call=True
)
LITELLM_DAYS = ExportFormat((("date", "breakdown"),), _read_litellm_day, "log")
TABLE = ExportFormat(
    tuple((model, tokens) for model in _MODEL for tokens in _USUAL.input_tokens), _read_table, "log"
)
