"""What a managed API charges."""

import datetime
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field, PositiveInt

from models.frozen import Frozen


def _free_or_a_price(usd: float) -> float:
    if 0 < usd < 1e-9:
        raise ValueError("give US dollars per million tokens, or 0 where they are free")
    return usd


Rate = Annotated[float, Field(ge=0, le=1e9), AfterValidator(_free_or_a_price)]


class Rates(Frozen):
    """US dollars per million tokens."""

    input: Rate
    """Fresh input."""
    output: Rate
    """Output, reasoning included."""
    cached_input: Rate | None = None
    """Input read from the provider's cache. By default the price of fresh input."""
    cache_write: Rate | None = None
    """Input written to the provider's cache. By default the price of fresh input."""
    reasoning: Rate | None = None
    """Reasoning tokens. By default the price of output."""


class Tier(Rates):
    """The rates for every token of a request with a long prompt."""

    above_input_tokens: PositiveInt
    """The tier applies to prompts longer than this."""


class Band(NamedTuple):
    """The prices paid per token, after defaults and discounts, for prompts above a length."""

    above_input_tokens: int
    input_usd: float
    cached_input_usd: float
    cache_write_usd: float
    output_usd: float
    reasoning_usd: float


class Price(Rates):
    """US dollars per million tokens."""

    tiers: tuple[Tier, ...] = ()
    """Long-context rates."""
    discount: float = Field(default=0, ge=0, lt=1)
    """The negotiated share off the rates: 0.15 for 15%."""
    batch_discount: float = Field(default=0, ge=0, lt=1)
    """The share off for the provider's batch API. Set it only where this traffic can go that way."""
    date: datetime.date | None = None
    """When the rates were read."""
    source: str = "config"
    """Where they were read."""

    def bands(self) -> tuple[Band, ...]:
        """The price bands, longest prompts first. The last band has no lower limit."""
        paid = (1 - self.discount) * (1 - self.batch_discount) / 1e6
        tiers = sorted(self.tiers, key=lambda tier: -tier.above_input_tokens)
        return (*(_band(tier.above_input_tokens, tier, paid) for tier in tiers), _band(-1, self, paid))

    def cost_usd(
        self,
        input_tokens: float,
        output_tokens: float,
        cached_tokens: float = 0,
        cache_write_tokens: float = 0,
        reasoning_tokens: float = 0,
    ) -> float:
        """The cost of one call. Input includes cached and cache-write tokens, and output includes
        reasoning."""
        band = next(band for band in self.bands() if input_tokens > band.above_input_tokens)
        return (
            max(0, input_tokens - cached_tokens - cache_write_tokens) * band.input_usd
            + cached_tokens * band.cached_input_usd
            + cache_write_tokens * band.cache_write_usd
            + max(0, output_tokens - reasoning_tokens) * band.output_usd
            + reasoning_tokens * band.reasoning_usd
        )


def _band(above_input_tokens: int, rates: Rates, paid: float) -> Band:
    return Band(
        above_input_tokens,
        paid * rates.input,
        paid * (rates.input if rates.cached_input is None else rates.cached_input),
        paid * (rates.input if rates.cache_write is None else rates.cache_write),
        paid * rates.output,
        paid * (rates.output if rates.reasoning is None else rates.reasoning),
    )
