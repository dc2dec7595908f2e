"""The findings about a fabric that a decision carries."""

from typing import Literal, Self

from models.frozen import Frozen
from models.provenance import Basis

Status = Literal["pass", "fail", "inconclusive"]


class AcceptanceLine(Frozen):
    """One thing that was sold, compared with what was measured."""

    check: str
    status: Status
    found: str
    """The measured figure, or what is missing."""
    reference: str
    """What a healthy system of this kind gives, and where that comes from."""
    cause: str = ""
    """The likely cause of a failure, or what would settle an inconclusive line."""
    source: str = ""
    """The file or the node's subfolder that holds the evidence."""

    @classmethod
    def judged(cls, check: str, passed: bool, found: str, reference: str, cause: str, source: str) -> Self:
        """Build a line that passes or fails. `cause` is kept only for a failure."""
        status: Status = "pass" if passed else "fail"
        cause = "" if passed else cause
        return cls(check=check, status=status, found=found, reference=reference, cause=cause, source=source)


class Shortfall(Frozen):
    """What the failed lines cost one deployment. The model runs it as sold and as found."""

    deployment: str
    sold_requests_per_s: float
    """Capacity of one node as sold."""
    found_requests_per_s: float
    """Capacity of one node as found. Zero where the model does not fit, or no load meets the SLO."""
    lost_usd_per_node_month: float | None
    """The part of a node's price that pays for capacity it lacks. Null without a price."""
    extra_usd_per_month: float | None
    """The extra cost of the larger fleet that the demand needs. Null without a demand, a price or a
    working fleet."""
    summary: str
    basis: Basis = "modelled"


class Verification(Frozen):
    """An evidence folder compared with a system of the catalogue."""

    system: str
    status: Status
    """Fail if any line fails; otherwise inconclusive if any line is; otherwise pass."""
    lines: tuple[AcceptanceLine, ...]
    not_checked: tuple[str, ...] = ()
    """What the evidence leaves open, although the status does not depend on it."""
    shortfall: Shortfall | None = None


class Placed(Frozen):
    """One replica's capacity in one placement."""

    deployment: str
    nodes: int
    link: str
    """The slowest link that the replica's collectives cross."""
    requests_per_s: float
    basis: Basis


class PlacementComparison(Frozen):
    """The same deployment inside one domain and across nodes."""

    inside: Placed
    across: Placed
    kept_share: float | None
    """Capacity across nodes over capacity inside. Null where the latter is zero."""
    basis: Basis
    summary: str


class DrillResult(Frozen):
    """How an endpoint behaved under a steady load while a fault was made."""

    endpoint: str
    fault: str
    """Which of the emulator's built-in faults it was, or `own command`."""
    started_at: float
    """Seconds since the Unix epoch."""
    requests_per_s: float
    duration_s: float
    fault_at_s: float
    """Seconds into the drill at which the fault began."""
    restored_at_s: float | None
    """Seconds into the drill at which the repair began, if the drill made one."""
    requests: int
    errors: int
    """Requests that the endpoint failed, or did not finish in time."""
    late: int
    """Requests that the endpoint answered, but outside the SLO."""
    latency_before_ms: float | None = None
    """The median latency of answered requests before the fault."""
    latency_during_ms: float | None = None
    """The same median between the fault and the repair."""
    disturbed: bool
    """False where no request failed or was late after the fault."""
    recovered: bool
    recovery_s: float | None
    """From the fault until requests were good again, and stayed so. Null if they never were."""
    after_repair_s: float | None = None
    """The part of that which came after the repair began."""
    overflow_endpoint: str | None
    overflowed: int
    """Failed requests that were sent on to the overflow endpoint."""
    lost: int
    """Requests that no endpoint answered."""
    overflow_cost_usd: float | None
    """Null where an answered request had no price or no usage."""
    basis: Basis
    summary: str = ""
    warnings: tuple[str, ...] = ()


class ChecklistItem(Frozen):
    topic: str
    state: Literal["settled", "open", "failed"]
    known: str
    """What the evidence or the catalogue says."""
    basis: Basis
    question: str = ""
    """What to ask the vendor, unless the point is settled."""


class Checklist(Frozen):
    """What to have in writing before signing."""

    system: str
    items: tuple[ChecklistItem, ...]
    workload_kind: str
    advice: str
    limits: str = "Training is not modelled: none of this sizes or accepts a cluster for training."


class FabricProof(Frozen):
    """Everything known of one deployment's fabric."""

    deployment: str
    system: str
    drawing: tuple[str, ...]
    """The topology as lines of text, for a fixed-width font."""
    drawing_basis: Basis
    verification: Verification | None
    """Null unless the deployment has `fabric_evidence`."""
    placement: PlacementComparison | None
    drills: tuple[DrillResult, ...]
    checklist: Checklist
