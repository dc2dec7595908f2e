"""List prices from the offline data of `genai-prices`, which is slow to import and so imported on use."""

import datetime
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from models.economics.price import Price, Tier
from models.errors import InputError, suggest

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

_KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "reasoning": "output_reasoning_mtok",
}
_BUILD_DATE = re.compile(r"[-@](\d{4}-?\d{2}-?\d{2}|latest)$")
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
    price = _price(listing, found, today, batch=batch)
    if price is None:
        raise InputError(f"{listing.id} lists no price per token for {model!r}. {_OWN_PRICE}")
    if (
        batch
        and (standard := _price(listing, found, today, batch=False))
        and standard.bands() == price.bands()
    ):
        raise InputError(f"{listing.id} lists no batch price for {model!r}. Drop `batch`. {_OWN_PRICE}")
    return price.model_copy(update={"discount": discount})


def providers_of(model: str) -> list[str]:
    """The providers that list a model under exactly this name."""
    return [provider.id for provider in _providers() if _model(provider, model)]


def provider_at(url: str) -> str | None:
    """The provider whose API is at this URL, if one is listed."""
    return next((provider.id for provider in _providers() if re.match(provider.api_pattern, url)), None)


@cache
def hosted_prices(weights: str, today: datetime.date) -> dict[str, Price]:
    """Each provider's price for the open model with this Hugging Face name. Free tiers are left out."""
    wanted = _weights_key(weights)
    listed = (
        (provider.id, _price(provider, model, today, batch=False))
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
    if found is None:
        return None
    known = {_spelling(each) for each in (found.id, *_aliases(found.match))}
    return found if _spelling(name) in known else None


def _spelling(name: str) -> str:
    return _BUILD_DATE.sub("", name.lower())


def _aliases(clause: Any) -> list[str]:
    own = [getattr(clause, key) for key in ("equals", "starts_with", "contains") if hasattr(clause, key)]
    return own + [alias for each in getattr(clause, "or_", ()) for alias in _aliases(each)]


def _price(provider: "Provider", model: "ModelInfo", today: datetime.date, *, batch: bool) -> Price | None:
    from importlib.metadata import version

    noon = datetime.datetime.combine(today, datetime.time(12), datetime.UTC)
    listed = model.get_prices(noon, {"processing": "batch"} if batch else None)
    rates = _rates(listed, 0)
    if "input" not in rates or "output" not in rates:
        return None
    starts = {tier.start for key in _KEYS.values() for tier in getattr(vars(listed).get(key), "tiers", ())}
    tiers = [Tier(above_input_tokens=start, **_rates(listed, start + 1)) for start in sorted(starts - {0})]
    source = f"genai-prices {version('genai-prices')}, {provider.id}/{model.id}{', batch' if batch else ''}"
    return Price.model_validate({**rates, "tiers": tiers, "date": _data_date(today), "source": source})


def _rates(listed: "ModelPrice", input_tokens: int) -> dict[str, float]:
    given = {name: vars(listed).get(key) for name, key in _KEYS.items()}
    return {name: _rate(rate, input_tokens) for name, rate in given.items() if rate is not None}


def _rate(rate: Any, input_tokens: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    reached = [tier.price for tier in rate.tiers if input_tokens > tier.start]
    return float(reached[-1] if reached else rate.base)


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
