"""The price of one more node, at the offer that is most likely to be signed."""

from models.economics.bill import Use, fleet_bill
from models.economics.offers import Offer


def likeliest_offer(offers: list[Offer]) -> Offer | None:
    """The offer most likely to be signed: a quote before a list price, and a reservation before the rest."""
    order = ("reserved", "owned", "on_demand")
    return min(offers, key=lambda offer: (offer.quote is None, order.index(offer.tenure)), default=None)


def node_usd_per_month(offer: Offer) -> float:
    """What one more node costs a month: people and set-up are paid anyway."""
    more, fewer = (sum(fleet_bill(offer, Use(offer.sunk_nodes + nodes)).values()) for nodes in (2, 1))
    return more - fewer
