"""The three conditions of a verdict: quality, cost and the SLO."""

import math
from dataclasses import replace

from models.decision.options.costed import Corner, CostedOption
from models.decision.options.workload import Workload
from models.decision.results.options import Reason, Topic, failed_reason, open_reason
from models.decision.results.steps import NextStep, running
from models.decision.verdict.bills import leaves_requests_behind
from models.decision.verdict.more_pairs import missing_grades_step, more_pairs
from models.statistics.intervals import (
    MIN_CLUSTERS,
    anytime_z,
    counted_share,
    samples_to_settle,
    share_interval,
)
from models.statistics.quality import Status, clusters_to_settle, quality_so_far
from models.wording import about, counted, points, times

CHECKS_STEP = "Check that the SLO and the checks ask for what you need."
DEMAND_STEP = running("serve", "Let the router see a week of traffic, or declare `demand.requests_per_day`.")
STRONGER_STEP = running("read_rejected", "Try a stronger model or precision.")
UNSTEADY_VOLUME = 1.5
"""Traffic is unsteady if the top of its volume's range is this many times the low end."""
WORTH_WAITING = 5
"""If missing grades make the sample that is needed this many times larger, the step is to get them."""


def sweep_step(costed: CostedOption) -> NextStep:
    """Say how to measure the capacity of the option's deployment."""
    capacity, endpoints = costed.capacity, costed.workload.scenario.endpoints
    assert capacity is not None
    endpoint = next((name for name, each in endpoints.items() if each.deployment == capacity.name), None)
    if endpoint is None:
        return NextStep(
            f"Before committing, run {capacity.name} on a rented trial node, give it an endpoint with "
            f'`deployment = "{capacity.name}"`, and load-test that with `breakeven sweep`.'
        )
    command = f"`breakeven sweep {endpoint} --experiment {costed.workload.scenario.experiment}`"
    if capacity.match and capacity.match.impossible:
        text = (
            f"Check that {endpoint} is one replica with no load balancer in front of it, and that "
            f"[deployments.{capacity.name}] describes it, then run {command} again."
        )
    elif capacity.match and not capacity.match.sweep.emulated:
        text = f"Run {command} again with no other flags, so that it sends your traffic at your SLO."
    else:
        text = f"Before committing, load-test one replica on a rented trial node: {command}."
    return running("sweep", text, endpoint)


def unsteady_step(workload: Workload) -> NextStep | None:
    """Say how to narrow a range of volume that the traffic's own swings have made wide."""
    low, _, high = workload.load.volumes
    if workload.load.spread_basis != "measured" or high / low < UNSTEADY_VOLUME:
        return None
    return NextStep(
        f"Wait for more traffic: it is unsteady, and may settle at {low:.0%} to {high:.0%} of its mean. "
        "If it has changed for good, run `breakeven report --since DAY` with the day of the change."
    )


def allowed(costed: CostedOption) -> Reason | None:
    """Refuse a host that the user will not use, so that it is neither a rival nor a place to move to."""
    if costed.capacity or not costed.workload.scenario.rules_out(costed.arm):
        return None
    text, step = (
        f"The config rules out {costed.arm}.",
        "Take it out of `ruled_out_hosts` if you would use it.",
    )
    return Reason(topic="hosted", status="fail", text=text, next_step=step)


def samples(costed: CostedOption) -> Reason | None:
    """Hold the verdict until the sample is large enough."""
    clusters = costed.pairs.sums.clusters
    if clusters >= MIN_CLUSTERS:
        return None
    have = f"There {'is' if clusters == 1 else 'are'} {counted(clusters, 'independent sample')} so far"
    text = f"{have}, and a verdict needs {MIN_CLUSTERS}."
    return more_pairs(costed, "samples", text, MIN_CLUSTERS)


def quality(costed: CostedOption) -> Reason | None:
    """Test whether the candidate's acceptance is within the margin of the API's."""
    pairs, margin = costed.pairs, costed.workload.scenario.rules.quality_margin
    if (difference := pairs.difference(costed.alpha)) is None:
        return None
    own, api = (pairs.sums.mean(column) or 0 for column in ("candidate_accepted", "baseline_accepted"))
    found = f"{own:.1%} of {costed.arm}'s answers are accepted against {api:.1%} of the API's"
    found += f", or {points(difference)}"
    allowed = f"the margin of {margin * 100:g} points"
    status = quality_so_far(pairs.sums, margin, costed.alpha)
    if status == "pass":
        return Reason(topic="quality", status=status, text=f"Quality holds: {found}, within {allowed}.")
    if status == "fail":
        return failed_reason("quality", f"Quality is lower: {found}, beyond {allowed}.", STRONGER_STEP)
    if not pairs.sums.candidate_accepted and difference.low > -margin:
        text = f"No answer of {costed.arm} was accepted, so nothing shows that its quality holds."
        return Reason(topic="quality", status="unsure", text=text, next_step=CHECKS_STEP)
    text = f"Quality is not settled: {found}, which may or may not be within {allowed}."
    needed, if_all_graded = (
        clusters_to_settle(sums, margin, costed.alpha)
        for sums in (pairs.sums, replace(pairs.sums, bounds=None))
    )
    if if_all_graded and (needed is None or needed > WORTH_WAITING * if_all_graded):
        missing = pairs.ungraded + pairs.shed
        unknown = f"{counted(missing, 'pair')} without a grade" if missing else "the API's own failures"
        text += f" That range allows for {unknown}."
        topic: Topic = "shed" if pairs.shed > pairs.ungraded else "quality"
        return open_reason(topic, text, missing_grades_step(costed))
    return more_pairs(costed, "quality", text, needed)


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
    found += " on the requests that would move" if leaves_requests_behind(costed) else ""
    found += f", against a required {limit:g}" if limit < 1 else ""
    if ratio.high < limit:
        return Reason(topic="cost", status="pass", text=f"It is cheaper: {found}.")
    if ratio.low > limit:
        step = "Stay on the API, and look again when volume or prices change."
        return Reason(topic="cost", status="fail", text=f"It costs too much: {found}.", next_step=step)
    return _cost_in_doubt(costed, f"Cost is not settled: {found}.", limit)


def slo(costed: CostedOption) -> Reason | None:
    """Test whether the option answers within the latency limits."""
    workload, capacity = costed.workload, costed.capacity
    stated = workload.scenario.slo if workload.scenario.slo and workload.scenario.slo.has_limits else None
    if capacity is None:
        return _rate_limited(costed) or (_sampled_slo(costed, stated.attainment) if stated else None)
    if capacity.rate and not capacity.rate.value:
        why = capacity.modelled.reason if capacity.modelled and capacity.basis == "modelled" else None
        text = f"No size of {capacity.name} meets the SLO: {why or f'no load did, by {capacity.source}'}."
        if workload.slo != workload.scenario.slo:
            text = f"No SLO is set, and {capacity.name} would miss the assumed one at any load."
            step = "Set `slo` to the latency that you need, or `demand.deadline_hours` for batch work."
            return Reason(topic="slo", status="unsure", text=text, next_step=step)
        step = "Try a faster fabric, a wider TP or a looser SLO: see `breakeven fabric compare`."
        return failed_reason("slo", text, running("fabric_compare", step))
    timely = costed.pairs.sums.mean("candidate_timely", per="candidate_accepted")
    if stated and timely is not None and timely < stated.attainment:
        return _sampled_slo(costed, stated.attainment)
    if workload.slo is None or not workload.slo.has_limits or capacity.rate is None:
        return None
    if not capacity.rate.low:
        text = f"The SLO may be out of reach: the range of {capacity.name}'s capacity includes zero."
        return open_reason("slo", text, sweep_step(costed))
    rate, which = about(capacity.rate.value), "SLO" if stated else "assumed SLO"
    text = f"The {which} holds up to {rate} requests a second on each replica ({capacity.basis})."
    if costed.overflow and (api := api_in_time(costed)) < workload.slo.attainment:
        text += f" What overflows is in time only as often as the API is: {api:.1%}."
    return Reason(topic="slo", status="pass", text=text)


def _no_ratio(costed: CostedOption) -> Reason:
    workload, sums = costed.workload, costed.pairs.sums
    baseline = workload.scenario.baseline
    if not costed.api_priced:
        text = f"The cost of {baseline} is unknown."
        step = NextStep(
            f"Give `endpoints.{baseline}` a `price` or a `provider`, and check that it reports usage."
        )
    elif costed.case is None:
        text = f"The {'lengths' if costed.capacity else 'costs'} of {costed.arm}'s answers are unknown."
        step = running("check", f"Check that {costed.arm} answers and reports usage: run `breakeven check`.")
    elif costed.costing is None:
        text, step = "No demand is known, so no fleet can be sized.", DEMAND_STEP
    elif not sums.baseline_in_time:
        in_time = " in time" if sums.baseline_accepted else ""
        text = f"No answer of {baseline} was accepted{in_time}, so it has no unit cost."
        step = NextStep(CHECKS_STEP)
    else:
        text = (
            "The API costs nothing." if not sums.baseline_usd else "None of its answers was accepted in time."
        )
        return failed_reason("cost", text, NextStep("Stay on the API."))
    return open_reason("cost", text, step)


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
            step = sweep_step(costed)
        elif costed.workload.load.spread_basis != "measured" and by_demand >= by_capacity:
            step = running(
                "serve",
                "Pin the volume down: let the router see a week of traffic, or narrow `demand.spread`.",
            )
        elif by_demand >= by_capacity and (unsteady := unsteady_step(costed.workload)):
            step = unsteady
        else:
            step = NextStep(
                "Ask a vendor for a better price: at this one, it is too close to break-even to call."
            )
        return open_reason("cost", text, step)
    # The sampling error shrinks about as a normal interval's does.
    end = costed.sampling.ratio[1 if max(ratios) < limit else 0]
    error = abs(math.log(end)) * math.sqrt(sums.clusters) / anytime_z(sums.clusters, costed.alpha)
    distance = min(abs(math.log(ratio / limit)) for ratio in ratios)
    needed = samples_to_settle(lambda n: anytime_z(n, costed.alpha) * error / n**0.5, sums.clusters, distance)
    graded = replace(costed, pairs=replace(costed.pairs, sums=replace(sums, bounds=None)))
    if sums.bounds and graded.ratio and graded.ratio.high < limit:
        return open_reason("cost", text, missing_grades_step(costed))
    return more_pairs(costed, "cost", text, needed)


def api_in_time(costed: CostedOption) -> float:
    share = costed.pairs.sums.mean("baseline_in_time", per="baseline_accepted")
    return 1 if share is None else share


def _sampled_slo(costed: CostedOption, attainment: float) -> Reason | None:
    """Test the paired answers' own timing: all of a host's, and for a fleet the time spent reasoning."""
    column = "candidate_timely" if costed.capacity else "candidate_in_time"
    in_time = share_interval(costed.pairs.sums, column, costed.alpha, per="candidate_accepted")
    if in_time is None:
        return None
    status: Status = (
        "pass" if in_time.low >= attainment else "fail" if in_time.high < attainment else "unsure"
    )
    lead = {"pass": "holds", "fail": "is missed", "unsure": "is not settled"}[status]
    cause = "reasons for so long that it " if costed.capacity else ""
    text = f"The SLO {lead}: {costed.arm} {cause}is in time on {in_time.value:.1%}, against {attainment:.1%}."
    if status == "pass":
        return Reason(topic="slo", status=status, text=text)
    if status == "unsure":
        return open_reason("slo", text, running("serve", "Collect more samples, or loosen the SLO."))
    if (api := api_in_time(costed)) <= in_time.high:
        # It is no later than what is put up with today, so the SLO cannot be a reason to refuse it.
        step = NextStep("Loosen the SLO to what you accept from the API today.")
        return open_reason("slo", f"{text} The API misses it too, at {api:.1%}.", step)
    remedy = "Have the model reason less" if costed.capacity else "Try another host"
    return failed_reason("slo", text, NextStep(f"{remedy}, or loosen the SLO."))


def _rate_limited(costed: CostedOption) -> Reason | None:
    """Hold a host's rate limit against its service. It may turn away as many tasks as the margin allows."""
    pairs, margin = costed.pairs, costed.workload.scenario.rules.quality_margin
    turned_away = counted_share(pairs.throttled, pairs.throttled + pairs.tasks, costed.alpha)
    if turned_away is None or turned_away.value <= margin:
        return None
    return Reason(
        topic="slo",
        status="fail" if turned_away.low > margin else "unsure",
        text=f"The host {costed.arm} turned away {turned_away.value:.1%} of requests for its rate limit.",
        next_step=f"Ask {costed.arm} for a higher rate limit, and try it again.",
    )
