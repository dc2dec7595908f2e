"""Check that collectives are as fast as on a healthy system. Latency depends on the launcher, so it is not
judged."""

import re
from dataclasses import dataclass
from functools import cached_property

from models.fabric.acceptance.findings import AcceptanceLine, Status
from models.fabric.acceptance.inspection import PLATEAU_BYTES
from models.fabric.acceptance.references import Reference, flatters_network, reference_for
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.nccl_run import NcclRun, size_label
from models.fabric.wiring.interconnect import Placement

_FABRIC_FAULT = re.compile(r"NCCL failure|timeout|wrong values|FAILED")
_LEVEL_FROM_BYTES = 2**26


@dataclass(frozen=True)
class Tested:
    """A run, beside what the sold system should reach in it."""

    run: NcclRun
    sold: Sold

    @cached_property
    def placement(self) -> Placement | None:
        return self.sold.placement_of(self.run)

    @cached_property
    def reference(self) -> Reference | None:
        if not (self.run.usable and self.run.collective and self.placement):
            return None
        return reference_for(self.run.collective, self.placement, self.sold)

    @property
    def share(self) -> float:
        """The run's peak as a share of the reference."""
        return (self.run.peak_busbw_gbyte_s or 0) / self.reference.gbyte_s if self.reference else 0

    @property
    def share_of_links(self) -> float:
        """That share without in-switch reduction, which says nothing about the links."""
        plain = self.reference and self.reference.without_switch_gbyte_s
        return (self.run.peak_busbw_gbyte_s or 0) / plain if plain else self.share

    @property
    def failed(self) -> bool:
        return bool(self.line and self.line.status == "fail")

    @property
    def nodes_known(self) -> bool:
        return bool(self.run.nodes) or self.crosses_nodes or self.sold.is_rack

    @property
    def on_links(self) -> bool:
        return self.sold.wiring.stays_on_links(self.placement or Placement(1))

    @property
    def crosses_nodes(self) -> bool:
        return bool(self.placement and self.placement.nodes > 1)

    def covers(self, gpus: int) -> bool:
        """Whether it used this many GPUs of one node."""
        placement = self.placement or Placement(1)
        return (placement.ranks if self.sold.is_rack else placement.ranks_per_node) >= gpus

    @property
    def flatters_network(self) -> bool:
        return flatters_network(self.run.collective, self.placement or Placement(1))

    @property
    def proves_network(self) -> bool:
        """Whether it loads every NIC of a node, and reports no more than they carry."""
        whole = self.crosses_nodes and self.covers(self.sold.system.gpus_per_node)
        return whole and not self.flatters_network and self.run.collective != "sendrecv"

    @cached_property
    def line(self) -> AcceptanceLine | None:
        """The run's acceptance line, or None for a collective that has no reference."""
        run, reference = self.run, self.reference
        if reference:
            status, cause = self._judge(reference)
            found = f"{run.peak_busbw_gbyte_s:.2f} GB/s at peak, swept to {size_label(run.largest_bytes)}"
            wanted = f"{reference.mark_gbyte_s:.4g} GB/s or more: {reference.pass_share:.0%} of "
            wanted += f"{reference.gbyte_s:.4g}, {reference.origin}"
        elif unusable := _why_unusable(run):
            (status, found, cause), wanted = unusable, "a finished test on two or more GPUs"
        else:
            return None
        return AcceptanceLine(
            check=run.title, status=status, found=found, reference=wanted, cause=cause, source=run.source
        )

    def _judge(self, reference: Reference) -> tuple[Status, str]:
        long_enough = self.run.largest_bytes >= PLATEAU_BYTES
        if self.share >= reference.pass_share:
            if long_enough or not reference.is_plateau:
                return "pass", ""
        elif long_enough or (self.share < 0.5 and _has_levelled(self.run)):
            if not self.nodes_known:
                return "inconclusive", "Too slow for one node, but no hosts are listed. State --nodes."
            return "fail", self._network_cause() if self.crosses_nodes else self._node_cause(reference)
        return "inconclusive", "The sweep is too short to show the plateau. Run it again with -e 8G."

    def _node_cause(self, reference: Reference) -> str:
        peak, wiring = self.run.peak_busbw_gbyte_s or 0, self.sold.wiring
        plain = reference.without_switch_gbyte_s
        if plain and reference.pass_share * plain <= peak <= 1.1 * plain:
            return (
                f"The links look healthy but in-switch reduction (NVLS) is off, which gives {plain:g} GB/s. "
                "Check NCCL_NVLS_ENABLE, the NCCL version and Fabric Manager."
            )
        if not self.on_links:
            return "Peer-to-peer copies are off (ACS, IOMMU or a consumer card), or the slots are narrow."
        if peak <= 1.2 * wiring.pcie.gbyte_s:
            return "This is the rate of PCIe: these GPUs are not all linked, or NCCL_P2P_DISABLE is set."
        return "Links are down or slow, a GPU is throttled, or something else was running on the node."

    def _network_cause(self) -> str:
        peak, port_gbyte_s = self.run.peak_busbw_gbyte_s or 0, self.sold.wiring.network.gbyte_s
        if self.run.transport == "Socket":
            return "NCCL used TCP sockets, as its INFO lines say. Load the network plugin, or expose RDMA."
        if self.share < 0.1:
            return "The rate of TCP sockets: the network plugin or RDMA is off. NCCL_DEBUG=INFO shows which."
        one_port = 0.7 * port_gbyte_s <= peak <= (2 if self.flatters_network else 1.05) * port_gbyte_s
        if one_port and self.run.collective not in ("alltoall", "sendrecv"):
            return "The rate of one port: a node's GPUs share one NIC. Check the NICs and NCCL_IB_HCA."
        return "A slow network: fewer or slower ports, GPUDirect RDMA off, or a congested spine."


def _has_levelled(run: NcclRun) -> bool:
    """Whether messages four times as large gained under 25%, so that a longer sweep would not double it."""
    smaller = [point.busbw_gbyte_s for point in run.points if point.size_bytes * 4 <= run.largest_bytes]
    levelled = (run.peak_busbw_gbyte_s or 0) < 1.25 * max(smaller, default=0)
    return levelled and run.largest_bytes >= _LEVEL_FROM_BYTES


def _why_unusable(run: NcclRun) -> tuple[Status, str, str] | None:
    if run.invalid:
        return "inconclusive", run.invalid, "It proves nothing. Run one test, with one rank on each GPU."
    if run.failure and _FABRIC_FAULT.search(run.failure):
        return "fail", run.failure, "The collective broke. Run it again with NCCL_DEBUG=INFO to see where."
    if not run.usable:
        found = run.failure or "every message was empty"
        return "inconclusive", found, "Stop the engine, so that the GPUs are free, and run it again."
    if not run.collective:
        return "inconclusive", "the log does not name its collective", "State it with --collective."
    if not run.ranks:
        return "inconclusive", "the log does not list its ranks", "State how many with --ranks."
    return None
