"""Rank the options, and turn each one's verdict into the figures that a Decision shows."""

import math
from dataclasses import replace

import numpy as np

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload
from models.decision.results.options import FleetSize, Option
from models.decision.verdict.bills import bill_if_unchanged_usd
from models.decision.verdict.option_verdict import OptionVerdict
from models.decision.verdict.sentences import next_step, option_sentence
from models.economics.break_even import utilisations
from models.economics.case import MONTH_S, FleetCase, HostedCase
from models.economics.cash import cash_committed_usd, cash_flows, net_present_value_usd, payback_month
from models.economics.costing import Costing, cost_case, cost_on_api
from models.economics.shape import mean_day
from models.interval import Interval
from models.provenance import weakest
from models.statistics.intervals import api_cost_per_accepted
from models.wording import capitalised, dollars

API_ID = "api"


def best_verdict(
    workload: Workload, option_verdicts: list[OptionVerdict], *, proven: bool = False
) -> OptionVerdict | None:
    """The cheapest option that is not refused, or with `proven` the cheapest that is justified. None if
    the API is best."""
    rules = workload.scenario.rules
    limit = math.inf if rules.api_excluded else 1 - rules.required_saving
    standing = ("justified",) if proven else ("justified", "undecided")
    open_to_us = [
        option_verdict
        for option_verdict in option_verdicts
        if option_verdict.verdict in standing
        and option_verdict.costed.expense < limit
        and (option_verdict.costed.ratio or rules.api_excluded)
    ]
    return min(open_to_us, key=lambda option_verdict: option_verdict.costed.expense, default=None)


def ranked_options(workload: Workload, option_verdicts: list[OptionVerdict]) -> tuple[Option, ...]:
    """Every option and the API, cheapest first, with the refused ones last."""
    ranked = [
        ((each.verdict == "not_justified", each.costed.expense), _option(each)) for each in option_verdicts
    ]
    priced = any(each.costed.ratio for each in option_verdicts)
    api = (workload.scenario.rules.api_excluded, 1 if priced else 0), _api_option(workload)
    return tuple(option for _, option in sorted([api, *ranked], key=lambda each: each[0]))


def _api_option(workload: Workload) -> Option:
    scenario, pairs = workload.scenario, workload.fullest_comparison
    option = Option(
        id=API_ID,
        label="Stay on the API",
        kind="api",
        arm=scenario.baseline,
        sentence="The API is excluded, and shown for comparison."
        if scenario.rules.api_excluded
        else "As today.",
        basis=workload.answers_basis(scenario.baseline),
        monthly_api_usd=bill_if_unchanged_usd(workload, scenario.costs),
    )
    if pairs.sums.clusters < 2 or not workload.api_bill.usd_per_task:
        # A bill that was counted needs no pairs.
        usd = (workload.requests_per_s or 0) * MONTH_S * (workload.api_bill.usd_per_task or 0)
        return option.model_copy(
            update={"monthly_usd": usd, "breakdown_usd": {"hosted_api": usd}} if usd else {}
        )
    moving = workload.costed_demand(workload.arm_of(pairs), pairs)
    # This row is the whole bill, with the requests that could move and those that were not tested.
    rate = moving.requests_per_s / pairs.scope.task_share
    whole = replace(moving, requests_per_s=rate, api_usd_per_task=workload.mean_api_usd or 0)
    costing = cost_case(HostedCase(workload=whole, usd_per_task=0, costs=scenario.costs))
    figures: dict[str, object] = {"cash_committed_usd": 0}
    if today := api_cost_per_accepted(pairs.sums, workload.alpha):
        # Its unit cost stands beside those of the options, which are for the requests that would move.
        unit_usd = cost_on_api(moving, scenario.costs).api_usd_per_accepted
        levelled = unit_usd / today.value if today.value else 1
        figures["cost_per_accepted_usd"] = Interval(**{end: usd * levelled for end, usd in today})
        figures["ratio"] = Interval(value=1, low=1, high=1)
    if workload.requests_per_s:
        figures |= {"monthly_usd": costing.api_usd, "breakdown_usd": {"hosted_api": costing.api_usd}}
        excluded = ", but is excluded" if scenario.rules.api_excluded else ""
        figures["sentence"] = f"The API would cost about {dollars(costing.api_usd)} a month{excluded}."
    return option.model_copy(update=figures)


def _option(option_verdict: OptionVerdict) -> Option:
    costed = option_verdict.costed
    workload, capacity, offer = costed.workload, costed.capacity, costed.offer
    answers = workload.answers_basis(costed.arm, workload.scenario.baseline)
    option = Option(
        id=costed.id,
        label=capitalised(costed.label),
        kind=costed.kind,
        overflow=costed.overflow,
        arm=costed.arm,
        deployment=capacity.name if capacity else None,
        quote=offer.quote if offer else None,
        verdict=option_verdict.verdict,
        sentence=option_sentence(option_verdict),
        reasons=option_verdict.reasons,
        next_step=next_step(option_verdict).text,
        basis=weakest(answers, capacity.basis) if capacity else answers,
        cost_per_accepted_usd=costed.cost_per_accepted,
        ratio=costed.ratio,
        monthly_saving_usd=costed.saving,
        price_usd=offer.price_usd if offer else None,
    )
    if costed.costing is None or workload.requests_per_s is None:
        return option
    return option.model_copy(update=_money(costed, costed.costing))


def _money(costed: CostedOption, costing: Costing) -> dict[str, object]:
    money: dict[str, object] = {
        "monthly_usd": costing.usd,
        "breakdown_usd": {line: usd for line, usd in costing.bill.items() if usd},
        "fleet": _fleet_size(costing.of_whole_fleet),
        "fleet_share": costing.share if costing.fleet else None,
        "cash_committed_usd": cash_committed_usd(costing),
    }
    if costed.api_priced:
        money["monthly_api_usd"] = bill_if_unchanged_usd(costed.workload, costing.case.costs)
        flows = cash_flows(costing)
        money["npv_usd"] = net_present_value_usd(flows, costing.case.costs.discount_rate)
        money["payback_months"] = (
            payback_month(cash_flows(costing.shared) if costing.shared else flows)
            if costed.kind == "owned"
            else None
        )
    return money


def _fleet_size(costing: Costing) -> FleetSize | None:
    case, fleet, used = costing.case, costing.fleet, utilisations(costing)
    if not isinstance(case, FleetCase) or fleet is None or used is None:
        return None
    workload, supply = case.workload, case.supply
    rate = workload.requests_per_s
    peaks = np.minimum(mean_day(workload.shape.hourly_peak), workload.shape.peak)
    blocks = np.ceil(peaks * rate / (supply.requests_per_s * supply.block_replicas))
    return FleetSize(
        nodes=fleet.nodes,
        spare_nodes=fleet.spare_nodes,
        owned_nodes=min(fleet.nodes, case.offer.sunk_nodes),
        gpus=fleet.nodes * case.offer.gpus_per_node,
        replicas=fleet.replicas,
        overflow_share=fleet.overflow_share,
        utilisation=used[0],
        nodes_by_hour=tuple(int(count) * supply.block_nodes for count in blocks),
    )
