"""Record what happens to each request of a drill, and sum that up as its result."""

from dataclasses import dataclass, field
from itertools import groupby
from statistics import median
from typing import Literal

from models.fabric.acceptance.findings import DrillResult
from models.serving.slo import Slo


@dataclass(frozen=True, kw_only=True)
class DrillOptions:
    endpoint: str
    experiment: str | None
    overflow: str | None
    """The endpoint that takes the requests that fail."""
    slo: Slo
    requests_per_s: float
    before_s: float
    hold_s: float
    settle_s: float
    """How long requests must stay good to count as a recovery."""
    max_wait_s: float
    timeout_s: float
    budget_usd: float


_FEWEST_IN_A_RECOVERY = 3


@dataclass(slots=True)
class Probe:
    """One request of a drill, and its outcome."""

    due_s: float
    state: Literal["pending", "good", "late", "error"] = "pending"
    latency_ms: float | None = None
    overflowed: bool = False
    lost: bool = False
    overflow_usd: float | None = 0.0


@dataclass
class DrillTimeline:
    """The events of a drill. Times are in seconds from the first request."""

    options: DrillOptions
    fault: str
    started_at: float
    probes: list[Probe] = field(default_factory=list)
    fault_at_s: float | None = None
    held_until_s: float | None = None
    """When the repair began, or would have if there were one."""
    repaired: bool = False
    emulated: bool = False
    warnings: list[str] = field(default_factory=list)

    def recovered_at_s(self) -> float | None:
        """The start of the first run of good requests that lasts `settle_s` past the end of the fault."""
        if self.fault_at_s is None or self.held_until_s is None:
            return None
        since = [probe for probe in self.probes if probe.due_s >= self.fault_at_s]
        for good, group in groupby(since, key=lambda probe: probe.state == "good"):
            run = list(group)
            settled = run[-1].due_s >= max(run[0].due_s, self.held_until_s) + self.options.settle_s
            if good and settled and len(run) >= _FEWEST_IN_A_RECOVERY:
                return self.fault_at_s if run[0] is since[0] else run[0].due_s
        return None

    def result(self, duration_s: float) -> DrillResult:
        fault_at_s, held_until_s = self.fault_at_s or 0, self.held_until_s or duration_s
        done = [probe for probe in self.probes if probe.state != "pending"]
        # A request that was in flight when the fault came is one of its victims.
        before = [p for p in done if p.latency_ms is not None and p.due_s + p.latency_ms / 1000 < fault_at_s]
        healthy = {id(probe) for probe in before}
        disturbed = any(probe.state != "good" for probe in done if id(probe) not in healthy)
        at_s, costs = self.recovered_at_s(), [probe.overflow_usd for probe in done]
        result = DrillResult(
            endpoint=self.options.endpoint,
            fault=self.fault,
            started_at=self.started_at,
            requests_per_s=self.options.requests_per_s,
            duration_s=duration_s,
            fault_at_s=fault_at_s,
            restored_at_s=held_until_s if self.repaired else None,
            requests=len(done),
            errors=sum(probe.state == "error" for probe in done),
            late=sum(probe.state == "late" for probe in done),
            latency_before_ms=_median_ms(before),
            latency_during_ms=_median_ms([p for p in done if fault_at_s <= p.due_s < held_until_s]),
            disturbed=disturbed,
            recovered=at_s is not None,
            recovery_s=None if at_s is None else at_s - fault_at_s,
            after_repair_s=max(0, at_s - held_until_s) if at_s is not None and self.repaired else None,
            overflow_endpoint=self.options.overflow,
            overflowed=sum(probe.overflowed for probe in done),
            lost=sum(probe.lost for probe in done),
            overflow_cost_usd=None if None in costs else sum(cost or 0 for cost in costs),
            basis="emulated" if self.emulated else "measured",
            warnings=(*dict.fromkeys(self.warnings), *self._doubts(before, done, at_s, disturbed)),
        )
        return result.model_copy(update={"summary": _summary(result)})

    def _doubts(
        self, before: list[Probe], done: list[Probe], at_s: float | None, disturbed: bool
    ) -> list[str]:
        doubts = {
            "Some requests missed the SLO even before the fault. Lower --rate.": any(
                probe.state != "good" for probe in before
            ),
            "Requests failed again after the recovery.": at_s is not None
            and any(probe.state == "error" and probe.due_s > at_s for probe in done),
            "Did the fault take effect? A slow link shows only under load, against an SLO.": not disturbed,
        }
        return [doubt for doubt, applies in doubts.items() if applies]


def _median_ms(probes: list[Probe]) -> float | None:
    latencies = [probe.latency_ms for probe in probes if probe.latency_ms is not None]
    return median(latencies) if latencies else None


def _summary(result: DrillResult) -> str:
    if not result.disturbed:
        return f"{result.endpoint} served all {result.requests:,} requests through the fault, in time."
    harm = f"{result.errors:,} of {result.requests:,} requests failed and {result.late:,} were late"
    if result.recovery_s is None:
        waited_s = result.duration_s - result.fault_at_s
        return f"{result.endpoint} had not recovered {waited_s:.0f} s after the fault: {harm}."
    repair = (
        "" if result.after_repair_s is None else f", {result.after_repair_s:.1f} s after the repair began"
    )
    return f"{result.endpoint} recovered {result.recovery_s:.1f} s after the fault{repair}: {harm}."
