"""How much work each self-hosted candidate can be given: by its sweep, or else by the serving model."""

import math
from collections.abc import Mapping
from dataclasses import replace

from models.decision.options.capacities import DeploymentCapacity, size_deployments
from models.decision.options.sweep_match import mean_lengths
from models.decision.options.workload import Workload
from models.economics.demand import sizing_slo
from models.evidence.sweep import SweepResult
from models.serving.capacity.admission import Limits, work_of
from models.serving.capacity.burst_limits import HEADROOM, burst_limits
from models.serving.slo import Slo
from router.evidence.gather import gather_evidence
from router.evidence.scenario import scenario_of
from router.policies.evidence import AdmissionLimits
from router.rollup.calls import Calls
from router.settings.experiment import Experiment
from router.settings.settings import Settings

FEWEST_LENGTHS = 20
SAME_WITHIN = 1.05
"""Limits are simulated again once the capacity or the mean lengths have moved by this factor."""


def read_admission_limits(
    calls: Calls, settings: Settings, name: str, before: Mapping[str, AdmissionLimits]
) -> dict[str, AdmissionLimits]:
    """Find each self-hosted candidate's limits, from the capacity that the verdict plans with."""
    experiment = settings.experiments[name]
    undeclared = (each for each in experiment.serving if each not in experiment.max_in_flight)
    if not (wanted := [each for each in undeclared if not settings.endpoints[each].priced]):
        return {}
    scenario = replace(scenario_of(settings, name), sizes_at_saturation=True)
    evidence = gather_evidence(calls, settings, name, scenario.compared)
    sweeps = [each for each in evidence.sweeps if _speaks_for(each, settings)]
    # Another deployment matters only if its sweep corrects the serving model.
    needed = {settings.endpoints[each].deployment for each in wanted} | {s.deployment_name for s in sweeps}
    scenario = replace(scenario, deployments={k: v for k, v in scenario.deployments.items() if k in needed})
    by_deployment = {
        each.name: each
        for each in size_deployments(Workload(replace(evidence, sweeps=tuple(sweeps)), scenario))
    }
    capacities = {}
    for candidate in wanted:
        endpoint = settings.endpoints[candidate]
        if endpoint.deployment is None:
            capacities[candidate] = _swept(
                [each for each in sweeps if each.endpoint == candidate], experiment
            )
        elif len(evidence.traffic.lengths) < FEWEST_LENGTHS:
            capacities[candidate] = AdmissionLimits(
                None, f"the lengths of {FEWEST_LENGTHS} requests are needed first"
            )
        else:
            capacities[candidate] = _simulated(
                by_deployment[endpoint.deployment], experiment, before.get(candidate)
            )
    return capacities


def _speaks_for(sweep: SweepResult, settings: Settings) -> bool:
    """Whether a sweep applies to its endpoint. A sweep of the emulator says nothing of real hardware."""
    endpoint = settings.endpoints.get(sweep.endpoint)
    return not sweep.emulated or bool(endpoint and endpoint.emulate)


def _simulated(
    capacity: DeploymentCapacity, experiment: Experiment, before: AdmissionLimits | None
) -> AdmissionLimits:
    modelled, mix = capacity.modelled, capacity.mix
    if mix is None or modelled is None or capacity.rate is None or not capacity.rate.value:
        return AdmissionLimits(
            None, (modelled and modelled.reason) or f"it misses the SLO at any load, by {capacity.source}"
        )
    rate, slo = capacity.rate.value, experiment.slo or Slo()
    found_for = (rate, *mean_lengths(mix))
    if before and before.found_for and all(map(_near, before.found_for, found_for)):
        return before._replace(source=capacity.source, basis=capacity.basis)
    if not modelled.requests_per_s and capacity.sweep:
        return _swept([capacity.sweep], experiment)
    slo = slo.model_copy(update={"ttft_ms": min(slo.ttft_ms or math.inf, experiment.first_token_deadline_ms)})
    # What a sweep found above or below the model is taken to hold for the work in flight as well.
    speed = rate / modelled.requests_per_s
    limits = burst_limits(capacity.replica, mix, slo, modelled.requests_per_s)
    limits = replace(limits.times(speed), longest_prompt=limits.longest_prompt * min(1, speed))
    if speed > 1:
        limits = replace(
            limits,
            waiting_tokens=limits.waiting_tokens / speed,
            tokens=min(limits.tokens, capacity.replica.kv_tokens),
        )
    return AdmissionLimits(limits, capacity.source, capacity.basis, rate, found_for)


def _near(before: float, now: float) -> bool:
    return before / SAME_WITHIN <= now <= before * SAME_WITHIN


def _swept(sweeps: list[SweepResult], experiment: Experiment) -> AdmissionLimits:
    """Derive limits from a sweep alone: the requests that were in flight at capacity, by Little's law."""
    slos = experiment.slo or Slo(), sizing_slo(experiment.slo, experiment.demand)
    usable = [each for each in sweeps if each.conclusive and (each.slo or Slo()) in slos]
    if not usable:
        remedy = "Sweep it, or give it a deployment or max_in_flight"
        return AdmissionLimits(None, f"it has no conclusive sweep at this SLO. {remedy}")
    sweep = max(usable, key=lambda each: each.measured_at)
    timed = sorted(
        (point.requests_per_s, point.ttft_p50_ms, point.tpot_p50_ms or 0)
        for point in sweep.curve
        if point.ttft_p50_ms and point.requests_per_s <= sweep.high_requests_per_s
    )
    if not sweep.requests_per_s or not timed:
        return AdmissionLimits(None, "it missed the SLO at every rate of its sweep")
    (_, quickest_ms, _), (_, ttft_ms, tpot_ms) = timed[0], timed[-1]
    requests = max(1, sweep.requests_per_s * (ttft_ms + tpot_ms * sweep.output_tokens) / 1e3)
    prompt_tokens_per_s = sweep.input_tokens / quickest_ms * 1e3
    readable = prompt_tokens_per_s * HEADROOM * experiment.first_token_deadline_ms / 1e3
    limits = Limits(
        requests=math.ceil(requests),
        tokens=requests * (sweep.input_tokens + sweep.output_tokens),
        waiting_tokens=readable / 2,
        work_per_s=sweep.requests_per_s * work_of(sweep.input_tokens, sweep.output_tokens),
        prompt_tokens_per_s=prompt_tokens_per_s,
        output_tokens=sweep.output_tokens,
    )
    return AdmissionLimits(
        limits, "its sweep", "emulated" if sweep.emulated else "measured", sweep.requests_per_s
    )
