"""What a Decision rests on, and where that is weak."""

from models.evidence.scope import Cause
from models.frozen import Frozen
from models.provenance import Basis


class Input(Frozen):
    name: str
    key: str | None = None
    """What the config and `--set` call it."""
    value: float | str | None
    unit: str = ""
    basis: Basis
    source: str
    date: str | None = None


class Caution(Frozen):
    code: str
    """Stable, for scripts: `few_samples`, `ungraded`, `estimated_usage`, `stale_price` and so on."""
    text: str
    deployment: str | None = None
    """The deployment that it is about, if it is about only one."""


class DemandFigures(Frozen):
    requests_per_day: float | None
    """The daily volume of the requests that can move."""
    monthly_api_usd: float | None = None
    """This month's whole bill on the API, before any growth or change of prices."""
    spread: float
    peak_to_mean: float
    """What the fleet is sized for: the busiest minute, or the pace that meets a batch deadline."""
    by_hour: tuple[float, ...]
    """Each hour of a mean day over the mean, counted from the start of the demand."""
    growth_per_year: float
    deadline_hours: float | None
    input_tokens: float | None
    """The mean input length, in the baseline's tokens."""
    output_tokens: float | None
    days_seen: float
    unmirrorable_share: float
    """The share of requests that must stay on the API. No saving includes them."""
    unmirrorable_spend_share: float | None
    fleet_share: float
    """This experiment's part of a shared fleet."""
    basis: Basis
    shape_basis: Basis
    shape_source: str

    @property
    def all_requests_per_day(self) -> float | None:
        """The daily volume with the requests that cannot move, as `demand.requests_per_day` counts it."""
        return self.requests_per_day and self.requests_per_day / (1 - self.unmirrorable_share or 1)


class StayingRequests(Frozen):
    """A kind of request that stays on the API, because the candidate failed on it or was not tested on it."""

    requests: str
    cause: Cause
    task_share: float
    bill_share: float
    monthly_usd: float | None
    """What they cost on the API today."""
    next_step: str
    """What would let them move."""


class Coverage(Frozen):
    """The part of the traffic that the verdict is about. The rest stays on the API and saves nothing."""

    bill_share: float
    task_share: float
    staying: tuple[StayingRequests, ...]
    """The costliest first. Requests that cannot be copied at all are in `demand.unmirrorable_share`."""


class Reconciliation(Frozen):
    invoice_usd: float
    metered_usd: float | None
    unexplained_usd: float | None
    """The part of the invoice that the router did not meter."""
    agrees: bool
    """Whether the invoice and the meter are within 5% of each other."""
    sentence: str
