"""Rank vendors' quotes by fit, spare room, cash and saving, and find the price at which to walk away."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from models.catalogue.catalogue import Catalogue
from models.catalogue.hardware import MAX_SERVER_GPUS
from models.economics.bisection import boundary
from models.economics.case import MONTH_S, FleetCase
from models.economics.cash import cash_committed_usd
from models.economics.costing import Costing, cost_case, cost_on_api, cost_together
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
from models.wording import about, dollars, listed

_HIGHEST_PRICE_FACTOR = 1000
_WORTH_ASKING = 0.1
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
    """The share of the traffic that these nodes serve. The rest stays on the API."""
    workloads: tuple[str, ...] = ()
    """In a whole bill, the workloads that it would take."""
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
    better_nodes: int | None = None
    """The quantity to ask for, if at this price it would save clearly more than the quoted one."""
    better_saving_usd: float | None = None
    premium_saves_usd: float | None = None
    """What it saves a month against the best quote with a plainer fabric, with each fleet sized for the
    traffic. Below zero it is a loss."""
    premium: str | None = None
    """The same in a sentence, with the difference in price."""


class QuotedFleet(NamedTuple):
    """A costed fleet, with the replica that it runs."""

    replica: Replica
    costing: Costing
    members: Mapping[str, FleetCase] = {}
    """In a whole bill, each of its workloads by itself."""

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
    # Quotes may take different workloads, so each one's fit is a share of all that any of them takes.
    spend = {name: case.workload.usd_per_s for each in best.values() for name, case in each.members.items()}
    rows = []
    for (name, _), fleet in best.items():
        others = [each for (other, _), each in best.items() if other != name]
        savings = {"the API": 0.0, **rivals}
        savings |= {each.case.offer.source: each.costing.saving_usd for each in reversed(others)}
        row = _row(name, fleet, *max(savings.items(), key=lambda pair: pair[1]))
        if fleet.members:
            taken = math.fsum(spend[each] for each in fleet.members) / (math.fsum(spend.values()) or 1)
            row = row.model_copy(update={"fit": row.fit * taken, "workloads": tuple(fleet.members)})
        rows.append(row.model_copy(update=_premium(fleet, others) | _better_quantity(fleet)))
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


def _better_quantity(fleet: QuotedFleet) -> dict[str, object]:
    if not fleet.case.offer.quantity:
        return {}
    best, quoted = _at_best_size(fleet, list(fleet.members)), fleet.costing
    assert best.fleet and quoted.fleet
    gain_usd, nodes = best.saving_usd - quoted.saving_usd, best.fleet.nodes - fleet.case.offer.sunk_nodes
    if (
        best.saving_usd <= 0
        or gain_usd < _WORTH_ASKING * quoted.usd
        or best.fleet.nodes == quoted.fleet.nodes
    ):
        return {}
    return {"better_nodes": nodes, "better_saving_usd": best.saving_usd} if nodes > 0 else {}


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
    common = [name for name in own.members if name in other.members]
    if own.members and not common:
        return {}
    saves_usd = _at_best_size(own, common).saving_usd - _at_best_size(other, common).saving_usd
    figures = []
    if other.case.offer.tenure == offer.tenure:
        extra_usd = _usd_per_gpu(own) - _usd_per_gpu(other)
        unit = "GPU" if offer.tenure == "owned" else "GPU-hour"
        figures.append(f"costs {dollars(abs(extra_usd))} {'more' if extra_usd >= 0 else 'less'} a {unit}")
    if (ratio := _rate_ratio(own, other, common)) is not None:
        figures.append(f"serves {about(ratio)} times as much on each GPU")
    traffic = listed(common) if {*own.members, *other.members} != {*common} else "all the traffic"
    outcome = f"would cost {dollars(abs(saves_usd))} a month {'less' if saves_usd >= 0 else 'more'}"
    outcome += f" if both were sized for {traffic}, whatever quantity is quoted"
    sentence = (
        f"Against {other.case.offer.quote} ({_fabric_name(other.replica)}), {offer.quote} "
        f"({_fabric_name(own.replica)}) {', '.join(figures)}{' and ' * bool(figures)}{outcome}."
    )
    if own.replica.gpu != other.replica.gpu:
        sentence += " Their GPUs differ too, so the fabric is not the only cause."
    return {"premium_saves_usd": saves_usd, "premium": sentence}


def _at_best_size(fleet: QuotedFleet, names: Sequence[str]) -> Costing:
    """Cost the fleet without the quoted quantity. In a whole bill, it takes the workloads that are named."""
    alone = [fleet.members[name] for name in names] or [fleet.case]
    cases = [replace(each, offer=replace(each.offer, quantity=None)) for each in alone]
    if names:
        on_api = [cost_on_api(each.workload, each.costs) for each in cases]
        costings = [cost_together(cases, on_api, overflow=each, least_nodes=0)[0] for each in (False, True)]
    else:
        costings = [cost_case(replace(cases[0], overflow=each)) for each in (False, True)]
    return max(costings, key=lambda each: each.saving_usd)


def _usd_per_gpu(fleet: QuotedFleet) -> float:
    offer = fleet.case.offer
    return offer.price_usd / (offer.gpus_per_node if offer.tenure == "owned" else 1)


def _rate_ratio(own: QuotedFleet, other: QuotedFleet, names: Sequence[str]) -> float | None:
    """Compare what a GPU serves of the same traffic, which in a whole bill is the largest common workload.

    None if the two run different models.
    """
    name = max(names, key=lambda each: own.members[each].workload.usd_per_s, default=None)
    sides = [
        (each.members[name].tenant.job.replica, each.members[name]) if name else (each.replica, each.case)
        for each in (own, other)
    ]
    first, second = (case.supply.requests_per_s / replica.gpus for replica, case in sides)
    return first / second if len({replica.deployment.model for replica, _ in sides}) == 1 else None
