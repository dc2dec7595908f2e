"""Turn each experiment's evidence into workloads, with the places where the evidence lets each go."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from models.decision.figures.cautions import cautions
from models.decision.options.capacities import size_deployments
from models.decision.options.costed import Corner, CostedOption, list_costed_options
from models.decision.options.quoted import with_quoted_deployments
from models.decision.options.shared_bill import billed_once
from models.decision.options.workload import Workload
from models.decision.results.notes import Caution
from models.decision.results.options import Reason
from models.decision.verdict.company import Judges, judges_of
from models.decision.verdict.conditions import unsteady_step
from models.decision.verdict.cost_gaps import doubt_step
from models.decision.verdict.host_gaps import untried_hosts
from models.decision.verdict.option_verdict import OptionVerdict, rule_on
from models.decision.verdict.support import Support, open_points, support_of, was_tried
from models.decision.verdict.tags import for_tag
from models.economics.case import CostedDemand, HostedCase
from models.evidence.experiment import Evidence
from models.evidence.scenario import Scenario
from models.portfolio.results import CandidateTrial
from models.portfolio.workloads import Destination, FleetChoice, PortfolioWorkload, WorkloadPlacement

_NEARLY_ALL = 0.9
_NO_CANDIDATE = Reason(
    topic="setup",
    status="unsure",
    text="No candidate with a price or a deployment has been tried on it.",
    next_step="Add a candidate to the experiment, and a [deployments.NAME] table for it.",
)


class MeteredExperiment(NamedTuple):
    evidence: Evidence
    scenario: Scenario
    provider: str
    commitment: str | None = None
    """The key of its provider's commitment."""


def workloads_of(experiments: Sequence[MeteredExperiment]) -> dict[str, PortfolioWorkload]:
    """Each experiment gets an equal part of its `alpha`, so that all their intervals hold together."""
    tested = max(1, sum(bool(each.scenario.compared) for each in experiments))
    found: dict[str, PortfolioWorkload] = {}
    scenarios = billed_once([Workload(each.evidence, each.scenario) for each in experiments])
    for each, scenario in zip(experiments, scenarios, strict=True):
        rules = scenario.rules.model_copy(update={"alpha": scenario.rules.alpha / tested})
        found |= _of_experiment(
            each, with_quoted_deployments(Workload(each.evidence, replace(scenario, rules=rules)))
        )
    return found


def _of_experiment(experiment: MeteredExperiment, workload: Workload) -> dict[str, PortfolioWorkload]:
    """Take the experiment whole, unless its quality holds for only some of its tags."""
    scenario, judges = workload.scenario, judges_of(workload)
    options = list(list_costed_options(workload, size_deployments(workload)))
    blank = PortfolioWorkload(
        experiment=scenario.experiment,
        provider=experiment.provider,
        api_model=scenario.endpoints[scenario.baseline].model,
        bill=workload.whole_bill,
        volumes=workload.load.volumes,
        bill_note=dict(workload.api_bill.notes).get("invoice"),
        narrowing_step=next(map(doubt_step, workload.api_bill.doubts), unsteady_step(workload)),
        commitment=experiment.commitment,
        required_saving=scenario.rules.required_saving,
        api_excluded=scenario.rules.api_excluded,
    )
    if blank.bill is None or not _differs_by_tag(workload):
        return {scenario.experiment: _with_destinations(blank, options, judges)}
    parts, left = {}, blank.bill.usd_per_s
    for tag in workload.tags:
        views = [view for each in options if (view := for_tag(each, tag))]
        usd_per_s = min(left, max((each.case.workload.usd_per_s for each in views if each.case), default=0))
        if usd_per_s:
            part = replace(blank, tag=tag, bill=_part(blank.bill, usd_per_s))
            parts[f"{scenario.experiment}/{tag}"] = _with_destinations(part, views, judges)
            left -= usd_per_s
    if left > 1e-6 * blank.bill.usd_per_s:
        rest = Reason(
            topic="setup", status="unsure", text="These requests have no tag with a sample of its own."
        )
        parts[f"{scenario.experiment}/(other)"] = replace(blank, bill=_part(blank.bill, left), obstacle=rest)
    return parts


def _differs_by_tag(workload: Workload) -> bool:
    margin, holds_for_some = workload.scenario.rules.quality_margin, False
    for candidate in workload.evidence.candidates.values():
        by_tag = {pairs.quality(margin, workload.tag_alpha) for pairs in candidate.by_tag.values()}
        whole = candidate.overall.quality(margin, workload.alpha)
        if whole == "pass" and "fail" not in by_tag:
            return False
        holds_for_some |= "pass" in by_tag or ("fail" in by_tag and len(by_tag) > 1)
    return holds_for_some


def _part(bill: CostedDemand, usd_per_s: float) -> CostedDemand:
    return replace(bill, requests_per_s=bill.requests_per_s * usd_per_s / bill.usd_per_s)


def _with_destinations(
    blank: PortfolioWorkload, options: list[CostedOption], judges: Judges
) -> PortfolioWorkload:
    # Apart from its cost, an option's evidence is the same on every offer. One that commits has every gap.
    by_server: dict[str, list[CostedOption]] = {}
    for each in sorted(options, key=lambda each: (each.kind == "on_demand", each.overflow)):
        by_server.setdefault(each.capacity.name if each.capacity else each.arm, []).append(each)
    verdicts = {server: rule_on(alike[0], judges.get(alike[0].arm)) for server, alike in by_server.items()}
    destinations: dict[WorkloadPlacement, Destination] = {}
    for server, verdict in verdicts.items():
        costed = verdict.costed
        if costed.costing and costed.workload.requests_per_s and (costed.ratio or blank.api_excluded):
            destinations |= dict(_destinations(server, verdict, by_server[server]))
            destinations = dict(_listed_hosts(verdict)) | destinations
    standing = {server: support_of(each, each.costed.kind) for server, each in verdicts.items()}
    best = max(
        verdicts, key=lambda server: (standing[server], -verdicts[server].costed.expense), default=None
    )
    obstacle = None
    if not any(each.support >= Support.LIKELY for each in destinations.values()):
        points = open_points(verdicts[best], verdicts[best].costed.kind) if best else ()
        obstacle = next(iter(points), _NO_CANDIDATE)
    can_own = any(at.fleet and at.fleet.tenure == "owned" for at in destinations)
    provisional = any(
        (each.costed.pairs.scope.left_behind and each.costed.pairs.scope.usd_share < _NEARLY_ALL)
        or any("cost" in gap.withholds for gap in each.gaps)
        for each in verdicts.values()
    )
    refuted = bool(standing) and max(standing.values()) == Support.REFUTED
    tried = [case for each in verdicts.values() if was_tried(each.costed) and (case := each.costed.case)]
    tested_usd_per_s = max((case.workload.usd_per_s for case in tried), default=0)
    return replace(
        blank,
        destinations=destinations,
        obstacle=obstacle,
        cautions=_cautions(list(verdicts.values()), judges),
        candidates=tuple(
            {each.arm: _trial(each) for one in verdicts.values() if (each := one.costed).pairs.tasks}.values()
        ),
        unsettled=not refuted and (provisional or not can_own),
        tested_share=min(1, tested_usd_per_s / blank.bill.usd_per_s) if blank.bill else float(bool(tried)),
    )


def _cautions(verdicts: list[OptionVerdict], judges: Judges) -> tuple[Caution, ...]:
    deployments = [each.costed.capacity for each in verdicts if each.costed.capacity]
    return cautions(verdicts[0].costed.workload, deployments, judges, (), verdicts) if verdicts else ()


def _trial(costed: CostedOption) -> CandidateTrial:
    scenario, pairs = costed.workload.scenario, costed.pairs
    return CandidateTrial(
        endpoint=costed.arm,
        model=scenario.weights_of(costed.arm),
        samples=pairs.sums.clusters,
        difference=pairs.difference(costed.alpha),
        quality=pairs.quality(scenario.rules.quality_margin, costed.alpha),
    )


def _destinations(
    server: str, verdict: OptionVerdict, options: list[CostedOption]
) -> Iterator[tuple[WorkloadPlacement, Destination]]:
    costed, scenario = verdict.costed, verdict.costed.workload.scenario
    lowest, highest = costed.sampling.ratio if costed.ratio else (1, 1)
    doubt = 1 / highest, 1 / max(lowest, 1e-3)
    standing = {
        kind: (support_of(verdict, kind), open_points(verdict, kind)) for kind in {o.kind for o in options}
    }
    for option in options:
        support, gaps = standing[option.kind]
        if support == Support.REFUTED:
            continue
        offer, capacity = option.offer, option.capacity
        if offer is None and verdict.status("cost") != "pass":
            support, gaps = (
                min(support, Support.LIKELY),
                tuple(r for r in verdict.reasons if r.status != "pass"),
            )
        fleet = FleetChoice(offer.system, offer.tenure, offer.quote or "", option.overflow) if offer else None
        model = capacity.replica.deployment.model if capacity else scenario.endpoints[option.arm].model
        yield (
            WorkloadPlacement(server, fleet),
            Destination(model=model, support=support, case_at=option.case_at, doubt=doubt, gaps=gaps),
        )


def _listed_hosts(verdict: OptionVerdict) -> Iterator[tuple[WorkloadPlacement, Destination]]:
    """Yield the cheapest host that nobody has tried or ruled out. It is a rival, but never a destination."""
    costed = verdict.costed
    hosts: Mapping[str, float] = untried_hosts(costed)
    if not (hosts and costed.capacity and support_of(verdict, costed.kind) >= Support.LIKELY):
        return
    host, names = next(iter(hosts)), ", ".join(f'"{each}"' for each in hosts)
    gap = Reason(
        topic="hosted",
        status="unsure",
        text=f"The host {host} lists this model, and has not been tried.",
        next_step=f"Try {host} as a candidate, or set `ruled_out_hosts = [{names}]` in each experiment that "
        "would not use a host.",
    )
    case_at = partial(_at_list_price, costed, hosts[host])
    model = costed.capacity.replica.deployment.model
    yield (
        WorkloadPlacement(host),
        Destination(model=model, support=Support.POSSIBLE, case_at=case_at, gaps=(gap,)),
    )


def _at_list_price(costed: CostedOption, usd_per_task: float, corner: Corner) -> HostedCase:
    demand = costed.case_at(corner).workload
    return HostedCase(workload=demand, usd_per_task=usd_per_task, costs=costed.workload.scenario.costs)
