"""The three conditions of a verdict: quality, cost and the SLO."""

import math
from dataclasses import replace

from models.decision.options.costed import Corner, CostedOption
from models.decision.results.options import Reason, Topic
from models.statistics.intervals import (
    MIN_CLUSTERS,
    acceptance_difference,
    anytime_z,
    samples_to_settle,
    share_interval,
    share_variance,
)
from models.statistics.quality import Status, quality_so_far
from models.wording import about, counted, points, span, times

SWEEP_STEP = "Confirm with a 4-hour rented trial and `breakeven sweep` before committing."
CHECKS_STEP = "Check that the SLO and the checks ask for what you need."
DEMAND_STEP = "Let the router see a week of traffic, or declare `demand.requests_per_day`."


def more_samples(costed: CostedOption, topic: Topic, text: str, needed: int | None) -> Reason:
    """Say that a topic is open, and how many more samples would settle it if `needed` do in all."""
    if needed is None:
        step = "Decide on other grounds, or change the margin: no likely sample would settle it."
        return Reason(topic=topic, status="unsure", text=text, next_step=step)
    more = max(1, max(needed, MIN_CLUSTERS) - costed.pairs.sums.clusters)
    pace = (costed.workload.evidence.paired_clusters_per_hour or 0) * costed.traffic_share
    wait = f", about {span(more / pace)} at this pace" if pace else ""
    amount = counted(more, "more paired sample") if more < 100 else f"{about(more)} more paired samples"
    step = f"Collect {'at least' if topic == 'samples' else 'about'} {amount}{wait}."
    return Reason(topic=topic, status="unsure", text=text, next_step=step, more_clusters=more)


def samples(costed: CostedOption) -> Reason | None:
    """Hold the verdict until the sample is large enough."""
    clusters = costed.pairs.sums.clusters
    if clusters >= MIN_CLUSTERS:
        return None
    text = f"Only {counted(clusters, 'independent sample')} so far, and a verdict needs {MIN_CLUSTERS}."
    return more_samples(costed, "samples", text, MIN_CLUSTERS)


def quality(costed: CostedOption) -> Reason | None:
    """Test whether the candidate's acceptance is within the margin of the API's."""
    sums, margin = costed.pairs.sums, costed.workload.scenario.rules.quality_margin
    difference = acceptance_difference(sums, costed.alpha)
    if difference is None:
        return None
    found = f"acceptance of {costed.arm} against the API is {points(difference)}"
    allowed = f"the margin of {margin * 100:g} points"
    status = quality_so_far(sums, margin, costed.alpha)
    if status == "unsure" and difference.low > -margin:
        text = f"No answer of {costed.arm} was accepted, so nothing shows that its quality holds."
        return Reason(topic="quality", status="unsure", text=text, next_step=CHECKS_STEP)
    if status == "pass":
        return Reason(topic="quality", status=status, text=f"Quality holds: {found}, within {allowed}.")
    if status == "fail":
        step = "Try a stronger model or precision, or move only the workloads whose quality holds."
        text = f"Quality is lower: {found}, beyond {allowed}."
        return Reason(topic="quality", status=status, text=text, next_step=step)
    spread = (
        share_variance(sums, {"candidate_accepted": 1, "baseline_accepted": -1})[1] - 2 / sums.clusters**2
    ) * sums.clusters
    needed = samples_to_settle(
        lambda n: anytime_z(n, costed.alpha) * math.sqrt(max(0, spread) / n + 2 / n**2),
        sums.clusters,
        abs(difference.value + margin),
    )
    return more_samples(costed, "quality", f"Quality is not settled: {found}, across {allowed}.", needed)


def cost(costed: CostedOption) -> Reason | None:
    """Test whether an accepted output costs less than on the API, by the required saving."""
    workload, sums, ratio = costed.workload, costed.pairs.sums, costed.ratio
    if sums.clusters < 2 or (costed.capacity and costed.capacity.rate and not costed.capacity.rate.value):
        return None
    if workload.scenario.rules.api_excluded and costed.cost_per_accepted:
        return None
    if ratio is None:
        return _no_ratio(costed)
    limit = 1 - workload.scenario.rules.required_saving
    found = f"cost per accepted output is {times(ratio)}"
    found += f", against a required {limit:g}" if limit < 1 else ""
    if ratio.high < limit:
        return Reason(topic="cost", status="pass", text=f"It is cheaper: {found}.")
    if ratio.low > limit:
        step = "Stay on the API, and look again when volume or prices change."
        return Reason(topic="cost", status="fail", text=f"It costs too much: {found}.", next_step=step)
    return _cost_in_doubt(costed, f"Cost is not settled: {found}.", limit)


def slo(costed: CostedOption) -> Reason | None:
    """Test whether the option answers within the latency limits."""
    wanted, capacity = costed.workload.scenario.slo, costed.capacity
    if capacity and capacity.rate and not capacity.rate.value:
        why = capacity.modelled.reason if capacity.modelled and capacity.basis == "modelled" else None
        text = f"No size of {capacity.name} meets the SLO: {why or f'no load did, by {capacity.source}'}."
        step = "Try a faster fabric, a wider TP or a looser SLO: see `breakeven fabric compare`."
        return Reason(topic="slo", status="fail", text=text, next_step=step)
    if wanted is None or not wanted.has_limits:
        return None
    if capacity is None:
        return _hosted_slo(costed, wanted.attainment)
    if capacity.rate is None:
        return None
    if not capacity.rate.low:
        text = f"The SLO may be out of reach: the range of {capacity.name}'s capacity includes zero."
        return Reason(topic="slo", status="unsure", text=text, next_step=SWEEP_STEP)
    rate = about(capacity.rate.value)
    text = f"The SLO holds up to {rate} requests a second on each replica ({capacity.basis})."
    if costed.overflow and (api := _api_in_time(costed)) < wanted.attainment:
        text += f" What overflows is in time only as often as the API is: {api:.1%}."
    return Reason(topic="slo", status="pass", text=text)


def shed(costed: CostedOption) -> Reason | None:
    """Test whether a pass still holds if shed tasks count as rejections, since they are not random."""
    if costed.pairs.with_shed is None:
        return None
    harsher = replace(costed, pairs=replace(costed.pairs, sums=costed.pairs.with_shed))
    for condition in (quality, cost):
        before, after = condition(costed), condition(harsher)
        if before and after and before.status == "pass" and after.status != "pass":
            return Reason(
                topic="shed",
                status="unsure",
                text=f"The case on {before.topic} does not survive counting shed tasks as rejections.",
                next_step=f"Keep {costed.arm} up, or list its outage under `excluded_periods`.",
            )
    return None


def _no_ratio(costed: CostedOption) -> Reason:
    workload, sums = costed.workload, costed.pairs.sums
    baseline, status = workload.scenario.baseline, "unsure"
    if not costed.api_priced:
        text = f"The cost of {baseline} is unknown."
        step = f"Give `endpoints.{baseline}` a `price` or a `provider`, and check that it reports usage."
    elif costed.case is None:
        text = f"The {'lengths' if costed.capacity else 'costs'} of {costed.arm}'s answers are unknown."
        step = f"Check that {costed.arm} answers and reports usage: run `breakeven check`."
    elif costed.costing is None:
        text, step = "No demand is known, so no fleet can be sized.", DEMAND_STEP
    elif not sums.baseline_in_time:
        in_time = " in time" if sums.baseline_accepted else ""
        text = f"No answer of {baseline} was accepted{in_time}, so it has no unit cost."
        step = CHECKS_STEP
    else:
        text = (
            "The API costs nothing." if not sums.baseline_usd else "None of its answers was accepted in time."
        )
        status, step = "fail", "Stay on the API."
    return Reason.model_validate({"topic": "cost", "status": status, "text": text, "next_step": step})


def _cost_in_doubt(costed: CostedOption, text: str, limit: float) -> Reason:
    """Say which range must narrow to settle the cost, or how many samples would settle it."""
    sums, ratios = costed.pairs.sums, [each.ratio for each in costed.corners.values()]
    if min(ratios) < limit < max(ratios):
        by_demand, by_capacity = (
            abs(math.log(costed.at(high).ratio / costed.at(low).ratio))
            for low, high in (
                (Corner(demand=-1), Corner(demand=1)),
                (Corner(capacity=-1), Corner(capacity=1)),
            )
        )
        if costed.capacity and costed.capacity.basis != "measured" and by_capacity >= by_demand / 2:
            step = SWEEP_STEP
        elif costed.workload.load.spread_basis != "measured" and by_demand >= by_capacity:
            step = "Pin the volume down: let the router see a week of traffic, or narrow `demand.spread`."
        else:
            step = "Ask a vendor for a better price: at this one, it is too close to break-even to call."
        return Reason(topic="cost", status="unsure", text=text, next_step=step)
    error = sums.standard_error(costed.ratio_residual) * math.sqrt(sums.clusters)
    distance = min(abs(math.log(ratio / limit)) for ratio in ratios)
    needed = samples_to_settle(lambda n: anytime_z(n, costed.alpha) * error / n**0.5, sums.clusters, distance)
    return more_samples(costed, "cost", text, needed)


def _api_in_time(costed: CostedOption) -> float:
    share = costed.pairs.sums.mean("baseline_in_time", per="baseline_accepted")
    return 1 if share is None else share


def _hosted_slo(costed: CostedOption, attainment: float) -> Reason | None:
    in_time = share_interval(costed.pairs.sums, "candidate_in_time", costed.alpha, per="candidate_accepted")
    if in_time is None:
        return None
    status: Status = (
        "pass" if in_time.value >= attainment else "fail" if in_time.high < attainment else "unsure"
    )
    lead = {"pass": "holds", "fail": "is missed", "unsure": "may be missed"}[status]
    text = f"The SLO {lead}: {costed.arm} is in time on {in_time.value:.1%}, against {attainment:.1%}."
    step = None if status == "pass" else "Keep sampling, try another host, or loosen the SLO."
    if status == "fail" and (api := _api_in_time(costed)) <= in_time.high:
        # It is no later than what is put up with today, so it stays a rival to owning.
        status, step = "unsure", "Loosen the SLO to what you accept from the API today, or try another host."
        text += f" The API misses it too, at {api:.1%}."
    return Reason(topic="slo", status=status, text=text, next_step=step)
