"""What a topology matrix says about one node: its kind, its NVLink domains and where its NICs sit."""

from collections.abc import Callable
from itertools import combinations
from typing import Literal

from models.frozen import Frozen

MatrixKind = Literal["single", "pcie", "bridged", "mesh", "switched"]
Group = tuple[int, ...]

PCIE_PATHS = ("PIX", "PXB", "PHB", "NODE", "SYS")
"""The kinds of PCIe path, nearest first. Only the first two stay behind a PCIe switch."""
MOST_LINKS_OF_A_GPU = 18


def nvlinks(path: str) -> int:
    return int(path[2:]) if path.startswith("NV") else 0


def distance(path: str) -> int:
    """Rank a path, lowest for the nearest. Every NVLink path is nearer than any other."""
    return PCIE_PATHS.index(path) + 1 if path in PCIE_PATHS else -nvlinks(path)


class Affinity(Frozen):
    gpu: int
    nics: tuple[str, ...]
    """The nearest NICs."""
    path: str


class Matrix(Frozen):
    """The output of `nvidia-smi topo -m`. Groups hold GPU numbers as printed."""

    gpus: Group
    nics: tuple[str, ...]
    paths: dict[int, dict[int, str]]
    """The path from each GPU to each other, such as NV18 or PIX."""
    nic_paths: dict[int, tuple[str, ...]]
    """From each GPU to the NICs, in their order. Empty for a GPU whose row was cut short."""
    hides_nvlink: bool = False
    """Whether the legend is that of `topo -mp`, which leaves NVLink out."""
    remarks: tuple[str, ...] = ()
    """What was odd about the file."""

    def links(self, a: int, b: int) -> int:
        return nvlinks(self.paths[a][b])

    def pair_links(self) -> list[int]:
        return [self.links(a, b) for a, b in combinations(self.gpus, 2)]

    def connected(self, joined: Callable[[str], bool]) -> tuple[Group, ...]:
        groups: list[set[int]] = []
        for gpu in self.gpus:
            near = [group for group in groups if any(joined(self.paths[gpu][peer]) for peer in group)]
            groups = [group for group in groups if group not in near] + [{gpu}.union(*near)]
        return tuple(sorted(tuple(sorted(group)) for group in groups))

    @property
    def domains(self) -> tuple[Group, ...]:
        """GPUs that reach each other over NVLink, directly or not. A GPU without NVLink is alone."""
        return self.connected(lambda path: nvlinks(path) > 0)

    @property
    def largest_domain(self) -> Group:
        return max(self.domains, key=len)

    @property
    def kind(self) -> MatrixKind:
        domain = self.largest_domain
        if len(domain) == 1:
            return "single" if len(self.gpus) == 1 else "pcie"
        if len(domain) == 2:
            return "bridged"
        # Behind a switch every pair shows the GPU's whole budget, so a row sums to more links than exist.
        most = max(sum(self.links(gpu, peer) for peer in domain) for gpu in domain)
        complete = all(self.links(a, b) for a, b in combinations(domain, 2))
        return "switched" if complete and most > MOST_LINKS_OF_A_GPU else "mesh"

    @property
    def affinity(self) -> tuple[Affinity, ...]:
        found = []
        for gpu, paths in self.nic_paths.items():
            if paths:
                best = min(paths, key=distance)
                nearest = tuple(nic for nic, path in zip(self.nics, paths, strict=True) if path == best)
                found.append(Affinity(gpu=gpu, nics=nearest, path=best))
        return tuple(found)

    def worst_path(self, group: Group) -> str:
        return max((self.paths[a][b] for a, b in combinations(group, 2)), key=distance, default="X")

    def tp_groups(self, size: int) -> tuple[Group, ...]:
        """Disjoint groups of `size` GPUs, the best connected first."""
        free, groups = list(self.gpus), []
        while len(free) >= size:
            best = min((self._grow(seed, free, size) for seed in free), key=self._spread)
            groups.append(best)
            free = [gpu for gpu in free if gpu not in best]
        return tuple(groups)

    def _grow(self, seed: int, free: list[int], size: int) -> Group:
        group = [seed]
        while len(group) < size:
            costs = {
                gpu: sorted((distance(self.paths[gpu][member]) for member in group), reverse=True)
                for gpu in free
                if gpu not in group
            }
            group.append(min(costs, key=costs.__getitem__))
        return tuple(sorted(group))

    def _spread(self, group: Group) -> list[int]:
        return sorted((distance(self.paths[a][b]) for a, b in combinations(group, 2)), reverse=True)
