"""Errors, rankings and ranges from predictions and their measurements."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from models.serving.capacity.uncertainty import Metric, error_class, spread
from scripts.calibration.serving_rows import METRICS, Row
from scripts.calibration.solve import Array

_FEWEST_FOR_A_RANGE = 30

SELECTIONS: dict[str, Callable[[Row], bool]] = {
    "core": lambda row: row.core,
    "core, dense": lambda row: row.core and not row.replica.model.experts,
    "core, mixture of experts": lambda row: row.core and bool(row.replica.model.experts),
    "core, NVSwitch": lambda row: row.core and row.case.fabric == "nvswitch",
    "core, several GPUs on PCIe": lambda row: row.core and str(row.case.fabric).startswith("pcie"),
    "fabric studies, several GPUs": lambda row: row.workload and not row.flagged and row.case.gpus != 1,
    "static batches of 2024": lambda row: row.case.load == "static_batch" and not row.flagged,
    "across nodes (mostly flagged)": lambda row: row.replica.nodes > 1 and not row.recent,
    "2026": lambda row: row.recent_loop,
    "2026, one pool": lambda row: row.recent_loop and not row.pooled,
    "2026, two pools": lambda row: row.recent_loop and row.pooled,
    "2026, speculation": lambda row: row.recent_loop and row.replica.deployment.draft_tokens > 0,
    "2026, a worker across nodes": lambda row: row.recent_loop and row.replica.decode_worker.nodes > 1,
    "2026, not DeepSeek R1": lambda row: row.recent_loop and "R1" not in row.case.model,
    "offline runs of 2026": lambda row: row.recent and row.case.load == "offline",
    "bursts of 2026 (never fitted)": lambda row: row.case.load == "burst",
}


class Error(NamedTuple):
    """Absolute, in percent of the measurement."""

    median: float
    p90: float


def error_of(ratios: Array) -> Error | None:
    known = ratios[~np.isnan(ratios)]
    return Error(*(100 * np.percentile(abs(known - 1), [50, 90]))) if len(known) else None


def ratios_of(rows: Sequence[Row], predicted: Array, selection: Callable[[Row], bool]) -> Array:
    ratios: Array = predicted / np.array([row.measured for row in rows])
    return ratios[[selection(row) for row in rows]]


def errors(rows: Sequence[Row], predicted: Array, selection: str) -> dict[str, Error | None]:
    ratios = ratios_of(rows, predicted, SELECTIONS[selection])
    return {metric: error_of(column) for metric, column in zip(METRICS, ratios.T, strict=True)}


def layout_rankings(rows: Sequence[Row], predicted: Array, apart: float = 1.0) -> list[bool]:
    """For pairs of studied runs that differ in TP alone, and by `apart` in throughput: is the order right?"""
    groups = defaultdict(list)
    for row, (throughput, _, _) in zip(rows, predicted, strict=True):
        case = row.case
        if row.workload:
            setting = (
                row.source,
                case.model,
                case.gpu,
                case.fabric,
                case.gpus,
                case.input_tokens,
                case.concurrency,
            )
            groups[setting, round(np.log(case.output_tokens))].append((row.measured[0], throughput, case))
    return [
        bool(faster[1] > slower[1])
        for runs in groups.values()
        for slower, faster in combinations(sorted(runs, key=lambda run: run[0]), 2)
        if slower[2].tp != faster[2].tp and slower[2].pp != faster[2].pp and faster[0] > apart * slower[0]
    ]


def ranges(rows: Sequence[Row], held_out: Array) -> dict[str, dict[str, list[float]]]:
    """The 10th and 90th percentile of measured over predicted, for each class of replica."""
    pooled = 1 / ratios_of(rows, held_out, lambda row: not row.flagged)
    classes = np.array([error_class(row.replica, row.case.load) for row in rows if not row.flagged])
    return {
        str(name): {
            metric: _range(column[classes == name], column)
            for metric, column in zip(METRICS, pooled.T, strict=True)
        }
        for name in sorted(set(classes))
    }


class Coverage(NamedTuple):
    share: float
    """The share of measurements that lie in their stated range."""
    median_width: float
    """The median of the ranges' top over their bottom."""


def coverage(rows: Sequence[Row], held_out: Array, selection: str, metric: Metric) -> Coverage:
    """How the shipped ranges hold on held-out predictions."""
    chosen = SELECTIONS[selection]
    actual = 1 / ratios_of(rows, held_out, chosen)[:, list(METRICS).index(metric)]
    low, high = np.array([spread(row.replica, metric, row.case.load) for row in rows if chosen(row)])[
        ~np.isnan(actual)
    ].T
    actual = actual[~np.isnan(actual)]
    return Coverage(float(np.mean((low <= actual) & (actual <= high))), float(np.median(high / low)))


def _range(own: Array, pooled: Array) -> list[float]:
    enough = np.count_nonzero(~np.isnan(own)) >= _FEWEST_FOR_A_RANGE
    low, high = np.nanpercentile(own if enough else pooled, [10, 90])
    return [round(float(min(low, 1)), 3), round(float(max(high, 1)), 3)]
