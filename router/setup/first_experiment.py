"""Build the config of a first experiment, one API against one open model, from a few answers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from models.catalogue.catalogue import load_catalogue
from models.economics.price_list import provider_at, providers_of, same_weights
from models.errors import InputError, suggest
from models.serving.deployment import Deployment, Dtype
from models.serving.engine.replica import resolve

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


@dataclass(frozen=True)
class InitAnswers:
    api_url: str = "https://api.openai.com/v1"
    api_model: str = "gpt-4o-mini"
    api_key_env: str | None = None
    api_price: tuple[float, float] | None = None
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

    @property
    def api_key(self) -> str:
        """The environment variable that holds the API's key. It is empty if the server seems to need none."""
        return _key_variable(self.api_url) if self.api_key_env is None else self.api_key_env


def first_experiment(answers: InitAnswers) -> dict[str, Any]:
    api = _endpoint(answers.api_url, answers.api_model, answers.api_key, answers.api_price)
    if not (api["price"] or api["provider"]):
        raise InputError(
            f"No price is listed for {answers.api_model!r} at that address. Check the name, or give the "
            "price in USD per million tokens: --api-price IN OUT."
        )
    key = answers.candidate_key_env or _key_variable(answers.candidate_url)
    trial = _endpoint(answers.candidate_url, answers.candidate_model, key, answers.candidate_price)
    hosted = bool(trial["price"] or trial["provider"])
    if not hosted and provider_at(answers.candidate_url):
        raise InputError(
            f"That host lists no price for {answers.candidate_model!r}. Give it: --candidate-price IN OUT."
        )
    slo = {"ttft_ms": answers.ttft_ms, "tpot_ms": answers.tpot_ms}
    experiment = {
        "baseline": "api",
        "candidates": ["trial"],
        "sample": answers.sample,
        "checks": [_check(kind) for kind in dict.fromkeys(answers.checks)],
        "slo": slo if any(slo.values()) else None,
        "demand": answers.requests_per_day and {"requests_per_day": answers.requests_per_day},
    }
    return {
        "ledger": "ledger",
        "endpoints": {"api": api, "trial": trial | {"deployment": None if hosted else "gpus"}},
        "deployments": {"gpus": _deployment(answers) | {"quality_from": "trial" if hosted else None}},
        "experiments": {"main": experiment},
    }


def listed_provider(url: str, model: str) -> str | None:
    provider = provider_at(url)
    return provider if provider in providers_of(model) else None


def in_catalogue(model: str) -> str | None:
    """Return the catalogue's name for this model. A fine-tune keeps its own name, since its answers
    differ."""
    catalogue = load_catalogue()
    sibling = model if catalogue.shaped_like(model) else None
    return next((name for name in catalogue.models if same_weights(name, model)), sibling)


def _key_variable(url: str) -> str:
    provider = provider_at(url)
    return f"{provider.upper().replace('-', '_')}_API_KEY" if provider else ""


def _endpoint(url: str, model: str, key: str, price: tuple[float, float] | None) -> dict[str, Any]:
    return {
        "base_url": url,
        "model": model,
        "api_key_env": key or None,
        "price": price and {"input": price[0], "output": price[1]},
        "provider": None if price else listed_provider(url, model),
    }


def _check(kind: str) -> dict[str, Any]:
    return {"kind": kind} | ({"endpoint": "api", "budget_usd": 10} if kind == "judge" else {})


def _deployment(answers: InitAnswers) -> dict[str, Any]:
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
