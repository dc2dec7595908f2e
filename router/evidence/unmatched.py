"""What clients spent on requests that no experiment took, by the model that they asked for."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from models.economics.prices.billed_usage import COUNTS, BilledUsage
from models.economics.prices.price_list import listed_price
from models.errors import InputError
from models.evidence.experiment import ModelSpend
from router.rollup.calls import Calls
from router.rollup.summaries import summaries_sql
from router.settings.settings import Settings

MOST_MODELS = 20

_NOT_PRICED = "FILTER (cost_usd IS NULL)"
_OF_A_PART = f"""
SELECT unmatched_model AS model, endpoint, count(*) FILTER (replied) AS requests,
    coalesce(fsum(cost_usd), 0) AS usd, count(output_tokens) {_NOT_PRICED} AS unpriced_calls,
    {", ".join(f"coalesce(sum({name}::DOUBLE) {_NOT_PRICED}, 0) AS {name}" for name in COUNTS)}
FROM calls WHERE experiment IS NULL AND origin IN ('live', 'observed') AND role = 'served'
GROUP BY ALL ORDER BY usd DESC, input_tokens DESC, model, endpoint LIMIT {10 * MOST_MODELS}
"""
_OF_ALL_PARTS = f"""
SELECT model, endpoint, sum(COLUMNS(* EXCLUDE (model, endpoint))) FROM {{}}
GROUP BY ALL ORDER BY usd DESC, input_tokens DESC, model, endpoint LIMIT {MOST_MODELS}
"""


def unmatched_spend(calls: Calls, settings: Settings) -> tuple[ModelSpend, ...]:
    """Return the largest of those models, costliest first. Those with no known cost come last."""
    spends = [
        ModelSpend(
            model=row["model"], endpoint=row["endpoint"], requests=row["requests"], usd=_usd(row, settings)
        )
        for row in calls.rows(_OF_ALL_PARTS.format(summaries_sql(calls, _OF_A_PART)))
    ]
    return tuple(sorted(spends, key=lambda each: (each.usd is None, -(each.usd or 0), -each.requests)))


def _usd(row: dict[str, Any], settings: Settings) -> float | None:
    """Add the list price of the calls that were not priced when they were made, if the provider has one."""
    metered: float = row["usd"]
    if not row["unpriced_calls"]:
        return metered
    endpoint = settings.endpoints.get(row["endpoint"])
    if endpoint and endpoint.provider and row["model"]:
        with suppress(InputError):
            today = datetime.now(UTC).date()
            price = listed_price(endpoint.provider, row["model"], today, discount=endpoint.discount)
            rest = price.charge(
                BilledUsage(**{name: row[name] for name in COUNTS}), requests=row["unpriced_calls"]
            )
            return None if rest.usd is None else metered + rest.usd
    return None
