"""A first estimate, made with no traffic measured and no GPU. Amounts are monthly, averaged over the term."""

import datetime
from typing import Literal

from models.decision.results.options import Kind
from models.economics.bill import Line
from models.economics.break_even import Crossing
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.price import Price
from models.frozen import Frozen
from models.interval import Interval
from models.planner.screen import Exclusion, Way
from models.provenance import Basis
from models.serving.deployment import Deployment
from models.serving.slo import Slo


class PlannedFleet(Frozen):
    """In the first year."""

    deployment: Deployment
    nodes: int
    """Spares included. On demand, in the busiest hour."""
    last_year_nodes: int
    spare_nodes: int
    gpus: int
    replicas: int
    overflow: bool
    overflow_share: float
    replica_requests_per_s: Interval
    """Simulated. The range held the measurement on 80% of held-out rows of its kind."""
    saturation_requests_per_s: float
    """Of one replica, with no limit on latency."""
    price_usd: float
    """Of one node to own; of one GPU-hour to rent."""
    price_source: str
    price_date: str | None
    cash_committed_usd: float
    payback_months: int | None
    """Null unless it is owned and pays back within the term."""
    vllm_commands: tuple[str, ...]
    """One for each host of a replica."""


class Choice(Frozen):
    kind: Kind
    label: str
    basis: Basis
    monthly_usd: Interval
    """A fleet's range is that of its capacity. Hosting is the median list price, from least to most."""
    monthly_saving_usd: Interval | None = None
    """The API's bill less that."""
    breakdown_usd: dict[Line, float] = {}
    fleet: PlannedFleet | None = None
    doubts: tuple[str, ...] = ()
    """A choice with any leads only where no fleet is without them."""


class Host(Frozen):
    provider: str
    price: Price
    monthly_usd: float


class Screened(Frozen):
    """The cheapest layout of one system at one precision, by formula alone."""

    deployment: Deployment
    replica_requests_per_s: float
    monthly_usd: dict[Way, float]
    doubts: tuple[str, ...]


class PlanNote(Frozen):
    topic: Literal["quality", "close", "set_aside", "hosted", "slo", "demand", "left_out"]
    text: str


class Plan(Frozen):
    sentence: str
    quality: Literal["unmeasured"] = "unmeasured"
    cheapest: Choice
    too_close_to_call: tuple[str, ...]
    """The labels of the choices that cannot be told from the cheapest."""
    best_fleet: Choice | None
    """Null where nothing in the catalogue serves this traffic."""
    break_even: tuple[Crossing, ...]
    """The volumes at which that hardware and the API cost the same per answer in time."""
    choices: tuple[Choice, ...]
    """Cheapest first."""
    hosts: tuple[Host, ...]
    notes: tuple[PlanNote, ...]
    layouts_screened: int
    layouts_simulated: int
    screened: tuple[Screened, ...]
    exclusions: tuple[Exclusion, ...]
    date: datetime.date
    model: str
    api_model: str
    api_price: Price
    api_usd_per_request: float
    requests_per_day: float
    input_tokens: float
    cached_input_tokens: float
    output_tokens: float
    slo: Slo
    demand: Demand
    costs: Costs
