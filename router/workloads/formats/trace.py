"""Lengths and arrival times with no text: Azure, Mooncake, BurstGPT, AIPerf, and the results of a batch."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from router.files.record import Record, column_key
from router.protocols.documents import as_dict, as_list
from router.workloads.entry import Entry
from router.workloads.file_pass import FilePass, Format
from router.workloads.names import REPLY_ID
from router.workloads.token_columns import USAGE, has_counts

MOONCAKE_BLOCK_TOKENS = 512
_PERIODS = ("hour", "hourutc", "day", "usagedate", "usagedateutc", "bucketstart", "periodstart")
_key = lru_cache(64)(column_key)


class _Conventions(NamedTuple):
    """What traces with Mooncake's column names leave unsaid."""

    in_seconds: bool
    block_tokens: int
    """The tokens that each of `hash_ids` stands for."""
    turns_add_up: bool
    """Whether a row gives only what its turn adds to a session, as AIPerf's rows with a `delay` do."""


def _conventions(rows: Iterator[Record], reading: FilePass) -> _Conventions:
    in_seconds, fullest_block, delayed = False, 0, False
    for row in rows:
        time = str(row.get("timestamp")).rstrip("0")
        in_seconds |= bool(row.column("chat_id")) or ("." in time and not time.endswith("."))
        delayed |= bool(row.column("delay", "delay_ms") and row.column("session_id"))
        if blocks := as_list(row.nested("hash_ids")):
            fullest_block = max(
                fullest_block, -(-(row.count(*reading.names.input_tokens) or 0) // len(blocks))
            )
    # Blocks are a power of two long, and only a prompt's last block may be partly filled.
    block_tokens = min(MOONCAKE_BLOCK_TOKENS, 1 << max(0, fullest_block - 1).bit_length())
    return _Conventions(in_seconds, block_tokens, delayed and not fullest_block)


def _reply(record: Record) -> Record:
    """Return the record or, in a file of replies, the reply inside it that holds the usage."""
    outer = as_dict(record.nested("response", "result", "message"))
    inner = record.child(as_dict(outer.get("body") or outer.get("message")) or outer) if outer else record
    return inner if inner.column(*USAGE) else record


def _reply_id(record: Record) -> str | None:
    """A bare `id` counts only in an endpoint's own reply. Elsewhere it may name a user or a session."""
    if _is_batch_result(record):
        return None  # A batch has one result for each request.
    reply = _reply(record)
    is_reply = reply is not record or (
        record.column(*USAGE) and record.column("choices", "content", "object")
    )
    return (reply.text("id") if is_reply else None) or record.text(*REPLY_ID)


def _is_batch_result(record: Record) -> object:
    return record.column("custom_id") and record.column("response", "result")


def _matches(record: Record, reading: FilePass) -> object:
    return has_counts(_reply(record), reading.names) or _is_batch_result(record)


def _arrival_s(record: Record, reading: FilePass, conventions: _Conventions) -> float | None:
    if not (column := record.column(*reading.names.time)):
        return None
    if _key(column) in _PERIODS and "time" not in reading.hints.columns:
        raise record.error(
            f"rows by {column} look like totals, but no column counts their requests. "
            "Name it with --requests-column, or add one called requests."
        )
    at_s = reading.start_s(record, _offset_unit_s(record, column, conventions))
    if at_s is None and not conventions.turns_add_up:
        raise record.missing(*reading.names.time)
    return at_s


def _offset_unit_s(record: Record, column: str, conventions: _Conventions) -> float | None:
    mooncake = _key(column) == "timestamp" and record.column("input_length") and not conventions.in_seconds
    if _key(column).endswith("ms") or mooncake:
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
    conventions = _Conventions(False, MOONCAKE_BLOCK_TOKENS, False)
    if record.column("input_length", "hash_ids"):
        conventions = reading.settled(_conventions, record)
    cells = record if has_counts(record, reading.names) else _reply(record)
    if cells is record and _is_batch_result(record):
        yield Entry(failed=True)
        return
    counts = reading.counts(cells)
    if counts.input is None or counts.output is None:
        raise record.missing(
            *reading.names.input_tokens if counts.input is None else reading.names.output_tokens
        )
    entry = Entry(
        at_s=_arrival_s(record if record.column(*reading.names.time) else cells, reading, conventions),
        reply_id=_reply_id(record),
        input_tokens=counts.input,
        cached_input_tokens=counts.cached,
        output_tokens=counts.output,
        prefix_blocks=_prefix_blocks(record),
        block_tokens=conventions.block_tokens,
        failed=counts.output == 0,
    )
    if conventions.turns_add_up and (session := record.text("session_id")):
        # Each turn resends every earlier prompt and answer of its session.
        earlier_tokens, earlier_s = reading.sessions.get(session, (0, None))
        if entry.at_s is None and earlier_s is not None:
            entry.at_s = earlier_s + (record.number("delay", "delay_ms") or 0) / 1000
        entry.input_tokens, entry.conversation = earlier_tokens + counts.input, session
        reading.sessions[session] = (entry.input_tokens + counts.output, entry.at_s)
    yield entry


TRACE = Format("trace", "a trace of lengths", _matches, _read, holds_text=False)
