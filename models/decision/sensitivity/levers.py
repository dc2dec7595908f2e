"""The inputs that the sensitivity analysis varies, each with a function that sets it on a case."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from models.decision.options.costed import CostedOption
from models.decision.verdict.bills import moving_share
from models.economics.arrivals import DAY_S
from models.economics.case import Case, FleetCase, HostedCase
from models.economics.load import MOST_SCALE
from models.economics.shape import LoadShape

Setter = Callable[[Case, float], Case]


@dataclass(frozen=True)
class Lever:
    """One input to vary."""

    name: str
    key: str | None
    unit: str
    value: float
    plausible: tuple[float, float]
    """The likely range of the input. Inputs are ranked by their effect over it."""
    reach: tuple[float, float]
    """The wider range that is searched for a value that flips the answer."""
    set: Setter


# Each row has the key, the name, the unit, and the lowest and highest values to try.
_COSTS = (
    ("people_usd_per_year", "People", "USD a year", 0, 1e8),
    ("usd_per_kwh", "Electricity", "USD per kWh", 0, 10),
    ("space_usd_per_kw_month", "Space", "USD per kW-month", 0, 1e4),
    ("maintenance_share", "Maintenance", "of the price a year", 0, 1),
    ("discount_rate", "Cost of capital", "a year", 0, 1),
    ("term_years", "Term", "years", 0.25, 10),
)
# These costs affect only owned fleets, so other options need not be costed again.
_OWNERS_ONLY = ("usd_per_kwh", "space_usd_per_kw_month", "maintenance_share")


def levers(own: CostedOption, case: FleetCase) -> Iterator[Lever]:
    workload, offer = own.workload, case.offer
    experiment = f"experiments.{workload.scenario.experiment}"
    volume = case.workload.requests_per_s * DAY_S / moving_share(own)
    key = f"{experiment}.demand.requests_per_day"
    set_volume = _volume(volume, workload.load.grown_shape)
    yield _around("Volume", key, "requests a day", volume, (0.5, 2), set_volume, 1000)
    api_usd = case.workload.api_usd_per_task * 1000
    yield _around(
        "API price", None, "USD per 1,000 tasks", api_usd, (0.7, 1.3), _workload("api_usd_per_task", api_usd)
    )
    if own.capacity and (rate := own.capacity.rate):
        shares = (max(0.1, rate.low / rate.value), rate.high / rate.value)
        yield _around(
            "Capacity", None, "requests a second per replica", rate.value, shares, _capacity(rate.value)
        )
    key = (
        f"costs.quotes.{offer.quote}.purchase_usd"
        if offer.quote
        else f"catalogue.systems.{offer.system}.purchase_usd"
    )
    if offer.price_usd:
        yield _around("Server price", key, "USD a node", offer.price_usd, (0.75, 1.25), _purchase)
    for key, name, unit, least, most in _COSTS:
        if value := getattr(case.costs, key):
            plausible = max(least, value * 0.5), min(most, value * (1.5 if key == "term_years" else 2))
            reach = max(least, value / 1000), most
            yield Lever(name, f"costs.{key}", unit, value, plausible, reach, _cost(key))


def rent_lever(rival: CostedOption) -> Lever | None:
    """The lever for a rented rival's price, which decides whether renting beats owning."""
    offer = rival.offer
    if offer is None or not offer.price_usd:
        return None

    def set_rent(case: Case, share: float) -> Case:
        if isinstance(case, FleetCase) and case.offer is offer:
            return replace(case, offer=replace(offer, price_usd=offer.price_usd * share / value))
        return case

    if offer.tenure == "reserved" and not offer.quote:
        value = offer.costs.reserved_share
        return Lever(
            "Reserved rate",
            "costs.reserved_share",
            "of on demand",
            value,
            (value * 0.75, min(1, value * 1.25)),
            (0.01, 1),
            set_rent,
        )
    value = offer.price_usd
    name = "Reserved rate" if offer.tenure == "reserved" else "On-demand rent"
    return _around(name, None, "USD per GPU-hour", value, (0.7, 1.3), set_rent)


def with_costs(case: Case, **changes: Any) -> Case:
    costs = case.costs.model_copy(update=changes)
    if isinstance(case, HostedCase):
        return replace(case, costs=costs)
    return replace(case, offer=replace(case.offer, costs=costs))


def _around(
    name: str,
    key: str | None,
    unit: str,
    value: float,
    shares: tuple[float, float],
    set: Setter,
    reach: float = 100,
) -> Lever:
    return Lever(
        name, key, unit, value, (value * shares[0], value * shares[1]), (value / reach, value * reach), set
    )


def _workload(field: str, now: float) -> Setter:
    def scaled(case: Case, value: float) -> Case:
        changes: dict[str, Any] = {field: getattr(case.workload, field) * value / now}
        return replace(case, workload=replace(case.workload, **changes))

    return scaled


def _volume(now: float, grown_shape: LoadShape | None) -> Setter:
    def scaled(case: Case, value: float) -> Case:
        if grown_shape and value > MOST_SCALE * now:
            case = replace(case, workload=replace(case.workload, shape=grown_shape))
        return _workload("requests_per_s", now)(case, value)

    return scaled


def _capacity(now: float) -> Setter:
    def scaled(case: Case, value: float) -> Case:
        if isinstance(case, HostedCase):
            return case
        return replace(
            case, supply=replace(case.supply, requests_per_s=case.supply.requests_per_s * value / now)
        )

    return scaled


def _purchase(case: Case, usd: float) -> Case:
    if isinstance(case, FleetCase) and case.offer.tenure == "owned":
        return replace(case, offer=replace(case.offer, price_usd=usd))
    return case


def _cost(key: str) -> Setter:
    def changed(case: Case, value: float) -> Case:
        owned = isinstance(case, FleetCase) and case.offer.tenure == "owned"
        return with_costs(case, **{key: value}) if owned or key not in _OWNERS_ONLY else case

    return changed
