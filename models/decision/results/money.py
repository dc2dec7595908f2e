"""The finance of the option that the headline is about."""

from models.economics.bill import Line
from models.economics.break_even import Crossing, CurvePoint
from models.economics.cash import CashFlow, Purchase
from models.frozen import Frozen


class OwnershipInputs(Frozen):
    """The named inputs of the ownership and cash-flow formulas in docs/method.md."""

    node_price_usd: float
    network_usd_per_node: float
    storage_usd_per_node: float
    setup_usd: float
    residual_share: float
    discount_rate: float
    term_years: float
    lead_time_months: int
    node_power_kw: float
    power_draw_share: float
    pue: float
    usd_per_kwh: float
    space_usd_per_kw_month: float
    maintenance_share: float
    gpus_per_node: int
    licences_usd_per_gpu_year: float
    people_usd_per_year: float
    sunk_nodes: int
    fleet_share: float


class ServiceYear(Frozen):
    """One year of the term. Amounts are per month."""

    year: int
    months: int
    weight: float
    """Its share of the term's discounted months."""
    tasks: float
    nodes: int
    api_only_usd: float
    overflow_usd: float
    unused_commitment_usd: float
    total_usd: float
    breakdown_usd: dict[Line, float]


class Finance(Frozen):
    option: str
    inputs: OwnershipInputs
    years: tuple[ServiceYear, ...]
    cash_flows: tuple[CashFlow, ...]
    purchase: Purchase
    hours_to_repay_rent: float | None
    """Hours of use after which one node has cost less than renting it on demand."""


class BreakEven(Frozen):
    """Where the option's cost per accepted output equals the API's, at the central estimates."""

    option: str
    requests_per_day: float | None
    """The lowest volume of movable requests at which the option is cheaper. Null if it never is."""
    always_above_requests_per_day: float | None
    """The volume above which it stays cheaper, even just after a node is added."""
    today_requests_per_day: float | None
    crossings: tuple[Crossing, ...]
    curve: tuple[CurvePoint, ...]
    """Costs by rising volume, around today's volume and the first crossings. Draw it on log axes."""
    gpu_hour_usd: float | None
    """The price of a GPU-hour, without people, that breaks even. If negative, even free GPUs lose."""
    paid_gpu_hour_usd: float | None
    """What a GPU-hour of this fleet does cost."""
    utilisation: float | None
    """The share of this fleet's capacity that must be used. Above 1, even a full fleet does not pay."""
    moving_share: float = 1
    """The share of all requests that the volumes here count. The rest stay on the API."""

    @property
    def of_all_requests(self) -> "BreakEven":
        """The same with volumes that count every request, as `demand.requests_per_day` and a reader do."""
        if self.moving_share == 1:
            return self
        volumes = ("requests_per_day", "always_above_requests_per_day", "today_requests_per_day")
        changes = {key: (volume := getattr(self, key)) and volume / self.moving_share for key in volumes}
        for key in ("crossings", "curve"):
            changes[key] = tuple(
                each.model_copy(update={"requests_per_day": each.requests_per_day / self.moving_share})
                for each in getattr(self, key)
            )
        return self.model_copy(update=changes | {"moving_share": 1})


class Sensitivity(Frozen):
    """One input moved alone, at the central estimates of the others."""

    name: str
    key: str | None
    """What `--set` calls it."""
    unit: str
    value: float
    low: float
    high: float
    ratio_at_low: float
    ratio_at_high: float
    flips_at: float | None
    """The nearest value at which owning stops, or starts, being the cheapest. Null if none is in reach."""
    flips_with: str | None
    """The id of the option that owning ties with there."""


class WhatIf(Frozen):
    """A standard scenario, met with the fleet already bought."""

    name: str
    sentence: str
    nodes: int
    ratio: float
    monthly_saving_usd: float
    overflow_share: float
    pays: bool
    """Whether it still undercuts the API by the required saving."""
