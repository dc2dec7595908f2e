"""Cost per million tokens against speed per user for each system, and where a premium pays."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from models.frozen import Frozen
from models.provenance import Basis
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.layout_search import LayoutSearch, SearchLimits
from models.wording import listed

USER_TOKENS_PER_S = (15, 25, 35, 50, 70, 100, 125, 175, 250)
_HOUR_S = 3600
_SAME_COST = 1.03
_NEARLY_IDLE_COST = 100
"""At this many times the lowest cost, a small error in the step time decides which system is cheaper."""


class FrontierPoint(Frozen):
    user_tokens_per_s: float
    """The speed that the SLO's share of requests reach."""
    layout: str
    output_tokens_per_s_per_gpu: float
    usd_per_million_output_tokens: float
    """With every GPU busy all the time. It pays for the prompts as well."""


class SystemFrontier(Frozen):
    system: str
    usd_per_gpu_hour: float
    price_source: str
    points: tuple[FrontierPoint, ...]
    """By rising speed, as far as any layout reaches."""


class Frontiers(Frozen):
    """What output costs on each system at each speed, with the best layout for that speed by formula."""

    systems: tuple[SystemFrontier, ...]
    sentence: str
    """Over which speeds the system that is costliest per GPU pays for its premium."""
    basis: Basis = "modelled"


class PricedSystem(NamedTuple):
    name: str
    like: Replica
    limits: SearchLimits
    usd_per_gpu_hour: float
    price_source: str


def frontiers_of(systems: Sequence[PricedSystem], sample: RequestLengths, slo: Slo) -> Frontiers | None:
    """Vary the SLO's time per token, and keep its TTFT. None if fewer than two systems can run."""
    drawn = _while_busy([_frontier(system, sample, slo) for system in systems])
    if len(drawn) < 2:
        return None
    costliest, *others = sorted(drawn, key=lambda each: -each.usd_per_gpu_hour)
    return Frontiers(systems=tuple(drawn), sentence=_sentence(costliest, others))


def _while_busy(frontiers: list[SystemFrontier]) -> list[SystemFrontier]:
    """Leave out the speeds that even the best system reaches only when nearly idle, and empty frontiers."""
    least_usd = _least_usd(frontiers)
    most_usd = _NEARLY_IDLE_COST * min(least_usd.values(), default=0)
    trimmed = (
        (each, tuple(point for point in each.points if least_usd[point.user_tokens_per_s] <= most_usd))
        for each in frontiers
    )
    return [each.model_copy(update={"points": points}) for each, points in trimmed if points]


def _least_usd(frontiers: list[SystemFrontier]) -> dict[float, float]:
    """The lowest cost of a million tokens at each speed that any of these systems reaches."""
    least: dict[float, float] = {}
    for point in (point for each in frontiers for point in each.points):
        speed, usd = point.user_tokens_per_s, point.usd_per_million_output_tokens
        least[speed] = min(usd, least.get(speed, usd))
    return least


@lru_cache(maxsize=64)
def _frontier(system: PricedSystem, sample: RequestLengths, slo: Slo) -> SystemFrontier:
    search, points = LayoutSearch(system.like, system.limits), []
    for speed in USER_TOKENS_PER_S:
        best = search.best(sample, slo.model_copy(update={"tpot_ms": 1e3 / speed, "latency_ms": None}))
        if not (best and best.requests_per_s):
            break
        tokens_per_s = best.replica.per_gpu(best.requests_per_s) * sample.lengths.output_tokens
        points.append(
            FrontierPoint(
                user_tokens_per_s=speed,
                layout=best.replica.deployment.layout,
                output_tokens_per_s_per_gpu=tokens_per_s,
                usd_per_million_output_tokens=system.usd_per_gpu_hour / _HOUR_S / tokens_per_s * 1e6,
            )
        )
    return SystemFrontier(
        system=system.name,
        usd_per_gpu_hour=system.usd_per_gpu_hour,
        price_source=system.price_source,
        points=tuple(points),
    )


def _sentence(costliest: SystemFrontier, others: list[SystemFrontier]) -> str:
    cheapest = _least_usd(others)
    gains = {
        point.user_tokens_per_s: cheapest.get(point.user_tokens_per_s, math.inf)
        / point.usd_per_million_output_tokens
        for point in costliest.points
    }
    spans = [list(run) for pays, run in groupby(gains, key=lambda speed: gains[speed] > _SAME_COST) if pays]
    ranges = [f"from {run[0]:g} to {run[-1]:g}" if len(run) > 1 else f"at {run[0]:g}" for run in spans]
    where = listed(ranges) if spans else f"at no speed from {min(gains):g} to {max(gains):g}"
    premium, rival = costliest.usd_per_gpu_hour / others[0].usd_per_gpu_hour, others[0].system
    against = " against every other system" * (len(others) > 1)
    if premium < _SAME_COST:
        price = f"{costliest.system} costs the same per GPU as {rival}, and has the cheaper tokens"
    else:
        price = f"{costliest.system} costs {premium:.2f} times as much per GPU as {rival}"
        price += ", and pays for that premium"
    return f"{price}{against} {where} tokens a second per user."
