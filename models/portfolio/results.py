"""The decision for the whole bill, as it appears in JSON. Amounts are monthly means over the term."""

import datetime
from typing import Literal

from models.decision.results.options import Reason, Verdict
from models.decision.results.steps import StepCommand
from models.economics.bill import Line
from models.economics.cash import Purchase
from models.economics.costs import Tenure
from models.economics.quotes import QuoteRow
from models.frozen import Frozen
from models.interval import Interval
from models.statistics.quality import Status

Action = Literal["stay", "move_to_host", "move_to_fleet"]
Timing = Literal["buy_now", "rent_first", "wait"]


def is_steady_bill(today_usd: float | None, mean_usd: float | None) -> bool:
    """Say whether the mean bill over the term is today's, which growth or a change of prices prevents."""
    return abs((today_usd or 0) - (mean_usd or 0)) <= 0.005 * (today_usd or 0)


class CandidateTrial(Frozen):
    """How one candidate did on one workload."""

    endpoint: str
    model: str
    samples: int
    """Paired conversations."""
    difference: Interval | None
    """Its acceptance less the API's."""
    quality: Status | None


class PlacedWorkload(Frozen):
    """Where one workload is served, and its part of the bill."""

    action: Action
    experiment: str | None
    """Null for spend that no experiment covers."""
    tag: str | None
    covered: bool
    """Whether an alternative was tested on it."""
    provider: str
    api_model: str
    model: str | None = None
    """The model that it moves to."""
    server: str | None = None
    """The deployment or the host that it moves to."""
    fleet: str | None = None
    """The id of its fleet."""
    fleet_share: float | None = None
    """Its share of that fleet's GPU time, and so of its cost."""
    monthly_api_usd: float | None
    """Its bill if nothing moves. Null if that is unknown, and it is then in no total."""
    monthly_usd: float | None
    """Its bill with this plan: its share of the fleet or the host's charge, and what stays on the API."""
    stays_usd: float | None
    """The part of `monthly_usd` that is still paid to its API, any unused commitment included."""
    reason: str = ""
    """Why it stays, or what is still to be confirmed before it moves."""
    next_step: str | None = None
    candidates: tuple[CandidateTrial, ...] = ()


class PlannedFleet(Frozen):
    """One purchase or rental, as it stands in its first year."""

    id: str
    """Such as `hgx-h100/owned` or `hgx-b200/owned+overflow@quote`."""
    system: str
    tenure: Tenure
    quote: str | None
    price_usd: float
    """The price of one node to own, or of one GPU-hour to rent."""
    price_source: str
    nodes: int
    """Spares included. On demand, it is the count in the busiest hour."""
    gpus: int
    owned_nodes: int
    """Those of the nodes that you already own."""
    last_year_nodes: int
    """The nodes in the last year of the term, which are more if the traffic grows."""
    models: tuple[str, ...]
    workloads: tuple[str, ...]
    overflow_share: float
    """The share of its workloads' bill that the API still serves at peaks."""
    utilisation: float
    monthly_usd: float
    """Its cost with its share of the people, but without the overflow."""
    cash_committed_usd: float
    lead_time_months: int


class Allocation(Frozen):
    """A placement for every workload. The workloads' amounts add up to the totals."""

    schema_version: Literal[1] = 1
    monthly_api_usd: float | None
    """The bill if nothing moves. Null if no workload's bill is known."""
    monthly_usd: float | None
    """The bill with this plan, with purchases spread over the term."""
    monthly_saving_usd: Interval | None
    cash_committed_usd: float
    """What is paid or promised on the day of the order, for purchases and reservations."""
    stays_usd: float
    """The part of `monthly_usd` that is still paid to the APIs."""
    not_covered_usd: float
    """The part of that on which no alternative was tested."""
    workloads: dict[str, PlacedWorkload]
    fleets: tuple[PlannedFleet, ...]
    breakdown_usd: dict[Line | Literal["api"], float]
    """The lines of `monthly_usd`."""
    purchase: Purchase | None
    """The return on the hardware that is bought. Savings from hosts and rentals are left out of it."""


class PortfolioDecision(Allocation):
    """One answer for all experiments. Its own figures are for the plan that the evidence supports today."""

    verdict: Verdict
    """The answer to "should we buy GPUs?"."""
    timing: Timing
    order_by: datetime.date | None
    """When to place the order. Null while no purchase is in sight."""
    sentence: str
    next_step: str
    command: StepCommand | None = None
    """What to run for `next_step`. Null if that step is not a command."""
    reasons: tuple[Reason, ...]
    if_confirmed: Allocation | None
    """A better plan that the estimates point to, but that the evidence does not support yet."""
    risks: tuple[str, ...]
    """What could make the figures wrong: this plan's if it is justified, or else those of `if_confirmed`."""
    quotes: tuple[QuoteRow, ...]
    """Each quote, costed for the workloads that could run on it."""
    today_api_usd: float | None
    """This month's bill. It differs from `monthly_api_usd` if traffic or prices are expected to change."""
    term_years: float
    emulated: bool
    date: datetime.date
    overrides: tuple[str, ...]
    verdict_on_all_tasks: Verdict | None = None
    """The verdict on the whole ledger, if this one is on a window of it."""
    config_hash: str
    ledger_hash: str

    @property
    def leading(self) -> Allocation:
        """The plan to show first: a justified purchase, or else the one that the estimates point to."""
        return self.if_confirmed if self.if_confirmed and self.verdict != "justified" else self
