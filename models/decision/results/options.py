"""Each way to serve the traffic, and the verdict on it."""

from typing import Literal

from models.decision.results.steps import NextStep, StepCommand
from models.economics.bill import Line
from models.frozen import Frozen
from models.interval import Interval
from models.provenance import Basis
from models.statistics.quality import Status

Verdict = Literal["justified", "not_justified", "undecided"]
Leaning = Literal["yes", "no", "almost_surely_no"]
Kind = Literal["api", "hosted", "on_demand", "reserved", "owned"]
Topic = Literal[
    "setup", "samples", "quality", "judge", "cost", "slo", "shed", "rival",
    "emulated", "capacity", "content", "demand", "hosted", "weights", "usage", "fault", "company",
    "scope", "checks", "ledger", "outlook",
]  # fmt: skip


class Reason(Frozen):
    """One condition. An option is justified when all pass, not justified when any fails."""

    topic: Topic
    status: Status
    text: str
    next_step: str | None = None
    """What would settle it, or what to do about its failing."""
    command: StepCommand | None = None
    """What to run for `next_step`. Null if that step is not a command."""
    more_clusters: int | None = None
    """About how many more independent samples would settle it, where they would."""

    @property
    def step(self) -> NextStep:
        return NextStep(self.next_step or "", self.command)


def open_reason(topic: Topic, text: str, step: NextStep, more_clusters: int | None = None) -> Reason:
    """Make the reason for a condition that is not proven, with the step that would settle it."""
    return Reason(
        topic=topic,
        status="unsure",
        text=text,
        next_step=step.text,
        command=step.command,
        more_clusters=more_clusters,
    )


def failed_reason(topic: Topic, text: str, step: NextStep) -> Reason:
    return Reason(topic=topic, status="fail", text=text, next_step=step.text, command=step.command)


class FleetSize(Frozen):
    """The fleet in its first year. For a shared fleet, this is all of it."""

    nodes: int
    """Nodes, spares included. For on-demand rental, this is the count in the busiest hour."""
    spare_nodes: int
    owned_nodes: int = 0
    """Those of the nodes that you already own."""
    gpus: int
    replicas: int
    overflow_share: float
    """The share of tasks that still go to the API."""
    utilisation: float
    """Over the term, the share of paid capacity that is used."""
    nodes_by_hour: tuple[int, ...]
    """The nodes that the load needs in each hour of a mean day, counted from the start of the demand."""


class Option(Frozen):
    """One way to serve the traffic. Monthly amounts are discounted averages over the term."""

    id: str
    """Such as `api`, `nvswitch/owned`, `nvswitch/reserved+overflow` or `nvswitch/owned@quote`."""
    label: str
    kind: Kind
    overflow: bool = False
    arm: str
    """The endpoint whose quality it has."""
    deployment: str | None = None
    quote: str | None = None
    verdict: Verdict | None = None
    """The verdict against the API. Null for the API itself."""
    sentence: str
    reasons: tuple[Reason, ...] = ()
    next_step: str | None = None
    basis: Basis
    """How its capacity or metered cost is known. Hardware prices are always assumed."""
    cost_per_accepted_usd: Interval | None = None
    """For the requests that would move, also in the API's row."""
    ratio: Interval | None = None
    """Its cost per accepted output over the API's."""
    monthly_usd: float | None = None
    monthly_api_usd: float | None = None
    """The whole bill if nothing moved, over this option's own term, which starts after its lead time."""
    monthly_saving_usd: Interval | None = None
    """The API's bill less its own. Below zero it is a premium."""
    breakdown_usd: dict[Line, float] = {}
    """The lines of `monthly_usd`."""
    fleet: FleetSize | None = None
    price_usd: float | None = None
    """The price of one node if it is owned, or of one GPU-hour if it is rented."""
    cash_committed_usd: float | None = None
    """The cash for the whole fleet, even if it is shared. So is the payback."""
    fleet_share: float | None = None
    """This experiment's share of the fleet's GPU time, and so of its cost."""
    npv_usd: float | None = None
    payback_months: int | None = None
    """Months from the order until it has paid back. Null if nothing is bought, or not within the term."""


class TagVerdict(Frozen):
    """One workload, on a fleet that is sized for the workloads whose quality passes."""

    tag: str
    action: Literal["move", "keep", "undecided"]
    sentence: str
    option: str
    """The id of the best option for it."""
    arm: str
    traffic_share: float
    clusters: int
    acceptance_difference: Interval | None
    ratio: Interval | None
    monthly_saving_usd: Interval | None
    reasons: tuple[Reason, ...]


class Progress(Frozen):
    clusters: int
    """Independent samples so far: paired tasks that were drawn singly, or else conversations."""
    clusters_needed: int | None
    """About how many are needed in all. Null if more would not settle what is open."""
    share: float | None
    """`clusters` over `clusters_needed`, at most 1."""
    more_hours: float | None
    """How long the rest will take, at the pace of live traffic."""
    conditions_met: int
    conditions: int
