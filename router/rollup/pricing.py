"""A call's cost in SQL, from its tokens and today's prices, so that a finished experiment can be repriced."""

from collections.abc import Mapping

from models.economics.price import Band, Price
from router.ledger.schema.columns import literal


def cost_sql(prices: Mapping[str, Price]) -> str:
    """The SQL for a call's cost at these prices.

    The stored cost is used where there is no price or no usage, and for traffic that matched no
    experiment, which may have asked for any model.
    """
    branches = "".join(
        f" WHEN endpoint = {literal(name)} AND input_tokens > {band.above_input_tokens} THEN {_at(band)}"
        for name, price in prices.items()
        for band in price.bands()
    )
    return (
        f"CASE WHEN experiment IS NULL OR output_tokens IS NULL THEN stored_usd{branches} ELSE stored_usd END"
    )


def _at(band: Band) -> str:
    cached, written = "coalesce(cached_input_tokens, 0)", "coalesce(cache_write_tokens, 0)"
    reasoning = "coalesce(reasoning_tokens, 0)"
    charges = {
        f"greatest(0, input_tokens - {cached} - {written})": band.input_usd,
        cached: band.cached_input_usd,
        written: band.cache_write_usd,
        f"greatest(0, output_tokens - {reasoning})": band.output_usd,
        reasoning: band.reasoning_usd,
    }
    return " + ".join(f"{tokens} * {usd:.17e}" for tokens, usd in charges.items())
