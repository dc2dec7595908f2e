"""What a matrix or a log shows, and what it cannot."""

from models.fabric.readers.drawing import draw_matrix
from models.fabric.readers.matrix import Affinity, Group, Matrix, MatrixKind
from models.fabric.readers.nccl_run import NcclRun, size_label
from models.frozen import Frozen

PLATEAU_BYTES = 4_000_000_000
"""4 GiB, less what rounding to a multiple of the rank count takes off. Healthy nodes agree from here up."""


class TpGroups(Frozen):
    tp: int
    groups: tuple[Group, ...]
    slowest_paths: tuple[str, ...]
    """For each group, the slowest path between two of its GPUs."""


class MatrixReport(Frozen):
    gpus: int
    nics: int
    kind: MatrixKind
    largest_nvlink_domain: int
    max_links_per_pair: int
    all_pairs_nvlink: bool
    nvlink_domains: tuple[Group, ...]
    nic_affinity: tuple[Affinity, ...]
    tp_groups: tuple[TpGroups, ...]
    drawing: tuple[str, ...]
    remarks: tuple[str, ...]
    cannot_tell: tuple[str, ...]


class RunReport(Frozen):
    source: str
    collective: str | None
    collective_from: str | None
    ranks: int | None
    nodes: int | None
    nodes_from: str | None
    gpu: str | None
    rows: int
    largest_bytes: int | None
    peak_busbw_gbyte_s: float | None
    smallest_bytes: int | None
    smallest_time_us: float | None
    library_version: str | None
    problem: str | None
    """Why the run proves nothing."""
    remarks: tuple[str, ...]
    cannot_tell: tuple[str, ...]


def inspect_matrix(matrix: Matrix) -> MatrixReport:
    links = matrix.pair_links()
    sizes = [2**power for power in range(1, len(matrix.gpus).bit_length())]
    groups = {size: matrix.tp_groups(size) for size in sizes}
    return MatrixReport(
        gpus=len(matrix.gpus),
        nics=len(matrix.nics),
        kind=matrix.kind,
        largest_nvlink_domain=len(matrix.largest_domain),
        max_links_per_pair=max(links, default=0),
        all_pairs_nvlink=bool(links) and all(links),
        nvlink_domains=tuple(domain for domain in matrix.domains if len(domain) > 1),
        nic_affinity=matrix.affinity,
        tp_groups=tuple(
            TpGroups(tp=size, groups=found, slowest_paths=tuple(map(matrix.worst_path, found)))
            for size, found in groups.items()
        ),
        drawing=draw_matrix(matrix),
        remarks=matrix.remarks,
        cannot_tell=tuple(_matrix_blind_spots(matrix)),
    )


def _matrix_blind_spots(matrix: Matrix) -> list[str]:
    kind, count, most = matrix.kind, len(matrix.gpus), max(matrix.pair_links(), default=0)
    spots = {
        "The GPU model, link generation and PCIe width.": True,
        "Whether there is NVLink: this legend is that of `topo -mp`, which hides it. Use `topo -m`.": (
            matrix.hides_nvlink and not most
        ),
        "Whether peer-to-peer copies work over PCIe. An all-reduce test shows it.": (len(matrix.domains) > 1),
        "Whether this is a bridge or two GPUs cut from a switched board.": kind == "bridged" and count == 2,
        "Whether these are direct links or four-way bridges; four V100s on a switch look the same too.": (
            kind == "mesh" and len(matrix.largest_domain) <= 4
        ),
        f"Whether NV{most} is every link: 8 is healthy on an A800 or H800, 12 on an A100, 18 on an H100.": (
            kind == "switched" and most < 18
        ),
        "Whether this is part of a larger board, or one tray of a rack.": kind == "switched" and count < 8,
        "The NICs' speed and state, and which of them carry GPU traffic.": bool(matrix.nics),
        "The network: no NIC is listed, but EFA, Slingshot and containers can hide them.": not matrix.nics,
    }
    return [spot for spot, applies in spots.items() if applies]


def inspect_run(run: NcclRun) -> RunReport:
    smallest, problem = run.smallest, run.failure or run.invalid
    return RunReport(
        source=run.source,
        collective=run.collective,
        collective_from=run.collective_from,
        ranks=run.ranks,
        nodes=run.nodes,
        nodes_from=run.nodes_from,
        gpu=", ".join(run.gpu_names) or None,
        rows=len(run.points),
        largest_bytes=run.largest_bytes if run.points else None,
        peak_busbw_gbyte_s=run.peak_busbw_gbyte_s,
        smallest_bytes=smallest.size_bytes if smallest else None,
        smallest_time_us=smallest.time_us if smallest else None,
        library_version=run.library_version,
        problem=problem,
        remarks=run.notes,
        cannot_tell=() if problem else tuple(_run_blind_spots(run)),
    )


def _run_blind_spots(run: NcclRun) -> list[str]:
    either = f" ({' or '.join(run.could_be)})" if run.could_be else ""
    spots = {
        f"Which collective this is{either}. State it with --collective.": run.collective is None,
        "How many ranks ran. State it with --ranks.": run.ranks is None,
        "How many nodes ran, since the log does not list every rank. State it with --nodes.": not run.nodes,
        f"The plateau: the sweep stops at {size_label(run.largest_bytes)}, short of 4 GiB.": (
            run.largest_bytes < PLATEAU_BYTES
        ),
        "Small-message latency: the sweep starts above 64 KiB.": bool(
            run.smallest and run.smallest.size_bytes > 2**16
        ),
        "The NICs' own rate: all-reduce on two nodes flatters them. Run all-to-all.": (
            run.nodes == 2 and run.collective == "all_reduce" and (run.ranks or 0) > 2
        ),
    }
    return [spot for spot, applies in spots.items() if applies]
