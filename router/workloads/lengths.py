"""Token lengths: exact totals, and percentiles to three digits in constant memory."""

import random
from collections import Counter
from itertools import accumulate

from models.evidence.experiment import Length
from models.frozen import Frozen
from models.provenance import Basis

SAMPLED_LENGTHS = 500


class LengthSample:
    """A seeded reservoir sample of request lengths."""

    def __init__(self) -> None:
        self.lengths: list[Length] = []
        self._seen, self._draw = 0, random.Random(0)

    def add(self, length: Length) -> None:
        self._seen += 1
        if self._seen <= SAMPLED_LENGTHS:
            self.lengths.append(length)
        elif (slot := self._draw.randrange(self._seen)) < SAMPLED_LENGTHS:
            self.lengths[slot] = length


class LengthSummary(Frozen):
    """Tokens per request. A usage table gives the mean only."""

    mean: float
    p50: int | None
    p99: int | None
    max: int | None
    basis: Basis
    """This is `modelled` if any length was estimated from the text."""


class LengthTally:
    def __init__(self) -> None:
        self.requests = self.estimated_requests = self._tokens = self._longest = 0
        self._histogram: Counter[int] = Counter()

    def add(self, tokens: int, *, estimated: bool) -> None:
        self.add_total(tokens, 1)
        self.estimated_requests += estimated
        self._longest = max(self._longest, tokens)
        self._histogram[tokens if tokens < 1000 else round(tokens, 3 - len(str(tokens)))] += 1

    def add_total(self, tokens: int, requests: int) -> None:
        self.requests += requests
        self._tokens += tokens

    @property
    def tokens(self) -> int | None:
        return self._tokens if self.requests else None

    def lengths(self) -> LengthSummary | None:
        if not self.requests:
            return None
        return LengthSummary(
            mean=self._tokens / self.requests,
            p50=self.percentile(0.5),
            p99=self.percentile(0.99),
            max=self._longest if self._histogram else None,
            basis="modelled" if self.estimated_requests else "measured",
        )

    def percentile(self, share: float) -> int | None:
        sizes, rank = sorted(self._histogram), share * self._histogram.total()
        counts = accumulate(self._histogram[size] for size in sizes)
        reached = (size for size, count in zip(sizes, counts, strict=True) if count >= rank)
        return next((min(size, self._longest) for size in reached), None)
