"""Rank vendors' quotes by fit, spare room, cash and saving, and find the price at which to walk away."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from models.catalogue.catalogue import Catalogue
from models.catalogue.hardware import MAX_SERVER_GPUS
from models.economics.bisection import boundary
from models.economics.case import MONTH_S, FleetCase
from models.economics.cash import cash_committed_usd
from models.economics.costing import Costing, cost_case
from models.economics.costs import Quote, Tenure
from models.frozen import Frozen
from models.serving.deployment import Deployment
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.serving.studies.layout_search import (
    AS_GOOD,
    USUAL_MAX_GPUS,
    USUAL_MAX_POOLED_GPUS,
    RatedLayout,
    like_of,
    limits_of,
    rated_layouts,
)
from models.wording import about, dollars

_HIGHEST_PRICE_FACTOR = 1000
_FABRICS = ("PCIe", "point-to-point links", "a switched fabric", "a rack-scale fabric")
"""From the plainest to the costliest."""


class QuoteRow(Frozen):
    """One quote at one way of paying, costed as it is offered. Amounts are monthly means over its term."""

    quote: str
    system: str
    model: str
    layout: str
    tenure: Tenure
    nodes: int
    """The nodes or slices that are paid for, spares included."""
    gpus: int
    fit: float
    """The share of requests that these nodes serve. The rest overflow to the API."""
    spare_room: float
    """How far the peak could grow before it fills them: 0.25 for 25%. Below zero they are too few."""
    term_years: float | None
    """Null for rental on demand."""
    lead_time_months: int | None
    """Null for a rental whose quote states none."""
    price_usd: float
    """The price of one node or slice to own, or of one GPU-hour to rent."""
    cash_committed_usd: float
    monthly_usd: float
    monthly_saving_usd: float
    """The API's bill minus the monthly cost."""
    walk_away_usd: float | None
    """The price above which the best alternative is cheaper. Null if that holds at any price."""
    alternative: str
    """That alternative: the API, a managed host or another quote."""
    premium_saves_usd: float | None = None
    """What it saves a month against the best quote with a plainer fabric, with each fleet sized for the
    traffic. Below zero it is a loss."""
    premium: str | None = None
    """The same in a sentence, with the difference in price."""


class QuotedFleet(NamedTuple):
    """A costed fleet, with the replica that it runs."""

    replica: Replica
    costing: Costing

    @property
    def case(self) -> FleetCase:
        assert isinstance(self.costing.case, FleetCase)
        return self.costing.case


def layout_for_quote(
    base: Deployment, quote: Quote, catalogue: Catalogue, mix: RequestLengths, slo: Slo | None
) -> Replica | None:
    """Find, by formula, the layout of `base` that serves most on the quoted hardware. None if none fits."""

    def per_node(rated: RatedLayout) -> float:
        replicas = quote.slice_gpus and quote.slice_gpus // rated.replica.gpus
        return rated.requests_per_s * replicas if replicas else rated.per_node

    like = like_of(base, catalogue)
    # Without a quantity, a replica of many nodes would commit to more than was asked about.
    offered = quote.slice_gpus or max(USUAL_MAX_GPUS, like.system.gpus_per_node * (quote.quantity or 1))
    most_gpus = min(offered, USUAL_MAX_POOLED_GPUS if like.model.experts else USUAL_MAX_GPUS)
    rated = rated_layouts(like, limits_of(base, most_gpus), mix, slo or Slo())
    fitting = [each for each in rated if each.replica.nodes <= (quote.quantity or math.inf)]
    most = max(map(per_node, fitting), default=0)
    close = [each for each in fitting if per_node(each) >= AS_GOOD * most]
    return min(close, key=lambda each: (each.replica.gpus, -per_node(each))).replica if close else None


def rank_quotes(fleets: Iterable[QuotedFleet], rivals: Mapping[str, float]) -> tuple[QuoteRow, ...]:
    """Make a row from the best fleet of each quote and tenure, with the largest saving first.

    `rivals` gives the monthly saving of each alternative besides the API and these quotes, by its label.
    """
    best: dict[tuple[str, Tenure], QuotedFleet] = {}
    for fleet in sorted(fleets, key=lambda each: -each.costing.saving_usd):
        if (offer := fleet.case.offer).quote and fleet.costing.as_offered:
            best.setdefault((offer.quote, offer.tenure), fleet)
    rows = []
    for (name, _), fleet in best.items():
        others = [each for (other, _), each in best.items() if other != name]
        savings = {"the API": 0.0, **rivals}
        savings |= {each.case.offer.source: each.costing.saving_usd for each in reversed(others)}
        row = _row(name, fleet, *max(savings.items(), key=lambda pair: pair[1]))
        rows.append(row.model_copy(update=_premium(fleet, others)))
    return tuple(rows)


def _row(name: str, quoted: QuotedFleet, alternative: str, its_saving_usd: float) -> QuoteRow:
    case, costing, deployment = quoted.case, quoted.costing, quoted.replica.deployment
    offer, fleet = case.offer, costing.fleet
    assert fleet
    terms = {"owned": case.costs.term_years, "reserved": case.costs.reserved_years}
    waits = offer.tenure == "owned" or case.costs.quotes[name].lead_time_months is not None
    peak_rate = costing.years[0].tasks / MONTH_S * case.workload.shape.peak
    return QuoteRow(
        quote=name,
        system=offer.system,
        model=deployment.model,
        layout=f"{deployment.dtype} {deployment.layout}",
        tenure=offer.tenure,
        nodes=fleet.nodes,
        gpus=fleet.nodes * offer.gpus_per_node,
        fit=1 - fleet.overflow_share,
        spare_room=fleet.replicas * case.supply.requests_per_s / peak_rate - 1,
        term_years=terms.get(offer.tenure),
        lead_time_months=case.costs.lead_time_months if waits else None,
        price_usd=offer.price_usd,
        cash_committed_usd=cash_committed_usd(costing),
        monthly_usd=costing.usd,
        monthly_saving_usd=costing.saving_usd,
        walk_away_usd=_walk_away_usd(case, fleet.nodes, its_saving_usd),
        alternative=alternative,
    )


def _walk_away_usd(case: FleetCase, nodes: int, saving_usd: float) -> float | None:
    """Find the price at which this fleet saves exactly `saving_usd`. It may not shrink to meet that."""

    def wins(price_usd: float) -> bool:
        offer = replace(case.offer, price_usd=price_usd)
        return cost_case(replace(case, offer=offer, least_nodes=nodes)).saving_usd > saving_usd

    return boundary(wins, 0, case.offer.price_usd * _HIGHEST_PRICE_FACTOR) if wins(0) else None


def _fabric_rank(replica: Replica) -> int:
    if replica.system.gpus_per_node > MAX_SERVER_GPUS:
        return 3
    return {"pcie": 0, "switched": 2}.get(replica.wiring.fabric.kind, 1)


def _fabric_name(replica: Replica) -> str:
    rank = _fabric_rank(replica)
    return "NVSwitch" if rank == 2 and replica.system.fabric.startswith("nv") else _FABRICS[rank]


def _premium(own: QuotedFleet, others: list[QuotedFleet]) -> dict[str, object]:
    """Compare a quote with the best one that has a plainer fabric, and is paid for alike if there is one."""
    plainer = [each for each in others if _fabric_rank(each.replica) < _fabric_rank(own.replica)]
    if not plainer:
        return {}
    offer = own.case.offer
    other = min(plainer, key=lambda each: each.case.offer.tenure != offer.tenure)
    saves_usd = _saving_at_best_size(own.case) - _saving_at_best_size(other.case)
    figures = []
    if other.case.offer.tenure == offer.tenure:
        extra_usd = _usd_per_gpu(own) - _usd_per_gpu(other)
        unit = "GPU" if offer.tenure == "owned" else "GPU-hour"
        figures.append(f"costs {dollars(abs(extra_usd))} {'more' if extra_usd >= 0 else 'less'} a {unit}")
    if own.replica.deployment.model == other.replica.deployment.model:
        figures.append(f"serves {about(_rate_per_gpu(own) / _rate_per_gpu(other))} times as much on each GPU")
    outcome = (
        f"costs {dollars(abs(saves_usd))} a month {'less' if saves_usd >= 0 else 'more'} for this traffic"
    )
    sentence = (
        f"Against {other.case.offer.quote} ({_fabric_name(other.replica)}), {offer.quote} "
        f"({_fabric_name(own.replica)}) {', '.join(figures)}{' and ' * bool(figures)}{outcome}."
    )
    if own.replica.gpu != other.replica.gpu:
        sentence += " Their GPUs differ too, so the fabric is not the only cause."
    return {"premium_saves_usd": saves_usd, "premium": sentence}


def _saving_at_best_size(case: FleetCase) -> float:
    """Return the saving without the quoted quantity, which has nothing to do with the fabric."""
    offer = replace(case.offer, quantity=None)
    return max(cost_case(replace(case, offer=offer, overflow=each)).saving_usd for each in (False, True))


def _usd_per_gpu(fleet: QuotedFleet) -> float:
    offer = fleet.case.offer
    return offer.price_usd / (offer.gpus_per_node if offer.tenure == "owned" else 1)


def _rate_per_gpu(fleet: QuotedFleet) -> float:
    return fleet.case.supply.requests_per_s / fleet.replica.gpus
