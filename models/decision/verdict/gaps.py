"""Gaps in the evidence. A gap holds an option at undecided, and never refuses it."""

from collections.abc import Iterator

from models.decision.options.costed import CostedOption
from models.decision.options.workload import Workload, list_cost_usd
from models.decision.results.options import Reason, Topic
from models.decision.verdict.conditions import DEMAND_STEP, SWEEP_STEP
from models.economics.price_list import same_weights
from models.evidence.judge import JudgeAudit
from models.statistics.intervals import MIN_CLUSTERS
from models.statistics.quality import quality_status
from models.wording import dollars, span

# Traffic that is less than an hour short of seven days counts as a week.
WEEK_DAYS = 7 - 1 / 24
MIN_CHECKED_SHARE = 0.5
MIN_PRICED_SHARE = 0.8
# Trying a host would tell nothing new if its list price is this close to that of one already tried.
SAME_PRICE_SHARE = 0.95


def gaps(costed: CostedOption, judge: JudgeAudit | None) -> Iterator[Reason]:
    """List an option's gaps. Those in the sample hold up any option, and the rest only a commitment."""
    commits = costed.kind in ("owned", "reserved")
    found = (
        _emulated(costed),
        _fault(costed) if commits else None,
        _capacity(costed) if commits else None,
        _content(costed, judge),
        _demand(costed.workload) if commits else None,
        _untried_host(costed) if commits else None,
        _other_weights(costed),
        _unknown_usage(costed),
    )
    return filter(None, found)


def history_is_short(workload: Workload) -> bool:
    return not workload.demand.requests_per_day and workload.load.days_seen < WEEK_DAYS


def _gap(topic: Topic, text: str, next_step: str) -> Reason:
    return Reason(topic=topic, status="unsure", text=text, next_step=next_step)


def _emulated(costed: CostedOption) -> Reason | None:
    if costed.workload.answers_basis(costed.arm, costed.workload.scenario.baseline) != "emulated":
        return None
    step = "Repeat this against real endpoints: rent a trial, send it your traffic and sweep it."
    return _gap(
        "emulated", "These answers came from the emulator, and prove nothing about a real model.", step
    )


def _fault(costed: CostedOption) -> Reason | None:
    fault = costed.capacity.fault if costed.capacity else None
    return (
        _gap("fault", fault, "Have the vendor mend it, and test it again before signing.") if fault else None
    )


def _capacity(costed: CostedOption) -> Reason | None:
    capacity = costed.capacity
    if capacity is None or capacity.basis == "measured":
        return None
    text = f"Capacity is only {capacity.basis}: it comes from {capacity.source}."
    return _gap("capacity", text if capacity.rate else f"Capacity is unknown: {capacity.source}.", SWEEP_STEP)


def _content(costed: CostedOption, judge: JudgeAudit | None) -> Reason | None:
    pairs, margin = costed.pairs, costed.workload.scenario.rules.quality_margin
    by_labels = (
        judge and judge.labelled_pairs >= MIN_CLUSTERS and quality_status(judge.corrected, margin) == "pass"
    )
    if by_labels or pairs.content_checked >= MIN_CHECKED_SHARE * pairs.tasks:
        return None
    most = "most of " if pairs.content_checked else ""
    text = f"No check looks at what {most}the answers say, and fluent nonsense passes a schema."
    return _gap(
        "content", text, "Add a check of content: expected answers, a judge, labels or your own program."
    )


def _demand(workload: Workload) -> Reason | None:
    if workload.requests_per_s is None or not history_is_short(workload):
        return None
    text = f"Demand was seen for only {span(workload.load.days_seen * 24)}, and none is declared."
    return _gap("demand", text, DEMAND_STEP)


def _untried_host(costed: CostedOption) -> Reason | None:
    workload, costing = costed.workload, costed.costing
    scenario, tokens = workload.scenario, workload.tokens_of(costed.arm)
    ruled_out = {name.lower() for name in scenario.rules.ruled_out_hosts}
    if not (costed.capacity and costing and tokens) or scenario.rules.api_excluded or "*" in ruled_out:
        return None
    weights, own_usd = costed.capacity.replica.deployment.model, costing.usd / costing.tasks
    tried = [
        terms
        for arm, terms in scenario.endpoints.items()
        if same_weights(terms.model, weights)
        and (arm == scenario.baseline or workload.comparison(arm).sums.clusters >= MIN_CLUSTERS)
    ]
    tried_usd = [SAME_PRICE_SHARE * list_cost_usd(terms.price, tokens) for terms in tried if terms.price]
    skipped = ruled_out | {terms.provider.lower() for terms in tried if terms.provider}
    # Hosts' prices are taken to move as the API's do.
    drift = costing.api_usd / costing.tasks / (costing.case.workload.api_usd_per_task or 1) or 1
    listed = [
        (list_cost_usd(price, tokens), host)
        for host, price in scenario.listed_hosts.get(weights, {}).items()
        if not skipped & {host, host.removeprefix("huggingface_")}
    ]
    usd, host = min(listed, key=lambda each: (each[0], len(each[1])), default=(own_usd / drift, ""))
    if not host or usd * drift >= own_usd or any(usd >= each for each in tried_usd):
        return None
    text = (
        f"The same weights are listed at {dollars(usd * 1000)} per 1,000 tasks on {host}, "
        f"against {dollars(own_usd * 1000)} here, and were not tried there."
    )
    return _gap("hosted", text, f"Try {host} as a candidate, or list it under `ruled_out_hosts`.")


def _other_weights(costed: CostedOption) -> Reason | None:
    capacity, lender = costed.capacity, costed.workload.scenario.weights_of(costed.arm)
    if capacity is None or same_weights(lender, capacity.replica.deployment.model):
        return None
    text = f"Quality is borrowed from {lender}, which is not {capacity.replica.deployment.model}."
    return _gap("weights", text, "Run these very weights as a candidate, rented or on a managed API.")


def _unknown_usage(costed: CostedOption) -> Reason | None:
    sums = costed.pairs.sums
    known = (
        min(sums.baseline_priced, sums.candidate_priced) if costed.kind == "hosted" else sums.baseline_priced
    )
    if not known or known >= MIN_PRICED_SHARE * sums.tasks:
        return None
    text = f"The metered cost is known for only {known / sums.tasks:.0%} of the paired tasks."
    return _gap("usage", text, "Have each managed endpoint report usage: run `breakeven check`.")
