"""Everything that the dashboard shows of one experiment at one moment. It is read in a worker thread."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from models.decision.decide import decide
from models.decision.results.decision import Decision
from models.evidence.experiment import Evidence
from models.portfolio.decide import decide_portfolio
from models.portfolio.results import PortfolioDecision
from router.evidence.activity import Activity, activity_of
from router.evidence.gather import gather_evidence
from router.evidence.scenario import scenario_of
from router.evidence.totals import Totals
from router.rollup.calls import Calls, open_calls
from router.settings.load import load_settings
from router.settings.settings import Settings
from router.verdicts.whole_bill import read_portfolio

STORE_REFRESH_S = 10
MOST_TIME_SHARE = 0.1
"""The most time to spend on gathering evidence. A ledger that is slow to read is too large to change
quickly."""


@dataclass(frozen=True)
class DashboardScope:
    config_path: Path
    experiment: str
    span_s: float = 3600
    """How much of the latest traffic to show."""
    whole_bill: bool = False
    """Whether the decision for all experiments is wanted too."""


@dataclass(frozen=True)
class DashboardData:
    scope: DashboardScope
    settings: Settings
    evidence: Evidence
    decision: Decision
    activity: Activity
    state: object
    """This is equal whenever the same files are read on the same day."""
    decided_on: tuple[object, object] = (None, None)
    """The settings and the files behind the Decision, which may be older than the activity."""
    decide_again_at: float = 0
    whole_bill: PortfolioDecision | None = None


def read(scope: DashboardScope, previous: DashboardData | None = None) -> DashboardData:
    """Read the ledger, or return `previous` if nothing has changed, so a finished experiment is queried
    once."""
    settings = load_settings(scope.config_path)
    name = settings.pick_experiment(scope.experiment)
    terms = (name, settings.fingerprint(), datetime.now(UTC).date())
    with open_calls(settings, refresh_s=STORE_REFRESH_S) as calls:
        files = _files(calls)
        state = (scope, terms, files)
        stands = previous is not None and _still_stands(previous, terms, files)
        stands &= not scope.whole_bill or bool(previous and previous.whole_bill)
        if previous and stands and previous.state == state:
            return previous
        totals = Totals.of(calls)
        activity = activity_of(calls, totals, name, settings.experiments[name].slo, scope.span_s)
        if previous and stands:
            return replace(previous, scope=scope, activity=activity, state=state)
        scenario, started_at = scenario_of(settings, name), time.monotonic()
        evidence = gather_evidence(calls, settings, name, scenario.compared, totals)
        whole_bill = decide_portfolio(read_portfolio(calls, settings)) if scope.whole_bill else None
    again_at = started_at + (time.monotonic() - started_at) / MOST_TIME_SHARE
    return DashboardData(
        scope,
        settings,
        evidence,
        decide(evidence, scenario),
        activity,
        state,
        (terms, files),
        again_at,
        whole_bill,
    )


def _still_stands(previous: DashboardData, terms: object, files: object) -> bool:
    old_terms, old_files = previous.decided_on
    return old_terms == terms and (old_files == files or time.monotonic() < previous.decide_again_at)


def _files(calls: Calls) -> list[tuple[str, int]]:
    tables = (*calls.ledger.segments.values(), *calls.ledger.journals.values())
    return [(file.name, file.size_bytes) for files in tables for file in files]
