"""What owning really costs in a world, and the prices at which it wins or loses by the drawn amount.

The truth gives owning every advantage: the best choice of workloads and of nodes, with overflow to the API,
no spare, no bursts within the hour and no late answer. Its cash flows are discounted month by month.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from benchmarks.worlds.facts import MARGIN, Facts, TrueWorkload

COSTS = {
    "term_years": 4,
    "lead_time_months": 2,
    "discount_rate": 0.1,
    "residual_share": 0.1,
    "usd_per_kwh": 0.12,
    "pue": 1.4,
    "space_usd_per_kw_month": 150,
    "maintenance_share": 0.1,
    "people_usd_per_year": 100_000,
    "setup_usd": 10_000,
    "rented_storage_usd_per_node_month": 0,
    "egress_usd_per_gbyte": 0,
}
NODE_KW, NODE_GPUS, NODE_REPLICAS, MONTH_HOURS = 10, 8, 2, 730
CACHED_RATE, OUTPUT_RATE = 0.1, 4
"""These rates are multiples of the input rate, on the API and on the host."""
DEAR_RENT_USD_PER_GPU_HOUR = 8

_MONTHS = COSTS["lead_time_months"] + 0.5 + np.arange(12 * COSTS["term_years"])
_DISCOUNTS = (1 + COSTS["discount_rate"]) ** (-_MONTHS / 12)


class Prices(NamedTuple):
    api_usd_per_million: float
    """The input rate that is really paid."""
    host_usd_per_million: float | None
    reserved_usd_per_gpu_hour: float


class Plan(NamedTuple):
    """A fleet and its workloads. Amounts are per month, and the API's are at $1 a million input tokens."""

    fleet_usd: float
    overflow_usd: float
    worth_usd: float
    """What the API would charge for as many accepted answers."""

    def ratio(self, api_usd_per_million: float) -> float:
        return (self.fleet_usd / api_usd_per_million + self.overflow_usd) / self.worth_usd

    def price_for(self, ratio: float) -> float:
        """Return the API's input rate at which the plan has this cost per accepted output over the API's."""
        room_usd = ratio * self.worth_usd - self.overflow_usd
        return self.fleet_usd / room_usd if room_usd > 0 else np.inf


def prices_of(facts: Facts) -> Prices:
    good = [each for each in facts.workloads if quality_difference(each) >= -MARGIN]
    plans = list(_plans(facts, good or list(facts.workloads)))
    if facts.outcome == "cost" or (facts.outcome == "quality" and good):
        api_usd = min(plan.price_for(1) for plan in plans) / (1 + facts.excess)
        return Prices(api_usd, None, DEAR_RENT_USD_PER_GPU_HOUR)
    api_usd = min(plan.price_for(0.5) for plan in plans) * (1 + facts.excess)
    if facts.outcome == "rent":
        return Prices(api_usd, None, _node_usd(facts) / NODE_GPUS / MONTH_HOURS / (1 + facts.excess))
    if facts.outcome == "host":
        [only] = facts.workloads
        host_ratio = _bill_usd(only, only.wordiness) / _bill_usd(only) / _relative_acceptance(only)
        own_ratio = min(plan.ratio(api_usd) for plan in plans)
        host_usd = api_usd * own_ratio / host_ratio / (1 + facts.excess)
        return Prices(api_usd, host_usd, DEAR_RENT_USD_PER_GPU_HOUR)
    return Prices(api_usd, None, DEAR_RENT_USD_PER_GPU_HOUR)


def quality_difference(workload: TrueWorkload) -> float:
    requests, able = workload.requests, ~workload.requests.has_image
    return float(requests.own_accepted[able].mean() - requests.api_accepted[able].mean())


def _relative_acceptance(workload: TrueWorkload) -> float:
    requests, able = workload.requests, ~workload.requests.has_image
    return float(requests.own_accepted[able].sum() / requests.api_accepted[able].sum())


def _bill_usd(workload: TrueWorkload, wordiness: float = 1) -> float:
    """Return a month's bill for the requests that the open model can take, at $1 a million input tokens."""
    requests = workload.requests
    reads = requests.input_tokens * (1 - workload.cached_share * (1 - CACHED_RATE))
    tokens = (reads + OUTPUT_RATE * wordiness * requests.output_tokens) * ~requests.has_image
    return float(tokens.mean()) / 1e6 * workload.requests_per_day * MONTH_HOURS / 24


def _busy_replicas(workload: TrueWorkload) -> np.ndarray:
    """Return the replicas that the workload keeps busy in each hour of the day."""
    able = ~workload.requests.has_image
    mean = workload.requests_per_day / 86_400 * able.mean() * workload.replica_seconds(able)
    return mean * (1 + (workload.peak_to_mean - 1) * np.cos(2 * np.pi * np.arange(24) / 24))


def _node_usd(facts: Facts) -> float:
    end_years = COSTS["lead_time_months"] / 12 + COSTS["term_years"]
    capital_usd = facts.server_usd * (1 - COSTS["residual_share"] / (1 + COSTS["discount_rate"]) ** end_years)
    site_usd = NODE_KW * (COSTS["pue"] * COSTS["usd_per_kwh"] * MONTH_HOURS + COSTS["space_usd_per_kw_month"])
    return float(
        capital_usd / _DISCOUNTS.sum() + site_usd + facts.server_usd * COSTS["maintenance_share"] / 12
    )


def _plans(facts: Facts, workloads: list[TrueWorkload]) -> Iterator[Plan]:
    fixed_usd = COSTS["people_usd_per_year"] / 12 + COSTS["setup_usd"] / _DISCOUNTS.sum()
    trend = np.average((1 + facts.api_price_change_per_year) ** (_MONTHS / 12), weights=_DISCOUNTS)
    sizes = [len(workloads)] if facts.outcome == "wins" else range(1, len(workloads) + 1)
    for members in (each for size in sizes for each in combinations(workloads, size)):
        load = sum(map(_busy_replicas, members))
        bill_usd = trend * sum(map(_bill_usd, members))
        own_usd = trend * sum(_bill_usd(each) * _relative_acceptance(each) for each in members)
        for nodes in range(1, int(load.max() / NODE_REPLICAS) + 2):
            overflow = np.maximum(0, load - nodes * NODE_REPLICAS).sum() / load.sum()
            worth_usd = overflow * bill_usd + (1 - overflow) * own_usd
            yield Plan(fixed_usd + nodes * _node_usd(facts), overflow * bill_usd, worth_usd)
