"""The model's answer for one benchmark setting, with its range."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from models.catalogue.catalogue import Catalogue
from models.errors import InputError
from models.frozen import Frozen
from models.serving.capacity.uncertainty import Spread, extrapolations, spread
from models.serving.engine.memory import Memory
from models.serving.engine.replica import Replica, does_not_fit, too_long
from models.serving.engine.step import StepModel, held
from models.serving.studies.benchmark import (
    ENDLESS,
    BenchmarkLoad,
    BenchmarkResult,
    burst,
    closed_loop,
    decode_alone,
    pooled_loop,
    static_batch,
)
from models.serving.studies.benchmark_setting import BenchmarkSetting, load_of, replica_of, replicas_in

Range = tuple[float, float]

_BISECTIONS = 16


class Prediction(Frozen):
    """Predicted means over requests. Each range held the measurement on 80% of held-out rows of its kind."""

    output_tok_s_total: float | None = None
    ttft_ms: float | None = None
    tpot_ms: float | None = None
    output_tok_s_total_range: Range | None = None
    ttft_ms_range: Range | None = None
    tpot_ms_range: Range | None = None
    reason: str | None = None
    """Why it cannot run."""
    basis: Literal["modelled"] = "modelled"
    extrapolated: tuple[str, ...] = ()
    preliminary: bool = False


def predict(setting: BenchmarkSetting, catalogue: Catalogue) -> Prediction:
    """Predict a benchmark, or say why it cannot run. Behind an endless queue, TTFT runs from admission."""
    try:
        replica = replica_of(setting, catalogue)
        for worker in dict.fromkeys((replica.decode_worker, replica.prefill_worker)):
            _check_room(setting, worker)
        outcome = _outcome(setting, replica)
    except InputError as error:
        return Prediction(reason=str(error))
    rate, ttft_ms, tpot_ms = (
        outcome.output_tokens_per_s * replicas_in(setting, replica.deployment),
        outcome.ttft_s * 1e3,
        outcome.tpot_s * 1e3,
    )
    return Prediction(
        output_tok_s_total=rate,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        output_tok_s_total_range=_range(rate, spread(replica, "throughput", setting.load)),
        ttft_ms_range=_range(ttft_ms, spread(replica, "ttft", setting.load)),
        tpot_ms_range=_range(tpot_ms, spread(replica, "tpot", setting.load)),
        extrapolated=extrapolations(replica) + _unfitted(setting),
        preliminary=replica.preliminary,
    )


def _outcome(setting: BenchmarkSetting, replica: Replica) -> BenchmarkResult:
    load = load_of(setting, replica)
    if setting.mode == "decode_only":
        return decode_alone(replica.step_model, replica.memory, load)
    if setting.load == "poisson":
        if not setting.request_rate:
            raise InputError("A poisson load needs request_rate. Fill it in.")
        return _at_rate(replica, load, setting.request_rate / replicas_in(setting, replica.deployment))
    if replica.pools:
        return _closed(replica, load)
    return formula_for(setting)(replica.step_model, replica.memory, load)


def formula_for(setting: BenchmarkSetting) -> Callable[[StepModel, Memory, BenchmarkLoad], BenchmarkResult]:
    """The formula for this kind of load on a replica without pools."""
    all_at_once = {"static_batch": static_batch, "burst": burst}
    return closed_loop if setting.endless else all_at_once.get(setting.load, closed_loop)


def _closed(replica: Replica, load: BenchmarkLoad) -> BenchmarkResult:
    if replica.pools:
        return pooled_loop(replica.pools, (replica.prefill_worker.memory, replica.memory), load)
    return closed_loop(replica.step_model, replica.memory, load)


def _at_rate(replica: Replica, load: BenchmarkLoad, requests_per_s: float) -> BenchmarkResult:
    """The closed loop that serves this rate, or the endless queue if none does."""
    wanted, full = requests_per_s * load.output_tokens, _closed(replica, replace(load, concurrency=ENDLESS))
    if wanted >= full.output_tokens_per_s:
        return full
    low, high = 1.0, 4.0 * load.max_batch
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        found = _closed(replica, replace(load, concurrency=middle))
        low, high = (middle, high) if found.output_tokens_per_s < wanted else (low, middle)
    return found._replace(output_tokens_per_s=wanted)


def _unfitted(setting: BenchmarkSetting) -> tuple[str, ...]:
    if setting.mode == "decode_only":
        return ("no run of a decode pool alone was fitted",)
    return (f"no run under a {setting.load} load was fitted",) * (setting.load in ("poisson", "burst"))


def _check_room(setting: BenchmarkSetting, replica: Replica) -> None:
    """Refuse only what cannot fit at all, since benchmarks squeeze in more than a production margin
    allows."""
    room = replica.memory.kv_tokens(usable_share=1)
    if room <= 0:
        raise InputError(does_not_fit(replica))
    tokens = setting.input_tokens + setting.output_tokens
    if held(replica.step_model.shard, tokens) > room:
        raise InputError(too_long(replica, tokens, room))


def _range(value: float, factors: Spread) -> Range:
    return value * factors.low, value * factors.high
