"""The workloads of a portfolio, and the places where each could be served."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from models.decision.options.costed import Corner
from models.decision.results.notes import Caution
from models.decision.results.options import Reason
from models.decision.results.steps import NextStep
from models.decision.verdict.support import Support
from models.economics.case import Case, CostedDemand
from models.economics.costs import Commitment, Costs, Tenure
from models.portfolio.results import CandidateTrial


class FleetChoice(NamedTuple):
    """One offer for one system. The workloads that are placed on it share its nodes."""

    system: str
    tenure: Tenure
    quote: str = ""
    overflow: bool = False

    @property
    def id(self) -> str:
        return f"{self.system}/{self.tenure}{'+overflow' * self.overflow}{self.quote and '@'}{self.quote}"


class WorkloadPlacement(NamedTuple):
    """Where a workload is served: by a deployment on a fleet, by a host, or with neither by its API."""

    server: str = ""
    """The name of the deployment or the host."""
    fleet: FleetChoice | None = None


STAY = WorkloadPlacement()
Assignment = Mapping[str, WorkloadPlacement]
"""A placement for every workload, by name."""


def buys(assignment: Assignment) -> bool:
    return any(at.fleet and at.fleet.tenure == "owned" for at in assignment.values())


@dataclass(frozen=True, kw_only=True, eq=False)
class Destination:
    """What is known of serving one workload in one place."""

    model: str
    support: Support
    case_at: Callable[[Corner], Case]
    """The workload there by itself, at a corner of the ranges of demand, capacity and the API's bill."""
    doubt: tuple[float, float] = (1, 1)
    """The factors by which sampling error could lower and raise the worth of its answers."""
    gaps: tuple[Reason, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class PortfolioWorkload:
    """An experiment, one tag of it, or spend that no experiment covers. No task is in two."""

    experiment: str | None
    tag: str | None = None
    provider: str
    api_model: str
    bill: CostedDemand | None
    """All of its traffic at the API's prices, including what cannot move. None if that is unknown."""
    volumes: tuple[float, float, float] = (1, 1, 1)
    """The low end, the centre and the top of its volume's range, as multiples of the mean."""
    destinations: Mapping[WorkloadPlacement, Destination] = field(default_factory=dict)
    obstacle: Reason | None = None
    """Why it has no likely destination: the candidates failed, look set to, or have not been tried."""
    tested_share: float = 0
    """The share of its bill on which some candidate was tried."""
    candidates: tuple[CandidateTrial, ...] = ()
    bill_note: str | None = None
    """Why its bill is not the one that was declared, if an invoice has replaced that."""
    cautions: tuple[Caution, ...] = ()
    """Its experiment's warnings."""
    narrowing_step: NextStep | None = None
    """What would narrow the range of its bill, if something about that is unknown."""
    unsettled: bool = False
    """Whether a candidate could not be costed, so that more evidence might still add a destination."""
    commitment: str | None = None
    """Its key in `Portfolio.commitments`."""
    required_saving: float = 0
    api_excluded: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Portfolio:
    workloads: Mapping[str, PortfolioWorkload]
    costs: Costs
    today: datetime.date
    commitments: Mapping[str, Commitment] = field(default_factory=dict)
    emulated: bool = False
    overrides: tuple[str, ...] = ()
    config_hash: str = ""
    ledger_hash: str = ""
