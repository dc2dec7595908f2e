"""A fleet's monthly bill, line by line."""

from typing import Literal, NamedTuple

from models.economics.offers import Offer
from models.economics.ownership import HOURS_PER_MONTH, annuity_usd, node_year, rent_usd

Line = Literal[
    "servers",
    "network",
    "storage",
    "setup",
    "power",
    "space",
    "maintenance",
    "rent",
    "startup",
    "failed_runs",
    "egress",
    "licences",
    "people",
    "overflow",
    "hosted_api",
    "unused_commitment",
]
Bill = dict[Line, float]
CAPITAL_LINES: tuple[Line, ...] = ("servers", "network", "storage", "setup")
"""The lines of an owned fleet that are annuities of a purchase. The others are paid month by month."""

# A streamed token travels in a JSON chunk of its own.
BYTES_PER_OUTPUT_TOKEN = 200


class Use(NamedTuple):
    """How much of a fleet is used in a month."""

    nodes: float
    """The mean number of nodes paid for, spares included."""
    starts_per_hour: float = 0
    output_tokens_per_month: float = 0


def fleet_bill(offer: Offer, use: Use) -> Bill:
    """The monthly cost of a fleet under one offer, line by line."""
    costs = offer.costs
    people = costs.people_usd_per_year
    if offer.tenure != "owned" and costs.rented_people_usd_per_year is not None:
        people = costs.rented_people_usd_per_year
    bill = _owned_bill(offer, use.nodes) if offer.tenure == "owned" else _rented_bill(offer, use)
    bill["licences"] = use.nodes * offer.gpus_per_node * costs.licences_usd_per_gpu_year / 12
    bill["people"] = people / 12
    return bill


def node_outlay_usd(offer: Offer) -> float:
    """The cash that buys one node with its network and storage."""
    return offer.price_usd + offer.network_usd + offer.costs.storage_usd_per_node


def _owned_bill(offer: Offer, nodes: float) -> Bill:
    costs = offer.costs
    year = node_year(offer.price_usd, offer.power_kw, costs)
    per_dollar = annuity_usd(1, 0, costs.discount_rate, costs.term_years) / 12
    # This is max(0, x), written so that it also works on an array of fleet sizes.
    bought = (nodes - offer.sunk_nodes) * (nodes > offer.sunk_nodes)
    setup = costs.setup_usd * (bought > 0)
    waiting = (1 + costs.discount_rate) ** (costs.lead_time_months / 12) - 1
    return {
        "servers": bought * year.annuity_usd / 12,
        "network": bought * offer.network_usd * per_dollar,
        "storage": bought * costs.storage_usd_per_node * per_dollar,
        "setup": (setup + (setup + bought * node_outlay_usd(offer)) * waiting) * per_dollar,
        "power": nodes * year.power_usd / 12,
        "space": nodes * year.space_usd / 12,
        "maintenance": nodes * year.maintenance_usd / 12,
    }


def _rented_bill(offer: Offer, use: Use) -> Bill:
    costs = offer.costs
    node_month = rent_usd(1, offer.gpus_per_node, HOURS_PER_MONTH, offer.price_usd)
    bill: Bill = {
        "rent": use.nodes * node_month,
        "storage": use.nodes * costs.rented_storage_usd_per_node_month,
        "egress": use.output_tokens_per_month * BYTES_PER_OUTPUT_TOKEN / 1e9 * costs.egress_usd_per_gbyte,
    }
    if offer.tenure == "on_demand":
        bill["startup"] = use.starts_per_hour * costs.startup_minutes / 60 * node_month
        lost = costs.failed_run_share / (1 - costs.failed_run_share)
        bill["failed_runs"] = (bill["rent"] + bill["startup"]) * lost
    return bill
