"""The standard what-if scenarios. Each happens after the purchase, so the fleet can grow but not shrink."""

from dataclasses import replace

from models.decision.options.costed import CostedOption, comparable_case
from models.decision.results.money import WhatIf
from models.decision.sensitivity.levers import with_costs
from models.economics.case import MONTH_S, Case, FleetCase
from models.economics.costing import Costing, cost_case
from models.economics.fleet import Fleet
from models.economics.outlook import API_PRICE_FALL
from models.evidence.rules import Rules
from models.wording import counted, dollars

NODE_DOWN = "A node is down"


def standard_scenarios(own: CostedOption) -> tuple[WhatIf, ...]:
    case, costing = comparable_case(own), own.costing
    if case is None or costing is None or costing.fleet is None:
        return ()
    bought, rules = replace(case, least_nodes=costing.fleet.nodes), own.workload.scenario.rules
    cases: dict[str, Case] = {
        "Demand halves": _at_volume(bought, 0.5),
        "Demand doubles": _at_volume(bought, 2),
        f"API prices fall {API_PRICE_FALL:.0%} a year": with_costs(
            bought, api_price_change_per_year=-API_PRICE_FALL
        ),
    }
    changed = [_outcome(name, cost_case(each), rules) for name, each in cases.items()]
    return (*changed, _node_down(own, case, costing, costing.fleet))


def _at_volume(case: FleetCase, factor: float) -> FleetCase:
    return replace(
        case, workload=replace(case.workload, requests_per_s=case.workload.requests_per_s * factor)
    )


def _outcome(name: str, costing: Costing, rules: Rules) -> WhatIf:
    assert costing.fleet is not None
    result = _result(costing.saving_usd)
    if rules.api_excluded:
        result = (
            f"costs about {dollars(costing.usd)} a month, and the excluded API {dollars(costing.api_usd)}"
        )
    return WhatIf(
        name=name,
        sentence=f"With {counted(costing.fleet.nodes, 'node')}, owning {result}.",
        nodes=costing.fleet.nodes,
        ratio=costing.ratio,
        monthly_saving_usd=costing.saving_usd,
        overflow_share=costing.fleet.overflow_share,
        pays=costing.ratio < 1 - rules.required_saving,
    )


def _node_down(own: CostedOption, case: FleetCase, costing: Costing, fleet: Fleet) -> WhatIf:
    """Cost a month of the first year in which one node, or one replica of a rack, is down but still paid
    for."""
    whole = costing.of_whole_fleet
    assert isinstance(whole.case, FleetCase)
    supply, workload, year = whole.case.supply, case.workload, costing.years[0]
    blocks = (fleet.nodes - (0 if case.offer.is_rack else 1)) // supply.block_nodes
    replicas = blocks * supply.block_replicas - case.offer.is_rack
    left = replicas * supply.requests_per_s / (whole.years[0].tasks / MONTH_S)
    covered = not case.overflow and replicas >= fleet.replicas
    overflow = 0 if covered else float(whole.case.workload.shape.overflow_share(left))
    usd = sum(year.bill.values()) + (overflow - fleet.overflow_share) * year.api_usd
    accepted = (1 - overflow) * workload.own_accepted * fleet.in_time + overflow * workload.api_accepted
    ratio = usd / accepted / (year.api_usd / workload.api_accepted)
    rules = own.workload.scenario.rules
    if covered:
        sentence = "The spare takes over, and nothing changes."
    elif rules.api_excluded:
        sentence = f"{overflow:.0%} of requests find no room, and have no API to go to."
    else:
        sentence = (
            f"{overflow:.0%} of requests go to the API, and owning {_result(year.api_usd - usd)} meanwhile."
        )
    return WhatIf(
        name=NODE_DOWN,
        sentence=sentence,
        nodes=fleet.nodes,
        ratio=ratio,
        monthly_saving_usd=year.api_usd - usd,
        overflow_share=overflow,
        pays=ratio < 1 - rules.required_saving,
    )


def _result(saving_usd: float) -> str:
    return f"{'saves' if saving_usd >= 0 else 'loses'} about {dollars(abs(saving_usd))} a month"
