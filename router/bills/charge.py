"""The common form that every export is read into."""

from collections.abc import Iterable
from dataclasses import dataclass

COUNTS = ("requests", "input_tokens", "cached_input_tokens", "cache_write_tokens", "output_tokens")
_MEDIA = ("audio_input_tokens", "cached_audio_tokens", "audio_output_tokens", "image_output_tokens")
_SUMMED = (*COUNTS, *_MEDIA, "cache_write_1h_tokens", "web_searches", "usd", "list_usd")


@dataclass(slots=True, kw_only=True)
class Charge:
    """One call, or the totals of a period. None means that the export does not say."""

    report: str
    """The kind of export, such as "OpenAI usage". One file can hold several kinds."""
    at_s: float
    until_s: float | None = None
    provider: str | None = None
    model: str | None = None
    project: str | None = None
    tier: str | None = None
    """The billing tier, such as `standard` or `batch`."""
    is_fee: bool = False
    """Whether this is a charge for tools or capacity, rather than for a model's tokens."""
    requests: int | None = None
    input_tokens: int | None = None
    """All input, including cache reads and writes."""
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    output_tokens: int | None = None
    audio_input_tokens: int | None = None
    """The part of the input that is audio and was not read from the cache."""
    cached_audio_tokens: int | None = None
    audio_output_tokens: int | None = None
    image_output_tokens: int | None = None
    web_searches: int | None = None
    lacks_tokens: bool = False
    """Whether a meter of tokens was billed without its quantity, so that the counts are incomplete."""
    long_context: bool = False
    region: str | None = None
    usd: float | None = None
    """The export's own figure."""
    list_usd: float | None = None
    """The cost at list price, worked out only where the export gives no figure."""
    call_id: str | None = None
    provider_guessed: bool = False
    """Whether the export names no provider, so that the model's maker stands in."""
    joined: bool = False
    """Whether another export counts the tokens that these dollars paid for."""
    left_out: str | None = None
    """Why the row is not part of the bill, as a plural such as "failed calls"."""

    @property
    def cost_usd(self) -> float | None:
        return self.list_usd if self.usd is None else self.usd

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @property
    def end_s(self) -> float:
        return self.until_s or self.at_s

    @property
    def is_idle(self) -> bool:
        """Whether the row only shows that its period is covered."""
        return not (self.requests or self.tokens or self.usd or self.web_searches)

    def add(self, other: "Charge") -> None:
        self.at_s, self.until_s = min(self.at_s, other.at_s), self.until_s and max(self.until_s, other.end_s)
        self.lacks_tokens |= other.lacks_tokens
        for name in _SUMMED:
            if (amount := getattr(other, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + amount)


def known_sum(counts: Iterable[int | None]) -> int | None:
    """Add up the counts that are known, or return None if none is."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
