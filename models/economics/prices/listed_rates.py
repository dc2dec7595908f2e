"""Turn one model's entry in `genai-prices` into a Price, with its service tiers, dates and times of day."""

import datetime
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

from models.economics.prices.billed_usage import STANDARD, tier_named
from models.economics.prices.price import NOON_UTC, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
    "audio_input": "input_audio_mtok",
    "cached_audio_input": "cache_audio_read_mtok",
    "audio_output": "output_audio_mtok",
    "image_output": "output_image_mtok",
    "citation": "output_citation_mtok",
}
_FEES_PER_THOUSAND = {
    "per_request": "requests_kcount",
    "per_web_search": "web_searches_kcount",
    "per_file_search": "storage_searches_kcount",
}
# The list leaves a rate out where the provider charges the same as for the first of these that it has.
_SAME_UNLESS_LISTED = {
    "cached_audio_input": ("cached_input", "audio_input", "input"),
    "cached_input": ("input",),
    "cache_write": ("input",),
    "audio_input": ("input",),
}
_TIER_KEYS = ("service_tier", "processing", "speed")
_REGION_FACTORS = {"anthropic": 1.1}
"""Anthropic's pricing page gives this for `inference_geo: us`. The list does not hold it."""

Fields = dict[str, Any]


def price_of(provider: "Provider", model: "ModelInfo", today: datetime.date) -> Price | None:
    """Return the model's price, or None if it is not billed by input and output tokens."""
    listed = model.get_prices(datetime.datetime.combine(today, NOON_UTC, datetime.UTC))
    card = _card(listed)
    if card is None:
        return None
    fees = {name: getattr(listed, key) for name, key in _FEES_PER_THOUSAND.items()}
    own = any(model is each for each in provider.models)
    # A reseller such as Azure has its maker's batch price, but tiers of its own.
    variants = [
        conditions | rates
        for conditions, rates in _variants(model)
        if (own or conditions["service_tier"] in (STANDARD, "batch"))
        and (conditions["service_tier"] != STANDARD or rates != card)
    ]
    return Price.model_validate(
        card
        | {name: float(fee) / 1000 for name, fee in fees.items() if fee is not None}
        | {"variants": variants, "region_factor": _REGION_FACTORS.get(provider.id)}
    )


def _variants(model: "ModelInfo") -> Iterator[tuple[Fields, Fields]]:
    """Yield the conditions and the rates of each tier, in each span of days and hours with one price."""
    overrides = model.price_variants or []
    conditional = model.prices if isinstance(model.prices, list) else []
    limits: list[Any] = [each.constraint for each in conditional] + [each.constraint for each in overrides]
    days = sorted({each.start_date for each in limits if hasattr(each, "start_date")})
    daily = [each for each in limits if hasattr(each, "start_time")]
    times = sorted({time for each in daily for time in (each.start_time, each.end_time)})
    hours: list[Any] = list(zip(times, times[1:] + times[:1], strict=True)) or [None]
    contexts = {tier_named(o.when[key]): o.when for o in overrides for key in _TIER_KEYS if key in o.when}
    periods = zip([None, *days], [*days, None], strict=True)
    for (since, until), window, (tier, context) in product(
        periods, hours, (contexts | {STANDARD: {}}).items()
    ):
        at = datetime.datetime.combine(since or datetime.date(2000, 1, 1), window[0] if window else NOON_UTC)
        offered = tier == STANDARD or any(
            each.when == context and (each.constraint is None or each.constraint.active(at))
            for each in overrides
        )
        if offered and (card := _card(model.get_prices(at, context))):
            yield {"service_tier": tier, "since": since, "until": until, "hours_utc": window}, card


def _card(listed: "ModelPrice") -> Fields | None:
    given = {name: rate for name, key in _RATES.items() if (rate := vars(listed).get(key)) is not None}
    if "input" not in given or "output" not in given:
        return None
    for name, likes in _SAME_UNLESS_LISTED.items():
        given.setdefault(name, next(given[like] for like in likes if like in given))
    starts = sorted({tier.start for rate in given.values() for tier in getattr(rate, "tiers", ())} - {0})
    tiers = [{"above_input_tokens": start} | _rates(given, start + 1) for start in starts]
    return _rates(given, 1) | {"tiers": tiers}


def _rates(given: Fields, input_tokens: int) -> Fields:
    return {name: _rate(rate, input_tokens) for name, rate in given.items()}


def _rate(rate: Any, input_tokens: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    reached = [tier.price for tier in rate.tiers if input_tokens > tier.start]
    return float(reached[-1] if reached else rate.base)
