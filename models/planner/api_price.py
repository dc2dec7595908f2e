"""What the API costs today: a model's list price, the user's own rates, or the lines of a bill."""

import datetime
import math
from typing import Any

from models.economics.prices.price import Price
from models.economics.prices.price_list import listed_price, maker_of, providers_of
from models.errors import InputError, suggest
from models.frozen import Frozen
from models.wording import rounded

_OWN_PRICE = "give your own in USD per million tokens: --api-price IN OUT."


class ApiLine(Frozen):
    """One line of the bill that a plan starts from."""

    provider: str | None
    model: str | None
    monthly_usd: float | None
    stays_because: str | None
    """Why the line is not part of the plan. Null if it is."""


def find_api_price(model: str, provider: str | None, today: datetime.date) -> tuple[str, Price]:
    """Return the provider and its list price. If several providers list the model, take its maker."""
    listing = providers_of(model)
    chosen = provider.lower() if provider else maker_of(model) or ""
    if chosen in listing:
        try:
            return chosen, listed_price(chosen, model, today)
        except InputError:
            raise InputError(f"{chosen} lists no price per token for {model!r}, so {_OWN_PRICE}") from None
    if not listing:
        raise InputError(f"--api-model: no price is listed for {model!r}. {_nearest(model)}Or {_OWN_PRICE}")
    problem = (
        f"--api-provider: {provider} does not list" if provider else "--api-model: several providers list"
    )
    raise InputError(
        f"{problem} {model!r}. Name one of these with --api-provider: {', '.join(listing)}. Or {_OWN_PRICE}"
    )


def paid_price(
    listed: Price | None,
    rates: tuple[float, float] | None,
    cached_input: float | None = None,
    cache_write: float | None = None,
    discount: float | None = None,
) -> Price | None:
    """Apply the user's own rates and discount to the list price. Return None if there is no price at all."""
    price = listed
    if rates or cached_input is not None or cache_write is not None:
        rates = rates or ((listed.input, listed.output) if listed else None)
        price = _own_price(rates, listed, cached_input, cache_write) if rates else None
    if price and discount:
        return price.model_copy(update={"discount": round(1 - (1 - price.discount) * (1 - discount), 12)})
    return price


def _own_price(
    rates: tuple[float, float], listed: Price | None, cached_input: float | None, cache_write: float | None
) -> Price:
    """Build the price that the user typed. Rates that they left out keep their ratio to the list price."""
    given = {"cached_input": cached_input, "cache_write": cache_write}
    own: dict[str, Any] = {name: rate for name, rate in given.items() if rate is not None}
    if listed and listed.input and listed.output:
        factors = rates[0] / listed.input, rates[1] / listed.output
        if not own and 0 < factors[0] <= 1 and math.isclose(*factors):
            return listed.model_copy(update={"discount": round(1 - factors[0], 12)})
        for name in ("cached_input", "cache_write", "cache_write_1h"):
            if name not in own and (rate := getattr(listed, name)) is not None:
                own[name] = rounded(rate * factors[0], 9)
    return Price(input=rates[0], output=rates[1], source="--api-price", **own)


def _nearest(model: str) -> str:
    from genai_prices.data import providers

    remedy = suggest(model, {each.id for provider in providers for each in provider.models})
    return f"{remedy} " if remedy.endswith("?") else "Write it as your invoice does. "
