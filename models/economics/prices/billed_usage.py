"""The quantities that providers bill for, and how they nest inside each other."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

STANDARD = "standard"
"""The service tier of a call that names none."""
MIXED = "mixed"
"""The billing tier of a call that several models worked on, so that no one set of rates prices its counts."""
NAMES_FOR_STANDARD = ("", STANDARD, "standard_only", "default", "auto", "on_demand")
UNPINNED_REGIONS = ("", "global", "not_available")

Count_co = TypeVar("Count_co", bound=float, covariant=True)


@dataclass(slots=True)
class BilledUsage(Generic[Count_co]):
    """What one call used, or the totals of several. A count of None was not reported."""

    input_tokens: Count_co
    """All input, including cache reads, cache writes and audio."""
    output_tokens: Count_co
    """All output, including reasoning, audio, images and citations."""
    cached_input_tokens: Count_co | None = None
    cache_write_tokens: Count_co | None = None
    """Writes of every lifetime."""
    reasoning_tokens: Count_co | None = None
    cache_write_1h_tokens: Count_co | None = None
    """The part of `cache_write_tokens` that is kept for an hour."""
    audio_input_tokens: Count_co | None = None
    """Audio that was not read from the cache."""
    cached_audio_tokens: Count_co | None = None
    """The part of `cached_input_tokens` that is audio."""
    audio_output_tokens: Count_co | None = None
    image_output_tokens: Count_co | None = None
    citation_tokens: Count_co | None = None
    web_searches: Count_co | None = None
    file_searches: Count_co | None = None
    hosted_tool_calls: Count_co | None = None
    """Other tools that the provider ran and charges for: code interpreters and image generation."""
    billing_tier: str = STANDARD
    """Such as `batch`, `flex`, `priority` or `fast`."""
    region: str | None = None
    """The region that inference was pinned to, for which providers add a surcharge."""


class Item(NamedTuple):
    """A line of a bill: a count, less the parts of it that have lines of their own."""

    whole: str
    parts: tuple[str, ...] = ()


TOKEN_ITEMS = {
    "input": Item("input_tokens", ("cached_input_tokens", "cache_write_tokens", "audio_input_tokens")),
    "output": Item(
        "output_tokens", ("reasoning_tokens", "audio_output_tokens", "image_output_tokens", "citation_tokens")
    ),
    "cached_input": Item("cached_input_tokens", ("cached_audio_tokens",)),
    "cache_write": Item("cache_write_tokens", ("cache_write_1h_tokens",)),
    "cache_write_1h": Item("cache_write_1h_tokens"),
    "reasoning": Item("reasoning_tokens"),
    "audio_input": Item("audio_input_tokens"),
    "cached_audio_input": Item("cached_audio_tokens"),
    "audio_output": Item("audio_output_tokens"),
    "image_output": Item("image_output_tokens"),
    "citation": Item("citation_tokens"),
}
"""By the name of the item's rate in a price."""
FEE_ITEMS = {
    "per_web_search": Item("web_searches"),
    "per_file_search": Item("file_searches"),
    "per_hosted_tool_call": Item("hosted_tool_calls"),
}
ITEMS = TOKEN_ITEMS | FEE_ITEMS
COUNTS = tuple(item.whole for item in ITEMS.values())
"""The counts of BilledUsage. The ledger's `attempts` have a column for each, under the same name."""
counts_of = attrgetter(*COUNTS)


def tier_named(service_tier: str | None) -> str:
    """Return the billing tier that a provider's word for a service tier means."""
    name = (service_tier or "").lower()
    return STANDARD if name in NAMES_FOR_STANDARD else name
