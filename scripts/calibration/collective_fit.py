"""Fit the collective constants to measured collectives, and score formulas and curves against them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from models.catalogue.catalogue import load_catalogue
from models.fabric.wiring.collectives import Constants, collective_cost
from models.fabric.wiring.curve import Collective, MeasuredCurve
from models.fabric.wiring.interconnect import Interconnect, Placement, interconnect_of
from router.files.records import read_records
from scripts.calibration.bounds import BOUNDS, FROM_COLLECTIVES
from scripts.calibration.solve import Array, Errors, solve

_SMALLEST_BYTES = 512
_COLLECTIVES = {"alltoall": "all_to_all", "sendrecv": "point_to_point"}
_KERNELS = ("vllm-graph", "trtllm", "sglang-graph")
_SYSTEMS = {
    ("A100", "nvswitch"): "hgx-a100",
    ("H100", "nvswitch"): "hgx-h100",
    ("H200", "nvswitch"): "hgx-h200",
    ("B200", "nvswitch"): "hgx-b200",
    ("B300", "nvswitch"): "hgx-b300",
    ("GB200", "nvl72"): "gb200-nvl72",
    ("GB300", "nvl72"): "gb300-nvl72",
    ("GH200", "nvlink-mesh"): "mesh-4x-gh200",
    ("L40S", "pcie4"): "pcie-8x-l40s",
    ("RTX", "pcie5"): "pcie-8x-rtx-pro-6000",
    ("A100", "bridged-pairs"): "bridged-8x-a100",
    ("H100", "bridged-pairs"): "bridged-8x-h100-nvl",
}
_CLUSTERS = {
    ("A100", "ib-hdr-8x200"): ("hgx-a100", "ib-hdr"),
    ("A100", "roce-16x100"): ("hgx-a100", "roce-200g"),
    ("A100", "efa-4x100"): ("hgx-a100", "efa-p4d"),
    ("H100", "ib-ndr-8x400"): ("hgx-h100", "ib-ndr"),
    ("H100", "rdma-8x400"): ("hgx-h100", "ib-ndr"),
    ("H100", "efa-32x100"): ("hgx-h100", "efa"),
    ("GH200", "slingshot-4x200"): ("mesh-4x-gh200", "slingshot"),
}


@dataclass(frozen=True)
class Sweep:
    curve: MeasuredCurve
    gpu: str
    implementation: str
    wiring: Interconnect | None
    """None where the catalogue has nothing like it."""

    @property
    def engine_kernels(self) -> bool:
        return self.implementation in _KERNELS

    @property
    def kind(self) -> str | None:
        """The kind of wiring, or None for sweeps that the formulas do not describe, such as those with
        PyTorch's launch time."""
        if self.wiring is None or self.implementation == "vllm-eager":
            return None
        if self.implementation == "torch-nccl" and self.wiring.fabric.kind != "bridged":
            return None
        return "network" if self.curve.nodes > 1 else self.wiring.fabric.kind


def read_sweeps(data: Path) -> list[Sweep]:
    points = defaultdict(list)
    for record in read_records(data / "collectives.csv"):
        size_bytes = record.number("bytes") or 0
        if record.text("health") == "ok" and size_bytes >= _SMALLEST_BYTES:
            names = ("source", "collective", "gpu", "fabric", "impl", "ranks", "nodes")
            points[tuple(record.text(name) or "" for name in names)].append(
                (size_bytes, record.number("time_us") or 0)
            )
    sweeps = []
    for (source, name, gpu, fabric, implementation, ranks, nodes), timed in points.items():
        collective = cast(Collective, _COLLECTIVES.get(name, name))
        curve = MeasuredCurve.of(collective, int(ranks), int(nodes), timed, source)
        generation = gpu.replace("-", " ").split()[0]
        sweeps.append(Sweep(curve, generation, implementation, _wiring(generation, fabric.split()[0])))
    return sweeps


def _wiring(gpu: str, fabric: str) -> Interconnect | None:
    catalogue = load_catalogue()
    if (gpu, fabric) in _CLUSTERS:
        system, network = _CLUSTERS[gpu, fabric]
        return interconnect_of(catalogue.systems[system].model_copy(update={"network": network}), catalogue)
    return (
        interconnect_of(catalogue.systems[_SYSTEMS[gpu, fabric]], catalogue)
        if (gpu, fabric) in _SYSTEMS
        else None
    )


def formula_ratios(sweeps: Sequence[Sweep], constants: Constants) -> Array:
    """Predicted over measured time for each point. Bridged pairs were timed well only for large messages."""
    ratios = []
    for sweep in sweeps:
        curve, wiring = sweep.curve, cast(Interconnect, sweep.wiring)
        placement = Placement(curve.ranks, curve.nodes)
        cost = collective_cost(
            curve.collective, wiring, placement, engine_kernels=sweep.engine_kernels, constants=constants
        )
        smallest = 2**23 if sweep.kind == "bridged" else 0
        timed = zip(curve.sizes_bytes, curve.times_us, strict=True)
        ratios += [cost.time_s(size) * 1e6 / time_us for size, time_us in timed if size >= smallest]
    return np.array(ratios)


def curve_ratios(sweeps: Sequence[Sweep]) -> Array:
    """Each inner point as interpolated from the rest of its curve, over its measured time."""
    ratios = []
    for sweep in sweeps:
        timed = list(zip(sweep.curve.sizes_bytes, sweep.curve.times_us, strict=True))
        for index in range(1, len(timed) - 1):
            rest = MeasuredCurve.of(sweep.curve.collective, 2, 1, timed[:index] + timed[index + 1 :])
            ratios.append(rest.time_s(timed[index][0]) * 1e6 / timed[index][1])
    return np.array(ratios)


def fit(sweeps: Sequence[Sweep]) -> dict[str, float]:
    inside_nodes = [sweep for sweep in sweeps if sweep.kind not in (None, "network")]
    starts = {name: bound.start for name, bound in BOUNDS.items()}
    fitted = solve(
        Errors(lambda each: np.log(formula_ratios(inside_nodes, each)), 0.25), FROM_COLLECTIVES, starts
    )
    return {name: fitted[name] for name in FROM_COLLECTIVES}
