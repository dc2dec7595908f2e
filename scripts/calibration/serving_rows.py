"""Published serving measurements, laid out so that the product's formulas run on all of them at once."""

import zlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from models.catalogue.catalogue import load_catalogue
from models.fabric.wiring.collectives import Constants
from models.serving.engine.replica import Replica
from models.serving.engine.shard import shard_of
from models.serving.engine.step import StepModel
from models.serving.engine.tuning import tuning_of
from models.serving.studies.benchmark import closed_loop, static_batch
from models.serving.studies.benchmark_setting import BenchmarkSetting, load_of, replica_of
from router.files.record import Record
from router.files.serving_cases import case_of, case_records
from scripts.calibration.solve import Array

METRICS = {"throughput": "output_tok_s_total", "tpot": "tpot_ms", "ttft": "ttft_ms"}
FOLDS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Row:
    case: BenchmarkSetting
    replica: Replica
    source: str
    workload: bool
    """Whether it comes from fabric_studies.csv."""
    flagged: bool
    fold: int
    measured: tuple[float, ...]
    """In the order of METRICS; NaN where the source gives none."""

    @property
    def core(self) -> bool:
        """Whether it is an unflagged row of the main table, other than the static batches of 2024."""
        return not (self.workload or self.flagged or self.case.load == "static_batch")


def read_rows(data: Path) -> list[Row]:
    catalogue, rows = load_catalogue(), []
    folds: dict[str, int] = {}
    for name in ("measurements.csv", "fabric_studies.csv"):
        for record in case_records(data / "serving" / name):
            case = case_of(record)
            replica = replica_of(case, catalogue)
            measured = tuple(record.number(column) or np.nan for column in METRICS.values())
            workload, flagged = name != "measurements.csv", bool(record.text("flag"))
            fold = _fold(record, case, replica, folds)
            rows.append(Row(case, replica, record.text("source") or "", workload, flagged, fold, measured))
    return rows


def _fold(record: Record, case: BenchmarkSetting, replica: Replica, folds: dict[str, int]) -> int:
    """A row's fold. A study takes the one that its model shape, GPU and TP have elsewhere, or else their
    hash."""
    group = f"{replica.model.layers} {replica.model.hidden} {replica.model.intermediate} {case.gpu} {case.tp}"
    given = record.count("fold")
    usual = folds.setdefault(group, given or FOLDS[zlib.crc32(group.encode()) % len(FOLDS)])
    return given or usual


class Table:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._parts = []
        self._size = len(rows)
        for static in (False, True):
            chosen = [index for index, row in enumerate(rows) if (row.case.load == "static_batch") == static]
            if chosen:
                self._parts.append((chosen, _Part([rows[index] for index in chosen], static)))

    def predicted(self, constants: Constants) -> Array:
        """A row for each row, a column for each of METRICS."""
        table = np.empty((self._size, len(METRICS)))
        for chosen, part in self._parts:
            table[chosen] = part.predicted(constants)
        return table


class _Part:
    def __init__(self, rows: Sequence[Row], static: bool) -> None:
        replicas = [row.replica for row in rows]
        self._run = static_batch if static else closed_loop
        self._replicas, self._replica_of_row = _distinct(replicas)
        self._stacks, self._stack_of_row = _distinct(replica.stack for replica in replicas)
        shards = [shard_of(each.model, each.gpu, each.deployment) for each in self._replicas]
        self._shard = _columns(shards, self._replica_of_row)
        self._memory = _columns([each.memory for each in self._replicas], self._replica_of_row)
        self._load = _columns([load_of(row.case, row.replica) for row in rows], np.arange(len(rows)))
        self._copies = np.array([row.case.replicas for row in rows])
        self._traffic_by_constants: dict[tuple[float, ...], Any] = {}

    def predicted(self, constants: Constants) -> Array:
        tuning = _columns([tuning_of(stack, constants) for stack in self._stacks], self._stack_of_row)
        outcome = self._run(
            StepModel(self._shard, tuning, self._traffic(constants)), self._memory, self._load
        )
        return np.column_stack(
            [outcome.output_tokens_per_s * self._copies, outcome.tpot_s * 1e3, outcome.ttft_s * 1e3]
        )

    def _traffic(self, constants: Constants) -> Any:
        key = tuple(value for name, value in constants.items() if name.startswith(("link.", "pcie.")))
        if key not in self._traffic_by_constants:
            traffic = [replica.traffic(constants) for replica in self._replicas]
            self._traffic_by_constants[key] = _columns(traffic, self._replica_of_row)
        return self._traffic_by_constants[key]


def _distinct(values: Iterable[Hashable]) -> tuple[list[Any], Any]:
    numbers: dict[Hashable, int] = {}
    index = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return list(numbers), index


def _columns(items: Sequence[Any], index: Any) -> Any:
    """Turn dataclasses of numbers into one dataclass of arrays."""
    if isinstance(items[0], int | float):
        return np.array(items, dtype=float)[index]
    columns = {field.name: [getattr(item, field.name) for item in items] for field in fields(items[0])}
    return type(items[0])(**{name: _columns(column, index) for name, column in columns.items()})
