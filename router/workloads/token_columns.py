"""Read a row's token counts under any provider's names, from columns or from a usage object."""

from collections.abc import Callable
from typing import NamedTuple

from router.files.record import Record, column_key
from router.protocols.documents import as_dict
from router.protocols.usage import normalise_usage
from router.workloads.names import ColumnNames, Names, split_names

USAGE = split_names("usage usage_details usage_metadata token_usage")
# Anthropic and Bedrock leave cache reads and writes out of the input count.
_READS_BESIDE = split_names(
    "cache_read_input_tokens cache_read_input_token_count usage_input_tokens_cache_read "
    "usage_cache_read_input_tokens"
)
_WRITES_BESIDE = (
    split_names(
        "cache_creation_input_tokens cache_write_input_tokens cache_write_input_token_count "
        "usage_cache_creation_input_tokens"
    ),
    split_names("usage_input_tokens_cache_write_5m"),
    split_names("usage_input_tokens_cache_write_1h"),
)
_UNCACHED = split_names("uncached_input_tokens input_uncached_tokens usage_input_tokens_no_cache")
_THOUGHTS = split_names("thoughts_token_count")
_WHOLE_INPUT = frozenset(map(column_key, split_names("prompt_tokens total_input_tokens tokens_prompt")))
OTHER_COUNTS = (
    *USAGE,
    *_READS_BESIDE,
    *(n for names in _WRITES_BESIDE for n in names),
    *_UNCACHED,
    *_THOUGHTS,
)


class TokenCounts(NamedTuple):
    input: int | None = None
    """All of the input, cache reads and writes included."""
    cached: int | None = None
    output: int | None = None


def has_counts(record: Record, names: ColumnNames) -> bool:
    in_columns = record.column(*names.input_tokens, *_UNCACHED) and record.column(*names.output_tokens)
    return bool(in_columns or record.column(*USAGE))


def token_counts(
    record: Record, names: ColumnNames, count: Callable[[Record, Names], int | None]
) -> TokenCounts:
    """Read the counts. `count` reads one cell, and may refuse a figure that is too large."""
    counts = _in_columns(record, names, count)
    if None in (counts.input, counts.output) and (given := as_dict(record.nested(*USAGE))):
        cells = record.child(given)
        if cells.column("input", "output"):
            return _by_prefix(cells, count)
        counts = _in_columns(cells, ColumnNames(), count)
        if usage := normalise_usage(given):
            return TokenCounts(
                usage.input_tokens, usage.cached_input_tokens or counts.cached, usage.output_tokens
            )
    return counts


def cache_writes(record: Record) -> tuple[int | None, int | None]:
    """Read all the cache writes that stand beside the input count, and those of them that last an hour."""
    counts = [record.count(*names) for names in _WRITES_BESIDE]
    return (None if counts.count(None) == len(counts) else sum(filter(None, counts))), counts[-1]


def _in_columns(
    record: Record, names: ColumnNames, count: Callable[[Record, Names], int | None]
) -> TokenCounts:
    stated, cached = count(record, names.input_tokens), count(record, names.cached_tokens)
    output = count(record, names.output_tokens)
    if not record.column(*OTHER_COUNTS):
        return TokenCounts(stated, cached, output)
    read = count(record, _READS_BESIDE)
    beside = (read or 0) + sum(count(record, each) or 0 for each in _WRITES_BESIDE)
    if stated is None and (uncached := count(record, _UNCACHED)) is not None:
        stated = uncached + beside + (0 if read else cached or 0)
    elif stated is not None:
        # Gateways keep Anthropic's names for the cache beside an input count that already includes it.
        whole = cached or column_key(record.column(*names.input_tokens) or "") in _WHOLE_INPUT
        stated += 0 if whole and beside <= stated else beside
    if output is not None:
        output += count(record, _THOUGHTS) or 0
    return TokenCounts(stated, read if cached is None else cached, output)


def _by_prefix(cells: Record, count: Callable[[Record, Names], int | None]) -> TokenCounts:
    """Read Langfuse's usage, whose keys do not overlap: `input` leaves out `input_cached_tokens`."""

    def total(*words: str) -> int | None:
        names = (name for name in cells.columns.names if any(word in name.lower() for word in words))
        found = [count(cells, (name,)) for name in names if "cost" not in name.lower()]
        return sum(filter(None, found)) if found else None

    return TokenCounts(total("input"), total("cached", "cache_read"), total("output"))
