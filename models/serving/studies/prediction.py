"""The model's answer for one benchmark setting, with its range."""

from typing import Literal

from models.catalogue.catalogue import Catalogue
from models.errors import InputError
from models.frozen import Frozen
from models.serving.capacity.uncertainty import Metric, extrapolations, spread
from models.serving.engine.replica import Replica, does_not_fit, too_long
from models.serving.engine.step import held
from models.serving.studies.benchmark import closed_loop, static_batch
from models.serving.studies.benchmark_setting import BenchmarkSetting, load_of, replica_of

Range = tuple[float, float]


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
        _check_room(setting, replica)
    except InputError as error:
        return Prediction(reason=str(error))
    run = static_batch if setting.load == "static_batch" and not setting.endless else closed_loop
    outcome = run(replica.step_model, replica.memory, load_of(setting, replica))
    rate, ttft_ms, tpot_ms = (
        outcome.output_tokens_per_s * setting.replicas,
        outcome.ttft_s * 1e3,
        outcome.tpot_s * 1e3,
    )
    return Prediction(
        output_tok_s_total=rate,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        output_tok_s_total_range=_range(rate, replica, "throughput"),
        ttft_ms_range=_range(ttft_ms, replica, "ttft"),
        tpot_ms_range=_range(tpot_ms, replica, "tpot"),
        extrapolated=extrapolations(replica),
        preliminary=replica.preliminary,
    )


def _check_room(setting: BenchmarkSetting, replica: Replica) -> None:
    """Refuse only what cannot fit at all, since benchmarks squeeze in more than a production margin
    allows."""
    room = replica.memory.kv_tokens(usable_share=1)
    if room <= 0:
        raise InputError(does_not_fit(replica))
    tokens = setting.input_tokens + setting.output_tokens
    if held(replica.step_model.shard, tokens) > room:
        raise InputError(too_long(replica, tokens, room))


def _range(value: float, replica: Replica, metric: Metric) -> Range:
    low, high = spread(replica, metric)
    return value * low, value * high
