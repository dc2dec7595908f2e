"""Published serving measurements, laid out so that the product's formulas run on all of them at once."""

import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from models.catalogue.catalogue import Catalogue, load_catalogue
from models.fabric.wiring.collectives import Constants
from models.serving.engine.pools import Pools
from models.serving.engine.replica import Replica
from models.serving.engine.shard import shard_of
from models.serving.engine.step import StepModel
from models.serving.engine.tuning import Tuning, tuning_of
from models.serving.studies.benchmark import pooled_loop
from models.serving.studies.benchmark_setting import BenchmarkSetting, load_of, replica_of, replicas_in
from models.serving.studies.prediction import formula_for
from router.files.record import Record
from router.files.serving_cases import case_of, case_records
from scripts.calibration.solve import Array

METRICS = {"throughput": "output_tok_s_total", "tpot": "tpot_ms", "ttft": "ttft_ms"}
FOLDS = (1, 2, 3, 4)
_SHORT_PROMPT_TOKENS = 2500
_RECENT_LOADS = ("closed_loop", "offline", "burst")
_TUNING_VALUES = attrgetter(*(field.name for field in fields(Tuning)))


@dataclass(frozen=True)
class Row:
    case: BenchmarkSetting
    replica: Replica
    source: str
    workload: bool
    """Whether it comes from fabric_studies.csv."""
    recent: bool
    """Whether it comes from measurements_2026.csv."""
    flagged: bool
    fold: int
    measured: tuple[float, ...]
    """In the order of METRICS; NaN where the source gives none."""

    @property
    def fitted(self) -> bool:
        """Bursts are only scored. They last until their longest answer ends, and no row gives its length."""
        return not self.flagged and self.case.load != "burst"

    @property
    def recent_loop(self) -> bool:
        return self.recent and self.case.load == "closed_loop"

    @property
    def pooled(self) -> bool:
        return self.replica.deployment.prefill is not None

    @property
    def core(self) -> bool:
        """Whether it is an unflagged row of the main table, other than the static batches of 2024."""
        return not (self.workload or self.recent or self.flagged or self.case.load == "static_batch")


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
            rows.append(
                Row(case, replica, record.text("source") or "", workload, False, flagged, fold, measured)
            )
    return rows + _recent_rows(data, catalogue)


def _recent_rows(data: Path, catalogue: Catalogue) -> list[Row]:
    """Runs of a known layout. A fold holds whole groups of model, GPU, precision and prompt."""
    rows, groups = [], []
    for record in case_records(data / "serving" / "measurements_2026.csv"):
        if record.text("load") in _RECENT_LOADS and record.text("flag") in (None, "", "layout_joined"):
            case = case_of(record)
            replica = replica_of(case, catalogue)
            throughput, tpot, ttft = (record.number(column) or np.nan for column in METRICS.values())
            # Some sources give only the median time per token, which is close to the mean.
            measured = (
                throughput,
                (record.number("tpot_median_ms") or np.nan) if np.isnan(tpot) else tpot,
                ttft,
            )
            rows.append(Row(case, replica, record.text("source") or "", False, True, False, 0, measured))
            groups.append(
                f"{case.model} {case.gpu} {case.weight_dtype} {case.input_tokens > _SHORT_PROMPT_TOKENS}"
            )
    by_size = [group for group, _ in Counter(groups).most_common()]
    folds = {group: FOLDS[rank % len(FOLDS)] for rank, group in enumerate(by_size)}
    return [replace(row, fold=folds[group]) for row, group in zip(rows, groups, strict=True)]


def _fold(record: Record, case: BenchmarkSetting, replica: Replica, folds: dict[str, int]) -> int:
    """A row's fold. A study takes the one that its model shape, GPU and TP have elsewhere, or else their
    hash."""
    group = f"{replica.model.layers} {replica.model.hidden} {replica.model.intermediate} {case.gpu} {case.tp}"
    given = record.count("fold")
    usual = folds.setdefault(group, given or FOLDS[zlib.crc32(group.encode()) % len(FOLDS)])
    return given or usual


class Table:
    """Predicts all rows at once. Rows of one kind of load share each call of its formula."""

    def __init__(self, rows: Sequence[Row]) -> None:
        kinds = [(row.pooled, formula_for(row.case)) for row in rows]
        indices = [
            [index for index, each in enumerate(kinds) if each == kind] for kind in dict.fromkeys(kinds)
        ]
        self._parts = [(chosen, _Part([rows[index] for index in chosen])) for chosen in indices]
        self._size = len(rows)

    def predicted(self, constants: Constants) -> Array:
        """A row for each row, a column for each of METRICS."""
        table = np.empty((self._size, len(METRICS)))
        for chosen, part in self._parts:
            table[chosen] = part.predicted(constants)
        return table


class _Part:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._replicas = [row.replica for row in rows]
        self._formula = formula_for(rows[0].case)
        self._decode = _Workers([each.decode_worker for each in self._replicas])
        self._prefill = _Workers([each.prefill_worker for each in self._replicas]) if rows[0].pooled else None
        self._load = _columns([load_of(row.case, row.replica) for row in rows], slice(None))
        self._copies = np.array([replicas_in(row.case, row.replica.deployment) for row in rows])
        self._pools_by_wires: dict[tuple[float, ...], Any] = {}

    def predicted(self, constants: Constants) -> Array:
        model, memory = self._decode.step_model(constants), self._decode.memory
        if self._prefill:
            prefill_workers, decode_workers, link = self._pools(constants)
            pools = Pools(self._prefill.step_model(constants), prefill_workers, model, decode_workers, link)
            outcome = pooled_loop(pools, (self._prefill.memory, memory), self._load)
        else:
            outcome = self._formula(model, memory, self._load)
        return np.column_stack(
            [outcome.output_tokens_per_s * self._copies, outcome.tpot_s * 1e3, outcome.ttft_s * 1e3]
        )

    def _pools(self, constants: Constants) -> Any:
        if (key := _wires(constants)) not in self._pools_by_wires:
            each_row = [
                (prefill.workers, each.deployment.decode_workers, each.kv_link(constants))
                for each in self._replicas
                if (prefill := each.deployment.prefill)
            ]
            self._pools_by_wires[key] = [
                _columns(column, slice(None)) for column in zip(*each_row, strict=True)
            ]
        return self._pools_by_wires[key]


class _Workers:
    """One worker for each row, as arrays."""

    def __init__(self, workers: Sequence[Replica]) -> None:
        self._workers, self._worker_of_row = _distinct(workers)
        self._stacks, self._stack_of_row = _distinct(worker.stack for worker in workers)
        shards = [shard_of(each.model, each.gpu, each.deployment) for each in self._workers]
        self._shard = _columns(shards, self._worker_of_row)
        self.memory = _columns([each.memory for each in self._workers], self._worker_of_row)
        self._traffic_by_wires: dict[tuple[float, ...], Any] = {}

    def step_model(self, constants: Constants) -> StepModel:
        if (key := _wires(constants)) not in self._traffic_by_wires:
            traffic = [worker.traffic(constants) for worker in self._workers]
            self._traffic_by_wires[key] = _columns(traffic, self._worker_of_row)
        tunings = np.array([_TUNING_VALUES(tuning_of(stack, constants)) for stack in self._stacks], float)
        tuning = Tuning(*tunings.T.take(self._stack_of_row, axis=1))
        return StepModel(self._shard, tuning, self._traffic_by_wires[key])


def _wires(constants: Constants) -> tuple[float, ...]:
    return tuple(value for name, value in constants.items() if name.startswith(("link.", "pcie.")))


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
