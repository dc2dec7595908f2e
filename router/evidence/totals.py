"""One pass over every call, in groups fine enough for all the sums that do not need the pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from models.economics.arrivals import Tokens
from router.rollup.calls import Calls
from router.rollup.summaries import summaries_sql


@dataclass(frozen=True)
class Group:
    experiment: str | None
    origin: str
    endpoint: str
    role: str
    outcome: str
    final: bool
    replied: bool
    in_pair: bool
    recorded: bool
    mirrorable: bool
    metered_api: bool
    policy: str | None
    calls: int
    priced_calls: int
    usd: float
    counted_calls: int
    input_tokens: float
    cached_tokens: float
    output_tokens: float
    first_s: float
    last_s: float
    digest: int

    @property
    def from_clients(self) -> bool:
        return self.origin in ("live", "observed") and self.metered_api


_KEYS = "experiment, origin, endpoint, role, outcome, final, replied, in_pair, recorded, mirrorable"
_OF_A_PART = f"""
SELECT {_KEYS}, api != 'other' AS metered_api, policy,
    count(*) AS calls, count(cost_usd) AS priced_calls, coalesce(fsum(cost_usd), 0) AS usd,
    count(output_tokens) AS counted_calls, coalesce(sum(input_tokens::DOUBLE), 0) AS input_tokens,
    coalesce(sum(cached_input_tokens::DOUBLE), 0) AS cached_tokens,
    coalesce(sum(output_tokens::DOUBLE), 0) AS output_tokens,
    min(started_s) AS first_s, max(started_s) AS last_s,
    bit_xor(digest) AS digest
FROM calls GROUP BY ALL
"""
_OF_ALL_PARTS = f"""
SELECT {_KEYS}, metered_api, policy, sum(COLUMNS('calls$|_tokens$')), fsum(usd) AS usd,
    min(first_s) AS first_s, max(last_s) AS last_s, bit_xor(digest) AS digest
FROM {{}} GROUP BY ALL ORDER BY ALL
"""


@dataclass(frozen=True)
class Totals:
    groups: tuple[Group, ...]

    @classmethod
    def of(cls, calls: Calls) -> Self:
        rows = calls.rows(_OF_ALL_PARTS.format(summaries_sql(calls, _OF_A_PART)))
        return cls(tuple(Group(**row) for row in rows))

    def of_experiment(self, name: str) -> list[Group]:
        return [group for group in self.groups if group.experiment == name]

    def demand(self, name: str) -> list[Group]:
        """Return the groups that hold one call for each client's request that a candidate could take."""
        return [
            each
            for each in self.of_experiment(name)
            if each.from_clients and each.replied and each.mirrorable
        ]

    @staticmethod
    def tokens(groups: Iterable[Group]) -> Tokens:
        figures = [(g.counted_calls, g.input_tokens, g.cached_tokens, g.output_tokens) for g in groups]
        return Tokens(*(sum(column) for column in zip(*figures, strict=True)))

    @staticmethod
    def usd(groups: Iterable[Group]) -> float | None:
        """Add up the cost, with unpriced calls at the others' mean. Return None if no call is priced."""
        made = [group for group in groups if group.outcome != "shed"]
        count, priced = sum(group.calls for group in made), sum(group.priced_calls for group in made)
        if not priced:
            return None if count else 0.0
        return sum(group.usd for group in made) * count / priced
