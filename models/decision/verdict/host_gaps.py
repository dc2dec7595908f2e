"""Hosts that would be cheaper than a commitment, and that nobody has tried or ruled out."""

from collections.abc import Iterator

from models.decision.options.api_bill import list_cost_usd
from models.decision.options.costed import CostedOption
from models.decision.results.steps import NextStep
from models.decision.verdict.gap import COMMITMENTS, Gap
from models.economics.prices.price import Price
from models.economics.prices.price_list import same_weights
from models.evidence.experiment import PairedSample
from models.evidence.scenario import Scenario
from models.statistics.intervals import MIN_CLUSTERS
from models.wording import capitalised, counted, dollars


def host_gaps(costed: CostedOption) -> Iterator[Gap]:
    """Name the cheaper hosts that have no sample to be judged on. One that has is a rival instead."""
    if not (cheaper := cheaper_hosts(costed)):
        return
    (host, less_usd), *rest = cheaper.items()
    others = f" {capitalised(counted(len(rest), 'other host'))} would be cheaper too." if rest else ""
    text = (
        f"The host {host} has not been tried, and at its list price would cost about {dollars(less_usd)} a "
        f"month less than this hardware.{others}"
    )
    names = ", ".join(f'"{each}"' for each in cheaper)
    trying = (
        "Send it traffic" if host in costed.workload.scenario.candidates else f"Add {host} as a candidate"
    )
    step = (
        f"{trying}, or set `ruled_out_hosts = [{names}]` if you would not use {'them' if others else 'it'}."
    )
    yield Gap(topic="hosted", holds_up="commitment", text=text, step=NextStep(step))


def cheaper_hosts(costed: CostedOption) -> dict[str, float]:
    """Give what each untried host would save a month over a commitment, the largest saving first."""
    if costed.kind not in COMMITMENTS or (costing := costed.costing) is None:
        return {}
    # Hosts' prices are taken to move as the API's do.
    drift = costing.api_usd / costing.tasks / (costing.case.workload.api_usd_per_task or 1) or 1
    savings = {host: costing.usd - usd * drift * costing.tasks for host, usd in untried_hosts(costed).items()}
    return {host: usd for host, usd in savings.items() if usd > 0}


def unpriced_host_gaps(costed: CostedOption) -> Iterator[Gap]:
    """Name the candidates that could be cheaper for all that is known, since they have no price."""
    workload, scenario = costed.workload, costed.workload.scenario
    trials = set(map(scenario.quality_source, scenario.deployments))
    for arm in () if scenario.rules.api_excluded else scenario.candidates:
        if scenario.endpoints[arm].price or arm in trials or scenario.rules_out(arm):
            continue
        if workload.comparison(arm).quality(scenario.rules.quality_margin, workload.alpha) != "fail":
            yield Gap(
                topic="usage",
                holds_up="commitment",
                text=f"The candidate {arm} has no price, so it may be cheaper.",
                step=NextStep(
                    f'Give `endpoints.{arm}` a `price` or a `deployment`, or add "{arm}" to '
                    "`ruled_out_hosts`."
                ),
            )


def untried_hosts(costed: CostedOption) -> dict[str, float]:
    """Give the list cost of a task on each host that is neither tried nor ruled out, cheapest first."""
    workload, capacity = costed.workload, costed.capacity
    scenario, tokens = workload.scenario, workload.tokens_of(costed.arm)
    if scenario.rules.api_excluded or not (capacity and tokens):
        return {}
    untried = _listed_hosts(scenario, capacity.replica.deployment.model) | {
        arm: price
        for arm in scenario.candidates
        if (price := scenario.endpoints[arm].price)
        and _has_no_sample(workload.comparison(arm))
        and not scenario.rules_out(arm)
    }
    costs = sorted((list_cost_usd(price, tokens), len(host), host) for host, price in untried.items())
    return {host: usd for usd, _, host in costs}


def _has_no_sample(pairs: PairedSample) -> bool:
    """Say whether a host's pairs can neither cost it nor show that it turns requests away."""
    return (pairs.sums.clusters < 2 or not pairs.sums.candidate_priced) and pairs.throttled < MIN_CLUSTERS


def _listed_hosts(scenario: Scenario, weights: str) -> dict[str, Price]:
    """Return the price list's hosts of these weights that are neither in the experiment nor ruled out."""
    known = {name.lower() for name in scenario.rules.ruled_out_hosts}
    for arm in (scenario.baseline, *scenario.candidates):
        terms = scenario.endpoints[arm]
        if terms.price and same_weights(terms.model, weights):
            known |= {arm.lower(), (terms.provider or "").lower()}
    return {
        host: price
        for host, price in scenario.listed_hosts.get(weights, {}).items()
        if not known & {"*", host, host.removeprefix("huggingface_")}
    }
