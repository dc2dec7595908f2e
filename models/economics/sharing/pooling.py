"""Pack several workloads onto one fleet by GPU time, and cost the fleet once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from models.economics.case import CostedDemand, FleetPool, Job, Supply, Tenant
from models.economics.price_over_time import pooled_changes
from models.economics.sharing.summed_shape import Stream, summed_shape
from models.serving.capacity.estimate import estimate_rate
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo

LEAST_KEPT_SHARE = 0.8
"""Workloads get replicas of their own if mixing them would cost more capacity than this leaves. Their sweeps
would no longer describe the mixture."""
_MIXED_REQUESTS = 200


class Packing(NamedTuple):
    """Several workloads as one. Its requests are seconds of the smallest replica's time."""

    demand: CostedDemand
    supply: Supply
    pools: tuple[FleetPool, ...]
    shares: tuple[float, ...]
    """Each workload's share of the GPU time."""


@lru_cache(maxsize=4096)
def pack(tenants: tuple[Tenant, ...], term_years: float) -> Packing:
    """Pack workloads whose deployments all run on one system."""
    if len(tenants) == 1:
        return Packing(tenants[0].demand, tenants[0].supply, (), (1.0,))
    groups = list(_groups(tenants))
    supplies = [tenants[members[0]].supply for members, _ in groups]
    slots = max(each.block_replicas for each in supplies)
    nodes = min(each.block_nodes for each in supplies) if len(groups) == 1 else 1
    sizes = [each.block_nodes / nodes * slots / each.block_replicas for each in supplies]
    loads = [0.0] * len(tenants)
    for (members, kept), size in zip(groups, sizes, strict=True):
        for at in members:
            loads[at] = size * tenants[at].demand.requests_per_s / (tenants[at].supply.requests_per_s * kept)
    load, usd = sum(loads), [each.demand.usd_per_s for each in tenants]
    weights = [each / sum(usd) for each in usd] if sum(usd) else [each / load for each in loads]

    def streams(members: Sequence[int]) -> list[Stream]:
        whole = sum(loads[at] for at in members)
        return [
            Stream(loads[at] / whole, tenants[at].demand.shape, tenants[at].job.start_s) for at in members
        ]

    pools = tuple(
        FleetPool(
            load_share=sum(loads[at] for at in members) / load,
            usd_share=sum(weights[at] for at in members),
            replica_slots=size,
            shape=summed_shape(streams(members)),
        )
        for (members, _), size in zip(groups, sizes, strict=True)
        if len(groups) > 1
    )
    demand = CostedDemand(
        requests_per_s=load,
        shape=summed_shape(streams(range(len(tenants)))),
        api_usd_per_task=sum(usd) / load,
        api_price_changes=pooled_changes(
            [(w, each.demand.api_price_changes) for w, each in zip(weights, tenants, strict=True)]
        ),
        growth_per_year=_growth(tenants, loads, term_years),
        output_tokens=sum(each.demand.requests_per_s * each.demand.output_tokens for each in tenants) / load,
        own_accepted=sum(
            w * each.demand.relative_acceptance for w, each in zip(weights, tenants, strict=True)
        ),
    )
    slowest = min((each.supply for each in tenants), key=lambda each: (each.in_time(1), each.attainment))
    in_time = slowest.attainment[-1:] if pools else slowest.attainment
    supply = Supply(requests_per_s=1, block_nodes=nodes, block_replicas=slots, attainment=in_time)
    return Packing(demand, supply, pools, tuple(each / load for each in loads))


def _growth(tenants: Sequence[Tenant], loads: Sequence[float], years: float) -> float:
    """The one rate that reaches the summed load at the end of the term. Before that it is a little high."""
    rates = [each.demand.growth_per_year for each in tenants]
    if len(set(rates)) == 1:
        return rates[0]
    return float(np.average((1 + np.array(rates)) ** years, weights=loads) ** (1 / years) - 1)


def _groups(tenants: Sequence[Tenant]) -> Iterator[tuple[list[int], float]]:
    """The workloads that share replicas, by index, and the share of their capacity that mixing leaves."""
    by_deployment = defaultdict(list)
    for at, each in enumerate(tenants):
        by_deployment[each.job.served_by].append(at)
    for members in by_deployment.values():
        yield from _mixable(tenants, members, by_slo=True)


def _mixable(
    tenants: Sequence[Tenant], members: list[int], *, by_slo: bool
) -> Iterator[tuple[list[int], float]]:
    # Shares of requests are rounded, so that the corners of a range reuse the centre's estimate.
    rate = sum(tenants[at].demand.requests_per_s for at in members)
    mixture = tuple(
        (tenants[at].job, max(1, round(_MIXED_REQUESTS * tenants[at].demand.requests_per_s / rate)))
        for at in members
    )
    if (kept := _kept_when_mixed(mixture)) >= LEAST_KEPT_SHARE:
        yield members, kept
    elif by_slo:
        for slo in dict.fromkeys(tenants[at].job.slo for at in members):
            yield from _mixable(tenants, [at for at in members if tenants[at].job.slo == slo], by_slo=False)
    else:
        yield from (([at], 1.0) for at in members)


@lru_cache(maxsize=8192)
def _kept_when_mixed(mixture: tuple[tuple[Job, int], ...]) -> float:
    """Capacity for the mixed lengths at the strictest SLO, over that of serving each job by itself."""
    jobs = [job for job, _ in mixture]
    if all((job.lengths, job.slo) == (jobs[0].lengths, jobs[0].slo) for job in jobs):
        return 1
    if not all(rates := [_rate_alone(job) for job in jobs]):
        return 0
    samples = [_thinned(job, count) for job, count in mixture]
    reads = [sum(read for read, _ in sample) for sample in samples]
    cached_share = float(np.average([job.lengths.cached_share for job in jobs], weights=reads))
    mixed = RequestLengths(tuple(request for sample in samples for request in sample), min(1, cached_share))
    apart_s = sum(count / rate for (_, count), rate in zip(mixture, rates, strict=True))
    together = estimate_rate(jobs[0].replica, mixed, strictest([job.slo for job in jobs]))
    return min(1, together * apart_s / len(mixed.requests))


@lru_cache(maxsize=2048)
def _rate_alone(job: Job) -> float:
    return estimate_rate(job.replica, job.lengths, job.slo)


def _thinned(job: Job, count: int) -> list[tuple[int, int]]:
    """Pick `count` requests, evenly by length."""
    requests = sorted(job.lengths.requests)
    return [requests[int((at + 0.5) * len(requests) / count)] for at in range(count)]


def strictest(slos: Sequence[Slo | None]) -> Slo | None:
    """The SLO that meets all of these."""
    limited = [each for each in slos if each and each.has_limits]
    if not limited:
        return None
    ttft_ms, tpot_ms, latency_ms = (
        min(filter(None, limits), default=None)
        for limits in zip(*((each.ttft_ms, each.tpot_ms, each.latency_ms) for each in limited), strict=True)
    )
    attainment = max(each.attainment for each in limited)
    return Slo(ttft_ms=ttft_ms, tpot_ms=tpot_ms, latency_ms=latency_ms, attainment=attainment)
