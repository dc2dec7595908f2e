"""What a node says of itself: its GPUs, their NVLinks, its network ports and its software."""

import re

from models.fabric.readers.pasted import pasted_lines
from models.frozen import Frozen

_GPU_ROW = re.compile(
    r"^(\d{1,3}), ([^,]+), (?:(\d{1,7}) MiB|[^,]*), ([^,]+), (?:(\d)|[^,]*), (?:(\d{1,2})|[^,]*)"
    r"(?:, (?:(\d{1,2})|[^,]*))?$"
)
_GPU_HEAD = re.compile(r"\bGPU (\d{1,3}): (.+?)(?: \(UUID|$)")
_LINK = re.compile(r"\bLink \d+: (?:(\d{1,4}(?:\.\d+)?) GB/s|<inactive>)")
_PORT = re.compile(r"\bport (\S+) \d: ([A-Z]+)(?: (\d{1,5}(?:\.\d+)?) Gb/sec(?: \([^)]*\))?)?(?: (\w+))?")
_SOFTWARE = {
    "driver": re.compile(r"Driver [Vv]ersion ?: (\d[\w.]*)"),
    "CUDA": re.compile(r"CUDA (?:UMD )?Version ?: (\d[\w.]*)"),
    "NCCL": re.compile(r"[NR]CCL version ?:? (\d[\w.+-]*)"),
    "image": re.compile(r"^container image: (?!unknown$)(\S+)$"),
}


class FoundGpu(Frozen):
    index: int
    name: str
    memory_mib: int | None = None
    pcie_generation: int | None = None
    pcie_lanes: int | None = None


class Port(Frozen):
    """An RDMA port."""

    name: str
    active: bool
    gbit_s: float
    link_layer: str


class Inventory(Frozen):
    gpus: tuple[FoundGpu, ...] = ()
    nvlinks: dict[int, tuple[float, ...]] = {}
    """For each GPU, the raw GB/s of each link that is up."""
    ports: tuple[Port, ...] = ()
    software: dict[str, str] = {}

    def merged(self, other: "Inventory") -> "Inventory":
        """Add what another file of the same node says."""
        detailed = any(gpu.memory_mib for gpu in other.gpus)
        return Inventory(
            gpus=other.gpus if detailed else self.gpus or other.gpus,
            nvlinks=self.nvlinks or other.nvlinks,
            ports=self.ports or other.ports,
            software=other.software | self.software,
        )


def read_inventory(text: str) -> Inventory:
    """Read the gathering script's files, or the output of `nvidia-smi`, `nvidia-smi -L` or `nvlink -s`."""
    lines = pasted_lines(text)
    listed = {int(found[1]): found[2] for line in lines if (found := _GPU_HEAD.search(line))}
    gpus = {index: FoundGpu(index=index, name=name) for index, name in listed.items()}
    gpus |= {int(row[1]): _gpu(row) for line in lines if (row := _GPU_ROW.match(line))}
    ports = [
        Port(
            name=found[1], active=found[2] == "ACTIVE", gbit_s=float(found[3] or 0), link_layer=found[4] or ""
        )
        for line in lines
        if (found := _PORT.search(line))
    ]
    software = {
        name: found[1] for name, pattern in _SOFTWARE.items() for found in map(pattern.search, lines) if found
    }
    return Inventory(
        gpus=tuple(gpus.values()), nvlinks=_nvlinks(lines), ports=tuple(ports), software=software
    )


def _gpu(row: re.Match[str]) -> FoundGpu:
    memory, generation, widest, trained = (int(cell) if cell else None for cell in row.group(3, 5, 6, 7))
    # An idle link drops to a lower generation, but it keeps the width at which it trained.
    lanes = trained or widest
    return FoundGpu(
        index=int(row[1]), name=row[2], memory_mib=memory, pcie_generation=generation, pcie_lanes=lanes
    )


def _nvlinks(lines: list[str]) -> dict[int, tuple[float, ...]]:
    links: dict[int, list[float]] = {}
    gpu, rates = None, list[float]()
    for line in lines:
        if head := _GPU_HEAD.search(line):
            gpu, rates = int(head[1]), []
        elif gpu is not None and ((link := _LINK.search(line)) or "links are inactive" in line.lower()):
            links[gpu] = rates
            if link and link[1] and float(link[1]):
                rates.append(float(link[1]))
    return {gpu: tuple(rates) for gpu, rates in links.items()}
