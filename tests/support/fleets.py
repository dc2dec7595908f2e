"""A fleet whose costs can be worked by hand: a node serves 10 requests a second."""

import datetime

import numpy as np

from models.economics.case import CostedDemand, FleetCase, Supply
from models.economics.costs import Costs
from models.economics.offers import Offer
from models.economics.shape import bursty_shape

BARE = {
    "discount_rate": 0,
    "residual_share": 0,
    "maintenance_share": 0,
    "people_usd_per_year": 0,
    "setup_usd": 0,
    "lead_time_months": 0,
    "spare_nodes": 0,
    "startup_minutes": 0,
    "failed_run_share": 0,
    "rented_storage_usd_per_node_month": 0,
}
PRICES = {"owned": 48_000, "reserved": 0.7, "on_demand": 1}
"""An owned node costs $1,000 a month, and one GPU is rented for $730 a month on demand."""
FOREVER = datetime.date(2100, 1, 1)


def fleet_case(
    rate, tenure="owned", *, hours=(1,), overflow=False, supply=None, offer=None, workload=None, **costs
):
    loads = np.array(hours, dtype=float)
    demand = {
        "requests_per_s": rate,
        "shape": bursty_shape(loads / loads.mean(), 1),
        "api_usd_per_task": 1e-4,
    }
    terms = {"system": "box", "tenure": tenure, "price_usd": PRICES[tenure], "gpus_per_node": 1}
    return FleetCase(
        workload=CostedDemand(**demand | (workload or {})),
        supply=Supply(**{"requests_per_s": 10} | (supply or {})),
        offer=Offer(costs=Costs(**BARE | costs), **terms | (offer or {})),
        overflow=overflow,
    )
