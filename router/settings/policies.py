"""The keys of `[experiments.NAME]` that say who serves the client."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from models.frozen import Frozen


class MaxInFlight(Frozen):
    """The most that one candidate may be working on at once, over all processes and replicas."""

    requests: PositiveInt | None = None
    """The most open requests, including shadow calls."""
    tokens: PositiveInt | None = None
    """The most tokens in the prompts and expected answers of those requests."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.requests is None and self.tokens is None:
            raise ValueError("give requests, tokens or both")
        return self


class Policies(Frozen):
    policy: Literal["shadow", "canary", "overflow", "cheapest"] = "shadow"
    """Which endpoint serves the client. With `shadow` it is always the baseline. `canary` gives a share of
    conversations to candidates. `overflow` uses a candidate while it has room. `cheapest` uses, for each
    tag, the cheapest endpoint whose quality is proven."""
    serve_from: tuple[str, ...] = ()
    """The candidates that may serve clients, in the order in which `overflow` fills them. The default is
    all of them."""
    canary_share: float = Field(default=0.05, ge=0, le=1)
    """The share of conversations that `canary` gives to candidates, split evenly between them."""
    max_in_flight: dict[str, MaxInFlight] = {}
    """Your own limits for each candidate, which replace its swept or modelled capacity."""
    fallback_after_ms: PositiveFloat | None = None
    """How long to wait for a candidate's first token before falling back to the baseline. The default is
    the SLO's `ttft_ms`, or else its `latency_ms`, or else ten seconds."""
    reread_s: float = Field(default=60, ge=0.5, le=3600)
    """How often `cheapest` reads quality from the ledger. Capacity is read a tenth as often."""
    proof_expires_s: PositiveFloat = 3600
    """`cheapest` returns a tag to the baseline when none of its pairs has been graded for this long."""
