"""The Decision, which the command line, the dashboard and the reports all draw."""

import datetime
from typing import Literal

from models.decision.results.arms import Arm, CanaryArm, Realised
from models.decision.results.engineering import DeploymentFigures, FabricWorth
from models.decision.results.money import BreakEven, Finance, Sensitivity, WhatIf
from models.decision.results.notes import Caution, Coverage, DemandFigures, Input, Reconciliation
from models.decision.results.options import Leaning, Option, Progress, Reason, TagVerdict, Verdict
from models.decision.results.steps import StepCommand
from models.economics.quotes import QuoteRow
from models.evidence.experiment import Spend
from models.evidence.rules import Rules
from models.fabric.acceptance.findings import DrillResult, FabricProof
from models.frozen import Frozen
from models.provenance import Basis
from models.serving.slo import Slo
from models.serving.studies.frontier import Frontiers


class Decision(Frozen):
    schema_version: Literal[1] = 1
    experiment: str
    verdict: Verdict
    """Whether buying hardware is justified."""
    leaning: Leaning | None = None
    """Which way the evidence points while the verdict is undecided. Null if it does not point either way."""
    sentence: str
    next_step: str
    command: StepCommand | None = None
    """What to run for `next_step`. Null if that step is not a command."""
    wait_until: datetime.date | None = None
    """The day on which to order a justified purchase, if a commitment to the API makes it pay to wait. The
    figures are still for an order placed today."""
    reasons: tuple[Reason, ...]
    """Failures first, then what is open, then what holds."""
    reversals: tuple[str, ...]
    """What would reverse the verdict, nearest first."""
    if_judge_is_right: bool
    """A model judge graded, and people's labels have not yet agreed with it."""
    emulated: bool
    """Some answers or capacities came from the emulator, and prove nothing."""
    headline_option: str | None
    """The id of the owned option that the verdict is about. Null where nothing could be owned."""
    best_option: str
    """The id of the cheapest option that is not refused. It may be undecided."""
    proven_option: str | None
    """The id of the cheapest justified option. If there is none it is the API's, unless that is excluded."""
    progress: Progress

    baseline: str
    arms: dict[str, Arm]
    options: tuple[Option, ...]
    """Ranked by cost per accepted output, the API among them; refused ones come last."""
    quotes: tuple[QuoteRow, ...] = ()
    """The vendors' quotes as they are offered, with the largest saving first."""
    tags: tuple[TagVerdict, ...]
    demand: DemandFigures
    coverage: Coverage | None = None
    """The share of the bill that the verdict covers. Null until a pair has been graded."""

    break_even: BreakEven | None
    finance: Finance | None
    sensitivity: tuple[Sensitivity, ...]
    """The input that moves the ratio most comes first."""
    scenarios: tuple[WhatIf, ...]

    deployments: tuple[DeploymentFigures, ...]
    fabric_worth: tuple[FabricWorth, ...]
    frontiers: Frontiers | None
    """Cost against speed per user. Null unless two systems are compared, or a rack with servers."""
    fabrics: tuple[FabricProof, ...]
    """Each deployment's fabric: its drawing, verification, placement, drills and checklist."""
    drills: tuple[DrillResult, ...]

    spend: Spend
    """Metered dollars. What the experiment itself cost is given here, and is in no arm's cost."""
    reconciliation: Reconciliation | None
    realised: Realised | None
    canary: tuple[CanaryArm, ...]

    warnings: tuple[Caution, ...]
    inputs: tuple[Input, ...]
    provenance: dict[Basis, int]
    """How many of the inputs have each basis."""
    rules: Rules
    slo: Slo | None
    policy: str
    overrides: tuple[str, ...]
    verdict_on_all_tasks: Verdict | None = None
    """The verdict on the whole ledger, if this one is on a window of it."""
    date: datetime.date
    first_task_at: datetime.datetime | None
    last_task_at: datetime.datetime | None
    config_hash: str
    ledger_hash: str

    def option(self, option_id: str | None) -> Option | None:
        return next((option for option in self.options if option.id == option_id), None)

    @property
    def headline(self) -> Option | None:
        return self.option(self.headline_option)

    @property
    def shown_break_even(self) -> BreakEven | None:
        """The break-even points as every view gives them, in volumes that count all requests."""
        return self.break_even.of_all_requests if self.break_even else None
