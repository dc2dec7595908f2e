"""What a Decision rests on, and where that is weak."""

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


class DemandFigures(Frozen):
    requests_per_day: float | None
    """The daily volume of the requests that can move."""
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


class Reconciliation(Frozen):
    invoice_usd: float
    metered_usd: float | None
    unexplained_usd: float | None
    """The part of the invoice that the router did not meter."""
    agrees: bool
    """Whether the invoice and the meter are within 5% of each other."""
    sentence: str
