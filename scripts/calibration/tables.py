"""The accuracy tables of docs/model-accuracy.md, as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

import numpy as np

from models.fabric.wiring.collectives import Constants
from models.serving.capacity.uncertainty import Metric
from scripts.calibration import collective_fit
from scripts.calibration.accuracy import SELECTIONS, Error, coverage, error_of, errors, layout_rankings
from scripts.calibration.collective_fit import Sweep, curve_ratios, formula_ratios
from scripts.calibration.serving_rows import Row
from scripts.calibration.solve import Array

_METRICS = ("Throughput", "Time per output token", "TTFT")
_KINDS = {"switched": "NVSwitch", "mesh": "Direct mesh", "bridged": "Bridged pairs", "pcie": "PCIe"}


def by_selection(rows: Sequence[Row], held_out: Array) -> str:
    lines = [
        (name, f"{sum(map(chosen, rows)):,}", *map(_cell, errors(rows, held_out, name).values()))
        for name, chosen in SELECTIONS.items()
    ]
    return _table(("Rows, each fold held out", "Count", *_METRICS), lines)


def by_condition(rows: Sequence[Row], predictions: Mapping[str, Array]) -> str:
    lines = []
    for name, predicted in predictions.items():
        rankings = [layout_rankings(rows, predicted, apart) for apart in (1, 1.1)]
        studies = errors(rows, predicted, "fabric studies, several GPUs")["throughput"]
        recent = errors(rows, predicted, "2026")
        cells = map(
            _cell, [*errors(rows, predicted, "core").values(), recent["throughput"], recent["tpot"], studies]
        )
        lines.append((name, *cells, *(f"{sum(right)} of {len(right)}" for right in rankings)))
    rankings_head = ("TP against PP, pairs in order", "The same, pairs over 10% apart")
    return _table(
        (
            "Core rows",
            *_METRICS,
            "2026, throughput",
            "2026, time per token",
            "Fabric studies",
            *rankings_head,
        ),
        lines,
    )


def range_coverage(rows: Sequence[Row], held_out: Array) -> str:
    lines = []
    for name in ("core", "2026"):
        found = (coverage(rows, held_out, name, metric) for metric in get_args(Metric))
        lines.append((name, *(f"{share:.0%}, {width:.2f}" for share, width in found)))
    return _table(("Rows in range, and median top over bottom", *_METRICS), lines)


def collectives(sweeps: Sequence[Sweep], constants: Constants) -> str:
    ratios = {}
    for kind, label in (_KINDS | {"network": "Across nodes"}).items():
        for kernels, whose in ((False, "NCCL"), (True, "engines' kernels")):
            if chosen := [
                sweep for sweep in sweeps if sweep.kind == kind and sweep.engine_kernels == kernels
            ]:
                ratios[f"{label}, {whose}"] = formula_ratios(chosen, constants)
    ratios["NVSwitch, each GPU held out"] = _switched_held_out(sweeps, constants)
    ratios["From a measured curve, each point held out"] = curve_ratios(sweeps)
    lines = [(name, f"{len(each):,}", _cell(error_of(each))) for name, each in ratios.items()]
    return _table(("Collectives", "Points", "Error"), lines)


def _switched_held_out(sweeps: Sequence[Sweep], constants: Constants) -> Array:
    switched, ratios = [sweep for sweep in sweeps if sweep.kind == "switched"], []
    for gpu in sorted({sweep.gpu for sweep in switched}):
        refitted = collective_fit.fit([sweep for sweep in sweeps if sweep.gpu != gpu])
        ratios.append(
            formula_ratios([sweep for sweep in switched if sweep.gpu == gpu], {**constants, **refitted})
        )
    return np.concatenate(ratios)


def _cell(error: Error | None) -> str:
    return f"{error.median:.1f} / {error.p90:.0f}" if error else ""


def _table(head: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *lines))
