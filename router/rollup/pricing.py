"""Price calls in SQL, from their counts and today's prices, so that a finished experiment can be repriced.

The arithmetic is that of `Price.charge`. Each call is joined to one row of a small table of unit prices.
"""

import datetime
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from models.economics.billed_usage import FEE_ITEMS, ITEMS, STANDARD, TOKEN_ITEMS, Item
from models.economics.price import MISSING_TIERS, Bounds, Price, unix_time
from router.ledger.schema.columns import literal

OTHER_MODEL_FACTOR = Bounds(0.02, 1, 50)
"""What a model with no price may cost, over the price of the endpoint's own model."""
_ANY_OTHER_TIER = "(other)"
_FIGURES = ("cost_low_usd", "cost_usd", "cost_high_usd")
_COLUMNS = {
    "rate_endpoint": "VARCHAR",
    "rate_tier": "VARCHAR",
    **dict.fromkeys(("from_s", "until_s", "above_tokens", "up_to_tokens"), "BIGINT"),
    "per_request": "DOUBLE",
    **{f"{name}_{end}": "DOUBLE" for name in (*ITEMS, "tier", "region") for end in Bounds._fields},
}


@dataclass(frozen=True)
class Pricing:
    tiers: tuple[str, ...]
    rates_sql: str

    @classmethod
    def of(cls, prices: Mapping[str, Price], today: datetime.date) -> "Pricing":
        named = {variant.service_tier for price in prices.values() for variant in price.variants}
        tiers = tuple(sorted({STANDARD, *MISSING_TIERS, *named}))
        rows = [
            f"({literal(endpoint)}, {literal(tier)}, {', '.join(f'{value:.17e}' for value in figures)})"
            for endpoint, price in prices.items()
            for tier in (*tiers, _ANY_OTHER_TIER)
            for figures in _unit_prices(price, tier, today)
        ]
        return cls(tiers, ", ".join(rows))

    @property
    def table(self) -> str:
        """It is named after its content, because cached summaries are keyed by the text of their query."""
        return f"rates_{hashlib.sha256(self.rates_sql.encode()).hexdigest()[:16]}"

    @property
    def create_sql(self) -> str:
        columns = ", ".join(f"{name} {kind}" for name, kind in _COLUMNS.items())
        rows = f"; INSERT INTO {self.table} VALUES {self.rates_sql}" if self.rates_sql else ""
        return f"CREATE TEMP TABLE {self.table} ({columns}){rows}"

    def priced(self, source: str) -> str:
        """Add `cost_usd`, `cost_low_usd`, `cost_high_usd` and `missing_rate` to a query of folded calls.

        The cost is known where its bounds meet. Otherwise `cost_usd` is nominal, and `missing_rate` names a
        key that the price lacks. The stored cost stands for a call with no price or no usage, and for one to
        another model than its endpoint's.
        """
        tier = (
            f"if(billing_tier IN ({', '.join(map(literal, self.tiers))}), billing_tier, '{_ANY_OTHER_TIER}')"
        )
        return f"""(
            SELECT call.*, {_COSTS} FROM ({source}) AS call
            LEFT JOIN {self.table} ON endpoint = rate_endpoint AND {tier} = rate_tier
                AND input_tokens > above_tokens AND input_tokens <= up_to_tokens
                AND floor(started_s)::BIGINT % 86400 >= from_s AND floor(started_s)::BIGINT % 86400 < until_s
        )"""


def _unit_prices(price: Price, tier: str, today: datetime.date) -> Iterator[list[float]]:
    """Yield a row's figures for each span of the day and each band of prompt lengths."""
    midnight_s, paid = unix_time(today, datetime.time()), price.paid_share
    for from_s, until_s in price.daily_periods():
        card, factor = price.card_for(tier, midnight_s + from_s)
        starts = [-1, *sorted({each.above_input_tokens for each in card.tiers})]
        for above, up_to in zip(starts, [*starts[1:], 2**53], strict=True):
            units = [paid * usd for name in ITEMS for usd in price.unit_usd(name, card.rates_for(above + 1))]
            yield [
                from_s,
                until_s,
                above,
                up_to,
                paid * price.per_request,
                *units,
                *factor,
                *price.region_bounds,
            ]


def _count(item: Item) -> str:
    if not item.parts:
        return f"coalesce({item.whole}, 0)"
    return f"greatest(0, {' - '.join(f'coalesce({count}, 0)' for count in (item.whole, *item.parts))})"


def _cost(end: str) -> str:
    tokens, fees = (
        " + ".join(f"{_count(item)} * {name}_{end}" for name, item in items.items())
        for items in (TOKEN_ITEMS, FEE_ITEMS)
    )
    other_model = getattr(OTHER_MODEL_FACTOR, end)
    bound = "(stored_low_usd + stored_high_usd) / 2" if end == "nominal" else f"stored_{end}_usd"
    return f"""CASE WHEN {_STORED_STANDS} THEN coalesce(stored_usd, {bound})
        ELSE (({tokens}) * tier_{end} * if(region IS NULL, 1, region_{end}) + {fees} + per_request)
            * if(other_model IS NULL, 1, {other_model:e}) END"""


_STORED_STANDS = """(
    rate_endpoint IS NULL OR output_tokens IS NULL OR experiment IS NULL
    OR (other_model IS NOT NULL AND coalesce(stored_usd, stored_high_usd) IS NOT NULL)
)"""
_MISSING = " ".join(
    f"WHEN {name}_low < {name}_high AND {_count(item)} > 0 THEN '{name}'" for name, item in ITEMS.items()
)
_COSTS = (
    "".join(f"{_cost(end)} AS {name}, " for end, name in zip(Bounds._fields, _FIGURES, strict=True))
    + f"""CASE WHEN {_STORED_STANDS} THEN if(stored_usd IS NULL AND stored_high_usd > 0, 'other_model', NULL)
        WHEN other_model IS NOT NULL THEN 'other_model'
        WHEN tier_low < tier_high THEN 'variants'
        WHEN region IS NOT NULL AND region_low < region_high THEN 'region_factor'
        {_MISSING} END AS missing_rate"""
)
