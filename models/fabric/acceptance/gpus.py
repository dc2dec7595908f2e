"""Check that the GPUs are the ones that were sold, and that all are there."""

import re
from collections import Counter
from collections.abc import Iterator

from models.fabric.acceptance.findings import AcceptanceLine, Status
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import FoundNode, Gathered
from models.fabric.readers.inventory import FoundGpu

GPU_MODEL, GPU_COUNT, PCIE_SLOTS = "GPU model", "GPU count", "PCIe slots"
_LEAST_MEMORY_SHARE = 0.93
_EDITIONS = {"MAX": "Max-Q", "LAPTOP": "Laptop", "SERVER": "Server", "WORKSTATION": "Workstation"}
_X16_GBYTE_S = {1: 4.0, 2: 8.0, 3: 15.75, 4: 31.5, 5: 63.0, 6: 121.0}


def found_gpus(gathered: Gathered) -> list[FoundGpu]:
    """One GPU of each kind that the nodes' own lists or the logs name."""
    listed = {(gpu.name, gpu.memory_mib): gpu for node in gathered.nodes for gpu in node.inventory.gpus}
    logged = {name for run in gathered.runs for name in run.gpu_names} - {name for name, _ in listed}
    return [*listed.values(), *(FoundGpu(index=0, name=name) for name in sorted(logged))]


def model_lines(gathered: Gathered, sold: Sold) -> Iterator[AcceptanceLine]:
    for gpu in found_gpus(gathered):
        status, cause = compare_gpu(gpu, sold.system.gpu, sold.gpu.memory_gib)
        memory = f", {gpu.memory_mib / 1024:.0f} GiB" if gpu.memory_mib else ""
        yield AcceptanceLine(
            check=GPU_MODEL, status=status, found=gpu.name + memory, reference=sold.system.gpu, cause=cause
        )


def compare_gpu(found: FoundGpu, sold_name: str, sold_memory_gib: float) -> tuple[Status, str]:
    """Compare a GPU with the one sold by chip, form factor and memory, since drivers word names
    differently."""
    words, sold_words = _words(found.name), _words(sold_name)
    # Up to the first number: "H100", or "RTX PRO 6000".
    chip = next((sold_words[: at + 1] for at, word in enumerate(sold_words) if re.search(r"\d", word)), None)
    if chip is None or not re.search(r"\d", found.name):
        return "inconclusive", "The names cannot be compared. Ask for the part number."
    if not set(chip) <= set(words):
        return "fail", "This is another GPU."
    if (form := _form(words)) != (sold_form := _form(sold_words)):
        return "fail", f"This is the {form} part, not the {sold_form} one: its speed and links differ."
    edition, sold_edition = (
        next((_EDITIONS[w] for w in _EDITIONS if w in each), None) for each in (words, sold_words)
    )
    if edition and edition != sold_edition:
        return "fail", f"This is the {edition} edition, whose power limit and speed differ."
    named_gb = [int(word[:-2]) for word in words if re.fullmatch(r"\d{1,4}GB", word)]
    memory_gib = found.memory_mib / 1024 if found.memory_mib else max(named_gb, default=sold_memory_gib)
    if memory_gib < _LEAST_MEMORY_SHARE * sold_memory_gib:
        return "fail", "It has less memory: a smaller part, or a virtual slice of one."
    return "pass", ""


def _words(name: str) -> list[str]:
    # AMD's driver leaves the X off a module's name: "AMD Instinct MI355 OAM".
    return re.findall("[A-Z0-9]+", re.sub(r"\b(MI\d+) OAM", r"\1X", name.upper()))


def _form(words: list[str]) -> str:
    # Drivers mark the cards, and often leave the SXM module unmarked: "NVIDIA H100 80GB HBM3".
    return "NVL" if "NVL" in words else "PCIe" if "PCIE" in words else "SXM"


def gpu_count(node: FoundNode) -> int:
    return len(node.matrix.gpus) if node.matrix else len(node.inventory.gpus)


def count_lines(node: FoundNode, sold: Sold) -> Iterator[AcceptanceLine]:
    count, wanted = gpu_count(node), sold.system.gpus_per_node
    if not count or sold.is_rack:
        return
    cause = (
        f"A slice of a {'board' if sold.wiring.fabric.kind == 'switched' else 'server'}, whose other tenants "
        "share its PCIe and NICs; or a container that hides GPUs, or a GPU that has failed."
    )
    yield AcceptanceLine.judged(
        GPU_COUNT, count >= wanted, str(count), f"{wanted} a node", cause, node.source
    )


def slot_lines(node: FoundNode, sold: Sold) -> Iterator[AcceptanceLine]:
    """Check the PCIe slots, but only where collectives cross them: a Grace system reports a token x1 link."""
    slots = Counter(
        (_X16_GBYTE_S[gpu.pcie_generation] * gpu.pcie_lanes / 16, gpu.pcie_generation, gpu.pcie_lanes)
        for gpu in node.inventory.gpus
        if gpu.pcie_generation in _X16_GBYTE_S and gpu.pcie_lanes
    )
    if slots and sold.domain_gpus < sold.system.gpus_per_node:
        (gbyte_s, generation, lanes), count = min(slots.items())
        yield AcceptanceLine.judged(
            PCIE_SLOTS,
            gbyte_s >= 0.95 * sold.wiring.pcie.gbyte_s,
            f"PCIe {generation} x{lanes}, {gbyte_s:g} GB/s, on {count} of {slots.total()} GPUs",
            f"{sold.wiring.pcie.gbyte_s:g} GB/s",
            "An older host, a riser, a split slot or a link that trained narrow.",
            node.source,
        )
