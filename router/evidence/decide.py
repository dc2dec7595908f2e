"""From a config and its ledger to the Decision."""

from collections.abc import Sequence

from models.decision.decide import decide
from models.decision.results.decision import Decision
from router.evidence.gather import gather_evidence
from router.evidence.scenario import scenario_of
from router.rollup.calls import ALL_TIME, Window, open_calls
from router.settings.settings import Settings


def decide_experiment(
    settings: Settings,
    name: str | None = None,
    *,
    overrides: Sequence[str] = (),
    window: Window = ALL_TIME,
    frontiers: bool = True,
) -> Decision:
    """Decide one experiment. `overrides` are already in `settings`, and only label the result."""
    name = settings.pick_experiment(name)
    scenario = scenario_of(settings, name, overrides)
    with open_calls(settings, window) as calls:
        evidence = gather_evidence(calls, settings, name, scenario.compared)
    return decide(evidence, scenario, frontiers=frontiers)
