"""The procurement checklist: what the evidence settles, and what is left to ask the vendor."""

from collections.abc import Sequence
from dataclasses import dataclass

from models.fabric.acceptance.advice import ADVICE, WorkloadKind
from models.fabric.acceptance.collectives import Tested
from models.fabric.acceptance.findings import (
    AcceptanceLine,
    Checklist,
    ChecklistItem,
    DrillResult,
    Verification,
)
from models.fabric.acceptance.gpus import GPU_COUNT, GPU_MODEL, PCIE_SLOTS
from models.fabric.acceptance.links import NVLINKS, TOPOLOGY
from models.fabric.acceptance.nics import NICS
from models.fabric.acceptance.references import reference_for
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import Gathered
from models.fabric.wiring.interconnect import Placement
from models.wording import brief

_KINDS = {
    "pcie": "PCIe only",
    "bridged": "point-to-point bridges",
    "mesh": "point-to-point links",
    "switched": "switched",
}


@dataclass(frozen=True, kw_only=True)
class PendingPurchase:
    """What is about to be signed for, and what is known of it."""

    sold: Sold
    kind: WorkloadKind
    group: Placement
    """The GPUs of one replica that exchange activations."""
    gathered: Gathered
    verification: Verification | None = None
    drills: Sequence[DrillResult] = ()
    swept_requests_per_s: float | None = None
    """What one replica served on real hardware."""

    def lines(self, *checks: str) -> list[AcceptanceLine]:
        return [line for line in self.verification.lines if line.check in checks] if self.verification else []

    @property
    def tests(self) -> list[Tested]:
        return [Tested(run, self.sold) for run in self.gathered.runs]

    @property
    def collective(self) -> str:
        return "alltoall" if self.kind == "expert_parallel" else "all_reduce"


def checklist_for(purchase: PendingPurchase) -> Checklist:
    topics = (_sku, _wiring, _domain, _network, _results, _pinning, _rails, _failures, _benchmark)
    return Checklist(
        system=purchase.sold.name,
        items=tuple(topic(purchase) for topic in topics),
        workload_kind=purchase.kind,
        advice=ADVICE[purchase.kind],
    )


def _item(
    topic: str, lines: list[AcceptanceLine], as_sold: str, question: str, *, enough: bool = True
) -> ChecklistItem:
    """A checklist item, which is settled only if the lines are `enough` to settle it and all pass."""
    if not lines:
        return ChecklistItem(topic=topic, state="open", known=as_sold, basis="assumed", question=question)
    failed = [line for line in lines if line.status == "fail"]
    known = "; ".join(dict.fromkeys(f"{line.check}: {line.found}" for line in failed or lines))
    if failed:
        question = f"This is less than was sold. Why, and will you repair it? {question}"
    elif enough and all(line.status == "pass" for line in lines):
        return ChecklistItem(topic=topic, state="settled", known=known, basis="measured")
    state = "failed" if failed else "open"
    return ChecklistItem(topic=topic, state=state, known=known, basis="measured", question=question)


def _sku(purchase: PendingPurchase) -> ChecklistItem:
    return _item(
        "Exact SKU and form factor",
        purchase.lines(GPU_MODEL),
        f"Sold as {purchase.sold.system.gpu}.",
        "What is the GPU's part number, with its form factor, memory and power limit?",
    )


def _wiring(purchase: PendingPurchase) -> ChecklistItem:
    sold = purchase.sold
    kind = "rack-scale" if sold.is_rack else _KINDS[sold.wiring.fabric.kind]
    return _item(
        "Point-to-point, switched or rack-scale",
        purchase.lines(TOPOLOGY, NVLINKS, PCIE_SLOTS),
        f"Sold as {kind}: {sold.system.fabric}.",
        "Are the GPUs joined by PCIe, bridges, direct links or switches? Can you send the topology matrix?",
        enough=bool(purchase.lines(TOPOLOGY)) and not sold.is_rack,
    )


def _domain(purchase: PendingPurchase) -> ChecklistItem:
    sold = purchase.sold
    return _item(
        "Domain size",
        [] if sold.is_rack else purchase.lines(TOPOLOGY, GPU_COUNT),
        f"Sold with {sold.domain_gpus} of a node's {sold.system.gpus_per_node} GPUs in one domain.",
        "How many of our GPUs share one scale-up domain, as delivered?",
        enough=bool(purchase.lines(TOPOLOGY)),
    )


def _network(purchase: PendingPurchase) -> ChecklistItem:
    across = [test for test in purchase.tests if test.crosses_nodes]
    return _item(
        "Inter-node network",
        purchase.lines(NICS) + [test.line for test in across if test.line],
        f"Sold as {purchase.sold.describe_network()} a node.",
        "Which network joins the nodes, with how many ports of what rate, and how oversubscribed?",
        enough=any(test.proves_network for test in across),
    )


def _results(purchase: PendingPurchase) -> ChecklistItem:
    group = _tested_group(purchase)
    shape = f"{purchase.collective} on {_in_words(group)}"
    same = [
        test.line
        for test in purchase.tests
        if test.line and test.placement == group and test.run.collective == purchase.collective
    ]
    question = f"Can you send nccl-tests logs of {shape}, up to 8 GiB, from the machines that we would get?"
    return _item("NCCL results for this very shape", same, f"No log of {shape}.", question)


def _pinning(purchase: PendingPurchase) -> ChecklistItem:
    return _item(
        "A whole node or domain",
        purchase.lines(GPU_COUNT),
        "No test can show this.",
        "Does the contract pin whole nodes and domains to us alone, also after a replacement?",
        enough=False,
    )


def _rails(purchase: PendingPurchase) -> ChecklistItem:
    topic = "Rails and NIC placement"
    question = "Does each GPU have a NIC on its own PCIe switch, and is each rail on one leaf switch?"
    matrix = purchase.gathered.weakest_matrix
    if not (matrix and matrix.affinity):
        return _item(topic, [], "No matrix with NICs was gathered.", question)
    near = sum(each.path in ("PIX", "PXB") for each in matrix.affinity)
    known = f"{near} of {len(matrix.gpus)} GPUs share a PCIe switch with a NIC. A node cannot see its rails."
    return ChecklistItem(topic=topic, state="open", known=known, basis="measured", question=question)


def _failures(purchase: PendingPurchase) -> ChecklistItem:
    topic = "A degraded GPU, switch or NIC"
    question = "Who detects a degraded GPU, switch or NIC, how soon is the node replaced, and is it credited?"
    if not purchase.drills:
        return _item(topic, [], "No drill was run. Run `breakeven drill`.", question)
    drill = max(purchase.drills, key=lambda each: (each.basis == "measured", each.started_at))
    state = "open" if drill.recovered else "failed"
    return ChecklistItem(topic=topic, state=state, known=drill.summary, basis=drill.basis, question=question)


def _benchmark(purchase: PendingPurchase) -> ChecklistItem:
    group, rate = _tested_group(purchase), purchase.swept_requests_per_s
    gates = ["`breakeven fabric verify` passes on every node"]
    if group.ranks > 1 and (reference := reference_for(purchase.collective, group, purchase.sold)):
        gates.append(
            f"{purchase.collective} on {_in_words(group)} peaks at {reference.mark_gbyte_s:.0f} GB/s"
        )
    gates.append(f"a replica serves {f'{brief(rate)} req/s of ' if rate else ''}our workload within the SLO")
    return ChecklistItem(
        topic="The benchmark to pass before signing",
        state="open",
        known=f"A sweep found {brief(rate)} req/s a replica."
        if rate
        else "No sweep has run on real hardware.",
        basis="measured" if rate else "assumed",
        question=f"Will you make it a condition of the contract that {', and that '.join(gates)}?",
    )


def _tested_group(purchase: PendingPurchase) -> Placement:
    """The GPUs to test together. A replica on one GPU exchanges nothing, so its whole node is tested."""
    group = purchase.group
    return (
        Placement(group.ranks, group.nodes)
        if group.ranks > 1
        else Placement(purchase.sold.system.gpus_per_node)
    )


def _in_words(group: Placement) -> str:
    return f"{group.ranks} GPUs " + (f"over {group.nodes} nodes" if group.nodes > 1 else "in one node")
