"""Lengths and arrival times with no text: Azure, Mooncake, BurstGPT and their kin."""

from collections.abc import Iterator
from functools import lru_cache

from router.files.record import Record, column_key
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format

PREFIX_BLOCK_TOKENS = 512
"""The tokens that each of Mooncake's `hash_ids` stands for."""
_PERIODS = ("hour", "hourutc", "day", "usagedate", "usagedateutc", "bucketstart", "periodstart")
_key = lru_cache(64)(column_key)


def _matches(record: Record, reading: FilePass) -> object:
    return record.column(*reading.names.input_tokens) and record.column(*reading.names.output_tokens)


def _arrival_s(record: Record, reading: FilePass) -> float | None:
    names = reading.names.time
    if not (column := record.column(*names)):
        return None
    if _key(column) in _PERIODS and "time" not in reading.hints.columns:
        raise record.error(
            f"rows by {column} look like totals, but no column counts their requests. "
            "Name it with --requests-column, or add one called requests."
        )
    at_s = reading.start_s(record, _offset_unit_s(record, column))
    if at_s is None:
        raise record.missing(*names)
    return at_s


def _offset_unit_s(record: Record, column: str) -> float | None:
    if _key(column).endswith("ms") or (_key(column) == "timestamp" and record.column("input_length")):
        return 0.001
    # These columns hold dates, so a number in one is a spreadsheet's date and not an offset.
    azure = record.column("ContextTokens") and _key(column) == "timestamp"
    return None if azure or _key(column) in ("date", "datetime") else 1


def _prefix_blocks(record: Record) -> tuple[int, ...]:
    blocks = record.nested("hash_ids") or []
    if not isinstance(blocks, list) or not set(map(type, blocks)) <= {int, str, float}:
        raise record.bad_value(("hash_ids",), "is not a list of block numbers. Correct or remove it")
    return tuple(map(hash, blocks))


def _read(record: Record, reading: FilePass) -> Iterator[Entry]:
    names = reading.names
    at_s = _arrival_s(record, reading)
    input_tokens = reading.tokens(record, names.input_tokens)
    output_tokens = reading.tokens(record, names.output_tokens)
    if input_tokens is None or output_tokens is None:
        raise record.missing(*(names.input_tokens if input_tokens is None else names.output_tokens))
    yield Entry(
        at_s=at_s,
        input_tokens=input_tokens,
        cached_input_tokens=reading.tokens(record, names.cached_tokens),
        output_tokens=output_tokens,
        prefix_blocks=_prefix_blocks(record),
        failed=output_tokens == 0,
    )


TRACE = Format("trace", "a trace of lengths", _matches, _read, holds_text=False)
