"""The acceptance test: every line, and what is still unproven."""

from collections.abc import Iterator

from models.fabric.acceptance.collectives import Tested
from models.fabric.acceptance.findings import AcceptanceLine, Status, Verification
from models.fabric.acceptance.gpus import GPU_MODEL, count_lines, gpu_count, model_lines, slot_lines
from models.fabric.acceptance.links import NVLINKS, TOPOLOGY, nvlink_lines, topology_lines
from models.fabric.acceptance.nics import NICS, nic_lines
from models.fabric.acceptance.sold import Sold
from models.fabric.readers.gathered import Gathered
from models.fabric.wiring.interconnect import Placement

_NODE_CHECKS = (count_lines, topology_lines, nvlink_lines, slot_lines, nic_lines)


def verify_fabric(gathered: Gathered, sold: Sold, *, across_nodes: bool = False) -> Verification:
    """Compare the evidence with what was sold. If replicas will run `across_nodes`, the network must be
    proven too."""
    tests = [Tested(run, sold) for run in gathered.runs]
    settled = {(test.run.collective, test.placement) for test in tests if _settles(test)}
    lines = [
        *model_lines(gathered, sold),
        *(line for node in gathered.nodes for check in _NODE_CHECKS for line in check(node, sold)),
        *(test.line for test in tests if test.line and not _is_superseded(test, settled)),
        *_missing_tests(gathered, sold, tests, across_nodes),
    ]
    return Verification(
        system=sold.name,
        status=overall(lines),
        lines=tuple(lines),
        not_checked=tuple(_not_checked(gathered, sold, tests, {line.check for line in lines})),
    )


def overall(lines: list[AcceptanceLine]) -> Status:
    statuses = {line.status for line in lines}
    return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "inconclusive"


def _settles(test: Tested) -> bool:
    return bool(test.line and test.line.status != "inconclusive")


def _is_superseded(test: Tested, settled: set[tuple[str | None, Placement | None]]) -> bool:
    """Whether a short sweep is made needless by a full one of the same shape."""
    return test.run.usable and not _settles(test) and (test.run.collective, test.placement) in settled


def _missing_tests(
    gathered: Gathered, sold: Sold, tests: list[Tested], across_nodes: bool
) -> Iterator[AcceptanceLine]:
    judged = [test for test in tests if test.reference]
    # A slice has already failed on its count, and can only test the GPUs that it has.
    seen = max(map(gpu_count, gathered.nodes), default=0)
    gpus = sold.system.gpus_per_node if sold.is_rack or not seen else min(seen, sold.system.gpus_per_node)
    if gpus > 1 and not any(test.covers(gpus) for test in judged):
        yield AcceptanceLine(
            check="Every GPU tested",
            status="inconclusive",
            found=f"no usable test has all {gpus} GPUs of a node",
            reference=f"a collective over {gpus} GPUs, to 4 GiB or more",
            cause="Run what `breakeven fabric script` prints.",
        )
    if across_nodes and not any(test.proves_network for test in judged):
        yield AcceptanceLine(
            check="Network tested",
            status="inconclusive",
            found="no test over whole nodes shows the NICs' own rate",
            reference="all-to-all or all-gather over two nodes, or all-reduce over more",
            cause="Run the script with ACROSS set to a launcher for two nodes.",
        )


def _not_checked(gathered: Gathered, sold: Sold, tests: list[Tested], checks: set[str]) -> Iterator[str]:
    judged = [test for test in tests if test.reference]
    gaps = {
        "The GPU model: no file names it.": GPU_MODEL not in checks,
        "The topology: there is no matrix.": TOPOLOGY not in checks and not sold.is_amd,
        "The number of NVLinks.": NVLINKS not in checks and bool(sold.nvlinks_per_gpu),
        "The NICs: none is listed.": NICS not in checks and sold.wiring.network.rdma,
        "The all-reduce plateau inside one node.": not any(
            test.run.collective == "all_reduce" and not test.crosses_nodes for test in judged
        ),
        "The network between nodes.": not any(test.crosses_nodes for test in judged),
        "The NICs' own rate: on two nodes, half of them can pass an all-reduce. Run all-to-all.": (
            any(test.flatters_network for test in judged) and not any(test.proves_network for test in judged)
        ),
    }
    yield from (gap for gap, applies in gaps.items() if applies)
    yield from (f"{test.run.source}: {test.run.title} has no reference." for test in tests if not test.line)
    yield from (f"{run.source}: {remark}" for run in gathered.runs for remark in run.notes)
    yield from (f"A file was skipped. {why}" for why in gathered.skipped)
