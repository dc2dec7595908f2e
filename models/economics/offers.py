"""The offers to buy or rent a system, from the catalogue's prices and from vendors' quotes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS, DefaultFigure, System
from models.economics.costs import Costs, Quote, Tenure
from models.serving.engine.replica import Replica

_QUOTED_TERMS = (
    "reserved_years",
    "network_usd_per_node",
    "maintenance_share",
    "setup_usd",
    "lead_time_months",
)


@dataclass(frozen=True, kw_only=True)
class Offer:
    """One price at which a system can be bought, reserved or rented on demand."""

    system: str
    tenure: Tenure
    price_usd: float
    """The price of one node to own, or of one GPU-hour to rent."""
    gpus_per_node: int
    costs: Costs
    """The config's costs, overridden by the quote's own terms."""
    power_kw: float = 0
    network_usd: float = 0
    """Switches, ports and optics for one node."""
    quote: str | None = None
    source: str = "config"
    date: str | None = None

    @property
    def sunk_nodes(self) -> int:
        """The nodes of this system that are already owned, and so cost nothing to buy."""
        return self.costs.owned_nodes.get(self.system, 0) if self.tenure == "owned" else 0

    @property
    def is_rack(self) -> bool:
        """Whether a node is a whole rack. Racks fail a tray at a time, so their spare is a replica."""
        return self.gpus_per_node > MAX_SERVER_GPUS


def offers_for(replica: Replica, catalogue: Catalogue, costs: Costs) -> tuple[list[Offer], list[str]]:
    """Every priced offer, and a sentence for each price that is unknown."""
    system, name = replica.system, _spelled(replica.deployment.system, catalogue, "system")
    owned = {_spelled(key, catalogue, "costs.owned_nodes"): n for key, n in costs.owned_nodes.items()}
    costs = costs.model_copy(update={"owned_nodes": owned})
    blank = Offer(system=name, tenure="owned", price_usd=0, gpus_per_node=system.gpus_per_node, costs=costs)
    quoted = [
        offer
        for label, quote in costs.quotes.items()
        if _spelled(quote.system, catalogue, f"costs.quotes.{label}.system") == name
        for offer in _quoted(blank, label, quote)
    ]
    # A list price that nobody has offered must not undercut a real quote.
    offers = [
        each for each in _listed(blank, system) if all(each.tenure != q.tenure for q in quoted)
    ] + quoted
    offers += _assumed_reservation(offers)
    complete = [_to_own(offer, replica) if offer.tenure == "owned" else offer for offer in offers]
    priced = [offer for offer in complete if isinstance(offer, Offer)]
    unknown = sorted({reason for reason in complete if isinstance(reason, str)})
    if not any(offer.tenure == "owned" for offer in offers):
        unknown.append(f"{name} has no purchase price. Give one under [costs.quotes.NAME].")
    if all(offer.tenure == "owned" for offer in offers):
        unknown.append(f"{name} has no rent. Give one under [costs.quotes.NAME].")
    return priced, unknown


def _spelled(system: str, catalogue: Catalogue, place: str) -> str:
    return look_up({name: name for name in catalogue.systems}, system, place)


def _listed(blank: Offer, system: System) -> Iterator[Offer]:
    def priced(tenure: Tenure, figure: DefaultFigure) -> Offer:
        return replace(blank, tenure=tenure, price_usd=figure.value, source=figure.source, date=figure.date)

    if system.purchase_usd:
        yield priced("owned", system.purchase_usd)
    if system.rent_usd_per_gpu_hour:
        yield priced("on_demand", system.rent_usd_per_gpu_hour)


def _assumed_reservation(offers: list[Offer]) -> list[Offer]:
    rents = [offer for offer in offers if offer.tenure == "on_demand"]
    if not rents or any(offer.tenure == "reserved" for offer in offers):
        return []
    rent = min(rents, key=lambda offer: offer.price_usd)
    share = rent.costs.reserved_share
    source = f"assumed {share:g} x on demand: {rent.source}"
    return [replace(rent, tenure="reserved", price_usd=rent.price_usd * share, quote=None, source=source)]


def _quoted(blank: Offer, label: str, quote: Quote) -> list[Offer]:
    terms = {key: getattr(quote, key) for key in _QUOTED_TERMS if getattr(quote, key) is not None}
    date = quote.date.isoformat() if quote.date else None
    costs = blank.costs.model_copy(update=terms)
    offer = replace(blank, costs=costs, quote=label, source=f"the quote {label}", date=date)
    prices: dict[Tenure, float | None] = {
        "owned": quote.purchase_usd,
        "on_demand": quote.on_demand_usd_per_gpu_hour,
        "reserved": quote.reserved_usd_per_gpu_hour,
    }
    return [replace(offer, tenure=tenure, price_usd=price) for tenure, price in prices.items() if price]


def _to_own(offer: Offer, replica: Replica) -> Offer | str:
    """Add power and network costs to a purchase offer, or say why they are unknown."""
    system, network = replica.system, replica.wiring.network
    if system.power_kw is None:
        return f"{offer.system} has no rated power. Set catalogue.systems.{offer.system}.power_kw."
    network_usd = offer.costs.network_usd_per_node
    if network_usd is None and replica.nodes > 1:
        if network.usd_per_port is None:
            return f"The network {system.network} has no price. Set costs.network_usd_per_node."
        network_usd = math.ceil(network.nics_per_gpu * system.gpus_per_node) * network.usd_per_port.value
    return replace(offer, power_kw=system.power_kw.value, network_usd=network_usd or 0)
