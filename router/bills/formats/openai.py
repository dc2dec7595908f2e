"""OpenAI's usage and costs, as pages of its API or as the CSV files of its console."""

from collections.abc import Iterator
from dataclasses import replace

from router.bills.charge import Charge, known_sum
from router.bills.formats.format import (
    ExportFormat,
    ExportPass,
    each_in,
    inner,
    label,
    require,
    tier_of,
    with_tokens,
)
from router.bills.formats.meters import token_count, token_meter
from router.files.record import Record


def _read(bucket: Record, reading: ExportPass) -> Iterator[Charge]:
    period = Charge(
        report="",
        provider="openai",
        at_s=reading.start_s(bucket, "start_time", "start_time_iso"),
        until_s=reading.end_s(bucket, "end_time", "end_time_iso"),
    )
    yield period
    for row in each_in(bucket, "results") if bucket.column("results") else [bucket]:
        charge = replace(period, project=label(row, "project_id", "project_name"))
        yield _cost(charge, row, reading) if row.column("amount", "amount_value") else _usage(charge, row)


def _usage(charge: Charge, row: Record) -> Charge:
    if row.count("num_model_requests"):
        require(row, row.count("input_tokens"), "input_tokens")
        # Embeddings have no output.
        if "embed" not in (label(row, "model") or ""):
            require(row, row.count("output_tokens"), "output_tokens")
    usage = replace(
        charge,
        report="OpenAI usage",
        model=label(row, "model"),
        tier=tier_of(row, "service_tier"),
        requests=row.count("num_model_requests"),
        input_tokens=row.count("input_tokens"),
        cached_input_tokens=row.count("input_cached_tokens"),
        cache_write_tokens=row.count("input_cache_write_tokens"),
        output_tokens=row.count("output_tokens"),
        audio_input_tokens=row.count("input_audio_tokens"),
        cached_audio_tokens=row.count("input_cached_audio_tokens"),
        audio_output_tokens=row.count("output_audio_tokens"),
        image_output_tokens=row.count("output_image_tokens"),
    )
    # In the older layout, which has no columns for text alone, the main counts leave audio out.
    if not row.column("input_text_tokens", "output_text_tokens", "input_uncached_tokens"):
        usage.input_tokens = known_sum((usage.input_tokens, usage.audio_input_tokens))
        usage.output_tokens = known_sum((usage.output_tokens, usage.audio_output_tokens))
    return usage


def _cost(charge: Charge, row: Record, reading: ExportPass) -> Charge:
    amount = row if row.column("amount_value") else inner(row, "amount")
    charge.report = "OpenAI costs"
    charge.usd = reading.dollars(
        amount.number("amount_value", "value"), label(amount, "amount_currency", "currency")
    )
    # An item reads "MODEL, cached input", perhaps after "batch | ". Ungrouped costs have no item.
    item = label(row, "line_item") or ""
    if item:
        require(amount, amount.number("amount_value", "value"), "amount_value", "value")
    model, _, counted = item.rpartition("|")[2].rpartition(",")
    meter, unit = token_meter(counted) if model else None, label(row, "quantity_unit") or "tokens"
    charge.model = label(row, "model") or (model.strip() if meter else None)
    if meter is None:
        return replace(charge, is_fee=bool(item), model=None if item else charge.model)
    quantity = row.number("quantity") if "token" in unit.lower() else None
    return with_tokens(charge, meter.counts, token_count(quantity, unit))


OPENAI = ExportFormat(
    (
        ("start_time", "results"),
        *(
            (time, amount)
            for time in ("start_time", "start_time_iso")
            for amount in ("num_model_requests", "amount_value")
        ),
    ),
    _read,
)
