"""Recognise one model or provider under the names that different exports give it, and find its list price."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from models.economics.arrivals import DAY_S
from models.economics.prices.billed_usage import STANDARD, BilledUsage
from models.economics.prices.model_names import bedrock_model
from models.economics.prices.price import Price
from models.economics.prices.price_list import listed_price, maker_of, prices_by_model
from models.errors import InputError
from router.bills.charge import Charge

_PROVIDERS = {
    "aws": ("aws", "amazon", "bedrock"),
    "azure": ("az", "microsoft"),
    "google": ("google", "gcp", "vertex", "gemini"),
    "together": ("together",),
    "fireworks": ("fireworks",),
    "mistral": ("mistral",),
    "x-ai": ("xai", "x_ai"),
}
_FILLER = {"gpt", "instruct", "latest"}
# Totals with no request count still need a mean prompt, to choose between short and long rates.
_SHORT_PROMPT_TOKENS, _LONG_PROMPT_TOKENS = 1000, 500_000

ModelIdentity = tuple[frozenset[str], tuple[str, ...]]


class ListedModel(NamedTuple):
    name: str
    """The name that the provider's API takes."""
    price: Price


@lru_cache(4096)
def model_identity(name: str) -> ModelIdentity:
    """Reduce a name to its words and version, so that "Claude Haiku 3.5" equals claude-3-5-haiku-20241022."""
    bare = re.sub(r"^[a-z]+\.(?=[a-z])", "", bedrock_model(name).rpartition("/")[2])
    parts = re.findall(r"[^\W\d_]{2,}|[^\W_]+", bare)
    words = frozenset(part for part in parts if not part.isdigit()) - _FILLER
    return words, tuple(part for part in parts if part.isdigit() and len(part) < 4)


def provider_named(name: str | None) -> str | None:
    """Return the price list's name for a provider, such as `aws` for `bedrock`."""
    text = (name or "").strip().lower()
    return next((known for known, starts in _PROVIDERS.items() if text.startswith(starts)), text or None)


@lru_cache(1024)
def listed_model(provider: str, model: str) -> ListedModel | None:
    """Find the provider's listing of a model, by its exact name or else by its identity."""
    today = datetime.datetime.now(datetime.UTC).date()
    with suppress(InputError):
        return ListedModel(model, listed_price(provider, model, today))
    prices = _prices(provider, today)
    alike = [name for name in prices if model_identity(name) == model_identity(model)]
    name = min(alike, key=lambda each: (len(each), each), default=None)
    return ListedModel(name, prices[name]) if name else None


@lru_cache(32)
def _prices(provider: str, today: datetime.date) -> dict[str, Price]:
    try:
        return prices_by_model(provider, today)
    except InputError:
        return {}


@lru_cache(1024)
def likely_provider(model: str) -> str | None:
    """Guess who served a model from its name alone: a prefix such as `azure/`, or else its maker."""
    prefix, _, rest = model.rpartition("/")
    named = provider_named(prefix.partition("/")[0])
    return named if named and listed_model(named, rest) else maker_of(rest)


def cost_at(price: Price, charge: Charge, *, estimate: bool = False) -> float | None:
    """Price a charge in its own tier and at its own time. A missing rate gives None, unless `estimate`."""
    if charge.input_tokens is None and charge.output_tokens is None:
        return None
    usage = BilledUsage(
        charge.input_tokens or 0,
        charge.output_tokens or 0,
        charge.cached_input_tokens,
        charge.cache_write_tokens,
        cache_write_1h_tokens=charge.cache_write_1h_tokens,
        audio_input_tokens=charge.audio_input_tokens,
        cached_audio_tokens=charge.cached_audio_tokens,
        audio_output_tokens=charge.audio_output_tokens,
        image_output_tokens=charge.image_output_tokens,
        web_searches=charge.web_searches,
        billing_tier=charge.tier or STANDARD,
        region=charge.region,
    )
    prompt_tokens = _LONG_PROMPT_TOKENS if charge.long_context else _SHORT_PROMPT_TOKENS
    requests = charge.requests or usage.input_tokens / prompt_tokens
    whole_days = charge.end_s - charge.at_s >= DAY_S
    usd = 0.0
    for start_s, end_s in price.daily_periods() if whole_days else [(0, DAY_S)]:
        cost = price.charge(usage, charge.at_s + start_s, requests)
        if cost.missing and not estimate:
            return None
        usd += cost.nominal_usd * (end_s - start_s) / DAY_S
    return usd
