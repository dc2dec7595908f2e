"""One run of an nccl-tests or rccl-tests program."""

from typing import Literal

from models.frozen import Frozen

COLLECTIVES = (
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "alltoall",
    "sendrecv",
    "broadcast",
    "reduce",
    "gather",
    "scatter",
)
ONE_RANK = "it has one rank, so nothing crossed a link"
NodesFrom = Literal["rank list", "INFO lines", "remaining ranks", "file name", "user"]


class Point(Frozen):
    """A row of the table. Times and bandwidths are the out-of-place ones."""

    size_bytes: int
    time_us: float
    busbw_gbyte_s: float


class NcclRun(Frozen):
    source: str
    """The file, and the line at which the run starts."""
    collective: str | None
    collective_from: Literal["log", "columns", "command", "file name", "user"] | None
    could_be: tuple[str, ...] = ()
    """The collectives that would print such a table, where it is not settled."""
    ranks: int | None
    nodes: int | None
    """Null for a bare table, which is the same however its ranks were spread."""
    nodes_from: NodesFrom | None = None
    gpu_names: tuple[str, ...] = ()
    library_version: str | None = None
    transport: str | None = None
    """The network that the library's INFO lines name, such as IB or Socket."""
    points: tuple[Point, ...] = ()
    failure: str | None = None
    """The error that stopped the run, or that it computed wrong values."""
    invalid: str | None = None
    """Why its figures say nothing about any link."""
    remarks: tuple[str, ...] = ()

    @property
    def usable(self) -> bool:
        return not (self.failure or self.invalid) and self.largest_bytes > 0

    @property
    def peak_busbw_gbyte_s(self) -> float | None:
        """The highest bus bandwidth. The log's own average depends on where the sweep starts, so it is not
        used."""
        return max((point.busbw_gbyte_s for point in self.points), default=None)

    @property
    def largest_bytes(self) -> int:
        return max((point.size_bytes for point in self.points), default=0)

    @property
    def smallest(self) -> Point | None:
        sized = (point for point in self.points if point.size_bytes)
        return min(sized, key=lambda point: point.size_bytes, default=None)

    @property
    def notes(self) -> tuple[str, ...]:
        """The remarks, and what was inferred."""
        if self.nodes_from not in ("remaining ranks", "file name") or self.ranks == 1:
            return self.remarks
        return *self.remarks, f"The node count is inferred from the {self.nodes_from}. --nodes corrects it."

    @property
    def title(self) -> str:
        shape = f"{self.ranks} rank{'s' * (self.ranks > 1)}" if self.ranks else "unknown ranks"
        nodes = f" on {self.nodes} nodes" if (self.nodes or 0) > 1 else ""
        return f"{self.collective or 'unnamed collective'}, {shape}{nodes}"


def size_label(size_bytes: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size_bytes >= 2**power:
            return f"{size_bytes / 2**power:.4g} {unit}"
    return f"{size_bytes} B"


class Stated(Frozen):
    """What the user knows of logs that do not say. It never overrides what a log shows."""

    collective: str | None = None
    ranks: int | None = None
    nodes: int | None = None

    def complete(self, run: NcclRun) -> NcclRun:
        update: dict[str, object] = {"ranks": run.ranks or self.ranks}
        if self.nodes and run.nodes_from not in ("rank list", "INFO lines"):
            update |= {"nodes": self.nodes, "nodes_from": "user"}
        if self.collective and run.collective_from not in ("log", "columns"):
            update |= {"collective": self.collective, "collective_from": "user", "could_be": ()}
        if update["ranks"] == 1:
            update["invalid"] = ONE_RANK
        return run.model_copy(update=update)
