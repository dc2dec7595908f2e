"""Build the config of a first experiment, one API against one open model, from a few answers."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from models.catalogue.catalogue import load_catalogue
from models.economics.costs import Commitment
from models.economics.prices.price_list import listed_price, maker_of, provider_at, providers_of, same_weights
from models.errors import InputError, suggest
from models.planner.api_price import paid_price
from models.serving.deployment import Deployment, Dtype
from models.serving.engine.replica import resolve
from router.protocols.documents import Document
from router.settings.endpoint import ANTHROPIC_URL
from router.settings.settings import Settings

CHECK_KINDS = (
    "judge",
    "final_number",
    "exact",
    "contains",
    "multiple_choice",
    "json_schema",
    "valid_tool_call",
    "same_tool_call",
    "same_answer",
    "refusal",
)
"""The checks that need no further settings."""
ROOMY_KV_TOKENS = 100_000
"""The least KV cache for a fair trial. A replica with less can batch only a few requests."""
FIRST_EXPERIMENT = "main"
KEEP_TEXT_DAYS = 30
BASE_URLS = {
    "anthropic": ANTHROPIC_URL,
    "deepseek": "https://api.deepseek.com/v1",
    "google": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "together": "https://api.together.xyz/v1",
    "x-ai": "https://api.x.ai/v1",
}
"""The addresses of the APIs that are the same for every customer."""


@dataclass(frozen=True)
class InitAnswers:
    experiment: str = FIRST_EXPERIMENT
    api_url: str | None = None
    api_provider: str | None = None
    api_model: str = "gpt-4o-mini"
    api_key_env: str | None = None
    api_price: tuple[float, float] | None = None
    api_cached_price: float | None = None
    api_cache_write_price: float | None = None
    api_discount: float | None = None
    candidate_url: str = "http://127.0.0.1:8000/v1"
    candidate_model: str = "meta-llama/Llama-3.3-70B-Instruct"
    candidate_key_env: str | None = None
    candidate_price: tuple[float, float] | None = None
    weights: str | None = None
    system: str = "hgx-h100"
    dtype: Dtype = "fp8"
    tp: int | None = None
    checks: tuple[str, ...] = ("judge",)
    sample: float = 0.05
    ttft_ms: float | None = None
    tpot_ms: float | None = None
    requests_per_day: float | None = None
    monthly_spend: float | None = None

    @property
    def url(self) -> str:
        """The API's address: as given, or else that of the provider or the model's maker, or OpenAI's."""
        if self.api_url:
            return self.api_url
        if self.api_provider and self.api_provider.lower() not in BASE_URLS:
            raise InputError(f"The address of {self.api_provider} is not known. Give it with --api-url.")
        return BASE_URLS.get(
            (self.api_provider or maker_of(self.api_model) or "").lower(), BASE_URLS["openai"]
        )

    @property
    def provider(self) -> str | None:
        return self.api_provider.lower() if self.api_provider else provider_at(self.url)

    @property
    def api_key(self) -> str:
        """The environment variable that holds the API's key. It is empty if the server seems to need none."""
        return _key_variable(self.provider) if self.api_key_env is None else self.api_key_env


def first_experiment(answers: InitAnswers) -> Document:
    """Build a whole config, shaped like its TOML. A value of None stands for a key that is left out."""
    key = answers.candidate_key_env or _key_variable(provider_at(answers.candidate_url))
    price = answers.candidate_price
    trial = {
        "base_url": answers.candidate_url,
        "model": answers.candidate_model,
        "api_key_env": key or None,
        "price": price and {"input": price[0], "output": price[1]},
        "provider": None if price else listed_provider(answers.candidate_url, answers.candidate_model),
    }
    api, hosted = _api_endpoint(answers), bool(price or trial["provider"])
    if not hosted and provider_at(answers.candidate_url):
        raise InputError(
            f"That host lists no price for {answers.candidate_model!r}. Give it: --candidate-price IN OUT."
        )
    slo = {"ttft_ms": answers.ttft_ms, "tpot_ms": answers.tpot_ms}
    demand = {"requests_per_day": answers.requests_per_day, "monthly_spend_usd": answers.monthly_spend}
    experiment = {
        "match": {"models": [answers.api_model]},
        "baseline": "api",
        "candidates": ["trial"],
        "sample": answers.sample,
        "checks": [_check(kind) for kind in dict.fromkeys(answers.checks)],
        "slo": slo if any(slo.values()) else None,
        "demand": demand if any(demand.values()) else None,
    }
    return {
        "ledger": "ledger",
        "endpoints": {"api": api, "trial": trial | {"deployment": None if hosted else "gpus"}},
        "deployments": {"gpus": _deployment(answers) | {"quality_from": "trial" if hosted else None}},
        "experiments": {answers.experiment: experiment},
        "storage": {"keep_text_days": KEEP_TEXT_DAYS},
    }


def _api_endpoint(answers: InitAnswers) -> Document:
    provider, today = answers.provider, datetime.now(UTC).date()
    listed = None
    if provider and provider in providers_of(answers.api_model):
        listed = listed_price(provider, answers.api_model, today)
    rates = answers.api_price, answers.api_cached_price, answers.api_cache_write_price
    if (price := paid_price(listed, *rates, answers.api_discount)) is None:
        raise InputError(
            f"No price is listed for {answers.api_model!r} at that address. Check the name, or give the "
            "price in USD per million tokens: --api-price IN OUT."
        )
    as_listed = listed is not None and price.source == listed.source
    return {
        "base_url": answers.url,
        "model": answers.api_model,
        "api_key_env": answers.api_key or None,
        "api_key_header": "api-key" if provider == "azure" else None,
        # The provider also says which protocols the endpoint speaks, and whose invoice it is on.
        "provider": provider,
        "discount": price.discount or None if as_listed else None,
        "price": None if as_listed else price.model_dump(exclude_defaults=True, exclude={"source"}),
    }


def commitments_by_provider(settings: Settings) -> list[tuple[str, Commitment]]:
    """List `costs.api_commitments` by provider, for use without the endpoints that the keys may name."""
    return [
        (settings.provider_of(key) if key in settings.endpoints else key.lower(), commitment)
        for key, commitment in settings.costs.api_commitments.items()
    ]


def listed_provider(url: str, model: str) -> str | None:
    provider = provider_at(url)
    return provider if provider in providers_of(model) else None


def in_catalogue(model: str) -> str | None:
    """Return the catalogue's name for this model. A fine-tune keeps its own name, since its answers
    differ."""
    catalogue = load_catalogue()
    sibling = model if catalogue.shaped_like(model) else None
    return next((name for name in catalogue.models if same_weights(name, model)), sibling)


def _key_variable(provider: str | None) -> str:
    return f"{provider.upper().replace('-', '_')}_API_KEY" if provider else ""


def _check(kind: str) -> Document:
    return {"kind": kind} | ({"endpoint": "api", "budget_usd": 10} if kind == "judge" else {})


def _deployment(answers: InitAnswers) -> Document:
    named = answers.weights or answers.candidate_model
    if (model := in_catalogue(named)) is None:
        raise InputError(
            f"The model {named!r} is not in the catalogue. {suggest(named, load_catalogue().models)} "
            "Name the nearest with --weights; your own can be added under [catalogue] afterwards."
        )
    deployment = Deployment(model=model, system=answers.system, dtype=answers.dtype)
    tp = answers.tp or _roomy_tp(deployment)
    return {"model": model, "system": answers.system, "dtype": answers.dtype, "tp": tp}


def _roomy_tp(deployment: Deployment) -> int:
    """Find the smallest tensor parallelism with enough KV cache. If none runs, return 8 so that its error
    is shown."""
    running: list[int] = []
    for tp in (1, 2, 4, 8, 16, 32):
        with suppress(InputError):
            replica = resolve(deployment.model_copy(update={"tp": tp}), load_catalogue())
            if running and replica.nodes > 1:
                break
            running.append(tp)
            if replica.kv_tokens >= ROOMY_KV_TOKENS:
                break
    return running[-1] if running else 8
