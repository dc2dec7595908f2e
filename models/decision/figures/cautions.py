"""Warnings that say where the evidence is weak."""

import datetime
from collections.abc import Iterator, Mapping

from models.decision.figures.invoice import reconcile
from models.decision.figures.unmatched import unmatched_caution
from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.sweep_match import is_sweep_of
from models.decision.options.workload import Workload
from models.decision.results.engineering import FabricWorth
from models.decision.results.notes import Caution
from models.decision.verdict.cost_gaps import history_is_short
from models.decision.verdict.option_verdict import OptionVerdict
from models.economics.offers import offers_for
from models.economics.steady import WEEK_DAYS
from models.evidence.judge import JudgeAudit
from models.evidence.tolerances import LOW_ACCEPTANCE
from models.statistics.intervals import MIN_CLUSTERS
from models.wording import about, counted, dollars, listed, span

Found = Iterator[tuple[str, str]]

UNGRADED_SHARE = 0.05
DOMINANT_SHARE = 0.02
STALE_DAYS = 90
OLD_TRAFFIC_DAYS = 60


def cautions(
    workload: Workload,
    deployments: list[DeploymentCapacity],
    judges: Mapping[str, JudgeAudit | None],
    worths: tuple[FabricWorth, ...],
    option_verdicts: list[OptionVerdict],
) -> tuple[Caution, ...]:
    found = [
        *_of_ledger(workload),
        *unmatched_caution(workload.evidence.spend),
        *(each for arm in workload.scenario.candidates for each in _of_pairs(workload, arm, judges.get(arm))),
        *(
            each
            for arm in (workload.scenario.baseline, *workload.scenario.candidates)
            for each in _of_arm(workload, arm)
        ),
        *_of_sample(workload),
        *_of_demand(workload),
    ]
    of_capacities = (
        Caution(code=code, text=text, deployment=capacity.name)
        for capacity in deployments
        for code, text in _of_capacity(workload, capacity)
    )
    last = [*_of_prices(workload, deployments), *_of_layouts(workload, worths)]
    return tuple(
        {
            (each.code, each.text): each
            for each in (*_worded(found), *_of_gaps(option_verdicts), *of_capacities, *_worded(last))
        }.values()
    )


def _worded(found: list[tuple[str, str]]) -> Iterator[Caution]:
    return (Caution(code=code, text=text) for code, text in found)


def _of_ledger(workload: Workload) -> Found:
    evidence = workload.evidence
    if emulated := [name for name, arm in evidence.arms.items() if arm.emulated]:
        yield (
            "emulated",
            f"Answers and timings of {listed(emulated)} are emulated, and can justify nothing.",
        )
    by_count: dict[int, list[str]] = {}
    for name, arm in evidence.arms.items():
        by_count.setdefault(arm.estimated_usage, []).append(name)
    if estimated := [
        f"{counted(tasks, 'task')} of {listed(names)}" for tasks, names in by_count.items() if tasks
    ]:
        yield "estimated_usage", f"Token counts are estimated for {listed(estimated)}."
    yield from (("ledger", text) for text in evidence.warnings)
    if evidence.changed_settings:
        keys = ", ".join(evidence.changed_settings)
        yield (
            "config_changed",
            f"Pairs from before these settings changed are left out: {keys}.",
        )
    if (bill := reconcile(workload)) and not bill.agrees:
        yield "invoice", bill.sentence
    for period in workload.scenario.rules.excluded_periods:
        why = f": {period.reason}" if period.reason else ""
        yield (
            "excluded_period",
            f"{period.start:%Y-%m-%d %H:%M} to {period.end:%Y-%m-%d %H:%M} UTC is left out{why}.",
        )


def _of_pairs(workload: Workload, arm: str, judge: JudgeAudit | None) -> Found:
    pairs, terms = workload.comparison(arm), workload.scenario.endpoints[arm]
    clusters = pairs.sums.clusters
    if clusters < MIN_CLUSTERS:
        yield (
            "few_samples",
            f"{arm} has {counted(clusters, 'independent sample')}, and a verdict needs {MIN_CLUSTERS}.",
        )
    elif pairs.sums.largest > DOMINANT_SHARE * pairs.sums.tasks:
        yield "dominant_clusters", "One conversation holds much of the sample, which widens every interval."
    if judge and judge.state in ("unchecked", "inconclusive") and pairs.judged:
        more = f"about {about(judge.more_labels)} more pairs" if judge.more_labels else "more pairs"
        state = "has not been checked" if judge.state == "unchecked" else "is not yet confirmed"
        yield "unchecked_judge", f"The judge {state} on {arm}: label {more} with `breakeven label`."
    if terms.price is None and not any(
        workload.scenario.quality_source(name) == arm for name in workload.scenario.deployments
    ):
        yield "no_cost", f"{arm} has neither a price nor a deployment, so its cost is unknown."


def _of_arm(workload: Workload, name: str) -> Found:
    arm = workload.evidence.arms.get(name)
    if arm is None:
        return
    drawn = arm.tasks + arm.ungraded + arm.shed
    if arm.ungraded + arm.shed > UNGRADED_SHARE * drawn:
        yield (
            "ungraded",
            f"Of {drawn:,} paired tasks, {name} has {arm.ungraded:,} ungraded and {arm.shed:,} skipped.",
        )
    if arm.unpriced:
        taken = ", and is taken as the mean of the others" if arm.unpriced < arm.tasks else ""
        yield (
            "unknown_cost",
            f"The cost of {name} is unknown on {arm.unpriced:,} of {arm.tasks:,} tasks{taken}.",
        )


def _of_sample(workload: Workload) -> Found:
    sums, baseline = workload.fullest_comparison.sums, workload.scenario.baseline
    if sums.clusters >= MIN_CLUSTERS and (share := sums.baseline_in_time / sums.tasks) < LOW_ACCEPTANCE:
        yield (
            "low_acceptance",
            f"Only {share:.0%} of the answers of {baseline} are accepted in time, which flatters every "
            "other option. Check that the checks and the SLO ask for what you need.",
        )
    arm, margin = workload.evidence.arms.get(baseline), workload.scenario.rules.quality_margin
    if arm and arm.errors > margin * arm.tasks:
        yield (
            "baseline_errors",
            f"{baseline} failed on {arm.errors / arm.tasks:.1%} of paired tasks, more than the quality "
            "margin, which may hide a worse model. List any outage under `excluded_periods`.",
        )


def _of_demand(workload: Workload) -> Found:
    load, scenario = workload.load, workload.scenario
    if workload.requests_per_s is None:
        yield (
            "no_demand",
            "No demand is known: a replay is not demand. Only the break-even volume can be given.",
        )
    elif history_is_short(workload) or (load.shape_basis == "measured" and load.days_seen < WEEK_DAYS):
        yield (
            "short_demand",
            f"Less than a week of demand was seen ({span(load.days_seen * 24)}), so peaks may be missing.",
        )
    arrivals = workload.evidence.traffic.arrivals
    if arrivals and not workload.demand.requests_per_day and len(arrivals.starts_s):
        last = datetime.datetime.fromtimestamp(float(arrivals.starts_s.max()), datetime.UTC).date()
        if (scenario.today - last).days > OLD_TRAFFIC_DAYS:
            yield "old_demand", f"The bill is that of traffic which ended on {last}. Today's may differ."
    if workload.unmirrorable_share:
        yield (
            "unmirrorable",
            f"{workload.unmirrorable_share:.1%} of requests cannot leave the API, so they save nothing.",
        )
    if load.gap_hours:
        yield (
            "meter_gap",
            f"The meter was silent for {span(load.gap_hours)} that the other days show to be busy. That time "
            "is counted like those days. If there was really no traffic, the demand is lower.",
        )
    if workload.requests_per_s and workload.api_bill.source == "sample" and workload.tokens:
        yield (
            "replayed_traffic",
            "No traffic was metered, so the replayed requests stand for all of it: their lengths, their cost "
            "and their use of the cache. To count the real bill, run the router for a week, or give a usage "
            "export as `demand.file`.",
        )
    yield from workload.api_bill.notes
    yield from ((doubt.code, f"{doubt.text} {doubt.next_step}") for doubt in workload.api_bill.doubts)
    if (slo := workload.slo) and slo != scenario.slo and scenario.deployments:
        yield (
            "no_slo",
            f"No SLO is set, so fleets are sized for an assumed one: the first token within "
            f"{slo.ttft_ms:,g} ms, then {slo.tpot_ms:g} ms a token. Set `slo` to what you need.",
        )


def _of_gaps(option_verdicts: list[OptionVerdict]) -> Iterator[Caution]:
    """Give each gap's warning once for each deployment or host, from the cheapest option that has it."""
    given: dict[tuple[str, str], OptionVerdict] = {}
    for each in sorted(option_verdicts, key=lambda each: each.costed.expense):
        subject = each.costed.capacity.name if each.costed.capacity else each.costed.arm
        for gap in each.gaps:
            if gap.code and given.setdefault((gap.code, subject), each) is each:
                yield Caution(
                    code=gap.code, text=gap.text, deployment=subject if gap.topic == "weights" else None
                )


def _of_capacity(workload: Workload, capacity: DeploymentCapacity) -> Found:
    sweep = capacity.sweep
    if capacity.fault:
        yield "fault", capacity.fault
    if capacity.replica.preliminary:
        yield "preliminary", f"{capacity.name} runs on preliminary hardware, whose figures may change."
    elif capacity.basis == "modelled" and capacity.modelled and capacity.modelled.extrapolated:
        yield (
            "extrapolated",
            f"The capacity of {capacity.name} is extrapolated: {'; '.join(capacity.modelled.extrapolated)}.",
        )
    if sweep is None:
        return
    if not is_sweep_of(sweep, capacity.replica.deployment):
        why = "the deployment has changed since" if sweep.conclusive else "it was too short to find the limit"
        yield "sweep_unused", f"The sweep of {capacity.name} is not used: {why}."
    elif capacity.match and capacity.swept_at is None:
        why = "the model cannot carry it over to this SLO and these lengths"
        why = "one replica could not have served that much" if capacity.match.impossible else why
        yield "sweep_unused", f"The sweep of {capacity.name} is not used: {why}."
    elif sweep.lower_bound:
        yield (
            "sweep_lower_bound",
            f"The sweep of {capacity.name} did not reach its limit, so the fleet may be too large.",
        )


def _of_layouts(workload: Workload, worths: tuple[FabricWorth, ...]) -> Found:
    for worth in worths:
        layout, better = workload.scenario.deployments[worth.deployment].layout, worth.better.layout
        if better != layout:
            yield (
                "better_layout",
                f"The serving model predicts that {worth.deployment} would serve more at {better} than at "
                f"{layout}.",
            )


def _of_prices(workload: Workload, deployments: list[DeploymentCapacity]) -> Found:
    scenario = workload.scenario
    prices = {name: scenario.endpoints[name].price for name in (scenario.baseline, *scenario.candidates)}
    dated = {f"The price of {name}": price.date for name, price in prices.items() if price}
    dated |= {f"The quote {name}": quote.date for name, quote in scenario.costs.quotes.items()}
    for what, date in dated.items():
        if date and (scenario.today - date).days > STALE_DAYS:
            yield "stale_price", f"{what} dates from {date}. Check that it still holds."
    for capacity in deployments:
        offers, unpriced = offers_for(capacity.replica, scenario.catalogue, scenario.costs)
        yield from (("no_price", text) for text in unpriced)
        for costs in (offer.costs for offer in offers if offer.tenure == "reserved"):
            if costs.reserved_years > costs.term_years:
                yield (
                    "long_reservation",
                    f"A {costs.reserved_years:g}-year reservation outlasts the {costs.term_years:g}-year "
                    "term, so the rent still owed after the term is charged to its months.",
                )
    systems = {capacity.replica.deployment.system.lower() for capacity in deployments}
    for name, quote in scenario.costs.quotes.items():
        if workload.tokens and quote.system.lower() not in systems:
            yield (
                "quote_unused",
                f"The quote {name} is not ranked: no model that was tested here fits on {quote.system}.",
            )
    if not scenario.costs.people_usd_per_year or scenario.costs.rented_people_usd_per_year == 0:
        yield "no_people", "People's time is set to zero. Somebody has to run the fleet."
    if (commitment := scenario.costs.api_commitment) and commitment.until > scenario.today:
        owed = dollars(commitment.usd_per_month, 3)
        yield (
            "commitment",
            f"{owed} a month is owed to the API until {commitment.until}, even if the traffic moves.",
        )
