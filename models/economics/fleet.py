"""Size a fleet for a load."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from models.economics.arrivals import Floats
from models.economics.bill import Use, fleet_bill
from models.economics.case import MONTH_S, FleetCase
from models.economics.shape import LoadShape

# Every fleet size up to this one is tried. Above it, as many again are tried at growing intervals.
EXACT_SIZES = 128
# Rounding error must not buy a node.
SLACK = 1 - 1e-9

ApiBill = Callable[[Floats], Floats]
"""A function from overflow shares to the API's monthly bill at each."""


class Outlook(NamedTuple):
    """A year that a fleet must serve."""

    weight: float
    rate: float
    """The mean load, in requests a second."""
    api_usd: ApiBill


class Fleet(NamedTuple):
    """A fleet's size, and how it serves its load."""

    nodes: int
    """The node count, spares included. For a fleet rented on demand, it is that of the busiest hour."""
    spare_nodes: int
    replicas: int
    """The replicas that serve, without the spares."""
    use: Use
    overflow_share: float
    in_time: float
    """The share of its answers that meet the SLO at the planned load."""


def size_fleet(case: FleetCase, years: Sequence[Outlook], top_rate: float, least: int) -> Fleet:
    """Size a fleet of at least `least` nodes for the first of `years`, whose mean rate reaches `top_rate`.
    The later years must keep its nodes."""
    least = max(least, case.offer.fewest_nodes)
    if case.overflow:
        return _base_load(case, years, least)
    supply, offer, shape, mean_rate = case.supply, case.offer, case.workload.shape, years[0].rate
    rented_batch = offer.tenure == "on_demand" and shape.deadline_hours is not None
    spares = 0 if rented_batch else offer.costs.spare_nodes
    largest = math.ceil(max((pool.replica_slots for pool in case.pools), default=1))
    spare_replicas, spare_nodes = (spares * largest, 0) if offer.is_rack else (0, spares)
    needed = _replicas_for(case, top_rate, lambda each: each.peak) + spare_replicas
    blocks = max(math.ceil(needed / supply.block_replicas), (least - spare_nodes) // supply.block_nodes)
    nodes = max(blocks * supply.block_nodes + spare_nodes, offer.fewest_nodes)
    replicas = blocks * supply.block_replicas - spare_replicas
    tokens = mean_rate * MONTH_S * case.workload.output_tokens
    if offer.tenure != "on_demand":
        in_time = supply.in_time(top_rate * shape.peak / (replicas * supply.requests_per_s))
        return Fleet(nodes, spare_nodes, replicas, Use(nodes, 0, tokens), 0, in_time)
    paid, starts = _hourly_use(case, _sizes(blocks), mean_rate)
    busy, wakes = shape.hours_above(np.zeros(1), bursts=False)
    use = Use(float(paid[-1] + spare_nodes * busy[0]), float(starts[-1] + spare_nodes * wakes[0]), tokens)
    return Fleet(nodes, spare_nodes, replicas, use, 0, supply.in_time(1))


def _base_load(case: FleetCase, years: Sequence[Outlook], least: int) -> Fleet:
    """Choose the fleet with the lowest cost per accepted output, when the API takes overflow and so
    replaces spares."""
    supply, now = case.supply, years[0]
    fewest = max(_fewest_blocks(case), math.ceil(least / supply.block_nodes))
    most = math.ceil(_replicas_for(case, now.rate, lambda each: each.ceiling) / supply.block_replicas)
    if offered := case.offer.most_nodes:
        limit = max(_fewest_blocks(case), offered // supply.block_nodes)
        fewest, most = min(fewest, limit), min(most, limit)
    blocks = _sizes(max(fewest, most), fewest)
    by_rate = {rate: _at_each_size(case, blocks, rate) for rate in {year.rate for year in years}}
    per_accepted = by_rate[now.rate].usd_per_accepted(now)
    for later in years[1:]:
        # A later year can add nodes but not drop them, so it costs the least of any size from this one up.
        least_usd = np.minimum.accumulate(by_rate[later.rate].usd_per_accepted(later)[::-1])[::-1]
        per_accepted = per_accepted + least_usd * (later.weight / now.weight)
    best = int(np.where(blocks >= fewest, per_accepted, np.inf).argmin())
    overflow, uses, *_ = by_rate[now.rate]
    use, count = Use(*(float(each[best]) for each in uses)), int(blocks[best])
    nodes, replicas = max(count * supply.block_nodes, case.offer.fewest_nodes), count * supply.block_replicas
    return Fleet(nodes, 0, replicas, use, float(overflow[best]), supply.in_time(1))


class _AtEachSize(NamedTuple):
    """How fleets of several sizes serve one mean load."""

    overflow_share: Floats
    uses: Sequence[Floats]
    """The fields of a `Use`."""
    fleet_usd: Floats
    accepted_share: Floats

    def usd_per_accepted(self, year: Outlook) -> Floats:
        """The monthly cost at that year's API prices, divided by the share accepted."""
        return (self.fleet_usd + year.api_usd(self.overflow_share)) / self.accepted_share


def _at_each_size(case: FleetCase, blocks: Floats, rate: float) -> _AtEachSize:
    supply, workload = case.supply, case.workload
    overflow = _overflow_share(case, blocks, rate)
    if case.offer.tenure == "on_demand":
        paid, starts = _hourly_use(case, blocks, rate)
    else:
        paid, starts = np.maximum(blocks * supply.block_nodes, case.offer.fewest_nodes), np.zeros(len(blocks))
    served = 1 - overflow
    uses = paid, starts, rate * MONTH_S * served * workload.output_tokens
    fleet_usd = sum(fleet_bill(case.offer, Use(*uses)).values())  # type: ignore[arg-type]
    accepted = served * (workload.own_accepted * supply.in_time(1)) + overflow * workload.api_accepted
    return _AtEachSize(overflow, uses, np.asarray(fleet_usd), np.maximum(accepted, 1e-12))


def _replicas_for(case: FleetCase, rate: float, level: Callable[[LoadShape], float]) -> int:
    """The replicas that serve this level of the load. With pools, they are counted in the smallest."""
    busy = rate / case.supply.requests_per_s * SLACK
    if not case.pools:
        return math.ceil(busy * level(case.workload.shape))
    sizes = (
        math.ceil(busy * pool.load_share * level(pool.shape) / pool.replica_slots) * pool.replica_slots
        for pool in case.pools
    )
    return math.ceil(sum(sizes) * SLACK)


def _fewest_blocks(case: FleetCase) -> int:
    """The blocks that hold one replica of each pool."""
    slots = sum(pool.replica_slots for pool in case.pools)
    return max(1, math.ceil(slots / case.supply.block_replicas * SLACK))


def _overflow_share(case: FleetCase, blocks: Floats, rate: float) -> Floats:
    """The overflow at each size. Each pool gets one replica, and the rest go where they save most."""
    if not case.pools:
        return case.workload.shape.overflow_share(blocks * _block_load(case, rate))
    sizes, savings, overflow = [], [], 0.0
    for pool in case.pools:
        step = pool.replica_slots * case.supply.requests_per_s / (rate * pool.load_share)
        replicas = _sizes(math.ceil(pool.shape.ceiling / step))
        left = pool.usd_share * pool.shape.overflow_share(replicas * step)
        sizes.append((replicas[1:] - replicas[:-1]) * pool.replica_slots)
        savings.append(left[:-1] - left[1:])
        overflow += left[0]
    size, saving = np.concatenate(sizes), np.concatenate(savings)
    order = np.argsort(-saving / size, kind="stable")
    room = blocks * case.supply.block_replicas / SLACK - sum(pool.replica_slots for pool in case.pools)
    added = np.searchsorted(np.cumsum(size[order]), room, side="right")
    return np.asarray(np.maximum(0, overflow - np.append(0, np.cumsum(saving[order]))[added]))


def _block_load(case: FleetCase, rate: float) -> float:
    return case.supply.requests_per_s * case.supply.block_replicas / rate


def _sizes(most: int, held: int = 1) -> Floats:
    exact = np.arange(1.0, min(most, EXACT_SIZES) + 1)
    if most <= EXACT_SIZES:
        return exact
    larger = np.round(EXACT_SIZES * (most / EXACT_SIZES) ** (exact[:-1] / EXACT_SIZES))
    return np.unique(np.concatenate([exact, larger, [float(held), float(most)]]))


def _hourly_use(case: FleetCase, blocks: Floats, rate: float) -> tuple[Floats, Floats]:
    """Mean nodes paid for, and node starts an hour, when scaling by the hour up to each number of blocks."""
    shape, step, nodes = case.workload.shape, _block_load(case, rate), case.supply.block_nodes
    if (window := shape.deadline_hours) is not None:
        block_hours = np.ceil((1 - shape.overflow_share(blocks * step)) / step * window * SLACK)
        return np.minimum(blocks, block_hours / window) * nodes, blocks * nodes / window
    widths = np.diff(blocks, prepend=0)
    needed, starts = shape.hours_above((blocks - (widths + 1) / 2) * step, bursts=case.overflow)
    needed = np.where(blocks <= _fewest_blocks(case), needed[0], needed)
    return np.cumsum(needed * widths) * nodes, np.cumsum(starts * widths) * nodes
