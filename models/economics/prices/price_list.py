"""List prices from the offline data of `genai-prices`, which is slow to import and so imported on use."""

import datetime
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from models.economics.prices.listed_rates import price_of
from models.economics.prices.model_names import bedrock_model, undated
from models.economics.prices.price import Price
from models.errors import InputError, suggest

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_FINE_TUNE_FAMILY = re.compile(r"^(ft:[^:]+):.*")
"""Fine-tunes of one model share a price, which is listed under a name such as `ft:gpt-4.1`."""
_HOSTING_WORDS = {"meta", "turbo", "versatile", "fast", "fp8"}
_OWN_PRICE = "Or give the price yourself: price = { input = ..., output = ... }, in USD per million tokens."


def listed_price(
    provider: str, model: str, today: datetime.date, *, discount: float = 0, batch: bool = False
) -> Price:
    """The provider's price for a model, less a negotiated discount. Call it once per endpoint."""
    listing = _provider(provider)
    found = _model(listing, model)
    if found is None:
        remedy = suggest(model, (each.id for each in listing.models))
        raise InputError(f"{listing.id} lists no price for the model {model!r}. {remedy} {_OWN_PRICE}")
    price = _price(listing, found, today)
    if price is None:
        raise InputError(f"{listing.id} lists no price per token for {model!r}. {_OWN_PRICE}")
    if batch:
        batched = price.in_tier("batch", today)
        if batched is None or batched.card_fields() == price.card_fields():
            raise InputError(f"{listing.id} lists no batch price for {model!r}. Drop `batch`. {_OWN_PRICE}")
        price = batched.model_copy(update={"source": f"{price.source}, batch"})
    return price.model_copy(update={"discount": discount})


def prices_by_model(provider: str, today: datetime.date, discount: float = 0) -> dict[str, Price]:
    """Return every price that the provider lists, by each name of the model. `find_price` looks one up."""
    listing = _provider(provider)
    sellers = [listing, *map(_provider, listing.fallback_model_providers or ())]
    names = {name for seller in sellers for model in seller.models for name in _names(model)}
    models = {name: model for name in names if (model := _model(listing, name))}
    distinct = {id(model): model for model in models.values()}
    prices = {
        key: price.model_copy(update={"discount": discount})
        for key, model in distinct.items()
        if (price := _price(listing, model, today))
    }
    return {name: prices[id(model)] for name, model in models.items() if id(model) in prices}


def find_price(prices: dict[str, Price], model: str) -> Price | None:
    """A dated build has its model's price, unless it is listed with one of its own.

    A fine-tune has the price that is listed for fine-tunes of its base model, and never that model's own.
    """
    name = _FINE_TUNE_FAMILY.sub(r"\1", model.lower())
    return prices.get(name) or prices.get(undated(name))


def providers_of(model: str) -> list[str]:
    """The providers that list a model under exactly this name."""
    return [provider.id for provider in _providers() if _model(provider, model)]


def maker_of(model: str) -> str | None:
    """Return the only provider that lists a model or, if several do, the one that made it."""
    listing = providers_of(model)
    claiming = (
        each.id for each in _providers() if each.model_match and each.model_match.is_match(model.lower())
    )
    meant = listing if len(listing) == 1 else [each for each in claiming if each in listing]
    return meant[0] if len(meant) == 1 else None


def provider_at(url: str) -> str | None:
    """The provider whose API is at this URL, if one is listed."""
    return next((provider.id for provider in _providers() if re.match(provider.api_pattern, url)), None)


@cache
def hosted_prices(weights: str, today: datetime.date) -> dict[str, Price]:
    """Each provider's price for the open model with this Hugging Face name. Free tiers are left out."""
    wanted = _weights_key(weights)
    listed = (
        (provider.id, _price(provider, model, today))
        for provider in _providers()
        for model in provider.models
        if not model.deprecated and _weights_key(model.id) == wanted
    )
    return {provider: price for provider, price in listed if price and price.input and price.output}


def same_weights(first: str, second: str) -> bool:
    """Whether two names mean one open model, as hosts spell it."""
    return _weights_key(first) == _weights_key(second)


def _weights_key(name: str) -> tuple[str, ...]:
    words = re.split(r"[-_ ]", name.lower().rpartition("/")[2].replace("versatile", "instruct"))
    return tuple(
        re.sub(r"(?<=\d)p(?=\d)", ".", word).lstrip("v") for word in words if word not in _HOSTING_WORDS
    )


def _providers() -> list["Provider"]:
    from genai_prices.data import providers

    return providers


def _provider(name: str) -> "Provider":
    by_id = {provider.id: provider for provider in _providers()}
    if name.lower() not in by_id:
        raise InputError(f"No prices are listed for the provider {name!r}. {suggest(name, by_id)}")
    return by_id[name.lower()]


def _model(provider: "Provider", name: str) -> "ModelInfo | None":
    """Find a model by its exact name. The library matches loosely, and would price a typo as another
    model."""
    found = provider.find_model(name.lower(), all_providers=_providers())
    key = bedrock_model if provider.id == "aws" else undated
    if found and key(_FINE_TUNE_FAMILY.sub(r"\1", name)) in map(key, _names(found)):
        return found
    return next((each for each in provider.models if each.id.lower() == name.lower()), None)


def _names(model: "ModelInfo") -> list[str]:
    return [name.lower() for name in (model.id, *_aliases(model.match))]


def _aliases(clause: Any) -> list[str]:
    kinds = ("equals", "starts_with", "ends_with", "contains")
    own = [getattr(clause, kind) for kind in kinds if hasattr(clause, kind)]
    nested = (*getattr(clause, "or_", ()), *getattr(clause, "and_", ()))
    return own + [alias for each in nested for alias in _aliases(each)]


def _price(provider: "Provider", model: "ModelInfo", today: datetime.date) -> Price | None:
    price = price_of(provider, model, today)
    source = f"genai-prices {_library_version()}, {provider.id}/{model.id}"
    return price and price.model_copy(update={"date": _data_date(today), "source": source})


@cache
def _library_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


@cache
def _data_date(today: datetime.date) -> datetime.date | None:
    """The date of the latest price change in force, which stands in for the date that the data lacks."""
    changes = (
        getattr(each.constraint, "start_date", None)
        for provider in _providers()
        for model in provider.models
        if isinstance(model.prices, list)
        for each in model.prices
    )
    return max((day for day in changes if day and day <= today), default=None)
