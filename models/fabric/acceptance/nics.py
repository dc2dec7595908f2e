"""Check that a node has the network ports that were sold."""

from collections import Counter
from collections.abc import Iterator

from models.fabric.acceptance.findings import AcceptanceLine
from models.fabric.acceptance.gpus import gpu_count
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import FoundNode

NICS = "NICs"


def _wanted(node: FoundNode, sold: Sold) -> int:
    return sold.nics_for((gpu_count(node) or 1) if sold.is_rack else sold.system.gpus_per_node)


def nic_share(node: FoundNode, sold: Sold) -> tuple[float, str] | None:
    """The share of the sold network rate that the node's ports add up to, and that in words."""
    if not sold.wiring.network.rdma:
        return None
    wanted = _wanted(node, sold)
    if ports := node.inventory.ports:
        active = Counter((port.gbit_s, port.link_layer) for port in ports if port.active)
        words = [f"{count} x {rate:g} Gb/s {layer}" for (rate, layer), count in sorted(active.items())[::-1]]
        if down := len(ports) - active.total():
            words.append(f"{down} down")
        # Storage and management ports must not make up for a missing one, so only one kind of port counts.
        port_gbit_s = sold.wiring.network.gbyte_s * 8
        infiniband = sold.system.network.lower().startswith(("ib-", "infiniband"))
        kinds = [
            (rate, count)
            for (rate, layer), count in active.items()
            if layer == "InfiniBand" or not infiniband
        ]
        best = max((min(rate, port_gbit_s) * count for rate, count in kinds), default=0)
        return best / (wanted * port_gbit_s), ", ".join(words)
    if node.matrix and (count := len(node.matrix.nics)):
        return count / wanted, f"{count} in the matrix, of unknown speed"
    return None


def nic_lines(node: FoundNode, sold: Sold) -> Iterator[AcceptanceLine]:
    if found := nic_share(node, sold):
        yield AcceptanceLine.judged(
            NICS,
            found[0] >= 0.99,
            found[1],
            f"{_wanted(node, sold)} x {sold.wiring.network.gbyte_s * 8:g} Gb/s ({sold.system.network})",
            "Too few NICs, slower ones or another kind. It matters when a replica spans nodes. "
            "If the offer has another network, name it with --network or the deployment's `network`.",
            node.source,
        )
