"""`[experiments.NAME]`: a baseline, its candidates, and how they are compared."""

from models.economics.demand import Demand
from models.evidence.rules import Rules
from models.serving.slo import Slo
from router.settings.checks import Check
from router.settings.routing import Routing


class Experiment(Rules, Routing):
    baseline: str
    """The endpoint that serves this traffic today."""
    candidates: tuple[str, ...] = ()
    """The endpoints on trial."""
    checks: tuple[Check, ...] = ()
    """What an answer must pass, besides finishing properly."""
    slo: Slo | None = None
    """The latency that the workload needs. With neither this nor `demand.deadline_hours`, the limits are
    assumed to be 2,000 ms to the first token and 50 ms a token, for 99% of requests."""
    demand: Demand | None = None
    """The volume to plan for. The default is the traffic that the router has seen."""

    @property
    def arms(self) -> tuple[str, ...]:
        """The endpoints that are compared: the baseline, then the candidates."""
        return (self.baseline, *self.candidates)

    @property
    def sampled_units(self) -> str:
        """What `sample` is a share of, for messages."""
        return "requests" if self.sample_by == "task" else "conversations"

    @property
    def serving(self) -> tuple[str, ...]:
        """The candidates that a policy may route to."""
        return tuple(dict.fromkeys(self.serve_from)) or self.candidates

    @property
    def first_token_deadline_ms(self) -> float:
        slo = self.slo or Slo()
        return self.fallback_after_ms or slo.ttft_ms or slo.latency_ms or 10_000
