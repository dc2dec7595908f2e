"""The flags of `breakeven plan`, and the values assumed for those left out."""

from dataclasses import dataclass
from pathlib import Path

from models.planner.shortlist import Need
from models.serving.deployment import Dtype, KvDtype

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 300


@dataclass(frozen=True, kw_only=True)
class Flags:
    models: tuple[str, ...]
    bills: tuple[Path, ...]
    needs: tuple[Need, ...]
    context_tokens: float | None
    api_model: str | None
    api_provider: str | None
    api_price: tuple[float, float] | None
    api_cached_price: float | None
    api_cache_write_price: float | None
    api_discount: float | None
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

    @property
    def own_rates(self) -> tuple[tuple[float, float] | None, float | None, float | None, float | None]:
        """The arguments that `paid_price` takes after the list price."""
        return self.api_price, self.api_cached_price, self.api_cache_write_price, self.api_discount

    @property
    def has_own_rates(self) -> bool:
        return any(rate is not None for rate in self.own_rates[:3])
