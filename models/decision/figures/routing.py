"""What live routing has shown: the realised saving, and a canary's feedback."""

import math
from typing import NamedTuple

from models.decision.options.api_bill import list_cost_usd
from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.workload import Workload
from models.decision.results.arms import CanaryArm, Realised
from models.economics.arrivals import Tokens
from models.economics.bill import Use, fleet_bill
from models.economics.offers import offers_for
from models.economics.ownership import HOURS_PER_MONTH
from models.errors import InputError, suggest
from models.evidence.experiment import FeedbackSums, Routed
from models.provenance import weakest
from models.statistics.intervals import MIN_CLUSTERS, anytime_z, linear_interval
from models.statistics.quality import quality_status
from models.wording import counted


class _RunningFleet(NamedTuple):
    words: str
    usd_per_month: float | None
    people_usd_per_month: float
    requests_per_s: float | None


def realised_saving(
    workload: Workload, deployments: list[DeploymentCapacity], fleet_share: float
) -> Realised | None:
    """What routing has saved so far, beside what was predicted. None if nothing was routed."""
    routed, scenario = workload.evidence.routed, workload.scenario
    if name := min(scenario.costs.running.keys() - scenario.deployments.keys(), default=None):
        raise InputError(f"costs.running.{name} names no deployment. {suggest(name, scenario.deployments)}")
    if routed is None or not (tasks := sum(routed.served.values())):
        return None
    serving = [each for each in deployments if scenario.endpoints[each.arm].deployment == each.name]
    serving = [each for each in serving if routed.served.get(each.arm) or each.name in scenario.costs.running]
    fleets = [_running_fleet(workload, each) for each in serving]
    monthly = _total([fleet.usd_per_month for fleet in fleets])
    people = max((fleet.people_usd_per_month for fleet in fleets), default=0)
    fixed = None if monthly is None else (monthly + people) * routed.hours / HOURS_PER_MONTH * fleet_share
    api = _total(list(routed.metered_usd.values()))
    api_only = _total([_on_baseline_usd(workload, routed, endpoint) for endpoint in routed.served])
    cost = _total([fixed, api])
    moved = sum(routed.served.get(each.arm, 0) for each in serving) / tasks
    by_capacity = scenario.policy not in ("canary", "cheapest")
    expected = _share_that_fits(workload, routed, fleets, fleet_share) if by_capacity else moved or None
    predicted = None if api_only is None or expected is None else _total([fixed, (1 - expected) * api_only])
    return Realised(
        hours=routed.hours,
        tasks=tasks,
        self_hosted_share=moved,
        fallbacks=routed.fallbacks,
        api_only_usd=api_only,
        api_usd=api,
        fixed_usd=fixed,
        cost_usd=cost,
        saving_usd=None if api_only is None or cost is None else api_only - cost,
        predicted_self_hosted_share=expected if by_capacity else None,
        predicted_cost_usd=predicted,
        predicted_saving_usd=None if api_only is None or predicted is None else api_only - predicted,
        fleet="; ".join(fleet.words for fleet in fleets) or "no self-hosted fleet",
        basis=weakest(workload.answers_basis(*routed.served), "modelled"),
    )


def _share_that_fits(
    workload: Workload, routed: Routed, fleets: list[_RunningFleet], fleet_share: float
) -> float | None:
    capacity, movable = _total([fleet.requests_per_s for fleet in fleets]), 1 - workload.unmirrorable_share
    if not (capacity and routed.hours and movable):
        return None
    rate = sum(routed.served.values()) * movable / (routed.hours * 3600) / fleet_share
    return movable * (1 - float(workload.load.shape.overflow_share(capacity / rate)))


def canary_arms(workload: Workload) -> tuple[CanaryArm, ...]:
    """Each canary arm's acceptance according to users' feedback, and its difference from the baseline's."""
    feedback, baseline = workload.evidence.feedback, workload.scenario.baseline
    control = feedback.get(baseline)
    return tuple(
        _canary_arm(workload, name, each, None if name == baseline else control)
        for name, each in feedback.items()
    )


def _total(amounts: list[float | None]) -> float | None:
    return None if None in amounts else sum(filter(None, amounts))


def _running_fleet(workload: Workload, capacity: DeploymentCapacity) -> _RunningFleet:
    scenario, replica = workload.scenario, capacity.replica
    running = scenario.costs.running.get(capacity.name)
    if running is None:
        words = f"{capacity.name}, whose cost is unknown until [costs.running.{capacity.name}] gives its size"
        return _RunningFleet(words, None, 0, None)
    replicas = running.replicas
    nodes = math.ceil(replicas / replica.replicas_per_node) * replica.nodes
    words = f"{counted(replicas, 'replica')} of {capacity.name} on {counted(nodes, 'node')}, "
    words += running.tenure.replace("_", " ")
    rate = capacity.rate.value * replicas if capacity.rate else None
    offers = [
        each
        for each in offers_for(replica, scenario.catalogue, scenario.costs)[0]
        if each.tenure == running.tenure
    ]
    if not offers:
        return _RunningFleet(words, None, 0, rate)
    bill = fleet_bill(min(offers, key=lambda offer: (offer.quote is None, offer.price_usd)), Use(nodes))
    return _RunningFleet(words, sum(bill.values()) - bill["people"], bill["people"], rate)


def _on_baseline_usd(workload: Workload, routed: Routed, endpoint: str) -> float | None:
    """What the baseline charged, or would have charged, for the tasks that this endpoint served."""
    baseline, tasks = workload.scenario.baseline, routed.served[endpoint]
    if endpoint == baseline or not tasks:
        return routed.metered_usd.get(baseline) if tasks else 0
    pairs, served = workload.comparison(endpoint), routed.tokens.get(endpoint)
    paired_usd, price = (
        pairs.sums.mean("baseline_usd", per="baseline_priced"),
        workload.scenario.endpoints[baseline].price,
    )
    if price is None or served is None or not served.requests:
        return None if paired_usd is None else tasks * paired_usd
    sampled = list_cost_usd(price, _uncached(pairs.candidate_tokens))
    if paired_usd is None or not sampled:
        return tasks * list_cost_usd(price, served)
    # The pairs convert this endpoint's token counts to the baseline's bill, allowing for its tokenizer and
    # cache.
    return tasks * paired_usd * list_cost_usd(price, _uncached(served)) / sampled


def _uncached(tokens: Tokens) -> Tokens:
    return Tokens(tokens.requests, tokens.input, 0, tokens.output)


def _canary_arm(workload: Workload, name: str, arm: FeedbackSums, control: FeedbackSums | None) -> CanaryArm:
    acceptance = difference = status = None
    if arm.clusters >= 2 and arm.m:
        acceptance = linear_interval(arm.y / arm.m, _half_width(arm, workload.alpha), lowest=0)
    if acceptance and control and control.clusters >= 2 and control.m:
        half_width = math.hypot(_half_width(arm, workload.alpha), _half_width(control, workload.alpha))
        difference = linear_interval(acceptance.value - control.y / control.m, half_width)
        enough = min(arm.clusters, control.clusters) >= MIN_CLUSTERS
        status = quality_status(difference if enough else None, workload.scenario.rules.quality_margin)
    return CanaryArm(
        endpoint=name,
        assigned=arm.assigned,
        with_feedback=round(arm.m),
        acceptance=acceptance,
        difference=difference,
        status=status,
    )


def _half_width(arm: FeedbackSums, alpha: float) -> float:
    share, clusters = arm.y / arm.m, arm.clusters
    squares = max(0, arm.yy - 2 * share * arm.my + share**2 * arm.mm) / arm.m**2
    return anytime_z(clusters, alpha) * math.sqrt(squares * clusters / (clusters - 1) + 2 / clusters**2)
