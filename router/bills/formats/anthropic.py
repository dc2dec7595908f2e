"""Anthropic's usage and cost reports, as pages of its API or as the CSV files of its console."""

import re
from collections.abc import Iterator
from dataclasses import replace

from router.bills.charge import Charge, known_sum
from router.bills.formats.format import (
    ExportFormat,
    ExportPass,
    each_in,
    inner,
    label,
    region_of,
    require,
    tier_of,
)
from router.files.record import Record

_CENTS_PER_DOLLAR = 100


def _read(bucket: Record, reading: ExportPass) -> Iterator[Charge]:
    period = Charge(
        report="",
        provider="anthropic",
        at_s=reading.start_s(bucket, "starting_at", "usage_date_utc"),
        until_s=reading.end_s(bucket, "ending_at"),
    )
    yield period
    for row in each_in(bucket, "results") if bucket.column("results") else [bucket]:
        charge = replace(
            period,
            model=label(row, "model_version", "model"),
            project=label(row, "workspace", "workspace_id"),
        )
        yield _cost(charge, row, reading) if row.column("amount", "cost_usd") else _usage(charge, row)


def _usage(charge: Charge, row: Record) -> Charge:
    """Read the usage, whose counts of fresh, cached and written input do not overlap."""
    writes = inner(row, "cache_creation") if row.column("cache_creation") else row
    hour = writes.count("ephemeral_1h_input_tokens", "usage_input_tokens_cache_write_1h")
    minutes = writes.count("ephemeral_5m_input_tokens", "usage_input_tokens_cache_write_5m")
    fresh = row.count("uncached_input_tokens", "usage_input_tokens_no_cache")
    cached = row.count("cache_read_input_tokens", "usage_input_tokens_cache_read")
    output = row.count("output_tokens", "usage_output_tokens")
    if fresh or cached or output:
        require(row, fresh, "uncached_input_tokens", "usage_input_tokens_no_cache")
        require(row, output, "output_tokens", "usage_output_tokens")
    return replace(
        charge,
        report="Anthropic usage",
        tier="fast"
        if (label(row, "speed") or "").lower() == "fast"
        else tier_of(row, "service_tier", "usage_type"),
        input_tokens=known_sum((fresh, cached, minutes, hour)),
        cached_input_tokens=cached,
        cache_write_tokens=known_sum((minutes, hour)),
        cache_write_1h_tokens=hour,
        output_tokens=output,
        web_searches=row.count("web_search_count")
        or inner(row, "server_tool_use").count("web_search_requests"),
        long_context=bool(re.match(r">|200k", (label(row, "context_window") or "").lower())),
        region=region_of(row),
    )


def _cost(charge: Charge, row: Record, reading: ExportPass) -> Charge:
    """Read a cost, which the API gives in cents and the console in dollars."""
    cents = row.number("amount") if not row.column("cost_usd") else None
    amount = row.number("cost_usd") if cents is None else cents / _CENTS_PER_DOLLAR
    if charge.model or label(row, "cost_type"):
        require(row, amount, "cost_usd", "amount")
    is_fee = not (label(row, "cost_type") or "token").lower().startswith("token")
    return replace(
        charge,
        report="Anthropic costs",
        model=None if is_fee else charge.model,
        is_fee=is_fee,
        usd=reading.dollars(amount, label(row, "currency")),
    )


ANTHROPIC = ExportFormat(
    (("starting_at", "results"), ("usage_date_utc", "usage_output_tokens"), ("usage_date_utc", "cost_usd")),
    _read,
)
