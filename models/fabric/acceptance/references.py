"""The bus bandwidth that a healthy system reaches in one test."""

from dataclasses import dataclass
from typing import Any

from models.catalogue.shipped import shipped_table
from models.fabric.acceptance.sold import Sold
from models.fabric.wiring.interconnect import Placement


@dataclass(frozen=True)
class Reference:
    gbyte_s: float
    pass_share: float
    origin: str
    is_plateau: bool = False
    """Whether it is a published plateau, which only a sweep up to the plateau can be compared with."""
    without_switch_gbyte_s: float | None = None
    """The reference with in-switch reduction off."""

    @property
    def mark_gbyte_s(self) -> float:
        return self.gbyte_s * self.pass_share


def _table() -> dict[str, Any]:
    return shipped_table("acceptance", "references")


def reference_for(collective: str, placement: Placement, sold: Sold) -> Reference | None:
    """The healthy bandwidth of a collective, or None for the rooted ones, which serving does not use."""
    if collective not in _table()["shares"]["links"]:
        return None
    if placement.nodes > 1:
        return _across_nodes(collective, placement, sold)
    return _inside_node(collective, placement.ranks, sold)


def flatters_network(collective: str | None, placement: Placement) -> bool:
    """Whether the test overstates the network: a two-node all-reduce sends each byte once but counts it
    twice."""
    return collective == "all_reduce" and placement.nodes == 2 and placement.ranks > 2


def _inside_node(collective: str, ranks: int, sold: Sold) -> Reference:
    return _plateau(collective, ranks, sold) or _share_of_link(collective, ranks, sold)


def _plateau(collective: str, ranks: int, sold: Sold) -> Reference | None:
    fabric, share = sold.wiring.fabric, _table()["pass_marks"]["inside_node"]
    if ranks != sold.domain_gpus:
        return None
    for entry in _table()["plateaus"]:
        same = (entry["kind"], entry["link_gbyte_s"], entry["ranks"]) == (fabric.kind, fabric.gbyte_s, ranks)
        if same and (plain := entry["gbyte_s"].get(collective)):
            origin, lifted = f"measured on {entry['machines']}", entry.get("in_switch_all_reduce_gbyte_s")
            if lifted and collective == "all_reduce" and fabric.in_switch_reduction:
                return Reference(lifted, share, origin, True, plain)
            return Reference(plain, share, origin, True)
    return None


def _share_of_link(collective: str, ranks: int, sold: Sold) -> Reference:
    fabric = sold.wiring.fabric
    # Between two measured rank counts, the lower share holds.
    if sold.wiring.stays_on_links(Placement(ranks)):
        peers = 1 if collective == "sendrecv" else ranks - 1
        link_gbyte_s = fabric.gbyte_s * (peers / (fabric.domain - 1) if fabric.kind == "mesh" else 1)
        share = _table()["shares"]["links"][collective][(ranks >= 4) + (ranks >= 8)]
    else:
        link_gbyte_s = sold.wiring.pcie.gbyte_s
        share = _table()["shares"]["pcie"][collective][(ranks > 2) + (ranks > 4)]
    origin = f"modelled: {share:.0%} of {link_gbyte_s:.4g} GB/s, the least that healthy machines reach"
    return Reference(share * link_gbyte_s, _table()["pass_marks"]["inside_node"], origin)


def _across_nodes(collective: str, placement: Placement, sold: Sold) -> Reference:
    network, ranks, local = sold.wiring.network, placement.ranks, placement.ranks_per_node
    nics = sold.nics_for(local)
    port_gbyte_s = min(network.gbyte_s, sold.wiring.pcie.gbyte_s)
    gbyte_s = nics * port_gbyte_s * network.efficiency
    if collective == "alltoall":
        # Each rank has its part of the NICs, and only what it sends to other nodes needs them.
        gbyte_s *= (ranks - 1) / (ranks - local) / local / network.oversubscription
    elif collective == "sendrecv":
        gbyte_s = port_gbyte_s * min(network.efficiency, _table()["shares"]["network"]["sendrecv"])
    elif flatters_network(collective, placement) and sold.wiring.fabric.in_switch_reduction and local == 8:
        gbyte_s *= _table()["shares"]["network"]["two_node_gain"]
    origin = f"modelled from {nics} x {network.gbyte_s * 8:g} Gb/s a node"
    if local > 1 and (inside := _inside_node(collective, local, sold).gbyte_s) < gbyte_s:
        gbyte_s, origin = inside, "modelled from the links inside a node, which are the limit"
    return Reference(gbyte_s, _table()["pass_marks"]["across_nodes"], origin)
