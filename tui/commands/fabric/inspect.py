"""`breakeven fabric inspect`: describe a topology matrix or an nccl-tests log."""

from pathlib import Path
from typing import Any

import click
from rich.table import Table

from models.errors import InputError
from models.fabric.acceptance.inspection import MatrixReport, RunReport, inspect_matrix, inspect_run
from models.fabric.readers.matrix import Group
from models.fabric.readers.nccl_run import Stated, size_label
from router.files.fabric_folder import read_fabric_file
from tui.commands.common.options import json_option
from tui.commands.fabric.stated import stated_options
from tui.terminal.console import console, plain, print_json
from tui.terminal.figures import UNKNOWN, count

_KINDS = {
    "single": "one GPU",
    "pcie": "no NVLink, so every collective crosses PCIe",
    "bridged": "NVLink joins pairs only",
    "mesh": "NVLink joins GPUs directly, so a pair gets only its own links",
    "switched": "any two GPUs get all of their NVLink bandwidth",
}


@click.command("inspect")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@stated_options
@json_option
def command(file: Path, as_json: bool, **stated: Any) -> None:
    """Read a topology matrix or an nccl-tests log.

    FILE holds the output of `nvidia-smi topo -m`, nccl-tests or rccl-tests, saved or pasted, with any text
    around it. Of several matrices, the first is described.
    """
    matrices, runs = read_fabric_file(file)
    if not matrices and not runs:
        raise InputError(
            f"{file} holds no topology matrix and no nccl-tests table. Save one with "
            "`nvidia-smi topo -m > topo.txt`, or run what `breakeven fabric script` prints."
        )
    nodes = [inspect_matrix(matrix) for matrix in matrices[:1]]
    tests = [inspect_run(Stated(**stated).complete(run)) for run in runs]
    if as_json:
        first = {**nodes[0].model_dump(), "matrices": len(matrices)} if nodes else {}
        print_json(first | ({"tests": tests} if tests else {}))
        return
    if nodes:
        _show_matrix(nodes[0], len(matrices))
    if tests:
        _show_runs(tests)


def _groups(groups: tuple[Group, ...]) -> str:
    return "  ".join(",".join(map(str, group)) for group in groups)


def _show_matrix(report: MatrixReport, matrices: int) -> None:
    out = console()
    out.print(plain(f"{report.kind}: {_KINDS[report.kind]}\n", "bold"))
    out.print("\n".join(report.drawing), soft_wrap=True)
    out.print(f"\nNVLink domains: {_groups(report.nvlink_domains) or 'none'}")
    if report.tp_groups:
        table = Table("TP", "CUDA_VISIBLE_DEVICES, one group a replica", "Slowest path", box=None)
        for each in report.tp_groups:
            table.add_row(str(each.tp), _groups(each.groups), ", ".join(dict.fromkeys(each.slowest_paths)))
        out.print("", table, "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, so that CUDA numbers them the same way.")
    if report.nic_affinity:
        table = Table("GPU", "Nearest NICs", "Path", box=None)
        for near in report.nic_affinity:
            table.add_row(str(near.gpu), plain(", ".join(near.nics)), near.path)
        out.print("", table)
    several = [f"The file holds {matrices} matrices; this is the first."] if matrices > 1 else []
    _show_list("Remarks", [*report.remarks, *several])
    _show_list("This file cannot tell", list(report.cannot_tell))


def _show_runs(tests: list[RunReport]) -> None:
    heads = ("#", "Collective", "Ranks", "Nodes", "Rows", "Largest", "Peak bus GB/s", "Smallest")
    table = Table(*heads, box=None, pad_edge=False)
    for number, test in enumerate(tests, 1):
        smallest = test.smallest_bytes and f"{size_label(test.smallest_bytes)}, {test.smallest_time_us:g} us"
        table.add_row(
            str(number),
            plain(test.collective or UNKNOWN),
            count(test.ranks),
            count(test.nodes),
            str(test.rows),
            size_label(test.largest_bytes) if test.largest_bytes else "-",
            "-" if test.peak_busbw_gbyte_s is None else f"{test.peak_busbw_gbyte_s:.2f}",
            smallest or "-",
        )
    console().print(table)
    _show_list("GPUs", sorted({test.gpu for test in tests if test.gpu}))
    _show_list("Proves nothing", _numbered([(test.problem,) if test.problem else () for test in tests]))
    _show_list("Remarks", _numbered([test.remarks for test in tests]))
    _show_list("This file cannot tell", _numbered([test.cannot_tell for test in tests]))


def _numbered(notes_by_test: list[tuple[str, ...]]) -> list[str]:
    """List each note once, with the numbers of its tests unless it applies to all of them."""
    tests: dict[str, list[str]] = {}
    for number, notes in enumerate(notes_by_test, 1):
        for note in notes:
            tests.setdefault(note, []).append(f"#{number}")
    return [
        note if len(named) == len(notes_by_test) else f"{', '.join(named)}: {note}"
        for note, named in tests.items()
    ]


def _show_list(title: str, items: list[str]) -> None:
    if items:
        console().print(plain(f"\n{title}", "bold"), *(plain(f"- {item}") for item in items), sep="\n")
