"""The keys of `[experiments.NAME]` that say which requests it takes and what the router does with them."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from models.frozen import Frozen
from router.settings.field_types import EnvName, HeaderName


class MaxInFlight(Frozen):
    """The most that one candidate may be working on at once, over all processes and replicas."""

    requests: PositiveInt | None = None
    """The most open requests, including copies."""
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
    """Your own limits for each candidate, which replace its swept or modelled capacity. They are split evenly
    between the serving processes, each of which can pass its token limit by one request."""
    fallback_after_ms: PositiveFloat | None = None
    """How long to wait for a candidate's first token before falling back to the baseline. The default is the
    SLO's `ttft_ms`, or else its `latency_ms`, or else ten seconds. A reply that is not streamed also gets the
    SLO's `tpot_ms` (or 100 ms) for each token of its output limit (or 4,096), up to the SLO's
    `latency_ms`."""
    reread_s: float = Field(default=60, ge=0.5, le=3600)
    """How often `cheapest` reads quality from the ledger. Capacity is read a tenth as often."""
    proof_expires_s: PositiveFloat = 3600
    """`cheapest` returns a tag to the baseline when none of its pairs has been graded for this long."""


class Match(Frozen):
    """A request must meet every condition that is given."""

    models: tuple[str, ...] = ()
    """The model names that clients ask for. A name covers its dated builds, and `*` stands for any text."""
    headers: dict[HeaderName, str] = {}
    """Headers and the values that they must have. `*` stands for any text."""
    api_key_env: EnvName | None = None
    """The environment variable that holds the client keys to match, separated by commas."""


class Routing(Policies):
    match: Match = Match()
    """The requests that this experiment takes. The default is all of them. The first experiment that
    matches wins."""
    replace_model: bool = False
    """Ask the baseline for its own `model`, whatever the client asked for. Set this if your clients send an
    alias. By default the baseline gets the client's model, unless it is emulated."""
    sample: float = Field(default=0.05, ge=0, le=1)
    """The share of requests that are sent to the candidates as well as the baseline."""
    sample_by: Literal["task", "conversation"] = "task"
    """Whether each request is drawn on its own, or whole conversations are. Whole conversations show how
    many had every step accepted, but need a larger sample for the same verdict."""
    budget_usd: NonNegativeFloat = 500
    """The most that copies and judging of live and observed traffic may cost, over the life of the ledger. A
    call's worst cost is a token for each byte of the request, plus 1,000, and the longest answer that the
    request allows. If the request has no limit, that is `max_context_tokens`, or else 131,072 tokens. A call
    whose worst cost does not fit is sent alone, with its output limited to what is left (128 to 8,192
    tokens), and is ungraded if that cuts it short. A call that breaks off without reporting its usage is
    charged for up to 8,192 tokens of output, and one that is open during a `kill -9` keeps its whole
    reservation."""
    shadow_concurrency: PositiveInt = 64
    """The most copies open at once to each candidate. Each process takes an equal share, and at least one."""
    shadow_backlog: int = Field(default=256, ge=0)
    """The most copies that may wait for each candidate, over all processes. More are skipped."""
    breaker_failures: PositiveInt = 5
    """The number of failures in a row after which a process pauses its calls to a candidate."""
    breaker_pause_s: PositiveFloat = 10
    """How long that pause lasts. One call then tests whether the candidate has recovered."""
