"""Check that the GPUs are wired as sold, with every link up."""

from collections.abc import Iterator

from models.fabric.acceptance.findings import AcceptanceLine
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import FoundNode
from models.fabric.readers.matrix import Matrix

TOPOLOGY, NVLINKS = "Topology", "NVLinks"
_ORDER = ("single", "pcie", "bridged", "mesh", "switched")
_INSTEAD = {
    "pcie": "No NVLink is visible: PCIe cards, a virtual machine without the switches, or Fabric Manager "
    "not running.",
    "bridged": "Cards bridged in pairs. Any group of more than two GPUs crosses PCIe.",
    "mesh": "The GPUs are linked directly, with no switch, so a pair gets only part of the bandwidth.",
}


def topology_lines(node: FoundNode, sold: Sold) -> Iterator[AcceptanceLine]:
    if not (matrix := node.matrix) or sold.is_amd:
        return
    kind = sold.wiring.fabric.kind
    smallest = min(map(len, matrix.domains))
    found = f"{matrix.kind}, NVLink domain of {len(matrix.largest_domain)}"
    reference = f"{kind}, NVLink domain of {sold.domain_gpus}"
    if kind != "pcie" and (doubt := _why_unknown(matrix, sold)):
        yield AcceptanceLine(
            check=TOPOLOGY,
            status="inconclusive",
            found=found,
            reference=reference,
            cause=doubt,
            source=node.source,
        )
        return
    lesser = kind != "pcie" and _ORDER.index(matrix.kind) < _ORDER.index(kind)
    split = smallest < min(sold.domain_gpus, len(matrix.gpus))
    cause = "Links are missing: some GPUs do not reach their peers over NVLink."
    if lesser and not (matrix.kind == "mesh" and max(matrix.pair_links()) == sold.nvlinks_per_gpu):
        cause = _INSTEAD[matrix.kind]
    yield AcceptanceLine.judged(TOPOLOGY, not (lesser or split), found, reference, cause, node.source)


def _why_unknown(matrix: Matrix, sold: Sold) -> str | None:
    if matrix.hides_nvlink and not any(matrix.pair_links()):
        return "This came from `nvidia-smi topo -mp`, which hides NVLink. Run `nvidia-smi topo -m`."
    if len(matrix.gpus) == 1:
        return "One GPU shows no links. Run it where every GPU is visible."
    if sold.wiring.fabric.kind != "bridged" and matrix.kind == "bridged" and len(matrix.gpus) == 2:
        return "Two GPUs cut from a board look like a bridged pair. Run it where every GPU is visible."
    return None


def nvlink_share(node: FoundNode, sold: Sold) -> tuple[float, str] | None:
    """The share of its NVLink bandwidth that the worst linked GPU has, and that in words."""
    if not (wanted := sold.nvlinks_per_gpu):
        return None
    found = []
    if node.matrix and node.matrix.kind in (sold.wiring.fabric.kind, "bridged"):
        links, gpu = min((_links_of(node.matrix, gpu), gpu) for gpu in node.matrix.gpus)
        found.append((links / wanted, f"GPU {gpu} has {links} links"))
    link_gbyte_s = sold.wiring.fabric.gbyte_s / wanted
    for gpu, rates in node.inventory.nvlinks.items():
        # Newer drivers print the raw rate, 6% above the payload, which must not hide a missing link.
        share = sum(min(1, rate / link_gbyte_s) for rate in rates) / wanted
        slowest = f", the slowest at {min(rates):g} GB/s" if rates else ""
        found.append((share, f"GPU {gpu} has {len(rates)} links up{slowest}"))
    return min(found, key=lambda each: each[0], default=None)


def _links_of(matrix: Matrix, gpu: int) -> int:
    links = [matrix.links(gpu, peer) for peer in matrix.gpus]
    return max(links) if matrix.kind == "switched" else sum(links)


def nvlink_lines(node: FoundNode, sold: Sold) -> Iterator[AcceptanceLine]:
    if worst := nvlink_share(node, sold):
        share, found = worst
        wanted = sold.nvlinks_per_gpu or 1
        yield AcceptanceLine.judged(
            NVLINKS,
            share >= 0.99,
            found if share < 0.99 else f"every GPU has {wanted} or more",
            f"{wanted} links of {sold.wiring.fabric.gbyte_s / wanted:g} GB/s on every GPU",
            "Links are down or slow: a failed link, switch or bridge, or a cut-down part such as the H800. "
            "Every collective runs at that GPU's pace.",
            node.source,
        )
