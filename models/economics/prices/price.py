"""What a managed API charges, and the cost of a call. A cost that needs a missing rate is only bounded."""

import datetime
from collections.abc import Iterator
from itertools import compress
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from models.economics.prices.billed_usage import (
    FEE_ITEMS,
    ITEMS,
    MIXED,
    STANDARD,
    BilledUsage,
    counts_of,
    tier_named,
)
from models.frozen import Frozen

NOON_UTC = datetime.time(12)


def _free_or_a_price(usd: float) -> float:
    if 0 < usd < 1e-9:
        raise ValueError("give US dollars per million tokens, or 0 where they are free")
    return usd


def _without_offset(time: datetime.time) -> datetime.time:
    if time.utcoffset():
        raise ValueError('give the time in UTC, without an offset, as in "16:30"')
    return time.replace(tzinfo=None)


Rate = Annotated[float, Field(ge=0, le=1e9), AfterValidator(_free_or_a_price)]
Fee = Annotated[float, Field(ge=0, le=1000)]
UtcTime = Annotated[datetime.time, AfterValidator(_without_offset)]


class Bounds(NamedTuple):
    """A figure that is exact if its ends meet. `nominal` lies between them, for use as a single number."""

    low: float
    nominal: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value)


EXACT = Bounds.exactly(1)

# What a missing figure may be. Apart from a few outliers, these span the models that genai-prices lists.
MISSING_RATES = {
    "cached_input": ("input", Bounds(0, 1, 1)),
    "cache_write": ("input", Bounds(1, 1, 1.25)),
    "cache_write_1h": ("input", Bounds(1, 2, 2)),
    "reasoning": ("output", EXACT),
    "audio_input": ("input", Bounds(1, 1, 70)),
    "cached_audio_input": ("input", Bounds(0, 1, 70)),
    "audio_output": ("output", Bounds(1, 1, 60)),
    "image_output": ("output", Bounds(1, 1, 20)),
    "citation": ("output", Bounds(0, 1, 1)),
}
"""Each as a multiple of a rate that every price has."""
MISSING_FEES_USD = {
    "per_web_search": Bounds(0, 0.01, 0.035),
    "per_file_search": Bounds(0, 0.0025, 0.01),
    "per_hosted_tool_call": Bounds(0, 0.03, 0.25),
}
OTHER_MODEL_FACTOR = Bounds(0.02, 1, 50)
"""What a model with no price may cost, over the price of the endpoint's own model."""
MISSING_TIERS = {
    MIXED: OTHER_MODEL_FACTOR,
    "batch": Bounds(0.25, 0.5, 1),
    "flex": Bounds(0.5, 0.5, 1),
    "priority": Bounds(1, 2, 2.5),
    "fast": Bounds(1, 2, 2.5),
}
"""Each as a multiple of the standard rates."""
ANY_OTHER_TIER = Bounds(0.25, 1, 3)
MISSING_REGION_FACTOR = Bounds(1, 1.1, 1.1)


class Cost(NamedTuple):
    """The cost of some usage in US dollars, after discounts."""

    low_usd: float
    nominal_usd: float
    high_usd: float
    missing: tuple[str, ...] = ()
    """The keys that the price needs for the cost to be known, such as `cached_input` or `variants`."""

    @property
    def usd(self) -> float | None:
        """The cost, or None if only its bounds are known."""
        return None if self.missing else self.nominal_usd


class Rates(Frozen):
    """US dollars per million tokens. A call that needs a rate which is left out has an unknown cost."""

    input: Rate
    """The rate for input that is not cached."""
    output: Rate
    """The rate for output."""
    cached_input: Rate | None = None
    """The rate for input read from the provider's cache. If there is no discount, repeat `input`."""
    cache_write: Rate | None = None
    """The rate for input written to the provider's cache for its usual lifetime."""
    cache_write_1h: Rate | None = None
    """The rate for input written to the cache for an hour."""
    reasoning: Rate | None = None
    """The rate for reasoning tokens. The default is `output`."""
    audio_input: Rate | None = None
    """The rate for audio input."""
    cached_audio_input: Rate | None = None
    """The rate for audio read from the cache."""
    audio_output: Rate | None = None
    """The rate for audio output."""
    image_output: Rate | None = None
    """The rate for the tokens of generated images."""
    citation: Rate | None = None
    """The rate for citation tokens, which Perplexity counts apart."""


class Tier(Rates):
    """The rates for every token of a request with a long prompt."""

    above_input_tokens: PositiveInt
    """These rates apply to prompts longer than this."""


class RateCard(Rates):
    """Rates for prompts of every length."""

    tiers: tuple[Tier, ...] = ()
    """The rates for long prompts."""

    def rates_for(self, input_tokens: float) -> Rates:
        rates: Rates = self
        above = 0
        for tier in self.tiers:
            if above < tier.above_input_tokens < input_tokens:
                rates, above = tier, tier.above_input_tokens
        return rates

    def card_fields(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in RateCard.model_fields}


class Variant(RateCard):
    """The rates for the calls that meet every condition given."""

    service_tier: Annotated[str, AfterValidator(tier_named)] = STANDARD
    """The tier that the reply names, such as `flex`, `priority`, `batch` or `fast`."""
    since: datetime.date | None = None
    """The first UTC day on which these rates apply."""
    until: datetime.date | None = None
    """The first UTC day on which they no longer apply."""
    hours_utc: tuple[UtcTime, UtcTime] | None = None
    """The times of day at which they start and stop applying, such as `["16:30", "00:30"]`."""

    @model_validator(mode="after")
    def _can_apply(self) -> Self:
        if self.since and self.until and self.until <= self.since:
            raise ValueError("`until` must be after `since`")
        if self.hours_utc and self.hours_utc[0] == self.hours_utc[1]:
            raise ValueError("`hours_utc` starts and ends at the same time. For the whole day, leave it out")
        return self

    def applies(self, at: datetime.datetime) -> bool:
        if (self.since and at.date() < self.since) or (self.until and at.date() >= self.until):
            return False
        if self.hours_utc is None:
            return True
        start, end = self.hours_utc
        return start <= at.time() < end if start < end else not end <= at.time() < start


class Price(RateCard):
    """Rates in US dollars per million tokens, and fees in US dollars each."""

    variants: tuple[Variant, ...] = ()
    """The rates for other service tiers, dates and times of day. The last one that fits a call applies."""
    per_request: Fee = 0
    """The fee for each request."""
    per_web_search: Fee | None = None
    """The fee for each web search."""
    per_file_search: Fee | None = None
    """The fee for each file search."""
    per_hosted_tool_call: Fee | None = None
    """The fee for each call of a code interpreter or an image generator that the provider runs."""
    region_factor: float | None = Field(default=None, gt=0, le=10)
    """What the rates are multiplied by when a reply says that it was pinned to a region: 1.1 for 10% more."""
    discount: float = Field(default=0, ge=0, lt=1)
    """The negotiated share off the rates and fees: 0.15 for 15%."""
    batch_discount: float = Field(default=0, ge=0, lt=1)
    """The share off for the provider's batch API. Set it only if all of this traffic can go that way."""
    date: datetime.date | None = None
    """When the rates were read."""
    source: str = "config"
    """Where they were read."""

    @property
    def paid_share(self) -> float:
        return (1 - self.discount) * (1 - self.batch_discount)

    def charge(self, usage: BilledUsage[float], at_s: float | None = None, requests: float = 1) -> Cost:
        """Price one call that began at this Unix time or, with `requests`, the totals of several.

        Without a time, the rates are today's at noon UTC. Totals are priced in the band of their mean prompt.
        """
        card, factor = self.card_for(usage.billing_tier, at_s)
        rates = card.rates_for(usage.input_tokens / (requests or 1))
        missing = [] if factor is EXACT else ["variants"]
        if usage.region:
            factor = Bounds(*(a * b for a, b in zip(factor, self.region_bounds, strict=True)))
            missing += [] if self.region_factor else ["region_factor"]
        low = nominal = high = self.per_request * requests
        for name, (whole, parts) in compress(ITEMS.items(), counts_of(usage)):
            count = getattr(usage, whole)
            for part in parts:
                count -= getattr(usage, part) or 0
            if count > 0:
                least, usual, most = self.unit_usd(name, rates)
                scale = EXACT if name in FEE_ITEMS else factor
                low += count * least * scale[0]
                nominal += count * usual * scale[1]
                high += count * most * scale[2]
                if least != most:
                    missing.append(name)
        paid = self.paid_share
        return Cost(low * paid, nominal * paid, high * paid, tuple(missing) if low != high else ())

    def cost_usd(
        self,
        input_tokens: float,
        output_tokens: float,
        cached_tokens: float = 0,
        cache_write_tokens: float = 0,
        reasoning_tokens: float = 0,
    ) -> float:
        """Estimate a standard call of text. A missing cache rate counts as `input`; `charge` bounds it."""
        usage = BilledUsage(input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens)
        return self.charge(usage).nominal_usd

    def card_for(self, tier: str, at_s: float | None) -> tuple[RateCard, Bounds]:
        """Return the tier's rates at that time or, if it has none, the standard ones and a multiplier."""
        if self.variants and (at_s is not None or tier != STANDARD):
            at = _noon_today() if at_s is None else datetime.datetime.fromtimestamp(at_s, datetime.UTC)
            for variant in reversed(self.variants):
                if variant.service_tier == tier and variant.applies(at):
                    return variant, EXACT
        if tier == STANDARD:
            return self, EXACT
        standard, _ = self.card_for(STANDARD, at_s)
        if tier == "batch" and self.batch_discount:
            return standard, EXACT
        return standard, MISSING_TIERS.get(tier, ANY_OTHER_TIER)

    def unit_usd(self, name: str, rates: Rates) -> tuple[float, float, float]:
        """Return the low, nominal and high price of one token or use of an item, before discounts."""
        if name in FEE_ITEMS:
            fee = getattr(self, name)
            return MISSING_FEES_USD[name] if fee is None else (fee, fee, fee)
        if (rate := getattr(rates, name)) is not None:
            usd = rate / 1e6
            return usd, usd, usd
        like, multiples = MISSING_RATES[name]
        usd = getattr(rates, like) / 1e6
        return usd * multiples.low, usd * multiples.nominal, usd * multiples.high

    @property
    def region_bounds(self) -> Bounds:
        return Bounds.exactly(self.region_factor) if self.region_factor else MISSING_REGION_FACTOR

    def in_tier(self, tier: str, today: datetime.date) -> "Price | None":
        """Return the price if standard calls were sent in this tier instead, or None if it has no rates."""
        card, factor = self.card_for(tier, unix_time(today))
        if factor is not EXACT:
            return None
        own = [each for each in self.variants if each.service_tier == tier]
        if not own:
            return self
        others = [each for each in self.variants if each.service_tier != STANDARD]
        moved = [each.model_copy(update={"service_tier": STANDARD}) for each in own if each is not card]
        return self.model_copy(update=card.card_fields() | {"variants": (*moved, *others)})

    def as_of(self, today: datetime.date) -> "Price":
        """Return the same price with today's standard rates at the top, where estimates read them."""
        card, _ = self.card_for(STANDARD, unix_time(today))
        if card is self:
            return self
        otherwise = Variant.model_validate(self.card_fields())
        return self.model_copy(update=card.card_fields() | {"variants": (otherwise, *self.variants)})

    def daily_periods(self) -> Iterator[tuple[int, int]]:
        """Split a UTC day into the spans, in seconds from midnight, in which no rate changes."""
        edges = {seconds_of_day(time) for each in self.variants for time in each.hours_utc or ()}
        starts = sorted(edges | {0})
        return zip(starts, [*starts[1:], 86_400], strict=True)


def unix_time(day: datetime.date, time: datetime.time = NOON_UTC) -> float:
    return datetime.datetime.combine(day, time, datetime.UTC).timestamp()


def seconds_of_day(time: datetime.time) -> int:
    return time.hour * 3600 + time.minute * 60 + time.second


def _noon_today() -> datetime.datetime:
    return datetime.datetime.combine(datetime.datetime.now(datetime.UTC).date(), NOON_UTC, datetime.UTC)
