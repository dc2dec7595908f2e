"""The wiring that a group of GPUs talks over, and where on it the group sits."""

import math
from dataclasses import dataclass

from models.catalogue.catalogue import Catalogue, look_up
from models.catalogue.hardware import MAX_SERVER_GPUS, Fabric, Network, System
from models.errors import InputError
from models.fabric.wiring.curve import MeasuredCurve


@dataclass(frozen=True)
class Degradation:
    """The share of its bandwidth left to the worst link, and to the worst NIC. A ring runs at its pace."""

    link_share: float = 1.0
    nic_share: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.link_share <= 1 and 0 < self.nic_share <= 1):
            raise InputError("A degraded link or NIC must keep a share of its bandwidth above 0 and up to 1.")


@dataclass(frozen=True)
class MeasuredWiring:
    """What was measured on the user's own machines."""

    curves: tuple[MeasuredCurve, ...] = ()
    nvlink_domain: int | None = None
    """The largest NVLink-connected group in a node's topology matrix; 1 without NVLink."""


@dataclass(frozen=True)
class Placement:
    ranks: int
    nodes: int = 1
    groups: int = 1
    """How many such groups are busy in one host, this one included. They share its PCIe paths."""

    @property
    def ranks_per_node(self) -> int:
        return math.ceil(self.ranks / self.nodes)


@dataclass(frozen=True)
class Interconnect:
    fabric: Fabric
    pcie: Fabric
    network: Network
    gpus_per_node: int
    degradation: Degradation = Degradation()
    curves: tuple[MeasuredCurve, ...] = ()

    def stays_on_links(self, placement: Placement) -> bool:
        """Whether the ranks of one node reach each other without PCIe."""
        return self.fabric.kind != "pcie" and placement.ranks_per_node <= self.fabric.domain


def interconnect_of(
    system: System,
    catalogue: Catalogue,
    measured: MeasuredWiring | None = None,
    degradation: Degradation | None = None,
) -> Interconnect:
    measured = measured or MeasuredWiring()
    fabric = look_up(catalogue.fabrics, system.fabric, "fabric")
    pcie = fabric if fabric.kind == "pcie" else look_up(catalogue.fabrics, system.pcie, "pcie")
    return Interconnect(
        _as_seen(fabric, pcie, measured.nvlink_domain),
        pcie,
        look_up(catalogue.networks, system.network, "network"),
        system.gpus_per_node,
        degradation or Degradation(),
        measured.curves,
    )


def _as_seen(fabric: Fabric, pcie: Fabric, nvlink_domain: int | None) -> Fabric:
    if nvlink_domain == 1:
        return pcie
    # A tray's matrix does not show the rest of its rack, so it cannot shrink a rack's domain.
    if nvlink_domain is None or nvlink_domain >= fabric.domain or fabric.domain > MAX_SERVER_GPUS:
        return fabric
    return fabric.model_copy(update={"domain": nvlink_domain})
