"""The flags of `breakeven plan`, and the values assumed for those left out."""

from dataclasses import dataclass
from pathlib import Path

from models.serving.deployment import Dtype, KvDtype

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 300
TTFT_MS, TPOT_MS = 2000, 50


@dataclass(frozen=True, kw_only=True)
class Flags:
    model: str
    api_model: str | None
    api_provider: str | None
    api_price: tuple[float, float] | None
    monthly_spend: float | None
    requests_per_day: float | None
    workload: Path | None
    input_tokens: float | None
    output_tokens: float | None
    cached_share: float | None
    peak_to_mean: float | None
    growth_per_year: float
    ttft_ms: float | None
    tpot_ms: float | None
    latency_ms: float | None
    attainment: float
    deadline_hours: float | None
    systems: tuple[str, ...]
    dtypes: tuple[Dtype, ...]
    kv_dtype: KvDtype
    max_gpus: int | None
    draft_tokens: int | None
    acceptance_length: float | None
    write_config: Path | None
    force: bool
    api_url: str | None
    candidate_url: str | None
    candidate_model: str | None
    candidate_price: tuple[float, float] | None
