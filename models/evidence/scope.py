"""The part of the demand that a paired sample speaks for. Only that part may move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

Cause = Literal["unsupported", "unsampled", "unchecked", "worse"]
_LEAST_SHARE = 1e-6


class Kind(NamedTuple):
    """Something that some requests have in common. A request is of several kinds at once."""

    by: Literal["capability", "tag", "conversation", "length"]
    name: str
    """Words that follow "requests", such as "with images" or "tagged billing"."""
    tokens: tuple[float, float] = (0, 0)
    """For a length, the range of a request's tokens, with its prompt and its answer counted together."""


class LeftBehind(NamedTuple):
    """Requests that stay on the API, with their shares of the requests and dollars that could be copied."""

    kind: Kind | None
    """None for unchecked tasks that are of no one kind."""
    cause: Cause
    task_share: float
    usd_share: float


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Each share is the part that may move. If nothing may, they describe all the demand instead."""

    task_share: float = 1
    usd_share: float = 1
    input_share: float = 1
    cached_share: float = 1
    output_share: float = 1
    left_behind: tuple[LeftBehind, ...] = ()
    """The costliest first."""
    is_empty: bool = False
    """Whether nothing may move."""
    from_sample: bool = False
    """Whether the sample itself stood for the demand, because too little traffic was metered."""

    def within(self, shares: Sequence[float]) -> Self:
        """Turn shares of a part into shares of the whole, given the part's own in the order of the fields."""
        tasks, usd, inputs, cached, outputs = shares
        return replace(
            self,
            task_share=self.task_share * tasks,
            usd_share=self.usd_share * usd,
            input_share=self.input_share * inputs,
            cached_share=self.cached_share * cached,
            output_share=self.output_share * outputs,
        )

    def without(self, tag: str, part: "Scope") -> Self:
        """Leave behind a tag whose quality has failed. `part` is its own scope."""
        shares = ("task_share", "usd_share", "input_share", "cached_share", "output_share")
        left: dict[str, Any] = {
            each: max(_LEAST_SHARE, getattr(self, each) - getattr(part, each)) for each in shares
        }
        staying = LeftBehind(Kind("tag", f"tagged {tag}"), "worse", part.task_share, part.usd_share)
        left_behind = sorted((*self.left_behind, staying), key=lambda each: -each.usd_share)
        return replace(self, left_behind=tuple(left_behind), **left)

    def takes_length(self, tokens: float) -> bool:
        ranges = (each.kind.tokens for each in self.left_behind if each.kind)
        return self.is_empty or not any(low <= tokens < high for low, high in ranges)
