"""A fabric as lines of text: a row of GPUs, and under it one bar for each thing that joins them."""

from collections.abc import Sequence
from typing import NamedTuple

from models.fabric.readers.matrix import PCIE_PATHS, Group, Matrix, distance

PATH_MEANINGS = {
    "PIX": "one PCIe switch",
    "PXB": "several PCIe switches",
    "PHB": "a PCIe host bridge",
    "NODE": "host bridges of one NUMA node",
    "SYS": "the link between CPUs",
}
_FAST, _SLOW = "╚═╩╝", "└─┴┘"
_MOST_DRAWN = 16


class _WiringBar(NamedTuple):
    groups: Sequence[Group]
    strokes: str
    label: str


def draw_matrix(matrix: Matrix) -> tuple[str, ...]:
    """Draw a node as it was measured."""
    counts = sorted({links for links in matrix.pair_links() if links}, reverse=True)
    named = "/".join(f"NV{links}" for links in counts)
    if matrix.kind == "mesh":
        bars = [
            _WiringBar(_pairs(matrix, links), _FAST, f"NV{links}, private to each pair") for links in counts
        ]
    else:
        label = f"NVSwitch, {named} between any two" if matrix.kind == "switched" else f"NVLink, {named}"
        bars = [_WiringBar(matrix.domains, _FAST, label)]
    seen = {path for row in matrix.paths.values() for path in row.values()}
    for path in (path for path in PCIE_PATHS if path in seen):
        bars.append(_WiringBar(_within(matrix, path), _SLOW, f"{path}: through {PATH_MEANINGS[path]}"))
    nics = [f"{len(matrix.nics)} NIC{'s' * (len(matrix.nics) > 1)}"] if matrix.nics else []
    return (*_draw(matrix.gpus, bars), *nics)


def draw_shape(
    kind: str, gpus: int, domain_gpus: int, link: str, *, nodes: int = 1, network: str = ""
) -> tuple[str, ...]:
    """Draw a system as it is sold. `link` joins the GPUs of a domain, and `network` joins the nodes."""
    numbers = tuple(range(gpus))
    domains = [numbers[first : first + domain_gpus] for first in range(0, gpus, domain_gpus)]
    how = {"switched": ", switched", "mesh": ", a private link per pair", "bridged": ", bridged"}
    bars = [_WiringBar(domains, _FAST, link + how[kind])] if kind in how else []
    if kind not in how or len(domains) > 1:
        bars.append(_WiringBar([numbers], _SLOW, "PCIe" if kind in how else link))
    lines = _draw(numbers, bars)
    if nodes > 1:
        others = "node 2" if nodes == 2 else f"nodes 2 to {nodes}"
        return (*lines, f" ┊ {network or 'network'}", f"[{others}: the same]")
    return (*lines, f" ┊ {network}") if network else lines


def _pairs(matrix: Matrix, links: int) -> list[Group]:
    return [(a, b) for a in matrix.gpus for b in matrix.gpus if a < b and matrix.links(a, b) == links]


def _within(matrix: Matrix, farthest: str) -> tuple[Group, ...]:
    return matrix.connected(lambda path: path != "X" and distance(path) <= distance(farthest))


def _draw(gpus: Group, bars: list[_WiringBar]) -> tuple[str, ...]:
    shown = gpus if len(gpus) <= _MOST_DRAWN else gpus[:6] + gpus[-2:]
    head, columns = "", {}
    for place, gpu in enumerate(shown):
        head += "... " if shown != gpus and place == 6 else ""
        columns[gpu] = len(head) + 1
        head += f"[{gpu}] "
    lines = [f"{head} {len(gpus)} GPU{'s' * (len(gpus) > 1)}"]
    for bar in bars:
        ticks = [sorted(columns[gpu] for gpu in group if gpu in columns) for group in bar.groups]
        lanes = _lanes([group for group in ticks if len(group) > 1], bar.strokes, len(head))
        lines += [f"{lane} {bar.label}" if not place else lane.rstrip() for place, lane in enumerate(lanes)]
    return tuple(lines)


def _lanes(groups: list[list[int]], strokes: str, width: int) -> list[str]:
    """Draw each group's bar. Groups share a line unless they would overlap."""
    lanes: list[list[str]] = []
    for ticks in sorted(groups, key=lambda ticks: (ticks[-1] - ticks[0], ticks[0])):
        first, last = ticks[0], ticks[-1]
        lane = next((lane for lane in lanes if set(lane[first : last + 1]) == {" "}), None)
        if lane is None:
            lanes.append(lane := [" "] * width)
        lane[first : last + 1] = [strokes[2 if at in ticks else 1] for at in range(first, last + 1)]
        lane[first], lane[last] = strokes[0], strokes[3]
    return ["".join(lane) for lane in lanes]
