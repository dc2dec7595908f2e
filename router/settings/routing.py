"""The keys of `[experiments.NAME]` that say which requests it takes and what the router does with them."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from models.frozen import Frozen
from router.settings.names import EnvName, HeaderName
from router.settings.policies import Policies


class Match(Frozen):
    """A request must meet every condition that is given."""

    models: tuple[str, ...] = ()
    """The model names that clients ask for. `*` stands for any text."""
    headers: dict[HeaderName, str] = {}
    """Headers and the values that they must have. `*` stands for any text."""
    api_key_env: EnvName | None = None
    """The environment variable that holds the client keys to match, separated by commas."""


class Routing(Policies):
    match: Match = Match()
    """The requests that this experiment takes. The default is all of them. The first experiment that
    matches wins."""
    sample: float = Field(default=0.05, ge=0, le=1)
    """The share of conversations that are sent to the candidates as well as the baseline."""
    budget_usd: NonNegativeFloat | None = None
    """The most that shadow calls and judging of live traffic may cost, over the life of the ledger."""
    shadow_concurrency: PositiveInt = 64
    """The most shadow calls open at once to each candidate, over all processes."""
    shadow_backlog: int = Field(default=256, ge=0)
    """The most shadow calls that may wait for each candidate, over all processes. More are shed."""
    breaker_failures: PositiveInt = 5
    """The number of failures in a row after which calls to a candidate are paused."""
    breaker_pause_s: PositiveFloat = 10
    """How long that pause lasts. One call then tests whether the candidate has recovered."""
