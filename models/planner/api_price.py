"""Find the provider and list price that a bare model name refers to."""

import datetime

from models.economics.price import Price
from models.economics.price_list import listed_price, providers_of
from models.errors import InputError, suggest

_OWN_PRICE = "give your own in USD per million tokens: --api-price IN OUT."


def find_api_price(model: str, provider: str | None, today: datetime.date) -> tuple[str, Price]:
    """Return the provider and its list price. If several providers list the model, take its maker."""
    listing = providers_of(model)
    chosen = provider.lower() if provider else _only_or_maker(model, listing)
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


def _only_or_maker(model: str, listing: list[str]) -> str:
    from genai_prices.data import providers

    claiming = (
        each.id for each in providers if each.model_match and each.model_match.is_match(model.lower())
    )
    meant = listing if len(listing) == 1 else [each for each in claiming if each in listing]
    return meant[0] if len(meant) == 1 else ""


def _nearest(model: str) -> str:
    from genai_prices.data import providers

    remedy = suggest(model, {each.id for provider in providers for each in provider.models})
    return f"{remedy} " if remedy.endswith("?") else "Write it as your invoice does. "
