"""Split an assignment's cost between its workloads and fleets. The shares are only for display."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from models.decision.options.costed import CORNERS
from models.economics.break_even import utilisations
from models.economics.case import FleetCase
from models.economics.cash import Purchase, cash_committed_usd, purchase_of
from models.economics.costing import lead_time_months
from models.interval import Interval
from models.portfolio.costing import AssignmentCost, Coster, FleetCosting, Stress
from models.portfolio.hurdles import Hurdles
from models.portfolio.results import Allocation, PlacedWorkload, PlannedFleet
from models.portfolio.sentences import why_placed
from models.portfolio.workloads import STAY, Assignment, FleetChoice


def allocation_of(hurdles: Hurdles, hoped: Assignment) -> Allocation:
    """Describe a plan. `hoped` is the plan that the estimates point to, which explains what stays."""
    coster, cost = hurdles.coster(Stress()), hurdles.plan
    fleet_usd = _fleet_costs(cost)
    workloads = {name: _placed(coster, cost, name, fleet_usd, hoped) for name in coster.portfolio.workloads}
    fleets = tuple(
        _planned(coster, choice, cost.fleets[choice], fleet_usd[choice]) for choice in sorted(cost.fleets)
    )
    before, after = (
        sum(known)
        if (known := [usd for each in workloads.values() if (usd := getattr(each, key)) is not None])
        else None
        for key in ("monthly_api_usd", "monthly_usd")
    )
    stays_usd = sum(each.stays_usd or 0 for each in workloads.values())
    untested = (
        bill.api_usd * (1 - coster.portfolio.workloads[name].tested_share)
        for name, bill in coster.bills.items()
    )
    return Allocation(
        monthly_api_usd=before,
        monthly_usd=after,
        monthly_saving_usd=None if before is None else _saving(hurdles),
        cash_committed_usd=sum(each.cash_committed_usd for each in fleets),
        stays_usd=stays_usd,
        not_covered_usd=min(stays_usd, sum(untested)),
        workloads=workloads,
        fleets=fleets,
        breakdown_usd=_breakdown(coster, cost, stays_usd),
        purchase=_purchase(coster, cost),
    )


def _saving(hurdles: Hurdles) -> Interval:
    corners = [CORNERS[0], *(corner._replace(bill=end) for corner in CORNERS[1:] for end in (-1, 1))]
    savings = [hurdles.coster(Stress(each)).saving_usd(hurdles.plan.assignment) for each in corners]
    return Interval(value=savings[0], low=min(savings), high=max(savings))


def _fleet_costs(cost: AssignmentCost) -> dict[FleetChoice, float]:
    """Each fleet's cost without its overflow. The people are split in proportion to the rest."""
    bare = {
        choice: sum(usd for line, usd in each.costing.bill.items() if line not in ("people", "overflow"))
        for choice, each in cost.fleets.items()
    }
    return {choice: usd * (1 + cost.people_usd / sum(bare.values())) for choice, usd in bare.items()}


def _placed(
    coster: Coster, cost: AssignmentCost, name: str, fleet_usd: Mapping[FleetChoice, float], hoped: Assignment
) -> PlacedWorkload:
    workload, at = coster.portfolio.workloads[name], cost.assignment[name]
    bill_usd = coster.bills[name].api_usd if name in coster.bills else None
    reason = why_placed(workload, at, hoped[name])
    staying = PlacedWorkload(
        action="stay",
        experiment=workload.experiment,
        tag=workload.tag,
        covered=workload.tested_share > 0,
        provider=workload.provider,
        api_model=workload.api_model,
        monthly_api_usd=bill_usd,
        monthly_usd=bill_usd,
        stays_usd=bill_usd,
        reason=reason.text if reason else "",
        next_step=reason.next_step if reason else None,
        candidates=workload.candidates,
    )
    if at == STAY:
        return staying
    moved_usd = coster.alone(name, at).on_api.api_usd
    left_usd = (bill_usd or 0) * (1 - coster.moved_share(name, at))
    stays_usd = left_usd + coster.unused_usd(cost, name)
    moves: dict[str, Any] = {"model": workload.destinations[at].model, "server": at.server}
    if at.fleet:
        fleet = cost.fleets[at.fleet]
        share = fleet.shares[fleet.members.index((name, at))]
        new_usd, stays_usd = share * fleet_usd[at.fleet], stays_usd + fleet.overflow_share * moved_usd
        moves |= {"action": "move_to_fleet", "fleet": at.fleet.id, "fleet_share": share}
    else:
        new_usd = coster.hosted(name, at)[0].usd
        moves["action"] = "move_to_host"
    moves |= {"monthly_usd": new_usd + stays_usd, "stays_usd": stays_usd}
    return staying.model_copy(update=moves | {"monthly_api_usd": bill_usd and moved_usd + left_usd})


def _planned(coster: Coster, choice: FleetChoice, fleet: FleetCosting, usd: float) -> PlannedFleet:
    costing, workloads = fleet.costing, coster.portfolio.workloads
    case, size, used = costing.case, costing.fleet, utilisations(costing)
    assert isinstance(case, FleetCase) and size and used
    return PlannedFleet(
        id=choice.id,
        system=choice.system,
        tenure=choice.tenure,
        quote=choice.quote or None,
        price_usd=case.offer.price_usd,
        price_source=case.offer.source,
        nodes=size.nodes,
        gpus=size.nodes * case.offer.gpus_per_node,
        owned_nodes=min(size.nodes, case.offer.sunk_nodes),
        last_year_nodes=(costing.years[-1].fleet or size).nodes,
        models=tuple(sorted({workloads[name].destinations[at].model for name, at in fleet.members})),
        workloads=tuple(name for name, _ in fleet.members),
        overflow_share=fleet.overflow_share,
        utilisation=used[0],
        monthly_usd=usd,
        cash_committed_usd=cash_committed_usd(costing),
        lead_time_months=lead_time_months(case, size),
    )


def _breakdown(coster: Coster, cost: AssignmentCost, stays_usd: float) -> dict[Any, float]:
    lines: dict[Any, float] = defaultdict(float)
    hosted = [
        coster.hosted(name, at)[0] for name, at in cost.assignment.items() if at.server and not at.fleet
    ]
    for costing in (*hosted, *(each.costing for each in cost.fleets.values())):
        for line, usd in costing.bill.items():
            lines[line] += usd
    lines["people"] = cost.people_usd
    lines["unused_commitment"] = sum(coster.unused_usd(cost, name) for name in cost.assignment)
    lines["api"] = stays_usd - lines["overflow"] - lines["unused_commitment"]
    return {line: usd for line, usd in lines.items() if usd > 1e-6}


def _purchase(coster: Coster, cost: AssignmentCost) -> Purchase | None:
    owned = [each for choice, each in cost.fleets.items() if choice.tenure == "owned"]
    if not owned:
        return None
    costings = [each.costing for each in owned]
    repeated_usd = sum(each.bill["people"] for each in costings) - cost.people_usd
    unused = [cost.unused_commitment_usd.get(name, ()) for each in owned for name, _ in each.members]
    unused_usd = [sum(year) for year in zip_longest(*unused, fillvalue=0.0)]
    months = sum(year.months for year in costings[0].years)
    return purchase_of(
        costings, [repeated_usd - sum(unused_usd[at // 12 : at // 12 + 1]) for at in range(months)]
    )
