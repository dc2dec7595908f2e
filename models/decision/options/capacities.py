"""Find each deployment's capacity from its sweep, or else from the serving model."""

import math
from dataclasses import dataclass, replace

from models.decision.options.faults import fault_of
from models.decision.options.workload import Workload
from models.economics.case import Supply, supply_of
from models.evidence.sweep import SweepResult
from models.interval import Interval
from models.provenance import Basis
from models.serving.capacity.estimate import estimate_rate
from models.serving.capacity.search import Capacity
from models.serving.capacity.uncertainty import spread
from models.serving.deployment import Deployment
from models.serving.engine.measured_replica import resolve_found
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from models.wording import about

# Lengths are scaled in steps, so that each new row in the ledger does not rerun the simulation.
SCALE_STEP = 1.02
# A sweep counts as measured only if its mean lengths are within this factor of the demand's.
MEASURED_WITHIN = 1.25
_NOT_HARDWARE = {"quality_from", "fabric_evidence"}


@dataclass(frozen=True, kw_only=True)
class DeploymentCapacity:
    """What one replica of a deployment can serve, and how that is known."""

    name: str
    arm: str
    replica: Replica
    mix: RequestLengths | None = None
    modelled: Capacity | None = None
    sweep: SweepResult | None = None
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
    alone = [_with_sweep(workload, _modelled(workload, name, arm)) for name, arm in sources.items() if arm]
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
    mix = _mix(workload, arm)
    sweep = max(sweeps, key=lambda each: _fitness(each, replica, mix, scenario.slo), default=None)
    unsized = DeploymentCapacity(
        name=name, arm=arm, replica=replica, sweep=sweep, fault=fault_of(workload, name, replica.nodes)
    )
    if mix is None:
        return unsized
    found = scenario.simulate(replica, mix, scenario.slo)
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
        attainment=_attainment(curve, found.requests_per_s, scenario.slo),
    )


def _fitness(
    sweep: SweepResult, replica: Replica, mix: RequestLengths | None, slo: Slo | None
) -> tuple[float, ...]:
    """Rank a sweep. One that matches this workload outranks a later one that does not."""
    usable = sweep.conclusive and _same(sweep.deployment, replica.deployment)
    near = mix is None or _distance(mix, sweep) <= MEASURED_WITHIN
    return usable, not sweep.emulated, near and _limits(sweep.slo) == _limits(slo), sweep.measured_at


def _distance(mix: RequestLengths, sweep: SweepResult) -> float:
    swept = mean_lengths(_scaled(mix, sweep.input_tokens, sweep.output_tokens))
    return max(max(a / b, b / a) for a, b in zip(mean_lengths(mix), swept, strict=True))


def _mix(workload: Workload, arm: str) -> RequestLengths | None:
    tokens = workload.tokens_of(arm)
    if tokens is None:
        return None
    sample = [(each.input_tokens, each.output_tokens) for each in workload.evidence.traffic.lengths]
    mix = RequestLengths.of(sorted(sample) or [(1, 1)], round(min(1, tokens.cached / tokens.input), 2))
    return _scaled(mix, tokens.input, tokens.output)


def mean_lengths(mix: RequestLengths) -> tuple[float, float]:
    reads, writes = zip(*mix.requests, strict=True)
    return sum(reads) / len(reads), sum(writes) / len(writes)


def _scaled(mix: RequestLengths, input_tokens: float, output_tokens: float) -> RequestLengths:
    reads, writes = (
        SCALE_STEP ** round(math.log(max(1, wanted) / mean, SCALE_STEP))
        for wanted, mean in zip((input_tokens, output_tokens), mean_lengths(mix), strict=True)
    )
    return RequestLengths.of(
        ((read * reads, wrote * writes) for read, wrote in mix.requests), mix.cached_share
    )


def _attainment(
    curve: list[tuple[float, float]], rate: float, slo: Slo | None
) -> tuple[tuple[float, float], ...]:
    if slo is None or not slo.has_limits:
        return ((1.0, 1.0),)
    lighter = [(each / rate, max(slo.attainment, met)) for each, met in sorted(curve) if each < rate]
    return (*lighter, (1.0, slo.attainment))


def sweep_applies(capacity: DeploymentCapacity) -> bool:
    """Say whether there is a finished sweep of the deployment as it is configured today."""
    sweep = capacity.sweep
    return bool(sweep and sweep.conclusive and _same(sweep.deployment, capacity.replica.deployment))


def _same(swept: Deployment | None, deployment: Deployment) -> bool:
    return bool(
        swept and swept.model_dump(exclude=_NOT_HARDWARE) == deployment.model_dump(exclude=_NOT_HARDWARE)
    )


def _with_sweep(workload: Workload, capacity: DeploymentCapacity) -> DeploymentCapacity:
    sweep, mix, slo = capacity.sweep, capacity.mix, workload.scenario.slo
    if sweep is None or mix is None or not sweep_applies(capacity):
        return capacity
    swept_mix = _scaled(mix, sweep.input_tokens, sweep.output_tokens)
    distance = _distance(mix, sweep)
    same_slo = _limits(sweep.slo) == _limits(slo)
    direct = same_slo and distance <= MEASURED_WITHIN
    then, now = (
        estimate_rate(capacity.replica, swept_mix, sweep.slo),
        estimate_rate(capacity.replica, mix, slo),
    )
    if direct:
        # The estimate is coarse, so it may not change a measurement by more than the lengths changed.
        factor = min(distance, max(1 / distance, now / then)) if now and then else 1
    elif then and sweep.requests_per_s:
        factor = now / then
    elif then and capacity.rate:
        # The sweep met the SLO at no load although the model expected it to, so the modelled rate may be just
        # as wrong for this workload.
        return replace(capacity, rate=capacity.rate.model_copy(update={"low": 0}))
    else:
        return capacity
    rates = sweep.requests_per_s, sweep.low_requests_per_s, sweep.high_requests_per_s
    rate = Interval(value=rates[0] * factor, low=min(rates) * factor, high=max(rates) * factor)
    if sweep.lower_bound and capacity.rate:
        rate = rate.model_copy(update={"high": max(rate.high, capacity.rate.high)})
    source = f"{'an emulated' if sweep.emulated else 'a'} sweep of {sweep.endpoint}"
    if not sweep.emulated and (kept := _kept_in_a_full_node(capacity.replica, mix, slo)) < 1:
        rate = Interval(value=rate.value * kept, low=rate.low * kept, high=rate.high)
        source += f", times {about(kept)} for the replicas that will share its node's links"
    if not direct:
        source += f", carried over by the model to {'other lengths' if same_slo else 'another SLO'}"
    basis: Basis = "emulated" if sweep.emulated else "measured" if direct else "modelled"
    curve = [(point.requests_per_s, point.attainment) for point in sweep.curve if same_slo]
    return replace(
        capacity,
        rate=rate if basis == "measured" else _widened(rate, capacity.replica),
        basis=basis,
        source=source,
        swept_at=sweep.measured_at,
        attainment=_attainment(curve, sweep.requests_per_s, slo),
    )


def _kept_in_a_full_node(replica: Replica, mix: RequestLengths, slo: Slo | None) -> float:
    """Return the share of its swept rate that a replica keeps when its whole node is busy.

    A sweep loads one replica, but in service its neighbours use the same PCIe paths and NICs.
    """
    full, alone = (estimate_rate(each, mix, slo) for each in (replica, replace(replica, replicas_per_node=1)))
    return full / alone if 0 < full < alone else 1


def _limits(slo: Slo | None) -> Slo | None:
    return slo if slo and slo.has_limits else None


def _widened(rate: Interval, replica: Replica) -> Interval:
    slow, fast = spread(replica, "throughput")
    return Interval(
        value=rate.value, low=min(rate.low, rate.value * slow), high=max(rate.high, rate.value * fast)
    )


def _with_neighbour(capacity: DeploymentCapacity, others: list[DeploymentCapacity]) -> DeploymentCapacity:
    """Rescale a modelled capacity by the sweep of a deployment with the same weights and engine.

    The model's error is much the same on both, even where their fabrics differ.
    """
    if capacity.rate is None or sweep_applies(capacity):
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
