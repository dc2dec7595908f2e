"""Token counts of requests that a candidate served, as the baseline would have counted them.

A policy chooses by length and by tag, so the requests left to the baseline are no sample of the demand. Those
of a candidate must count too, but it has another tokenizer and may write more. The pairs give the ratios.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

from router.ledger.schema.columns import literal
from router.rollup.calls import Calls

_RATIOS = """
WITH answer AS (
    SELECT task, endpoint, input_tokens / pair_probability AS input,
        output_tokens / pair_probability AS output,
        coalesce(cached_input_tokens, 0) / pair_probability AS cached
    FROM calls WHERE in_pair AND experiment = ? AND outcome = 'ok' AND pair_probability > 0
        AND input_tokens > 0 AND output_tokens > 0
)
SELECT other.endpoint, sum(base.input) / sum(other.input) AS input,
    sum(base.cached) / sum(other.input) AS cached,
    sum(base.output) / sum(other.output) AS output
FROM answer AS base JOIN answer AS other USING (task) WHERE base.endpoint = ? GROUP BY other.endpoint
"""


class Ratios(NamedTuple):
    """The baseline's tokens for each of the candidate's. Without pairs, the two are taken to count alike."""

    input: float = 1
    cached: float = 0
    """The baseline's cached tokens per input token, since the candidate's cache says nothing of them."""
    output: float = 1


@dataclass(frozen=True)
class BaselineCounts:
    ratios: dict[str, Ratios]
    """The ratios for each endpoint that served, other than the baseline."""

    @classmethod
    def of(cls, calls: Calls, name: str, baseline: str, serving: set[str]) -> Self:
        others = sorted(serving - {baseline})
        rows = calls.rows(_RATIOS, [name, baseline]) if others else []
        paired = {row.pop("endpoint"): Ratios(**row) for row in rows}
        return cls({endpoint: paired.get(endpoint, Ratios()) for endpoint in others})

    def converted_sql(self, source: str) -> str:
        """Wrap calls, or their sums by endpoint, so that their token counts are converted."""
        if not self.ratios:
            return source
        columns = (
            self._column_sql("input_tokens", "input_tokens", "input"),
            self._column_sql("cached_input_tokens", "input_tokens", "cached"),
            self._column_sql("output_tokens", "output_tokens", "output"),
        )
        return f"(SELECT * REPLACE ({', '.join(columns)}) FROM {source})"

    def _column_sql(self, column: str, source: str, ratio: str) -> str:
        cases = "".join(
            f" WHEN {literal(endpoint)} THEN round({source} * {getattr(ratios, ratio):.9e})::BIGINT"
            for endpoint, ratios in self.ratios.items()
        )
        return f"CASE endpoint{cases} ELSE {column} END AS {column}"
