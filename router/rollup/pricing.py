"""Price calls in SQL, from their counts and today's prices, so that a finished experiment can be repriced.

The arithmetic is that of `Price.charge`. Each call is joined to one row of a small table of unit prices.
"""

import datetime
import hashlib
from collections.abc import Collection, Iterator, Mapping

from models.economics.prices.billed_usage import COUNTS, FEE_ITEMS, ITEMS, MIXED, STANDARD
from models.economics.prices.price import MISSING_TIERS, OTHER_MODEL_FACTOR, Price, unix_time
from router.ledger.schema.columns import literal

_IF_USED = (f"if(max({count}) > 0, '{count}', NULL)" for count in COUNTS)
COUNTS_IN_USE_SQL = f"list_distinct([{', '.join(_IF_USED)}])"
"""An aggregate of folded calls: the names of the counts that any of them has."""

_ANY_OTHER_TIER = "(other)"
_IN_HOURS = "floor(started_s)::BIGINT % 86400 >= from_s AND floor(started_s)::BIGINT % 86400 < until_s"
_IN_BAND = "input_tokens > above_tokens AND input_tokens <= up_to_tokens"
_FIGURES = {"low": "cost_low_usd", "nominal": "cost_usd", "high": "cost_high_usd"}
_HAS_OTHER_MODEL = f"(other_model IS NOT NULL OR billing_tier = '{MIXED}')"
_STORED_STANDS = f"""(
    rate_endpoint IS NULL OR input_tokens IS NULL OR output_tokens IS NULL OR experiment IS NULL
    OR ({_HAS_OTHER_MODEL} AND coalesce(stored_usd, stored_high_usd) IS NOT NULL)
)"""


class Pricing:
    def __init__(
        self, prices: Mapping[str, Price], today: datetime.date, counts_in_use: Collection[str]
    ) -> None:
        """Items that no call has are left out, because DuckDB is slow to plan long expressions."""
        self._items = {name: item for name, item in ITEMS.items() if item.whole in counts_in_use}
        self._counts_in_use = counts_in_use
        named = {variant.service_tier for price in prices.values() for variant in price.variants}
        self._tiers = sorted({STANDARD, *MISSING_TIERS, *named})
        rates = [
            (endpoint, tier, figures)
            for endpoint, price in prices.items()
            for tier in (*self._tiers, _ANY_OTHER_TIER)
            for figures in self._unit_prices(price, tier, today)
        ]
        # Most prices are the same at every hour and length, and each condition slows every call's join.
        self._conditions = "".join(
            f" AND {condition}"
            for bounds, condition in ((slice(0, 2), _IN_HOURS), (slice(2, 4), _IN_BAND))
            if len({figures[bounds] for _, _, figures in rates}) > 1
        )
        rows = ", ".join(
            f"({literal(endpoint)}, {literal(tier)}, {', '.join(f'{value:.17e}' for value in figures)})"
            for endpoint, tier, figures in rates
        )
        # The table is named after its content, because cached summaries are keyed by the text of their query.
        self._table = f"rates_{hashlib.sha256(rows.encode()).hexdigest()[:16]}"
        units = (f"{name}_{end} DOUBLE" for name in (*self._items, "tier", "region") for end in _FIGURES)
        self.create_sql = (
            f"CREATE TEMP TABLE {self._table} (rate_endpoint VARCHAR, rate_tier VARCHAR, from_s BIGINT, "
            f"until_s BIGINT, above_tokens BIGINT, up_to_tokens BIGINT, per_request DOUBLE, "
            f"{', '.join(units)})"
        ) + (f"; INSERT INTO {self._table} VALUES {rows}" if rows else "")

    def priced(self, source: str) -> str:
        """Add `cost_usd`, `cost_low_usd`, `cost_high_usd` and `missing_rate` to a query of folded calls.

        The cost is known where its bounds meet. Otherwise `cost_usd` is nominal, and `missing_rate` names a
        key that the price lacks. The stored cost stands for a call with no price or no usage, and for one
        that another model than its endpoint's worked on.
        """
        costs = ", ".join(f"{self._cost(end)} AS {name}" for end, name in _FIGURES.items())
        tier = (
            f"if(billing_tier IN ({', '.join(map(literal, self._tiers))}), billing_tier, '{_ANY_OTHER_TIER}')"
        )
        return f"""(
            SELECT call.*, {costs}, {self._missing_rate()} AS missing_rate FROM ({source}) AS call
            LEFT JOIN {self._table} ON endpoint = rate_endpoint AND {tier} = rate_tier{self._conditions}
        )"""

    def _unit_prices(self, price: Price, tier: str, today: datetime.date) -> Iterator[tuple[float, ...]]:
        """Yield a row's figures for each span of the day and each band of prompt lengths."""
        midnight_s, paid = unix_time(today, datetime.time()), price.paid_share
        for hours in price.daily_periods():
            card, factor = price.card_for(tier, midnight_s + hours[0])
            starts = [-1, *sorted({each.above_input_tokens for each in card.tiers})]
            for band in zip(starts, [*starts[1:], 2**53], strict=True):
                rates = card.rates_for(band[0] + 1)
                units = [paid * usd for name in self._items for usd in price.unit_usd(name, rates)]
                yield *hours, *band, paid * price.per_request, *units, *factor, *price.region_bounds

    def _count(self, name: str) -> str:
        whole, parts = ITEMS[name]
        counts = [f"coalesce({count}, 0)" for count in (whole, *parts) if count in self._counts_in_use]
        return f"greatest(0, {' - '.join(counts)})" if len(counts) > 1 else counts[0]

    def _cost(self, end: str) -> str:
        terms = {name: f"{self._count(name)} * {name}_{end}" for name in self._items}
        tokens = " + ".join(term for name, term in terms.items() if name not in FEE_ITEMS) or "0"
        fees = " + ".join(["per_request", *(term for name, term in terms.items() if name in FEE_ITEMS)])
        bound = "(stored_low_usd + stored_high_usd) / 2" if end == "nominal" else f"stored_{end}_usd"
        return f"""CASE WHEN {_STORED_STANDS} THEN coalesce(stored_usd, {bound})
            ELSE (({tokens}) * tier_{end} * if(region IS NULL, 1, region_{end}) + {fees})
                * if(other_model IS NULL, 1, {getattr(OTHER_MODEL_FACTOR, end):e}) END"""

    def _missing_rate(self) -> str:
        items = (
            f"WHEN {name}_low < {name}_high AND {self._count(name)} > 0 THEN '{name}'" for name in self._items
        )
        return f"""CASE WHEN {_STORED_STANDS} THEN if(stored_high_usd > 0, 'other_model', NULL)
            WHEN {_HAS_OTHER_MODEL} THEN 'other_model'
            WHEN tier_low < tier_high THEN 'variants'
            WHEN region IS NOT NULL AND region_low < region_high THEN 'region_factor'
            {" ".join(items)} END"""
