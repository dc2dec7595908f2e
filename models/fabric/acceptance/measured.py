"""Turn gathered evidence into the wiring that the serving model runs on."""

from collections import defaultdict
from dataclasses import replace

from models.catalogue.hardware import Fabric
from models.fabric.acceptance.collectives import Tested
from models.fabric.acceptance.links import nvlink_share, topology_lines
from models.fabric.acceptance.nics import nic_share
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import Gathered
from models.fabric.wiring.curve import Collective, MeasuredCurve
from models.fabric.wiring.interconnect import Interconnect, MeasuredWiring

_MODELLED: dict[str | None, Collective] = {
    "all_reduce": "all_reduce",
    "all_gather": "all_gather",
    "reduce_scatter": "reduce_scatter",
    "alltoall": "all_to_all",
    "sendrecv": "point_to_point",
}
_LEAST_SHARE = 0.01


def measured_wiring(gathered: Gathered, sold: Sold) -> MeasuredWiring:
    return MeasuredWiring(_curves(gathered, sold), _smaller_domain(gathered, sold))


def only_failures(gathered: Gathered, sold: Sold) -> Gathered:
    """Drop the healthy runs, whose curves differ from the formula only by the formula's own error."""
    failed = tuple(run for run in gathered.runs if Tested(run, sold).failed)
    return gathered.model_copy(update={"runs": failed})


def _curves(gathered: Gathered, sold: Sold) -> tuple[MeasuredCurve, ...]:
    """One measured curve for each collective and placement that was tested."""
    shapes = defaultdict(list)
    for run in gathered.runs:
        test = Tested(run, sold)
        timed = any(point.size_bytes and point.time_us for point in run.points)
        if test.reference and test.placement and test.nodes_known and timed:
            shapes[_MODELLED[run.collective], test.placement.ranks, test.placement.nodes].append(test)
    curves = []
    for shape, tests in shapes.items():
        # A fleet is sized for its worst node, so healthy runs do not average a failed one away.
        runs = [test.run for test in tests if test.failed] or [test.run for test in tests]
        points = [(point.size_bytes, point.time_us) for run in runs for point in run.points]
        curves.append(MeasuredCurve.of(*shape, points, runs[0].source))
    return tuple(curves)


def _smaller_domain(gathered: Gathered, sold: Sold) -> int | None:
    domains = [
        len(node.matrix.largest_domain)
        for node in gathered.nodes
        if node.matrix and any(line.status == "fail" for line in topology_lines(node, sold))
    ]
    return min(domains, default=None)


def weakened(wiring: Interconnect, gathered: Gathered, sold: Sold) -> Interconnect:
    """Slow the wiring to the rates that were found, so that group sizes without a curve are slowed too."""
    failed = [test for run in gathered.runs if (test := Tested(run, sold)).failed and test.reference]
    links = [found[0] for node in gathered.nodes if (found := nvlink_share(node, sold)) and found[0]]
    nics = [found[0] for node in gathered.nodes if (found := nic_share(node, sold))]
    buses = [1.0]
    for test in failed:
        if test.crosses_nodes:
            nics.append(test.share)
        elif not test.on_links:
            buses.append(test.share)
        elif wiring.fabric == sold.wiring.fabric:
            # Otherwise the matrix has explained it, and the slow path is already in the wiring.
            links.append(test.share_of_links)
    pcie = _scaled(wiring.pcie, buses)
    fabric = pcie if wiring.fabric.kind == "pcie" else _scaled(wiring.fabric, links)
    network = wiring.network.model_copy(update={"efficiency": wiring.network.efficiency * _worst(nics)})
    return replace(wiring, fabric=fabric, pcie=pcie, network=network)


def _worst(shares: list[float]) -> float:
    return max(_LEAST_SHARE, min([1.0, *shares]))


def _scaled(fabric: Fabric, shares: list[float]) -> Fabric:
    if (share := _worst(shares)) >= 0.99:
        return fabric
    return fabric.model_copy(update={"bandwidth": f"{fabric.gbyte_s * share:.3f} GB/s per direction"})
