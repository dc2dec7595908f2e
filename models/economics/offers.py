"""The offers to buy or rent a system, from the catalogue's prices and from vendors' quotes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS, DefaultFigure, System
from models.economics.costs import Costs, Quote, Tenure
from models.errors import InputError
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
    quantity: int | None = None
    """The number of nodes that the quote is for. None means as many as the traffic needs."""
    slice_of_gpus: int | None = None
    """The GPUs of the whole system, if a node of this offer is only a slice of it."""
    slice_replicas: int | None = None
    """The replicas that fit in that slice."""

    @property
    def sunk_nodes(self) -> int:
        """The nodes of this system that are already owned, and so cost nothing to buy."""
        whole = self.tenure == "owned" and not self.slice_of_gpus
        return self.costs.owned_nodes.get(self.system, 0) if whole else 0

    @property
    def most_nodes(self) -> int | None:
        """The quoted quantity plus the nodes already owned, or None if the offer has no quantity."""
        return self.quantity and self.quantity + self.sunk_nodes

    @property
    def fewest_nodes(self) -> int:
        """The nodes that are paid for whatever the load."""
        return 0 if self.tenure == "on_demand" else self.most_nodes or 0

    def covers(self, nodes: int) -> bool:
        """Say whether a fleet of this size can be had under the offer."""
        return self.most_nodes is None or nodes <= self.most_nodes

    @property
    def is_rack(self) -> bool:
        """Whether a node is all or part of a rack. Racks fail a tray at a time, so a spare is a replica."""
        return (self.slice_of_gpus or self.gpus_per_node) > MAX_SERVER_GPUS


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
    complete = [_completed(offer, replica) for offer in offers]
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
    price_usd = rent.price_usd * share
    return [replace(rent, tenure="reserved", price_usd=price_usd, quote=None, quantity=None, source=source)]


def _quoted(blank: Offer, label: str, quote: Quote) -> Iterator[Offer]:
    gpus = quote.slice_gpus or blank.gpus_per_node
    if gpus > blank.gpus_per_node:
        raise InputError(
            f"costs.quotes.{label}.slice_gpus = {gpus}, but {blank.system} has {blank.gpus_per_node} GPUs. "
            "Give the GPUs of one slice, and the number of slices or nodes as `quantity`."
        )
    offer = replace(
        blank,
        quote=label,
        source=f"the quote {label}",
        date=quote.date.isoformat() if quote.date else None,
        quantity=quote.quantity,
        gpus_per_node=gpus,
        slice_of_gpus=blank.gpus_per_node if gpus < blank.gpus_per_node else None,
        power_kw=quote.power_kw or 0,
    )
    terms = {key: getattr(quote, key) for key in _QUOTED_TERMS if getattr(quote, key) is not None}
    prices: dict[Tenure, float | None] = {
        "owned": quote.purchase_usd,
        "on_demand": quote.on_demand_usd_per_gpu_hour,
        "reserved": quote.reserved_usd_per_gpu_hour,
    }
    for tenure, price in prices.items():
        if price:
            term_key = "term_years" if tenure == "owned" else "reserved_years"
            term = {term_key: quote.term_years} if quote.term_years else {}
            yield replace(
                offer, tenure=tenure, price_usd=price, costs=blank.costs.model_copy(update=term | terms)
            )


def _completed(offer: Offer, replica: Replica) -> Offer | str:
    """Fit an offer to the replica that it would run, or say why it cannot be costed."""
    if offer.slice_of_gpus:
        if replica.nodes > 1 or replica.gpus > offer.gpus_per_node:
            return (
                f"A replica of {replica.gpus} GPUs does not fit in the {offer.gpus_per_node}-GPU slice of "
                f"{offer.source}."
            )
        offer = replace(offer, slice_replicas=offer.gpus_per_node // replica.gpus)
    if not offer.covers(replica.nodes):
        return f"A replica needs {replica.nodes} nodes, but {offer.source} is for {offer.quantity}."
    return _to_own(offer, replica) if offer.tenure == "owned" else offer


def _to_own(offer: Offer, replica: Replica) -> Offer | str:
    """Add power and network costs to a purchase offer, or say why they are unknown."""
    system, network = replica.system, replica.wiring.network
    rated_kw = system.power_kw.value * offer.gpus_per_node / system.gpus_per_node if system.power_kw else None
    if (power_kw := offer.power_kw or rated_kw) is None:
        return f"{offer.system} has no rated power. Set catalogue.systems.{offer.system}.power_kw."
    network_usd = offer.costs.network_usd_per_node
    if network_usd is None and replica.nodes > 1:
        if network.usd_per_port is None:
            return f"The network {system.network} has no price. Set costs.network_usd_per_node."
        network_usd = math.ceil(network.nics_per_gpu * system.gpus_per_node) * network.usd_per_port.value
    return replace(offer, power_kw=power_kw, network_usd=network_usd or 0)
