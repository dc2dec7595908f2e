"""How long a collective takes. docs/fabrics.md has the formulas and their errors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from models.arithmetic import smaller
from models.catalogue.hardware import Fabric
from models.catalogue.shipped import shipped_table
from models.fabric.wiring.curve import Collective, MeasuredCurve
from models.fabric.wiring.interconnect import Degradation, Interconnect, Placement

Constants = Mapping[str, float]

PCIE_MEASURED_SHARES = (0.05, 0.64)
"""The least and the most of the link rate that collectives over PCIe alone were measured to reach."""
_SHARP_MIN_RANKS = 8


def fitted_constants() -> Constants:
    return shipped_table("fitted", "constants")


class CollectiveTimer(Protocol):
    def time_s(self, size_bytes: float) -> float: ...


@dataclass(frozen=True, slots=True)
class Formula:
    """The faster of two protocols, as NCCL chooses: one starts soon, the other fills the wire."""

    quick_latency_s: float
    quick_s_per_byte: float
    bulk_latency_s: float
    bulk_s_per_byte: float

    def time_s(self, size_bytes: float) -> float:
        quick_s = self.quick_latency_s + size_bytes * self.quick_s_per_byte
        return smaller(quick_s, self.bulk_latency_s + size_bytes * self.bulk_s_per_byte)


@dataclass(frozen=True, slots=True)
class Anchored:
    """A measured curve, moved by what the formula says a faster kernel, a fault or a neighbour changes."""

    curve: MeasuredCurve
    as_measured: Formula
    as_used: Formula

    def time_s(self, size_bytes: float) -> float:
        # Outside the measured sizes the formula gives the shape, and the nearest point the level.
        nearest = min(max(size_bytes, self.curve.sizes_bytes[0]), self.curve.sizes_bytes[-1])
        return self.curve.time_s(nearest) * self.as_used.time_s(size_bytes) / self.as_measured.time_s(nearest)


def collective_cost(
    collective: Collective,
    wiring: Interconnect,
    placement: Placement,
    *,
    engine_kernels: bool = False,
    constants: Constants | None = None,
) -> CollectiveTimer:
    """A timer for a collective, which takes the whole buffer's size.

    `engine_kernels` selects an engine's own all-reduce or all-to-all in place of NCCL's.
    """
    constants = constants or fitted_constants()
    as_used = _formula(collective, wiring, placement, engine_kernels, constants)
    if engine_kernels and collective == "all_to_all":
        # Dispatch and combine kernels write straight into their peers, so they start soon and fill the wire.
        as_used = Formula(*[as_used.quick_latency_s, as_used.bulk_s_per_byte] * 2)
    wanted = (collective, placement.ranks, placement.nodes)
    for curve in wiring.curves:
        if (curve.collective, curve.ranks, curve.nodes) == wanted and placement.ranks > 1:
            healthy = Interconnect(
                wiring.fabric, wiring.pcie, wiring.network, wiring.gpus_per_node, Degradation()
            )
            alone = Placement(placement.ranks, placement.nodes)
            return Anchored(curve, _formula(collective, healthy, alone, False, constants), as_used)
    return as_used


def bus_factor(collective: Collective, ranks: int) -> float:
    """Bytes that each rank sends for a byte of the buffer: busbw over algbw in nccl-tests."""
    if collective == "point_to_point":
        return 1.0
    return (2 if collective == "all_reduce" else 1) * (ranks - 1) / ranks


def _formula(
    collective: Collective,
    wiring: Interconnect,
    placement: Placement,
    engine_kernels: bool,
    constants: Constants,
) -> Formula:
    if placement.ranks == 1:
        return Formula(0, 0, 0, 0)
    if placement.nodes > 1:
        return _across_nodes(collective, wiring, placement, constants)
    if wiring.stays_on_links(placement):
        return _on_links(collective, wiring, placement.ranks, engine_kernels, constants)
    return _over_pcie(collective, wiring, placement, constants)


def _nccl_latency_us(
    collective: Collective, ranks: int, fabric: Fabric, wire: str, constants: Constants
) -> float:
    """NCCL's latency. A ring goes round twice for an all-reduce, and once for the others."""
    hops = (ranks - 1) * (2 if collective == "all_reduce" else 1)
    usual_us = constants[f"{wire}.latency_us"] + constants[f"{wire}.hop_us"] * hops
    return usual_us * _latency_scale(fabric, wire, constants)


def _latency_scale(fabric: Fabric, wire: str, constants: Constants) -> float:
    """The fabric's stated latency over the usual one, both for an all-reduce over 8 GPUs (14 hops)."""
    usual_us = constants[f"{wire}.latency_us"] + constants[f"{wire}.hop_us"] * 14
    return (fabric.latency_us or usual_us) / usual_us


def _on_links(
    collective: Collective, wiring: Interconnect, ranks: int, engine_kernels: bool, constants: Constants
) -> Formula:
    fabric = wiring.fabric
    ranks = 2 if collective == "point_to_point" else ranks
    peers = ranks - 1
    reach = peers / (fabric.domain - 1) if fabric.kind == "mesh" else 1
    efficiency = constants["link.efficiency"] * (1 - constants["link.pair_loss"] / peers)
    if collective == "all_reduce" and fabric.in_switch_reduction and ranks >= _SHARP_MIN_RANKS:
        efficiency *= constants["link.in_switch_gain"]
    # Past one board NCCL turns from rings to trees, whose depth is the logarithm.
    hops = ranks if ranks <= 8 else round(8 * math.log2(ranks) / 3)
    nccl_us = _nccl_latency_us(collective, hops, fabric, "link", constants)
    quick_us = nccl_us
    if engine_kernels and collective == "all_reduce" and ranks <= 8:
        kernel_us = constants["link.kernel_latency_us"] + constants["link.kernel_peer_us"] * peers
        quick_us = kernel_us * _latency_scale(fabric, "link", constants)
    s_per_byte = bus_factor(collective, ranks) / (
        fabric.gbyte_s * 1e9 * reach * wiring.degradation.link_share
    )
    bulk_s = nccl_us * constants["link.bulk_latency_factor"] * 1e-6
    return Formula(
        quick_us * 1e-6, s_per_byte / constants["link.quick_efficiency"], bulk_s, s_per_byte / efficiency
    )


def _over_pcie(
    collective: Collective, wiring: Interconnect, placement: Placement, constants: Constants
) -> Formula:
    """A collective over PCIe, paced by the slot or by the host's paths between slots."""
    ranks, slot_gbyte_s = 2 if collective == "point_to_point" else placement.ranks, wiring.pcie.gbyte_s
    # Up to two groups each have a CPU socket's paths to themselves.
    crowding = min(1, 2 / placement.groups)
    if wiring.fabric.kind == "pcie":
        host_gbyte_s = (
            constants["pcie.host_gbyte_s"] * (2 / ranks) ** constants["pcie.rank_exponent"] * crowding
        )
        gbyte_s = min(slot_gbyte_s * constants["pcie.slot_efficiency"], host_gbyte_s)
        gbyte_s = max(gbyte_s, slot_gbyte_s * PCIE_MEASURED_SHARES[0])
    else:
        # A ring through bridged GPUs enters and leaves each island by different cards, one way on each.
        islands = max(2, ranks / wiring.fabric.domain)
        gbyte_s = slot_gbyte_s * constants["pcie.bridged_efficiency"] * crowding
        gbyte_s *= (2 / islands) ** constants["pcie.rank_exponent"]
    latency_s = _nccl_latency_us(collective, ranks, wiring.pcie, "pcie", constants) * 1e-6
    s_per_byte = bus_factor(collective, ranks) / (gbyte_s * 1e9 * wiring.degradation.link_share)
    return Formula(latency_s, s_per_byte, latency_s, s_per_byte)


def _across_nodes(
    collective: Collective, wiring: Interconnect, placement: Placement, constants: Constants
) -> Formula:
    """A collective across nodes. Chunks flow through network and fabric at once, so the slower sets the
    pace."""
    network, local = wiring.network, placement.ranks_per_node
    inside = _formula(collective, wiring, Placement(local, 1, placement.groups), False, constants)
    sent = bus_factor(collective, placement.ranks)
    if collective == "all_to_all":
        sent = local * (placement.ranks - local) / placement.ranks
    node_nics = max(1, wiring.gpus_per_node * network.nics_per_gpu)
    own_nics = max(1, network.nics_per_gpu * (1 if collective == "point_to_point" else local))
    port_gbyte_s = min(network.gbyte_s, wiring.pcie.gbyte_s)
    bytes_s = min(own_nics, node_nics / placement.groups) * port_gbyte_s * 1e9 * network.efficiency
    if collective == "all_to_all" or not network.rail_aligned:
        bytes_s /= network.oversubscription
    rounds = {"all_reduce": 1, "point_to_point": 0.25}.get(collective, 0.5) * math.log2(placement.nodes)
    latency_s = max(inside.quick_latency_s, network.latency_us * 1e-6 * rounds)
    s_per_byte = sent / (bytes_s * wiring.degradation.nic_share)
    return Formula(
        latency_s,
        max(inside.quick_s_per_byte, s_per_byte / constants["link.quick_efficiency"]),
        latency_s * constants["link.bulk_latency_factor"],
        max(inside.bulk_s_per_byte, s_per_byte),
    )
