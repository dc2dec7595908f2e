"""A system as the vendor describes it, with its parts looked up."""

import math
from dataclasses import dataclass
from typing import Self

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS, Gpu, System
from models.fabric.readers.drawing import draw_shape
from models.fabric.readers.nccl_run import NcclRun
from models.fabric.wiring.interconnect import Interconnect, Placement, interconnect_of


@dataclass(frozen=True)
class Sold:
    name: str
    system: System
    gpu: Gpu
    wiring: Interconnect

    @classmethod
    def of(
        cls, name: str, catalogue: Catalogue, fabric: str | None = None, network: str | None = None
    ) -> Self:
        """Look up a system. `fabric` and `network` take the place of its own."""
        system = look_up(catalogue.systems, name, "system")
        system = system.model_copy(
            update={"fabric": fabric or system.fabric, "network": network or system.network}
        )
        return cls(
            name, system, look_up(catalogue.gpus, system.gpu, "gpu"), interconnect_of(system, catalogue)
        )

    @property
    def is_amd(self) -> bool:
        return self.gpu.family.startswith("cdna")

    @property
    def is_rack(self) -> bool:
        return self.system.gpus_per_node > MAX_SERVER_GPUS

    @property
    def domain_gpus(self) -> int:
        fabric = self.wiring.fabric
        return 1 if fabric.kind == "pcie" else min(fabric.domain, self.system.gpus_per_node)

    @property
    def nvlinks_per_gpu(self) -> int | None:
        """The NVLinks on each GPU. One carries 25 GB/s each way up to NVLink 4, and 50 in NVLink 5."""
        fabric = self.wiring.fabric
        if self.is_amd or fabric.kind == "pcie":
            return None
        return {150: 6, 200: 8, 300: 12, 450: 18, 900: 18}.get(round(fabric.gbyte_s))

    def nics_for(self, gpus: int) -> int:
        return max(1, math.ceil(gpus * self.wiring.network.nics_per_gpu))

    def placement_of(self, run: NcclRun) -> Placement | None:
        """Where a run's ranks sat. A rack is one node, and a log without hosts is taken to use the fewest
        nodes."""
        if not run.ranks:
            return None
        fewest = math.ceil(run.ranks / self.system.gpus_per_node)
        return Placement(run.ranks, fewest if self.is_rack else min(run.nodes or fewest, run.ranks))

    def describe_network(self) -> str:
        ports, rate = self.nics_for(self.system.gpus_per_node), self.wiring.network.gbyte_s * 8
        return f"{self.system.network}, {ports} x {rate:g} Gb/s"

    def draw(self, nodes: int = 1) -> tuple[str, ...]:
        fabric = self.wiring.fabric
        return draw_shape(
            fabric.kind,
            self.system.gpus_per_node,
            self.domain_gpus,
            f"{self.system.fabric}, {fabric.gbyte_s:g} GB/s",
            nodes=nodes,
            network=self.describe_network(),
        )
