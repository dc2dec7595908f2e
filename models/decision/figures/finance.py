"""The cash flows and the break-even points of the headline option."""

import math

from models.decision.options.costed import CostedOption, growing_case
from models.decision.results.money import BreakEven, Finance, OwnershipInputs, ServiceYear
from models.decision.verdict.bills import moving_share
from models.economics.arrivals import DAY_S
from models.economics.break_even import Crossing, CurvePoint, gpu_hour_prices_usd, utilisations, volume_curve
from models.economics.case import FleetCase
from models.economics.cash import cash_flows, purchase_of
from models.economics.costing import Costing, lead_time_months
from models.economics.ownership import HOURS_PER_YEAR, hours_to_repay, node_year

# The curve is drawn from this many times below the volumes of interest to as many times above.
CURVE_MARGIN = 8


def break_even_of(costed: CostedOption) -> BreakEven | None:
    case, costing = growing_case(costed), costed.costing
    if case is None:
        return None
    curve, crossings = volume_curve(case)
    first = crossings[0].requests_per_day if crossings else None
    today = case.workload.requests_per_s * DAY_S if costing else None
    prices = gpu_hour_prices_usd(costing) if costing else None
    used = utilisations(costing) if costing else None
    return BreakEven(
        option=costed.id,
        requests_per_day=0 if curve[0].usd_per_accepted < curve[0].api_usd_per_accepted else first,
        always_above_requests_per_day=crossings[-1].requests_per_day
        if crossings and crossings[-1].cheaper_above
        else None,
        today_requests_per_day=today,
        crossings=crossings,
        curve=_worth_drawing(curve, crossings, today),
        paid_gpu_hour_usd=prices[0] if prices else None,
        gpu_hour_usd=prices[1] if prices else None,
        utilisation=used[1] if used else None,
        moving_share=moving_share(costed),
    )


def finance_of(costed: CostedOption) -> Finance | None:
    costing = costed.costing
    if costing is None or not isinstance(costing.case, FleetCase) or not costed.api_priced:
        return None
    years = (
        ServiceYear(
            year=number,
            months=year.months,
            weight=year.weight,
            tasks=year.tasks,
            nodes=year.fleet.nodes if year.fleet else 0,
            api_only_usd=year.api_usd,
            overflow_usd=year.bill.get("overflow", 0),
            unused_commitment_usd=year.bill.get("unused_commitment", 0),
            total_usd=sum(year.bill.values()),
            breakdown_usd=year.bill,
        )
        for number, year in enumerate(costing.years, 1)
    )
    return Finance(
        option=costed.id,
        inputs=_inputs(costing.case, costing),
        years=tuple(years),
        cash_flows=cash_flows(costing),
        purchase=purchase_of([costing.of_whole_fleet]),
        hours_to_repay_rent=_hours_to_repay_rent(costed, costing.case),
    )


def _worth_drawing(
    curve: tuple[CurvePoint, ...], crossings: tuple[Crossing, ...], today: float | None
) -> tuple[CurvePoint, ...]:
    """The part of the curve around today's volume and the break-even volumes."""
    marks = [each.requests_per_day for each in crossings] + ([today] if today else [])
    low, high = (min(marks) / CURVE_MARGIN, max(marks) * CURVE_MARGIN) if marks else (0, math.inf)
    return tuple(point for point in curve if low <= point.requests_per_day <= high)


def _inputs(case: FleetCase, costing: Costing) -> OwnershipInputs:
    offer = case.offer
    from_costs = {key: value for key, value in case.costs if key in OwnershipInputs.model_fields}
    own = {
        "node_price_usd": offer.price_usd,
        "network_usd_per_node": offer.network_usd,
        "lead_time_months": lead_time_months(case, costing.fleet),
        "node_power_kw": offer.power_kw,
        "gpus_per_node": offer.gpus_per_node,
        "sunk_nodes": offer.sunk_nodes,
        "fleet_share": costing.share,
    }
    return OwnershipInputs.model_validate(from_costs | own)


def _hours_to_repay_rent(costed: CostedOption, case: FleetCase) -> float | None:
    rent = costed.capacity.replica.system.rent_usd_per_gpu_hour if costed.capacity else None
    if rent is None:
        return None
    year = node_year(case.offer.price_usd, case.offer.power_kw, case.costs)
    running = (sum(year) - year.annuity_usd) / HOURS_PER_YEAR
    return hours_to_repay(case.offer.price_usd, rent.value * case.offer.gpus_per_node, running)
