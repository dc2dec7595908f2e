"""Tables of benchmark settings, as `predict` and calibration read them."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from models.errors import InputError
from models.serving.studies.benchmark_setting import BenchmarkSetting, PoolSetting
from router.files.record import Record, shown
from router.files.records import read_records

_REQUIRED = ("model", "gpu", "input_tokens", "output_tokens")
_NAMES = ("model", "gpu", "engine_version", "network", "date")
_WORDS = ("fabric", "engine", "weight_dtype", "kv_dtype", "load", "mode", "spec_method")
_NUMBERS = ("input_tokens", "output_tokens", "concurrency", "request_rate", "acceptance_length")
_COUNTS = ("gpus", "nodes", "tp", "pp", "ep", "max_step_tokens", "draft_tokens")
_STEP_LIMIT_NOTE = re.compile(r"max (\d{2,6}) tokens per step")
_SPELLINGS: dict[str, str | None] = {
    **dict.fromkeys(("", "auto", "na", "nan", "null", "unknown")),
    **dict.fromkeys(("tensorrtllm", "trtllm"), "trtllm"),
    **dict.fromkeys(("float16", "half"), "fp16"),
    **dict.fromkeys(("float8", "fp8e4m3", "fp8e5m2"), "fp8"),
    **dict.fromkeys(("awq", "gptq", "w4a16"), "int4"),
    "bfloat16": "bf16",
    "closedloop": "closed_loop",
    "staticbatch": "static_batch",
    "steadystate": "steady_state",
    "prefillonly": "prefill_only",
    "decodeonly": "decode_only",
}
"""Other spellings of engines, precisions and loads, reduced to letters and digits."""


class UnmodelledError(InputError):
    """A well-formed row that the model cannot answer, such as one with an engine that it lacks."""


def case_records(path: Path) -> Iterator[Record]:
    return read_records(path, _REQUIRED)


def _word(cell: str) -> str | None:
    return _SPELLINGS.get(re.sub(r"[\W_]", "", cell.lower()), cell.strip().lower())


def case_of(record: Record) -> BenchmarkSetting:
    cells: dict[str, object] = {name: record.number(name) for name in (*_NUMBERS, *_COUNTS)}
    cells |= {name: (record.text(name) or "").strip() or None for name in _NAMES}
    cells |= {name: _word(record.text(name) or "") for name in _WORDS}
    cells["attention_dp"] = record.flag("attention_dp")
    if cells["max_step_tokens"] is None and (noted := _STEP_LIMIT_NOTE.search(record.text("notes") or "")):
        cells["max_step_tokens"] = int(noted[1])
    for pool in ("prefill", "decode"):
        given = {key: record.number(f"{pool}_{key}") for key in PoolSetting.model_fields}
        cells[pool] = {key: cell for key, cell in given.items() if cell is not None}
    for name in _REQUIRED:
        # Published runs of other loads often omit a length. That spoils only their own row.
        if cells[name] is None and name in _NUMBERS and cells["load"] not in (None, "closed_loop"):
            raise UnmodelledError(f"{name} is blank. Fill it in.")
        if cells[name] is None:
            raise record.missing(name)
    try:
        return BenchmarkSetting.model_validate(
            {name: cell for name, cell in cells.items() if cell is not None}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        message = f"{'_'.join(map(str, problem['loc']))} is {shown(problem['input'])}. {problem['msg']}."
        if problem["type"] == "literal_error":
            raise UnmodelledError(message) from None
        raise record.error(message) from None
