"""A first estimate, made with no traffic measured and no GPU. Amounts are monthly, averaged over the term."""

import datetime
from typing import Literal

from models.decision.results.options import Kind
from models.economics.bill import Line
from models.economics.break_even import Crossing
from models.economics.cash import Purchase
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.economics.prices.price import Price
from models.economics.quotes import QuoteRow
from models.frozen import Frozen
from models.interval import Interval
from models.planner.api_price import ApiLine
from models.planner.screen import Exclusion, Way
from models.provenance import Basis
from models.serving.deployment import Deployment
from models.serving.slo import Slo


class FirstYearFleet(Frozen):
    """The fleet of a choice, in its first year."""

    deployment: Deployment
    nodes: int
    """The number of nodes, including spares. For on-demand rental, the number in the busiest hour."""
    last_year_nodes: int
    spare_nodes: int
    gpus: int
    replicas: int
    overflow: bool
    overflow_share: float
    replica_requests_per_s: Interval
    """The simulated capacity of a replica. Its range held the measurement in 80% of similar held-out
    cases."""
    saturation_requests_per_s: float
    """What one replica could serve with no limit on latency."""
    price_usd: float
    """The price of one node to own, or of one GPU-hour to rent."""
    quote: str | None
    """The quote that the price comes from, if any."""
    price_source: str
    price_date: str | None
    cash_committed_usd: float
    payback_months: int | None
    """Months from the order until it has paid back. Null if it is rented or does not within the term."""
    purchase: Purchase | None
    """The cash that it saves, and the payback from delivery. Null if it is rented."""
    vllm_commands: tuple[str, ...]
    """The command to run on each host of a replica."""


class Choice(Frozen):
    kind: Kind
    label: str
    basis: Basis
    monthly_usd: Interval
    """The monthly cost. A fleet's range follows from its capacity's. Hosting is at the cheapest host, and its
    range runs up to the costliest."""
    monthly_saving_usd: Interval | None = None
    """The API's bill minus the monthly cost."""
    breakdown_usd: dict[Line, float] = {}
    fleet: FirstYearFleet | None = None
    doubts: tuple[str, ...] = ()
    """Reasons to distrust the estimate. Such a choice is recommended only if every fleet has some."""


class Host(Frozen):
    provider: str
    price: Price
    monthly_usd: float


class Screened(Frozen):
    """The cheapest layout of one system at one precision, estimated by formula without simulation."""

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
    """The labels of the choices whose cost cannot be told apart from the cheapest."""
    best_fleet: Choice | None
    """The cheapest fleet, or null if nothing in the catalogue can serve this traffic."""
    break_even: tuple[Crossing, ...]
    """The volumes at which that fleet and the API cost the same per answer that meets the SLO."""
    choices: tuple[Choice, ...]
    """Every choice, cheapest first."""
    hosts: tuple[Host, ...]
    quotes: tuple[QuoteRow, ...]
    """The config's quotes as they are offered, with the largest saving first."""
    notes: tuple[PlanNote, ...]
    layouts_screened: int
    layouts_simulated: int
    screened: tuple[Screened, ...]
    exclusions: tuple[Exclusion, ...]
    date: datetime.date
    model: str
    parameters: float
    api_model: str
    api_price: Price | None
    """Null if the bill has several prices."""
    api_lines: tuple[ApiLine, ...]
    api_usd_per_request: float
    requests_per_day: float
    peak_to_mean: float | None
    """The busiest hour's load over the mean, if a file gives the hours."""
    input_tokens: float
    cached_input_tokens: float
    output_tokens: float
    slo: Slo
    demand: Demand
    costs: Costs

    @property
    def hosted(self) -> Choice | None:
        return next((each for each in self.choices if each.kind == "hosted"), None)

    @property
    def api(self) -> Choice:
        return next(each for each in self.choices if each.kind == "api")
