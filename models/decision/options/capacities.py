"""Find each deployment's capacity from its sweep, or else from the serving model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from models.decision.options.faults import fault_of
from models.decision.options.sweep_match import SweepMatch, is_sweep_of, mean_lengths
from models.decision.options.workload import Workload
from models.economics.arrivals import Tokens
from models.economics.case import Supply, supply_of
from models.economics.prices.price import unix_time
from models.evidence.experiment import Length
from models.evidence.sweep import SweepResult
from models.evidence.tolerances import CACHED_SHARE_WITHIN
from models.interval import Interval
from models.provenance import Basis
from models.serving.capacity.estimate import estimate_rate
from models.serving.capacity.search import Capacity
from models.serving.capacity.uncertainty import spread
from models.serving.engine.measured_replica import resolve_found
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.wording import about

# Lengths are scaled in steps, so that each new row in the ledger does not rerun the simulation.
SCALE_STEP = 1.02


@dataclass(frozen=True, kw_only=True)
class DeploymentCapacity:
    """What one replica of a deployment can serve, and how that is known."""

    name: str
    arm: str
    replica: Replica
    mix: RequestLengths | None = None
    modelled: Capacity | None = None
    sweep: SweepResult | None = None
    match: SweepMatch | None = None
    """How the sweep compares with the job, if it is a finished sweep of this deployment."""
    rate: Interval | None = None
    """Requests a second that one replica serves. It is None until some lengths are known."""
    basis: Basis = "modelled"
    source: str = "no lengths are known yet"
    swept_at: float | None = None
    attainment: tuple[tuple[float, float], ...] = ((1.0, 1.0),)
    fault: str | None = None
    """What was found wrong with the trial hardware."""

    def supply(self, requests_per_s: float) -> Supply:
        return replace(supply_of(self.replica, requests_per_s), attainment=self.attainment)


def size_deployments(workload: Workload) -> list[DeploymentCapacity]:
    """Find the capacity of each deployment that has an arm to take its quality from."""
    sources = {name: workload.scenario.quality_source(name) for name in workload.scenario.deployments}
    alone = [_with_sweep(_modelled(workload, name, arm)) for name, arm in sources.items() if arm]
    return [_with_neighbour(each, alone) for each in alone]


def _modelled(workload: Workload, name: str, arm: str) -> DeploymentCapacity:
    scenario = workload.scenario
    replica = resolve_found(
        scenario.deployments[name],
        scenario.catalogue,
        workload.evidence.fabrics.get(name),
        f"deployments.{name}",
    )
    sweeps = [sweep for sweep in workload.evidence.sweeps if sweep.deployment_name == name]
    mix, now_s = traffic_mix(workload, arm), unix_time(scenario.today)
    usable = [sweep for sweep in sweeps if is_sweep_of(sweep, replica.deployment)]
    matches = [SweepMatch(sweep, replica, mix, workload.slo, now_s) for sweep in usable] if mix else []
    match = max(matches, key=_fitness, default=None)
    unsized = DeploymentCapacity(
        name=name,
        arm=arm,
        replica=replica,
        sweep=match.sweep
        if match
        else max(usable or sweeps, key=lambda each: each.measured_at, default=None),
        match=match,
        fault=fault_of(workload, name, replica.nodes),
    )
    if mix is None:
        return unsized
    found = scenario.simulate(replica, mix, workload.slo)
    curve = [(point.requests_per_s, point.attainment) for point in found.curve]
    return replace(
        unsized,
        mix=mix,
        modelled=found,
        rate=Interval(
            value=found.requests_per_s, low=found.low_requests_per_s, high=found.high_requests_per_s
        ),
        source="the serving model"
        + (f", extrapolated: {found.extrapolated[0]}" if found.extrapolated else ""),
        attainment=attainment_curve(curve, found.requests_per_s, workload.slo),
    )


def _fitness(match: SweepMatch) -> tuple[float, ...]:
    """Rank a sweep. One that matches this workload outranks a later one that does not."""
    return not match.sweep.emulated, not match.impossible, not match.mismatches, match.sweep.measured_at


def traffic_mix(workload: Workload, arm: str) -> RequestLengths | None:
    """Return the traffic's lengths as this arm would read and write them, or None if they are unknown."""
    tokens = workload.tokens_of(arm)
    return None if tokens is None else mix_like(workload.lengths_of(arm), tokens)


def mix_like(lengths: Iterable[Length], tokens: Tokens) -> RequestLengths:
    """Scale a sample of lengths to the means and the cached share of `tokens`, which is one request."""
    sample = [(each.input_tokens, each.output_tokens) for each in lengths]
    mix = RequestLengths.of(sorted(sample) or [(1, 1)], round(min(1, tokens.cached / tokens.input), 2))
    return _scaled(mix, tokens.input, tokens.output)


def _scaled(mix: RequestLengths, input_tokens: float, output_tokens: float) -> RequestLengths:
    reads, writes = (
        SCALE_STEP ** round(math.log(max(1, wanted) / mean, SCALE_STEP))
        for wanted, mean in zip((input_tokens, output_tokens), mean_lengths(mix), strict=True)
    )
    return RequestLengths.of(
        ((read * reads, wrote * writes) for read, wrote in mix.requests), mix.cached_share
    )


def attainment_curve(
    curve: list[tuple[float, float]], rate: float, slo: Slo | None
) -> tuple[tuple[float, float], ...]:
    """Turn attainment by rate into attainment by share of the capacity `rate`."""
    if slo is None or not slo.has_limits:
        return ((1.0, 1.0),)
    lighter = [(each / rate, max(slo.attainment, met)) for each, met in sorted(curve) if each < rate]
    return (*lighter, (1.0, slo.attainment))


def _with_sweep(capacity: DeploymentCapacity) -> DeploymentCapacity:
    """Replace the modelled capacity with the sweep's, corrected by the model where the two jobs differ."""
    match, modelled = capacity.match, capacity.rate
    if match is None or modelled is None:
        return capacity
    sweep, mix, slo = match.sweep, match.mix, match.slo
    factor = _correction(match)
    if factor is None:
        # If the sweep met the SLO at no load where the model expected it to, the model may be as wrong here.
        expected = estimate_rate(match.replica, match.swept_mix, sweep.slo)
        return replace(capacity, rate=modelled.model_copy(update={"low": 0})) if expected else capacity
    rates = sweep.requests_per_s, sweep.low_requests_per_s, sweep.high_requests_per_s
    high = max(rates) * factor * _gain_from_cache(match)
    if match.impossible:
        # The sweep sizes nothing, but what is unexplained must not refuse a purchase either.
        return replace(capacity, rate=modelled.model_copy(update={"high": max(modelled.high, high)}))
    high = max(high, modelled.high) if sweep.lower_bound else high
    source = f"{'an emulated' if sweep.emulated else 'a'} sweep of {sweep.endpoint}"
    if not sweep.emulated and (kept := _kept_in_a_full_node(capacity.replica, mix, slo)) < 1:
        factor *= kept
        source += f", times {about(kept)} for the replicas that will share its node's links"
    rate = Interval(value=rates[0] * factor, low=min(rates) * factor, high=high)
    if match.mismatches:
        source += ", corrected by the serving model"
    basis: Basis = "emulated" if sweep.emulated else "modelled" if match.mismatches else "measured"
    curve = [(point.requests_per_s, point.attainment) for point in sweep.curve if match.same_slo]
    return replace(
        capacity,
        rate=rate if basis == "measured" else _widened(rate, capacity.replica),
        basis=basis,
        source=source,
        swept_at=sweep.measured_at,
        attainment=attainment_curve(curve, sweep.requests_per_s, slo),
    )


def _correction(match: SweepMatch) -> float | None:
    """Return the model's capacity for the traffic over that for the sweep, or None if it has none."""
    then = estimate_rate(match.replica, match.swept_mix, match.sweep.slo)
    now = estimate_rate(match.replica, match.mix, match.slo)
    if match.mismatches:
        return now / then if then and match.sweep.requests_per_s else None
    # The estimate is coarse, so it may not change a measurement by more than the job has changed.
    warmer = match.swept_mix.cached_share - match.mix.cached_share
    return min(match.distance, max((1 - warmer) / match.distance, now / then)) if now and then else 1


def _gain_from_cache(match: SweepMatch) -> float:
    """Return how much more the replica might serve, where the traffic hits the cache more than the sweep."""
    swept = match.sweep.cached_share
    if swept is None or swept + CACHED_SHARE_WITHIN >= match.mix.cached_share:
        return 1
    mixes = match.mix, replace(match.mix, cached_share=swept)
    warm, cold = (estimate_rate(match.replica, each, match.slo) for each in mixes)
    return max(1, warm / cold) if cold else 1


def _kept_in_a_full_node(replica: Replica, mix: RequestLengths, slo: Slo | None) -> float:
    """Return the share of its swept rate that a replica keeps when its whole node is busy.

    A sweep loads one replica, but in service its neighbours use the same PCIe paths and NICs.
    """
    full, alone = (estimate_rate(each, mix, slo) for each in (replica, replace(replica, replicas_per_node=1)))
    return full / alone if 0 < full < alone else 1


def _widened(rate: Interval, replica: Replica) -> Interval:
    slow, fast = spread(replica, "throughput")
    return Interval(
        value=rate.value, low=min(rate.low, rate.value * slow), high=max(rate.high, rate.value * fast)
    )


def _with_neighbour(capacity: DeploymentCapacity, others: list[DeploymentCapacity]) -> DeploymentCapacity:
    """Rescale a modelled capacity by the sweep of a deployment with the same weights and engine.

    The model's error is much the same on both, even where their fabrics differ.
    """
    if capacity.rate is None or capacity.match:
        return capacity
    for other in others:
        if other.basis != "measured" or _software(other) != _software(capacity):
            continue
        if other.rate and other.rate.value and other.modelled and other.modelled.requests_per_s:
            factor = other.rate.value / other.modelled.requests_per_s
            rate = Interval(**{end: value * factor for end, value in capacity.rate})
            source = f"{capacity.source}, times {about(factor)} from the sweep of {other.name}"
            return replace(capacity, rate=rate, source=source)
    return capacity


def _software(capacity: DeploymentCapacity) -> tuple[str, ...]:
    deployment = capacity.replica.deployment
    return deployment.model.lower(), deployment.dtype, deployment.engine
