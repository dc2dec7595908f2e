"""Read token counts from each server's format into one."""

import math
from dataclasses import dataclass

from router.protocols.documents import Document, as_count, as_dict

ASCII_CHARACTERS_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
"""What a chat template adds around each message."""
TOKENS_PER_ATTACHMENT = 765
"""Assumed for any image, sound or file. It is OpenAI's count for a detailed 1024-pixel square."""


def estimate_tokens(text: str) -> int:
    """Estimate a token for every four ASCII characters, and for every three bytes of other scripts."""
    if text.isascii():
        return math.ceil(len(text) / ASCII_CHARACTERS_PER_TOKEN)
    ascii_bytes = len(text.encode("ascii", "ignore"))
    other_bytes = len(text.encode(errors="replace")) - ascii_bytes
    return math.ceil(ascii_bytes / ASCII_CHARACTERS_PER_TOKEN + other_bytes / 3)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int
    """All input tokens, including those read from and written to the cache."""
    output_tokens: int
    """All output tokens, including reasoning."""
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    estimated: bool = False
    adjusted: bool = False
    """The server's counts contradicted each other and were reconciled."""
    raw: Document | None = None


def normalise_usage(reported: object) -> Usage | None:
    """Read a reported usage object. It is None if the input or output count is absent; 0 is a count."""
    raw = as_dict(reported)
    prompt = _first(raw.get("prompt_tokens"), raw.get("input_tokens"))
    completion = _first(raw.get("completion_tokens"), raw.get("output_tokens"))
    total = as_count(raw.get("total_tokens"))
    if prompt is None or (completion is None and total is None):
        return None
    inputs = as_dict(raw.get("prompt_tokens_details") or raw.get("input_tokens_details"))
    outputs = as_dict(raw.get("completion_tokens_details") or raw.get("output_tokens_details"))
    read, written = raw.get("cache_read_input_tokens"), raw.get("cache_creation_input_tokens")
    if "prompt_tokens" not in raw and not inputs:
        # Anthropic's own format, which leaves cache tokens out of `input_tokens`.
        prompt += (as_count(read) or 0) + (as_count(written) or 0)
    cached = _first(inputs.get("cached_tokens"), raw.get("prompt_cache_hit_tokens"), read)
    written = _first(inputs.get("cache_write_tokens"), inputs.get("created_cache_tokens"), written)
    # Gemini counts reasoning in the total only.
    output = max(completion or 0, (total or 0) - prompt)
    whole_input = max(prompt, (cached or 0) + (written or 0))
    return Usage(
        input_tokens=whole_input,
        output_tokens=output,
        cached_input_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=_first(outputs.get("reasoning_tokens"), raw.get("reasoning_tokens")),
        adjusted=whole_input != prompt or completion not in (None, output),
        raw=raw,
    )


def _first(*values: object) -> int | None:
    for value in values:
        if value is not None and (count := as_count(value)) is not None:
            return count
    return None
