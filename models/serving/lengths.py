"""The lengths of a workload's requests."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from models.errors import InputError


class MeanLengths(NamedTuple):
    """The average lengths that formulas need. Long requests stay longer, so they weigh more in the last
    three."""

    fresh_tokens: float
    """Prompt tokens that are not found in the prefix cache."""
    output_tokens: float
    prefill_context: float
    held_input_tokens: float
    held_output_tokens: float

    @classmethod
    def fixed(cls, input_tokens: float, output_tokens: float) -> Self:
        return cls(input_tokens, output_tokens, input_tokens / 2, input_tokens, output_tokens)

    @property
    def decode_context(self) -> float:
        return self.held_input_tokens + self.held_output_tokens / 2


@dataclass(frozen=True)
class RequestLengths:
    """A sample of a workload's prompt and answer lengths. A few hundred pairs describe it well."""

    requests: tuple[tuple[int, int], ...]
    """Pairs of input and output tokens, each equally likely."""
    cached_share: float = 0.0
    """The share of every prompt that the prefix cache holds."""

    def __post_init__(self) -> None:
        if not self.requests or min(map(min, self.requests)) < 1:
            raise InputError("A mix of lengths needs a request, and at least one token in and out of each.")
        if not 0 <= self.cached_share <= 1:
            raise InputError(f"The cached share of prompts is {self.cached_share}. Give one from 0 to 1.")

    @classmethod
    def of(cls, requests: Iterable[tuple[float, float]], cached_share: float = 0.0) -> Self:
        """Build the sample in whole tokens. An empty prompt or answer still takes one."""
        return cls(
            tuple((max(1, round(read)), max(1, round(wrote))) for read, wrote in requests), cached_share
        )

    def cached_tokens(self, input_tokens: int) -> int:
        return min(round(input_tokens * self.cached_share), input_tokens - 1)

    @cached_property
    def lengths(self) -> MeanLengths:
        fresh = output = prefill_pairs = held_input = held_output = 0.0
        for read, wrote in self.requests:
            cached = self.cached_tokens(read)
            fresh += read - cached
            output += wrote
            prefill_pairs += (read - cached) * (read + cached) / 2
            held_input += wrote * read
            held_output += wrote * wrote
        size = len(self.requests)
        return MeanLengths(
            fresh / size, output / size, prefill_pairs / fresh, held_input / output, held_output / output
        )

    @cached_property
    def longest_tokens(self) -> int:
        return max(map(sum, self.requests))

    def within(self, max_tokens: int) -> "RequestLengths | None":
        """The requests of at most `max_tokens`, prompt and answer together."""
        if self.longest_tokens <= max_tokens:
            return self
        kept = tuple(request for request in self.requests if sum(request) <= max_tokens)
        return RequestLengths(kept, self.cached_share) if kept else None

    def quantile(self, share: float) -> tuple[int, int]:
        """The input length and the output length that `share` of requests stay within, each by itself."""
        inputs, outputs = self._sorted
        index = min(len(inputs) - 1, int(share * len(inputs)))
        return inputs[index], outputs[index]

    @cached_property
    def _sorted(self) -> list[list[int]]:
        return [sorted(column) for column in zip(*self.requests, strict=True)]
